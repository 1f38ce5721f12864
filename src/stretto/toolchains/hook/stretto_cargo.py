"""Stands between `cargo test` and each target's test program, to report its tests and run only the selected ones.

`stretto_cargo.py exec PROGRAM...` is Cargo's runner. `stretto_cargo.py cargo ...` stands in for `cargo` itself while
tests are selected. It builds and runs each target apart, so that one that does not compile costs no other's results.
"""

from __future__ import annotations

import json
import mmap
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterable

import stretto_channel as channel

MAX_FILTERS = 100_000  # characters, well within any system's limit on a command line
DRAIN_SECONDS = 5  # a server that a test left running may hold the output open for good
STATES = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
# Not anchored, since what tests print themselves can land before the name or the result.
_RESULT = re.compile(r"\btest (\S+)(?: - should panic)? \.\.\. (FAILED|ignored|ok)?")
_CHOOSES_TARGETS = re.compile(r"--(lib|bins?|tests?|examples?|bench(es)?|doc|no-run|manifest-path)(=|$)")
_KINDS = ("bin", "test", "example", "bench")


class Transcript:
    """What a test program printed, of the tests that it lists."""

    def __init__(self, names: Iterable[str]) -> None:
        self.states: dict[str, str] = {}
        self.ended = False
        self._names = set(names)
        self._current = ""  # a test whose name was printed, and its result not yet
        self._in_summary = False

    def read(self, line: str) -> None:
        text = re.sub(r"\x1b[\[(][\d;]*[mB]|\x0f", "", line).rstrip("\r\n")
        result = _RESULT.search(text)
        if text in ("failures:", "successes:"):
            self._in_summary = True
        elif text.startswith("test result: "):
            self.ended = True
        elif result and result[1] in self._names and not self._in_summary:
            self._current = "" if result[2] else result[1]
            if result[2]:
                self._note(result[1], STATES[result[2]])
        elif self._current and (last := re.search(r"(ok|FAILED)$", text)):
            self._note(self._current, STATES[last[1]])

    def tests(self) -> dict[str, str]:
        """The test that the program died in has failed, where it is known."""
        if self._current and not self.ended:
            return self.states | {self._current: "failed"}
        return self.states

    def _note(self, name: str, state: str) -> None:
        if self.states.get(name) != "failed":
            self.states[name] = state


def sources_of(program: str) -> list[str]:
    """The files of a target, its root first, from the list that rustc writes beside the program."""
    with open(f"{program}.d", encoding="utf-8", errors="replace") as file:
        listed = file.readline().partition(": ")[2]
    paths = [path.replace("\\ ", " ") for path in re.findall(r"(?:\\ |\S)+", listed)]
    folder = os.getcwd()  # the package's, and the paths begin at its workspace
    while folder != os.sep and not os.path.isfile(os.path.join(folder, paths[0])):
        folder = os.path.dirname(folder)
    return [channel.in_project(os.path.join(folder, path)) for path in paths]


def module_of(file: str) -> str:
    folder, name = os.path.split(file)
    return os.path.basename(folder) if name == "mod.rs" else os.path.splitext(name)[0]


def tests_in(file: str, sources: list[str], names: list[str]) -> list[str]:
    """Those of a target's tests that one of its files holds."""
    if file != sources[0]:
        inside = [name for name in names if module_of(file) in name.split("::")[:-1]]
        if inside:
            return inside
    # The root, or a file that `#[path]` or `include!` brings in under another name.
    elsewhere = {module_of(source) for source in sources[1:]}
    return [name for name in names if "::" not in name or name.partition("::")[0] not in elsewhere]


def run_target(program: str, arguments: list[str]) -> int:
    env = os.environ | {channel.IN_TESTS: "1"}
    if not _has_usual_harness(program) or "--list" in arguments or "--bench" in arguments:
        return subprocess.run([program, *arguments], env=env).returncode
    quiet = any(argument in ("-q", "--quiet") for argument in arguments)
    arguments = [argument for argument in arguments if argument not in ("-q", "--quiet")]
    listing = subprocess.run([program, "--list", *arguments], env=env, capture_output=True).stdout
    names = re.findall(r"(?m)^(\S+): (?:test|bench\w*)$", listing.decode(errors="replace"))
    sources = sources_of(program)
    selection = channel.read_selection()
    if selection is not None:
        wanted = {name.partition("::")[2] for name in selection["tests"] if name.startswith(f"{sources[0]}::")}
        for file in set(map(channel.in_project, selection["files"])).intersection(sources):
            wanted.update(tests_in(file, sources, names))
        chosen = [name for name in names if name in wanted]
        if not chosen:
            return 0
        if sum(map(len, chosen)) < MAX_FILTERS:
            arguments += chosen if "--exact" in arguments else ["--exact", *chosen]
    transcript = Transcript(names)
    channel.start()
    process = subprocess.Popen([program, *arguments], stdout=subprocess.PIPE, env=env)
    reader = threading.Thread(target=_relay, args=(process.stdout, transcript, quiet), daemon=True)
    reader.start()
    process.wait()
    reader.join(DRAIN_SECONDS)
    tests = transcript.tests()
    for name, state in tests.items():
        channel.report(f"{sources[0]}::{name}", state)
    return 0 if channel.end(transcript.ended, "failed" in tests.values()) else process.returncode


def _relay(lines: Iterable[bytes], transcript: Transcript, quiet: bool) -> None:
    for line in lines:
        transcript.read(line.decode(errors="replace"))
        if not (quiet and line.endswith(b" ... ok\n")):
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()


def _has_usual_harness(program: str) -> bool:
    """With `harness = false`, a program may run all of its tests whatever it is asked."""
    with open(program, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b"RUST_TEST_SHUFFLE") >= 0 and os.path.isfile(f"{program}.d")


def target_flags(selection: dict[str, list[str]]) -> list[list[str]] | None:
    """What names each target that may hold a selected test. None if Cargo cannot tell."""
    described = subprocess.run(["cargo", "metadata", "--no-deps", "--format-version=1"], capture_output=True)
    if described.returncode:
        return None
    targets = [target for package in json.loads(described.stdout)["packages"] for target in package["targets"]]
    roots = {channel.in_project(target["src_path"]): target for target in targets if target.get("test", True)}
    doctests = [name for name in selection["tests"] if " (doctest)" in name]
    if any(name.endswith("::[build failed]") for name in selection["tests"]):
        return [_flags(target) for target in roots.values()]
    wanted = {name.partition("::")[0] for name in set(selection["tests"]).difference(doctests)}
    for file in map(channel.in_project, selection["files"]):
        if file in roots:
            wanted.add(file)
        elif file.endswith(".rs"):
            above = [root for root in roots if file.startswith(os.path.join(os.path.dirname(root), ""))]
            wanted.update(above or roots)
    flags = [_flags(target) for root, target in roots.items() if root in wanted]
    return [*flags, ["--doc"]] if doctests else flags


def _flags(target: dict[str, str]) -> list[str]:
    kind = target["kind"][0]
    return [f"--{kind}", target["name"]] if kind in _KINDS else ["--lib"]


def run_selected(arguments: list[str], selection: dict[str, list[str]]) -> None:
    after = arguments.index("test") + 1
    flags = None if any(map(_CHOOSES_TARGETS.match, arguments)) else target_flags(selection)
    if flags is None:
        flags = [[]]
    else:
        arguments = [argument for argument in arguments if argument != "--all-targets"]
    for each in dict.fromkeys(map(tuple, flags)):
        subprocess.run(["cargo", *arguments[:after], *each, *arguments[after:]])


def main(role: str, arguments: list[str]) -> int:
    if role == "exec":
        code = run_target(arguments[0], arguments[1:])
        return code if code >= 0 else 128 - code
    run_selected(arguments, channel.read_selection() or {})
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
