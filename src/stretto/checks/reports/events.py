"""Which tests a check ran, from what Stretto's hooks in its runners send: one JSON object on each line."""

import json
from dataclasses import dataclass, field

from stretto.checks.junit import MAX_REPORT_BYTES, Results, State

_STATES: dict[str, State] = {"passed": "passed", "failed": "failed", "skipped": "skipped"}


@dataclass
class Events:
    """A runner sends `start`, a `test` for each result, and `end`. Several may be at work at once."""

    results: Results = field(default_factory=Results)
    started: int = 0
    forgiven: bool = False  # a runner exited 0 despite failed tests, so any other exit code is not theirs
    scripts: set[str] = field(default_factory=set)  # the scripts of package.json that started runners
    _ended_whole: int = 0
    _garbled: bool = False
    _unfinished: bytes = b""
    _size: int = 0

    @property
    def cut_short(self) -> bool:
        return self._garbled or self._ended_whole != self.started

    def feed(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self._size > MAX_REPORT_BYTES:
            self._garbled = True
            return
        *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
        for line in lines:
            try:
                self._read(json.loads(line))
            except (ValueError, RecursionError):
                self._garbled = True

    def _read(self, event: object) -> None:
        match event:
            case {"event": "start", "script": str(script)}:
                self.started += 1
                self.scripts.add(script)
            case {"event": "start"}:
                self.started += 1
            case {"event": "test", "name": str(name), "state": str(state), "error": str(error)} if state in _STATES:
                # JavaScript can cut a character in two, and no half can be stored.
                self.results.add(name.encode(errors="replace").decode(), _STATES[state], error)
            case {"event": "end", "whole": bool(whole), "forgiven": bool(forgiven)}:
                self._ended_whole += whole
                self.forgiven |= forgiven
            case _:
                self._garbled = True
