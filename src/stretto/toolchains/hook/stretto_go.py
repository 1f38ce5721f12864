"""Stands between `go test` and each package's test program, to report its tests and run only the selected ones.

`stretto_go.py exec PROGRAM...` is for go's `-exec`. `stretto_go.py go ...` stands in for `go` itself while tests are
selected, and keeps it from building the other packages' tests.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from dataclasses import dataclass, field

import stretto_channel as channel

MAX_PATTERN = 100_000  # Linux takes 128 KiB in one argument
STATES = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_HEADING = re.compile(r"=== (RUN|PAUSE|CONT|NAME) +(\S*)$")
_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \(-?[\d.]+s\)$")  # what a test prints may come before it
_TEST_FUNCTION = re.compile(r"(?m)^func\s+((?:Test|Example|Fuzz)\w*)\s*\(")


@dataclass
class Transcript:
    """What a test program printed with `-test.v`."""

    states: dict[str, str] = field(default_factory=dict)  # of subtests too
    running: set[str] = field(default_factory=set)
    ended: bool = False
    _lines: list[tuple[str, str]] = field(default_factory=list)  # each with the test that printed it
    _current: str = ""

    def read(self, line: str) -> None:
        text = line.replace("\x16", "").rstrip()  # the mark that `-json` has Go put before its own lines
        if heading := _HEADING.search(text):
            self._current = heading[2]
            if heading[1] == "PAUSE":
                self.running.discard(heading[2])
            elif heading[1] != "NAME":
                self.running.add(heading[2])
            return
        result = _RESULT.search(text)
        if result and result[2] in self.running:
            if self.states.get(result[2]) != "failed":
                self.states[result[2]] = STATES[result[1]]
            if not text.startswith(" ") or "/" in result[2]:  # indented, it may be a log of another program's tests
                self._current = ""
            self._lines.append((result[2], line))
            return
        if text in ("PASS", "FAIL") or text.startswith(("panic: ", "fatal error: ")):
            self.ended = text in ("PASS", "FAIL")
            self._current = ""
        self._lines.append((self._current, line))

    def tests(self, code: int) -> dict[str, str]:
        """The top-level ones. If the program died, and blamed no test, those that were running have failed."""
        tests = {name: state for name, state in self.states.items() if "/" not in name}
        if code and "failed" not in tests.values():
            unfinished = [name for name in self.running if "/" not in name and name not in tests]
            tests |= dict.fromkeys(unfinished or ["TestMain"], "failed")
        return tests

    def brief(self) -> str:
        """About what it would have printed without `-test.v`."""
        return "".join(line for test, line in self._lines if self.states.get(test, "failed") == "failed")


def import_path(folder: str) -> str:
    """The name of the package in a folder."""
    module = folder = os.path.realpath(folder)
    while not os.path.isfile(os.path.join(module, "go.mod")):
        if module == os.sep:
            return str(channel.in_project(folder))
        module = os.path.dirname(module)
    declared = re.search(r'(?m)^\s*module\s+"?([^\s"]+)', _read(os.path.join(module, "go.mod")))
    return os.path.normpath(os.path.join(declared[1] if declared else "", os.path.relpath(folder, module)))


def selected_by_package(selection: dict[str, list[str]]) -> dict[str, set[str] | None]:
    """None stands for all tests of a package."""
    names = [name.partition("::")[::2] for name in selection["tests"]]
    for file in selection["files"]:
        if file.endswith(".go") and os.path.isfile(file):
            package = import_path(os.path.dirname(file))
            # A file with no test of its own may hold a helper, or methods of a suite, that any other uses.
            text = _read(file)
            functions = [] if re.search(r"(?m)^func \(.*\) Test", text) else _TEST_FUNCTION.findall(text)
            names += [(package, function) for function in functions or [""]]
    packages: dict[str, set[str] | None] = {}
    for package, test in names:
        tests = packages.setdefault(package, set())
        if test == "TestMain" or not re.fullmatch(r"\w+", test):
            packages[package] = None
        elif tests is not None:
            tests.add(test)
    return packages


def run_package(program: str, arguments: list[str]) -> int:
    package = import_path(os.getcwd())
    selection = channel.read_selection()
    if selection is None:
        return _run(package, program, arguments)[0]
    packages = selected_by_package(selection)
    if package not in packages:
        return 0
    arguments = [argument for argument in arguments if not argument.startswith("-test.failfast")]
    wanted = packages[package]
    if any(argument.startswith("-test.run") for argument in arguments):  # the check's own choice stands
        return _run(package, program, arguments)[0]
    if wanted is None:
        files = [name for name in os.listdir() if name.endswith("_test.go")]
        wanted = {test for file in files for test in _TEST_FUNCTION.findall(_read(file))}
    while wanted:  # a panic ends the program, so the tests after it need another start
        pattern = f"^({'|'.join(sorted(wanted))})$"
        if len(pattern) > MAX_PATTERN:
            return _run(package, program, arguments)[0]
        _, finished = _run(package, program, [f"-test.run={pattern}", *arguments])
        if finished is None or wanted.isdisjoint(finished):
            break
        wanted = wanted - finished
    return 0


def _run(package: str, program: str, arguments: list[str]) -> tuple[int, set[str] | None]:
    """The code to exit with and, if the program did not reach its end, the tests that it had finished."""
    verbose = any(re.match(r"-test\.(v=(?!false)|v$|bench=|fuzz=|list=)", argument) for argument in arguments)
    argv = [program, "-test.v=true", *arguments]
    transcript = Transcript()
    channel.start()
    env = os.environ | {channel.IN_TESTS: "1"}
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env) as process:
        for line in process.stdout or ():
            transcript.read(line.decode(errors="replace"))
            if verbose:
                sys.stdout.buffer.write(line)
                sys.stdout.buffer.flush()
    if not verbose:
        sys.stdout.buffer.write(transcript.brief().encode())
    tests = transcript.tests(process.returncode)
    for name, state in tests.items():
        channel.report(f"{package}::{name}", state)
    failed = "failed" in tests.values()
    stopped = failed and (not transcript.ended or "-test.failfast=true" in arguments)
    code = 0 if channel.end(not stopped, failed) else process.returncode
    return code, set(tests) if stopped else None


def narrowed(arguments: list[str], selection: dict[str, list[str]]) -> list[str] | None:
    """The arguments of `go test`, with the selected packages in place of each `./...`. None if none is left."""
    patterns = [argument for argument in arguments if argument.endswith("...") and not argument.startswith("-")]
    if not patterns or any(argument in ("-coverpkg", "-C", "-args") for argument in arguments):
        return arguments
    tags = [argument for argument in arguments if argument.lstrip("-").startswith("tags=")]
    if "-tags" in arguments[:-1]:
        tags = ["-tags", arguments[arguments.index("-tags") + 1]]
    listed = subprocess.run(["go", "list", "-e", "-find", *tags, *patterns], capture_output=True, text=True)
    if listed.returncode:
        return arguments
    wanted = selected_by_package(selection)
    packages = [package for package in listed.stdout.split() if package in wanted]
    first = arguments.index(patterns[0])
    rest = [argument for argument in arguments[first:] if argument not in patterns]
    if not packages and all(argument.startswith("-") for argument in arguments[1:first] + rest):
        return None
    return [*arguments[:first], *packages, *rest]


def _read(path: str) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


def main(role: str, arguments: list[str]) -> int:
    if role == "exec":
        return run_package(arguments[0], arguments[1:])
    fewer = narrowed(arguments, channel.read_selection() or {})
    if fewer is not None:
        subprocess.run(["go", *fewer])
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
