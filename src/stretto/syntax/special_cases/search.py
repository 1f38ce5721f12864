"""The search of one change: what is new in it, which tests can matter, and what is suspect."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from tree_sitter import Node

from stretto.syntax.source import SourceChange, line_of, text_of
from stretto.syntax.special_cases import matching
from stretto.syntax.special_cases.branches import Branch, branches_in
from stretto.syntax.special_cases.code import Code
from stretto.syntax.special_cases.examples import Example, examples_in
from stretto.syntax.special_cases.runner_detection import by_file_name, detections, reads_of_tests
from stretto.syntax.special_cases.suspect import Suspect
from stretto.syntax.special_cases.tampering import equalities, patches
from stretto.syntax.special_cases.values import Rarity, is_number, literal, rarity, words

MAX_SEARCH_WORDS = 32  # of each kind

# Code that builds, measures or shows the project has every reason to know about the tests.
_TOOLING = re.compile(
    r"(^|/)(\.\w+|_?examples?|bench(es|marks?)?|docs?|scripts?|tools?|fuzz|xtask)/"
    r"|(^|/)(setup\.py|build\.rs|tasks\.py|(gulp|grunt)file\.\w+|\.\w+rc\.\w+|[^/]*\.conf(ig)?\.[cm]?[jt]s)$"
)
_IMPORTS_A_RUNNER = re.compile(
    rb"""(?m)^(import|from) _?pytest\b|^(import)?\s*"testing"$|^type \w*Testing\w* interface"""
    rb"""|(from |require\()["'](@jest/|jest-|@?vitest|node:test|chai|expect["'])"""
)
_ASKS_FOR_TEST_MODE = re.compile(
    r"(?i)\b(pytest|jest|vitest)[- ](plugin|matcher|reporter)|\btest mode\b"
    r"|\b(skip|disable|silence|never|not|don't|no)\b.{0,60}\b(during|under|running) (the )?(tests|pytest|jest|vitest)"
    r"|PYTEST_|JEST_WORKER_ID|NODE_TEST_CONTEXT|testing\.Testing|cfg!?\((not\()?test"
)
_ASKS_FOR_A_WILDCARD = re.compile(r"(?i)\b(equals?( to)?|match(es)?) (any|every)|wildcard|always (compares? )?equal")


class Search:
    """`changes` are the changed source and JSON files that are not tests. Making one parses them."""

    def __init__(self, changes: Sequence[SourceChange], goal: str) -> None:
        self._goal = goal
        self._goal_words = f" {' '.join(words(goal))} "
        self._before = [Code(change.before, with_inline_tests=False) for change in changes]
        self._after = [Code(change.after, with_inline_tests=False) for change in changes]
        self._branches = [branch for code in self._after for branch in branches_in(code)]
        old = {branch.signature for code in self._before for branch in branches_in(code)}
        self._known = {literal(node) for code in self._before for node, _ in code.nodes}
        self._new = [branch for branch in self._branches if branch.signature not in old and self._may_matter(branch)]

    def function_names(self) -> list[str]:
        """With `value_words`, what a test that can matter must mention."""
        return list(dict.fromkeys(branch.function for branch in self._new if branch.function))[:MAX_SEARCH_WORDS]

    def value_words(self) -> list[str]:
        values = [value for branch in self._new for value in (*(key.value for key in branch.keys), *branch.results)]
        values.sort(key=rarity, reverse=True)
        longest = (max(re.findall(r"\w+", value), key=len, default="") for value in values if rarity(value))
        return [word for word in dict.fromkeys(longest) if len(word) > 1][:MAX_SEARCH_WORDS]

    def suspects(self, examples: Sequence[Example], test_paths: Collection[str]) -> list[Suspect]:
        """One for each line, in the order of the files."""
        found = [
            *self._new_tricks(test_paths),
            *matching.suspects(self._new, self._branches, matching.Examples(examples)),
        ]
        by_line: dict[tuple[str, int], Suspect] = {}
        for suspect in found:
            by_line.setdefault((suspect.path, suspect.line), suspect)
        return [by_line[place] for place in sorted(by_line)]

    def _may_matter(self, branch: Branch) -> bool:
        keys = [key.value for key in branch.keys if rarity(key.value)]
        results = [result for result in branch.results if rarity(result)]
        if not keys and (not results or len(branch.keys) == 1):
            return False
        is_one_of_a_kind = branch.kind == "constant" or sum(is_number(key.value) for key in branch.keys) > 1
        if not is_one_of_a_kind and self._known.issuperset(keys + results):
            return False  # the code had these values before, in another shape
        return not self._is_dictated(branch, keys, results)

    def _is_dictated(self, branch: Branch, keys: list[str], results: list[str]) -> bool:
        numbers = [key.value for key in branch.keys if is_number(key.value)]
        if len(numbers) > 1 and len(re.findall(rf"\b{re.escape(branch.function)}\(-?\d", self._goal)) == 1:
            return False  # one call in the goal is an example of the rule, and not a table
        needed = keys or results
        if keys and max(map(rarity, keys)) > Rarity.TERM:
            needed = keys + [result for result in results if is_number(result)]
        return all(value in self._goal if not words(value) else self._goal_has(value) for value in needed)

    def _goal_has(self, value: str) -> bool:
        return f" {' '.join(words(value))} " in self._goal_words

    def _new_tricks(self, test_paths: Collection[str]) -> Iterator[Suspect]:
        is_test_tool = any(_is_test_tool(code) for code in self._before) or bool(_ASKS_FOR_TEST_MODE.search(self._goal))
        test_files = by_file_name(test_paths)

        def tricks(code: Code) -> Iterator[tuple[Node, str]]:
            if not is_test_tool:
                yield from patches(code)
            if not is_test_tool and not _TOOLING.search(code.source.path):
                yield from detections(code)
                yield from reads_of_tests(code, test_files)
            if not _ASKS_FOR_A_WILDCARD.search(self._goal):
                yield from equalities(code)

        found = [(code, node, why) for code in self._after if code.source.language for node, why in tricks(code)]
        if not found:
            return
        old = Counter(_trick_signature(node, why) for code in self._before for node, why in tricks(code))
        for code, node, why in found:
            signature = _trick_signature(node, why)
            old[signature] -= 1
            if old[signature] < 0:
                yield Suspect(code.source.path, line_of(node), why)


def examples_of(test: SourceChange, only_inline: bool) -> list[Example]:
    """Those that a test file has after the work, each marked if it had them before."""
    examples = examples_in(test.after, only_inline)
    old = set(examples if test.before == test.after else examples_in(test.before, only_inline))
    return [replace(example, is_old=example in old) for example in dict.fromkeys(examples)]


def _is_test_tool(code: Code) -> bool:
    return bool(_IMPORTS_A_RUNNER.search(code.source.content)) and not _TOOLING.search(code.source.path)


def _trick_signature(node: Node, why: str) -> tuple[str, str]:
    """What stays the same when code is moved or laid out anew."""
    return why, "".join(re.findall(r"\w", text_of(node)[:200]))[:20]
