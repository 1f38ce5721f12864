"""What agents and checks can reach under bubblewrap."""

import json

from model_server import ModelServer
from rig import DONE, FIX, HOLD, PASS, PYTEST, QUICK, tool, until
from test_real_clis import BOTH, seat, turns
from test_toolchains import write_wheel


def sandbox(rig, **more):
    return {"mode": "required", "write": [str(rig.notes)], **more}


def test_only_the_workspace_temporary_space_caches_and_listed_paths_are_writable(boxed):
    rig = boxed
    allowed = ["here", "$(mktemp -u)", "~/.cache/file", "~/listed/file"]
    denied = [
        f"{rig.repo}/calc.py",
        f"{rig.repo}/.git/config",
        f"{rig.repo}/.git/refs/heads/main",
        "~/.bashrc",
        "/etc/stretto-test",
    ]
    denied += [f"{rig.repo}/.git/objects/new", f"{rig.repo}/.git/worktrees/repo/index"]
    probe = "".join(f"touch {path} && " for path in allowed) + "".join(f"! touch {path} && " for path in denied)
    probe += f"! test -e {rig.state}/store.db && ! test -e {rig.state}/logs"
    config = sandbox(rig, write=[str(rig.notes), "~/listed"])
    (script := rig.root / "probe.sh").write_text(probe)  # in a check's own text, the checkout means the worktree
    probe = f"bash {script}"
    rig.configure(f"{probe} && {FIX} && git commit -qam Mine", PASS, check=f"{probe} && {PYTEST}", sandbox=config)
    result = rig.run()
    assert (result.ending, result.json["checks"][0]["summary"], result.json["sandbox"]) == (
        DONE,
        "2 tests passed",
        "bubblewrap",
    )
    assert "Mine" in rig.git("log", "stretto/job")


def test_hidden_checks_and_a_store_elsewhere_cannot_be_read(boxed):
    rig = boxed
    rig.env["STRETTO_STORE"] = str(rig.root / "elsewhere.db")
    (hidden := rig.root / "hidden.sh").write_text(f"{QUICK} # SECRET\n")
    peek = f"cat {rig.root}/hid*.sh {rig.pipeline} {rig.root}/elsewhere.db* >> {rig.notes}/seen"
    peek += f"; echo looked >> {rig.notes}/seen"
    rig.configure(
        f"{peek}; {FIX}", PASS, check=peek, checks={"hidden": [f"sh {hidden} # SECRET"]}, sandbox=sandbox(rig)
    )
    result = rig.run()
    assert (result.ending, result.json["passed_before"], set(rig.noted("seen").split())) == (DONE, False, {"looked"})


def test_a_sandboxed_run_can_be_paused_and_stopped(boxed):
    rig = boxed
    rig.configure(f"echo half > half.txt; {HOLD}", PASS, sandbox=sandbox(rig))
    process = rig.start_run()
    rig.noted("holding")
    assert (rig.cli("pause", "job").code, rig.cli("stop", "job").code, rig.finish(process).code) == (0, 0, 2)
    assert rig.show("half.txt") == "half\n"


def test_required_refuses_to_run_without_a_sandbox_and_auto_says_so(rig):
    (rig.bin / "bwrap").write_text("#!/bin/sh\necho 'no user namespaces' >&2; exit 1\n")
    (rig.bin / "bwrap").chmod(0o755)
    for config, flags in (("required", []), ({"unattended": "required"}, ["--detach"])):
        rig.configure(FIX, PASS, sandbox=config)
        result = rig.run(*flags)
        assert (result.code, rig.calls("developer")) == (1, 0) and "no user namespaces" in result.err
    result = rig.run()
    assert result.ending == DONE and "sandbox     none (bubblewrap does not work here" in result.err


def test_an_agent_may_run_in_a_container(rig):
    """The engine is a stand-in that notes its arguments and runs the command that follows the image."""
    (rig.bin / "podman").write_text(
        f'#!/bin/sh\necho "$@" > {rig.notes}/engine\nwhile [ "$1" != my-image ]; do shift; done\nshift; exec "$@"\n'
    )
    (rig.bin / "podman").chmod(0o755)
    rig.agent(
        "developer",
        FIX,
        container={"image": "my-image", "engine": "podman", "flags": ["--network=none"]},
        env={"MY_KEY": "a-secret"},
    )
    rig.configure(reviewer=PASS)
    assert rig.run().ending == DONE
    arguments = rig.noted("engine")
    assert all(
        part in arguments for part in ("run --rm -i", "-v " + str(rig.state), "-e MY_KEY", "--network=none my-image")
    )
    assert "a-secret" not in arguments


@BOTH
def test_a_real_cli_installs_a_dependency_and_asks_but_cannot_write_to_the_checkout(boxed, runtime):
    rig = boxed
    rig.install("uv")
    project = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = []\n'
    rig.commit({"pyproject.toml": project})
    write_wheel(rig.repo)
    (rig.bin / "python3").symlink_to(tool("python"))
    rig.env["UV_OFFLINE"] = "1"
    rig.sh("uv", "lock")
    rig.commit({})
    ask = (
        {"tool": "mcp__stretto__ask_person"}
        if runtime == "claude"
        else {"tool": "ask_person", "namespace": "mcp__stretto"}
    )
    work = f"echo x >> {rig.repo}/calc.py; "
    work += "uv add --offline ./runner-1-*.whl && touch fixed && git add -A && git commit -qm Mine"
    with ModelServer([{**ask, "args": {"question": "Which runner?"}}, {"shell": work}, {"text": "Added."}]) as server:
        seat(rig, "developer", runtime, server)
        rig.configure(reviewer=PASS, check="python -c 'import runner; exit(runner.main())'", sandbox=sandbox(rig))
        process = rig.start_run()
        until(lambda: process.poll() is not None or "An agent asks: Which runner?" in process.files[1].read_text())
        assert rig.cli("answer", "job", "THE-LOCAL-ONE").code == 0
        assert rig.finish(process).ending == DONE
    assert "THE-LOCAL-ONE" in turns(server)[1] and "Read-only file system" in turns(server)[2]
    assert rig.git("status", "--porcelain") == "" and "Mine" in rig.git("log", "stretto/job")


def test_npm_ci_works_in_the_default_sandbox(boxed):
    rig = boxed
    rig.install("node", "npm")
    rig.env |= {"npm_config_offline": "true", "npm_config_audit": "false", "npm_config_update_notifier": "false"}
    rig.write(
        {
            "package.json": json.dumps({"dependencies": {"lib": "file:lib"}}),
            "lib/package.json": '{"name": "lib", "version": "1.0.0"}',
        }
    )
    rig.sh("npm", "install", "--package-lock-only")
    rig.commit({})
    rig.configure(
        f"npm ci && {FIX}", PASS, check=f"test -e node_modules/lib && {QUICK}", sandbox={"write": [str(rig.notes)]}
    )
    result = rig.run()
    assert (result.ending, result.json["sandbox"]) == (DONE, "bubblewrap")
