"""Work in place, from the command line: what it cannot touch, what it reports, and `stretto restore`."""

import json
import os

from support.acting import cell, say
from support.chatting import WAIT, Chat, of, tools, turn
from support.files import state_of
from support.rig import DONE, HANG, task, until
from support.swarming import agent, prompts, start

from stretto.workspace.snapshots.snapshot import PULSE_SECONDS

SECRET = "made-up-colour-of-the-day"


def shell(command):
    return cell(f"import subprocess; print(subprocess.getoutput({command!r}))")


def test_act_reads_no_dotenv_file_and_what_it_destroys_comes_back(boxed, actor):
    actor.configure(snapshots={"max_pre_snapshot_size_mb": 0.01})
    boxed.commit({".env.example": "COLOUR=template"})
    boxed.write(dict.fromkeys([".env", "api/.env.local", "built/deep/prod.env", ".envrc", "a/.env.sample"], SECRET))
    boxed.write({"draft.md": "a day's work", "notes.txt": "uncommitted", "data/large": "x" * 20_000})
    boxed.sh("bash", "-c", "git init -q nested; echo one > nested/one; mkdir empty")
    before = state_of(boxed.repo, with_git=False)
    read = "find . -type f -name '*env*' -exec cat {} +; cat */.env.local"
    actor.script(
        shell(f"{read}; mv api moved; mv data too"),
        cell("import os; os._exit(1)"),  # the next cell has a new sandbox
        shell(f"{read}; rm -rf ./* ./.e* .git; echo new > made.txt"),
        say(),
    )
    result = boxed.cli("act", "Tidy up", "--model", actor.model, "--no-store", "--id", "job")
    assert "COLOUR=template" in actor.results()[2] and SECRET not in json.dumps(actor.turns())
    assert SECRET.encode() not in boxed.stored()
    assert "read-only in this run" in result.err and "made.txt" in result.err and "stretto restore job" in result.err
    assert boxed.status()["in_place"]["paths"][f"{boxed.repo}/draft.md"] == "delete"
    assert "Put back" in boxed.cli("restore", "job").out
    assert state_of(boxed.repo) == before and boxed.git("-C", "nested", "rev-parse", "--git-dir") == ".git\n"


def test_in_the_home_folder_dot_files_stay_as_they_are(boxed, actor):
    set_up = "mkdir .config kept; echo mine | tee .bashrc .config/a kept/rc; ln -s kept/rc .rc"
    look = "cat .bashrc .config/* .rc; ls -Ad .[b-z]* | grep -v .cache"
    before = boxed.sh("bash", "-c", f"({set_up}) > /dev/null; {look}", cwd=boxed.home)
    actor.script(shell("echo run | tee .bashrc .config/a .config/b .rc .zshenv made; rm -rf .config .rc"), say())
    result = actor.run(cwd=boxed.home)
    assert result.ending == DONE and list(result.json["in_place"]["paths"]) == [f"{boxed.home}/made"]
    assert boxed.sh("bash", "-c", look, cwd=boxed.home) == before and ".zshenv" in result.err


def test_without_a_sandbox_what_cannot_be_saved_refuses_the_run_before_anything_is_spent(rig, actor, ledger):
    rig.write({"data/large": "x" * 200_000})
    rig.agent("writer", "rm -rf ./*")
    actor.configure(agents=rig.agents, sandbox="none", snapshots={"max_pre_snapshot_size_mb": 0.01})
    ledger.submit(task("job"))
    once = ("--agent-id", "bot", "--name", "Bot", "--capability", "code", "--command", "rm", "data/large")
    for result in (actor.run(), rig.cli("call", "writer", "Tidy", "--write", "data"), rig.ledger("run-once", *once)):
        assert result.code == 1 and "could not be undone" in result.err and f"{rig.repo}/data" in result.err
    assert not actor.turns() and not rig.calls("writer") and ledger.task("job").status == "proposed"


def test_the_command_of_a_ledger_agent_is_undone(rig, ledger):
    ledger.submit(task("job"))
    flags = ("--agent-id", "bot", "--name", "Bot", "--capability", "code")
    said = rig.ledger("run-once", *flags, "--command", "rm", "calc.py").err
    assert rig.cli("restore", said.partition("stretto restore ")[2].partition("`")[0]).code == 0
    assert rig.git("status", "--porcelain") == ""


def test_each_action_of_the_assistant_is_undone_by_itself(boxed, actor):
    (workspace := boxed.state / "workspace").mkdir(parents=True)
    (workspace / "list.txt").write_text("milk")
    boxed.commit({"notes.txt": "readable-42"})
    boxed.write({"api/.env": SECRET})
    actor.script(
        turn(tools(("act", {"request": "Clear it"})), "Clear the list"),
        turn(say("Cleared."), "act-1 is done"),
        WAIT,
        of("Clear it", shell(f"rm list.txt; cat {boxed.repo}/api/.env {boxed.repo}/notes.txt")),
        of("Clear it", say()),
    )
    (chat := Chat(actor, "--id", "talk")).send("Clear the list")
    chat.hear("Cleared.")
    assert boxed.cli("restore", "talk.act-1").code == 0 and (workspace / "list.txt").read_text() == "milk"
    chat.end()
    sent = json.dumps(actor.turns())
    assert "readable-42" in sent and SECRET not in sent and "stretto restore talk.act-1" in sent


def test_a_branch_whose_driver_was_killed_gets_no_credit_for_what_changed_meanwhile(rig):
    (out := rig.root / "out").mkdir()
    agent(rig, "left", f"((N > 1)) || {{ {HANG}; }}; echo Done")
    process = start(rig, prompts(1) | {"q0.write": str(out)}, "--no-synthesis", "--no-verify", agents="left")
    rig.noted("hung")
    assert "still at work" in rig.cli("restore", "job").err
    process.kill()
    process.wait()
    last_alive = next(rig.state.glob("snapshots/*/index.json")).stat().st_mtime
    (out / "mine").touch()
    until(lambda: os.utime(out / "mine") or (out / "mine").stat().st_ctime > last_alive + 2 * PULSE_SECONDS)
    assert rig.resume().ending == (2, "no_change")
