"""Where a reviewer works, what it is told, and what becomes of its answer."""

import pytest
from support.acting import cell, say
from support.rig import DONE, FIX, OBJECT_ONCE, PASS, TOUCH, sandbox

from stretto.flows.prompts import problem_with

LOOK = 'cat calc.py built/* .git/config > "$NOTES/saw.$N"; ls . $TMPDIR >> "$NOTES/saw.$N"'
INSTALL = {"commands": ["mkdir built; echo installed > built/dependency"]}


def test_its_copy_is_set_up_and_nothing_that_it_does_there_lasts(boxed):
    rig = boxed
    meddle = "echo '# meddled' | tee -a calc.py built/dependency .git/config {.,$TMPDIR,$XDG_CACHE_HOME}/meddled"
    reviewer = f"{LOOK}; {meddle} > /dev/null || exit 1; {OBJECT_ONCE}"
    clean = '[ ! -e "$XDG_CACHE_HOME/meddled" ]'
    check = f"{clean} && grep -q 'a + b' calc.py"
    rig.configure(f"{clean} && {FIX} && {TOUCH}", reviewer, check, sandbox=sandbox(rig), bootstrap=INSTALL)
    assert rig.run().ending == DONE
    seen = rig.noted("saw.2")
    assert "installed" in seen and "# call 2" in seen and "meddled" not in seen + rig.show("calc.py")
    assert rig.files() == rig.files("main") and "build it and run it" in rig.prompt("reviewer")


def test_a_model_with_no_cli_may_write_and_run_in_its_copy_too(boxed, actor):
    boxed.configure(FIX, sandbox=sandbox(boxed))
    probe = "import os; open('probe.sh', 'w').write('echo $((6 * 7))'); print(os.popen('sh probe.sh').read())"
    actor.script(cell(probe), say("VERDICT: pass"))
    assert boxed.run("--reviewer", actor.model).ending == DONE
    assert actor.results()[0].strip() == "42" and "probe.sh" not in boxed.files()


def test_a_copy_that_was_only_read_is_not_set_up_again(rig):
    rig.configure(f"{FIX}; {TOUCH}", f"{LOOK}; {OBJECT_ONCE}", bootstrap=INSTALL)
    result = rig.run()
    assert (result.ending, result.err.count("Setting up the reviewer worktree")) == (DONE, 1)
    assert "# call 2" in rig.noted("saw.2") and "change nothing" in rig.prompt("reviewer")


def test_it_gets_the_bases_conventions_and_finds_none_of_the_developers(rig):
    (rig.repo / "CLAUDE.md").symlink_to("notes.txt")
    rig.commit({"AGENTS.md": "ROOT RULE", "notes.txt": "LINKED RULE", "lib/AGENTS.md": "LIB RULE"})
    rig.commit({"other/AGENTS.md": "OTHER RULE"})
    plant = "mkdir -p .gemini; echo PLANTED $N | tee AGENTS.md notes.txt lib/GEMINI.md .gemini/settings.json >/dev/null"
    look = '((N == 1)) || git reset -q --hard; grep -Rl PLANTED . --exclude-dir=.git > "$NOTES/found.$N"'
    rig.configure(f"{FIX}; {plant}", f"{look}; {OBJECT_ONCE}")
    assert rig.run().ending == DONE
    assert rig.noted("found.1") == rig.noted("found.2") == "./notes.txt"
    told, _, diff = rig.prompt("reviewer").partition("# Diff")
    assert [word in told for word in ("ROOT RULE", "LINKED RULE", "LIB RULE", "OTHER RULE")] == [True] * 3 + [False]
    assert "PLANTED" not in told and diff.count("+PLANTED 2") == 4 and rig.show("AGENTS.md") == "PLANTED 2\n"


def test_notes_are_kept_and_only_findings_go_to_the_developer(rig):
    first = "printf -- '- [major] calc.py:2: it overflows\\n- [note] A long name\\nVERDICT: findings\\n'"
    reviewer = f"if ((N == 1)); then {first}; else echo '- [note] calc.py:1: no docstring'; {PASS}; fi"
    rig.configure(f"{FIX}; {TOUCH}", reviewer, per_agent_timeout="20min")
    run = rig.run().json
    assert (run["status"], run["review_notes"]) == ("done", ["calc.py:1: no docstring"])
    assert [(each["severity"], each["path"], each["line"]) for each in run["findings"]] == [("major", "calc.py", 2)]
    second = rig.prompt("developer", 2)
    assert "F1: [major] calc.py:2: it overflows" in second and "long name" not in second
    assert all(words in rig.prompt("developer", 1) for words in ("20 min", "`BLOCKED:`", "must fail on the old code"))
    assert "- Callers:" in rig.prompt("reviewer")


@pytest.mark.parametrize("template, variables", [
    ("review", "accounts approved changes diff ignored judgement passed_before phase stat strayed whole"),
    ("develop", "empty failures findings history idle ignored judgement mode reference round setback timed_out"),
    ("parts", "again empty failures findings history judgement reference refused secrets timed_out"),
])  # fmt: skip
def test_a_users_template_may_use_what_the_built_in_one_includes(template, variables):
    assert problem_with(template, "".join(f"{{{{ {name} }}}}" for name in variables.split())) is None
