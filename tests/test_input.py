"""Bad input gets one sentence and exit 1 before any agent is called. Files work as people really save them."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from rig import DONE, FIX, PASS, QUICK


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


def test_not_a_repository(ready):
    shutil.rmtree(ready.repo / ".git")
    assert refused(ready, ready.run(), "not a git repository")


def test_no_commits(ready):
    shutil.rmtree(ready.repo / ".git")
    ready.git("init", "-q")
    assert refused(ready, ready.run(), "no commits")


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


@pytest.mark.parametrize("content, cause", [
    (b" \r\n", "is empty"), ("Fix é".encode("latin-1"), "not UTF-8"), ("Fix".encode("utf-16"), "not UTF-8"),
    (b"x" * 1_000_001, "1,000,000 bytes"), (None, "is no file"),
], ids=["empty", "latin-1", "utf-16", "huge", "missing"])  # fmt: skip
def test_a_bad_goal(ready, content, cause):
    if content:
        (ready.root / "goal").write_bytes(content)
    assert refused(ready, ready.run(goal=f"@{ready.root}/goal"), cause)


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


@pytest.mark.parametrize("text, causes", [
    ("version: 2\nper_agent_timeot: 5\n", ["line 2", "`per_agent_timeout`"]),
    ("agents:\n  a:\n    runtim: claude\n", ["line 3", "`runtime`"]),
    ("test_command: make\n", ["line 1", "`project.test_command`"]),
    ("Agents: {}\n", ["line 1", "`agents`"]),
    ("agents:\n  a: {runtime: cluade}\n", ["line 2", "did you mean 'claude'"]),
    ("agents:\n  a: claude\n", ["line 2", "keys and values"]),
    ("agents:\n  a: {runtime: custom, role: developer}\n", ["needs a `binary`"]),
    ("agents:\n  a: {runtime: custom, role: developer, binary: ./gone}\n", ["gone, which was not found"]),
    ("agents:\n  a: {runtime: custom, role: developper}\n", ["did you mean 'developer'"]),
    ("project:\n  max_iterations: many\n", ["line 2", "whole number"]),
    ("per_agent_timeout: -5\n", ["line 1", "not a duration"]),
    ("bootstrap:\n  copy: [../secrets]\n", ["line 2", "within the project"]),
    ("project: [\nagents: {", ["line 2", "not valid YAML"]),
    ("project:\n\ttest_command: x\n", ["line 2", "not tabs"]),
    ("plateau: 3\nplateau: 4\n", ["line 2", "duplicate key"]),
    ("checks: {tests: ['!']}\n", ["line 1", "`checks.tests`"]),
    ("version: 2\nplateau:\u00a03\nagents: {}\n", ["Line 2 has a no-break space"]),
    ("project:\n\u00a0\u00a0test_command: make\n", ["Line 2 has a no-break space"]),
    ("- a list\n", ["keys and values"]),
    ("version: '3.0'\n", ["not supported"]),
    ("dag: [{name: a, depends: [b]}]\n", ["`dag.0.depends`", "`dependencies`"]),
    ("budget: {usd: -1}\n", ["line 1", "greater than 0"]),
    ("budget: {uds: 1}\n", ["line 1", "`usd`"]),
    ("a: " + "[" * 5000, ["20 levels"]),
    ("# " + "x" * 300_000, ["256 KB"]),
    ("", ["none of claude, codex"]),
], ids=lambda value: value[:24] if isinstance(value, str) else "")  # fmt: skip
def test_a_bad_configuration(ready, text, causes):
    ready.pipeline.write_text(text)
    assert refused(ready, ready.run(), *causes)


@pytest.mark.parametrize("front, cause", [
    ("description:\u00a0Does it", "Line 3 has a no-break space"), ("x: \x1b[32mDoes it", "Line 3 has the invisible"),
])  # fmt: skip
def test_a_skill_that_was_pasted_with_a_hidden_character(rig, front, cause):
    rig.write({"pasted/SKILL.md": f"---\nname: pasted\n{front}\nlicense: MIT\n---\nDo it.\n"})
    assert refused(rig, rig.cli("skills", "import", "pasted"), cause)


def test_a_variable_that_is_not_set(rig):
    rig.agent("developer", FIX, env={"KEY": "${NOT_SET}"})
    rig.configure(reviewer=PASS)
    assert refused(rig, rig.run(), "NOT_SET")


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
    page = (Path(__file__).parents[1] / "docs/configuration.md").read_text()
    ready.write({"stretto.yaml": page.split("```yaml")[1].split("```")[0]})
    for cli in ("claude", "codex"):
        (ready.bin / cli).symlink_to("/bin/sh")
    plan = ready.cli("run", "Make add work", "--dry-run", "--json").json
    assert (plan["check_commands"], plan["bootstrap"]) == (["pytest -q", "ruff check"], ["uv sync"])
    assert "no effect" not in str(plan["notes"])
