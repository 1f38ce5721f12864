"""Bad input gets one sentence and exit 1 before any agent is called. Files work as people really save them."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.rig import DONE, FIX, PASS, QUICK


@pytest.fixture
def ready(rig):
    rig.configure(FIX, PASS)
    return rig


def refused(rig, result, *causes):
    assert (result.code, result.out, rig.calls("developer")) == (1, "", 0)
    assert len(result.err.splitlines()) == 1
    for cause in causes:
        assert cause in result.err
    return True


def test_a_bad_configuration_is_named_with_its_line(ready):
    ready.pipeline.write_text("version: 2\nper_agent_timeot: 5\n")
    assert refused(ready, ready.run(), "line 2", "`per_agent_timeout`")


def test_a_project_that_cannot_be_worked_on_leaves_no_run_behind(ready):
    shutil.rmtree(ready.repo / ".git")
    assert refused(ready, ready.run(), "not a git repository")
    assert ready.cli("status", "--json").json == []


@pytest.mark.parametrize("args, cause", [
    (["--developer", "cluade"], "did you mean 'claude'"),
    (["--reviewer", "codex"], "codex, which was not found"),
    (["--id", "../escape"], "cannot name a run"),
    (["--check", "caf\udce9"], "not UTF-8"),
    (["--check", " "], "is empty"),
    (["--check", "TOKEN=ghp_" + "a" * 36 + " make"], "holds a key"),
    (["--project", "nowhere"], "does not exist"),
    (["--pipeline", "nowhere.yaml"], "does not exist"),
])  # fmt: skip
def test_a_wrong_flag(ready, args, cause):
    assert refused(ready, ready.run(*args), cause)


@pytest.mark.parametrize("args", [["--max-iterations", "0"], ["--wall-clock", "soon"], ["--chek", "x"]])
def test_a_usage_error_exits_1(ready, args):
    result = ready.run(*args)
    assert result.code == 1 and args[0] in result.err


def test_the_goal_from_a_file_standard_input_or_the_prd(ready):
    saved = "\ufeffMake add work\r\nfor é too\r\n"
    ready.write({"prd/PRD.md": saved})
    with (ready.repo / "prd/PRD.md").open() as piped:
        results = [
            ready.cli("run", *goal, "--pipeline", ready.pipeline, "--dry-run", "--json", stdin=piped)
            for goal in ([], ["@prd/PRD.md"], ["-"])
        ]
    assert [result.json["goal"] for result in results] == ["Make add work\nfor é too"] * 3
    assert refused(ready, ready.run(goal=""), "is empty")


@pytest.mark.parametrize("command", ["status", "log", "wait", "diff", "resume", "approve", "verify", "land"])
def test_an_unknown_run(rig, command):
    assert refused(rig, rig.cli(command, "nope"), "no run named 'nope'")


@pytest.mark.parametrize("front, cause", [
    ("description:\u00a0Does it", "Line 3 has a no-break space"), ("x: \x1b[32mDoes it", "Line 3 has the invisible"),
])  # fmt: skip
def test_a_skill_that_was_pasted_with_a_hidden_character(rig, front, cause):
    rig.write({"pasted/SKILL.md": f"---\nname: pasted\n{front}\nlicense: MIT\n---\nDo it.\n"})
    assert refused(rig, rig.cli("skills", "import", "pasted"), cause)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_configuration_as_windows_saves_it(ready, encoding):
    lines = ["version: 2.0", "", "agents:"]
    lines += [
        f"  {role}: {{role: {role.title()}, runtime: Custom, binary: ../{role}.sh}}"
        for role in ("developer", "reviewer")
    ]
    lines += [
        "project:",
        f"  test_command: {QUICK}",
        "checks:",
        "sandbox: none",
        "webui: {port: 1}",
        "self_heal: {}",
        "wall_clock: 1h 30min",
    ]
    (ready.repo / "stretto.yaml").write_bytes("\r\n".join(lines).encode(encoding))
    result = ready.cli("run", "Make add work", "--json")
    assert (result.ending, result.json["limits"]["wall_clock"]) == (DONE, 5400)
    assert result.err.count("no effect") == 1 and "webui" in result.err


def test_flags_override_the_project_which_overrides_the_home(ready):
    ready.state.mkdir()
    (ready.state / "config.yaml").write_text(
        "max_iterations: 9\nper_agent_timeout: 77\n"
        "agents:\n  mine: {role: developer, runtime: custom, binary: /bin/sh}\n"
    )
    plan = ready.run("--dry-run").json
    assert (plan["limits"]["max_iterations"], plan["limits"]["turn_timeout"], plan["agents"]["developer"]["name"]) == (
        3,
        77,
        "developer",
    )
    plan = ready.run("--dry-run", "--max-iterations", "1", "--developer", "mine", "--check", "true").json
    assert (plan["limits"]["max_iterations"], plan["agents"]["developer"]["name"], plan["check_commands"]) == (
        1,
        "mine",
        ["true"],
    )
    assert ready.state.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    "fault, cause",
    [("garbage", "damaged"), ("pages", "damaged"), ("newer", "newer Stretto"), ("foreign", "another program")],
)
def test_a_store_that_cannot_be_used_is_left_untouched(ready, fault, cause):
    ready.env["STRETTO_STORE"] = str(path := ready.root / "elsewhere.db")
    if fault != "foreign":
        assert ready.cli("status").code == 0
    with closing(sqlite3.connect(path)) as store:
        store.execute("PRAGMA user_version = 999" if fault == "newer" else "CREATE TABLE things (id)")
    if fault in ("garbage", "pages"):
        path.write_bytes(path.read_bytes()[: 4096 * (fault == "pages")].ljust(path.stat().st_size, b"x"))
    before = path.read_bytes()
    assert refused(ready, ready.run(), cause) and refused(ready, ready.cli("status"), cause)
    assert path.read_bytes() == before


def test_the_documented_configuration_loads(ready):
    page = (Path(__file__).parents[3] / "docs/configuration.md").read_text()
    ready.write({"stretto.yaml": page.split("```yaml")[1].split("```")[0]})
    for cli in ("claude", "codex"):
        (ready.bin / cli).symlink_to("/bin/sh")
    plan = ready.cli("run", "Make add work", "--dry-run", "--json").json
    assert (plan["check_commands"], plan["bootstrap"]) == (["pytest -q", "ruff check"], ["uv sync"])
    assert "no effect" not in str(plan["notes"])
