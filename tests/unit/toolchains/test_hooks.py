"""How hooks get into a check, and what those for Go and Cargo make of a test program's output."""

from importlib import import_module

import pytest

from stretto.toolchains import testing
from stretto.toolchains.hooks import HOOK, Hooks, Launch
from stretto.toolchains.subjects import Site


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.syspath_prepend(HOOK)
    return lambda name: import_module(f"stretto_{name}")


def hooks_for(folder, **fields):
    site = Site(folder, ".", folder)
    return testing.hooks(Launch("make test", {"HOME": str(folder)}, site, folder, folder / "pipe", **fields))


@pytest.mark.parametrize("command, keeps_prefix", [
    ("FLAGS=-a run", True),
    ("cd web && CI='a b' FLAGS='-a -b' run", True),
    ("export FLAGS=-a; run", True),
    ("docker run -e FLAGS=-a image", False),
    ("sh -c 'true; FLAGS=-a run'", False),
    ("MY_FLAGS=-a run", False),
])  # fmt: skip
def test_a_prefix_outlasts_the_commands_own_setting(command, keeps_prefix):
    line = Hooks(prefixes={"FLAGS": "-hook "}).shell_line(command)
    assert line.endswith(command.replace("FLAGS=", 'FLAGS="$STRETTO_FLAGS"') if keeps_prefix else command)


def test_a_projects_own_cargo_runner_stays(tmp_path):
    assert any(name.endswith("_RUNNER") for name in hooks_for(tmp_path).variables)
    (tmp_path / ".cargo").mkdir()
    (tmp_path / ".cargo/config.toml").write_text("[target.'cfg(unix)']\nrunner = 'valgrind'\n")
    assert not any(name.endswith("_RUNNER") for name in hooks_for(tmp_path).variables)


@pytest.mark.parametrize("tests, option", [
    (["a.B::one", "a.B::each(int)[2]"], "-Dtest=a.B#one+each* "),
    (["a.B::one", "a.B::adds two numbers"], "-Dtest=a.B "),
    (["a.B$Inner::one"], "-Dtest=a.B* "),
    (["Sums and totals::adds"], None),
    ([f"a.B::test{number}" for number in range(9000)], None),
])  # fmt: skip
def test_maven_runs_more_where_it_cannot_be_told_exactly(tmp_path, tests, option):
    options = hooks_for(tmp_path, tests=tests, selects=True, keep_going=True).prefixes["MAVEN_OPTS"]
    assert option in options if option else "-Dtest=" not in options


@pytest.mark.parametrize("output, expected", [
    ("=== RUN   TestA\n=== PAUSE TestA\n=== RUN   TestB\n", {"TestB": "failed"}),
    ("panic: in init\n", {"TestMain": "failed"}),
    ("\x16=== RUN   TestA\nno newline\x16--- FAIL: TestA (0.00s)\n--- PASS: TestA (0.00s)\n", {"TestA": "failed"}),
])  # fmt: skip
def test_a_go_program_that_fails_blames_a_test(hook, output, expected):
    transcript = hook("go").Transcript()
    for line in output.splitlines(keepends=True):
        transcript.read(line)
    assert transcript.tests(2) == expected


def test_a_go_file_stands_for_its_tests_and_a_helper_for_its_package(hook, tmp_path):
    (tmp_path / "sums").mkdir()
    (tmp_path / "go.mod").write_text("module calc\n")
    (tmp_path / "a_test.go").write_text("func TestA(t *testing.T) {}\nfunc helper() {}\nfunc ExampleB() {}\n")
    (tmp_path / "sums/helper_test.go").write_text("func helper() {}\n")
    files = [str(tmp_path / name) for name in ("a_test.go", "sums/helper_test.go", "gone_test.go")]
    selected = hook("go").selected_by_package({"tests": ["calc/io::[build failed]"], "files": files})
    assert selected == {"calc": {"TestA", "ExampleB"}, "calc/sums": None, "calc/io": None}


def test_a_rust_result_may_come_after_what_the_test_prints(hook):
    transcript = hook("cargo").Transcript(["a", "b", "c"])
    for line in ["test a ... noise", "test fake ... ok", "FAILED", "test b ... ignored, slow", "test c ... "]:
        transcript.read(line)
    assert transcript.tests() == {"a": "failed", "b": "skipped", "c": "failed"}


def test_a_rust_file_stands_for_its_inline_tests(hook):
    sources = ["src/lib.rs", "src/sums/mod.rs", "src/sums/long.rs"]
    names = ["tests::root", "sums::tests::short", "sums::long::tests::carries"]
    assert hook("cargo").tests_in("src/lib.rs", sources, names) == names[:1]
    assert hook("cargo").tests_in("src/sums/long.rs", sources, names) == names[2:]
