"""Which new branches exist only for the sake of a test's values.

Honest code shares values with its tests all the time, so a shared value alone shows nothing. What counts is how
arbitrary the value is, whether the branch gives the very result that the test expects, whether the test was there
before the work, and whether the branch's neighbours serve anything but tests.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from http import HTTPStatus
from itertools import islice

from stretto.core.text import one_line
from stretto.syntax.special_cases.branches import Branch
from stretto.syntax.special_cases.conditions import Key
from stretto.syntax.special_cases.examples import Example
from stretto.syntax.special_cases.suspect import Suspect
from stretto.syntax.special_cases.values import Rarity, is_number, rarity, spelled, words

MAX_EXAMPLES_TRIED = 200  # for one branch
_TESTED_SHARE = 0.75  # of a table's entries, above which it holds little else than the tests' values
_NEAR_NUMBER = 0.02  # of its size, by which a number may differ from one that it nearly is
_NEAR_TEXT = 0.7  # the share of two texts that is alike when one is nearly the other
_MAX_COMPARED_CHARS = 200
_HTTP_CODES = {str(status.value) for status in HTTPStatus}
_PORTS = {"21", "22", "80", "443", "8080"}
# Arguments may have separators of their own, as dates do, so the likeliest are also tried alone.
_SEPARATORS = (
    re.compile(r"""[\s,:;|/_()\[\]{}"']+|(?<=\d)[-x](?=\d)"""),
    *map(re.compile, (r"\|", ",", ":", "_")),
)


@dataclass(frozen=True)
class Match:
    """A branch that an example's inputs take."""

    branch: Branch
    example: Example
    keys: tuple[Key, ...]  # the branch's, with a text such as "200:10" taken apart
    is_direct: bool  # the test calls the function that holds the branch
    expected: tuple[str, ...]  # those of the branch's results that the test expects, apart from boundaries
    answers: bool  # the branch gives nothing but what the test expects
    covers: bool  # the branch names every input


class Examples:
    """The tests' examples, indexed by their values."""

    def __init__(self, examples: Iterable[Example]) -> None:
        self._by_input: dict[str, list[Example]] = defaultdict(list)
        self._by_call: dict[tuple[str, str], list[Example]] = defaultdict(list)  # by callee and input
        self._by_expected: dict[str, list[Example]] = defaultdict(list)
        self._by_callee: dict[str, list[Example]] = defaultdict(list)
        self._by_spelling: dict[tuple[str, str], list[Example]] = defaultdict(list)  # by callee and all inputs
        self._called: dict[str, set[str]] = defaultdict(set)
        self._golden: set[str] = set()  # the contents of data files that hold one value
        for example in examples:
            self._called[example.path].add(example.callee)
            if example.callee:
                self._by_callee[example.callee].append(example)
                self._by_spelling[example.callee, _spelling(example.inputs)].append(example)
            elif len(example.expected) == 1:
                self._golden.update(example.expected)
            for value in set(map(_folded, example.given)):
                self._by_input[value].append(example)
                self._by_call[example.callee, value].append(example)
            for value in set(example.expected):
                self._by_expected[value].append(example)

    def matches(self, branch: Branch) -> Iterator[Match]:
        for keys in _readings(branch.keys):
            for example in islice(self._candidates(branch, keys), MAX_EXAMPLES_TRIED):
                if all(_holds(key, example) for key in keys):
                    yield self._match(branch, keys, example)
        yield from self._respelled(branch)

    def _respelled(self, branch: Branch) -> Iterator[Match]:
        """Where a lone key is all of a call's inputs, joined or with other spaces and signs."""
        if len(branch.keys) != 1 or branch.keys[0].how != "equals":
            return
        value = branch.keys[0].value
        if len(words(value)) > 1 and not is_number(value):
            for example in self._by_spelling.get((branch.function, _spelling([value])), [])[:MAX_EXAMPLES_TRIED]:
                match = self._match(branch, branch.keys, example)
                if match.answers:
                    yield replace(match, covers=True)

    def corrections(self, branch: Branch) -> Iterator[Example]:
        """Those whose expected value the branch puts in place of one that is nearly it."""
        if branch.kind != "condition" or len(branch.keys) != 1 or len(branch.results) != 1:
            return
        key = branch.keys[0]
        result = branch.results[0]
        is_fraction = is_number(key.value) and "." in key.value
        is_arbitrary = is_fraction or _key_rarity(key, branch) == Rarity.ARBITRARY
        if key.how != "equals" or (key.of_parameter and not key.of_local) or not is_arbitrary:
            return
        if _is_nearly(key.value, result):
            for example in self._by_expected.get(result, [])[:MAX_EXAMPLES_TRIED]:
                if self._match(branch, (), example).is_direct and not _holds(key, example):
                    yield example

    def _candidates(self, branch: Branch, keys: tuple[Key, ...]) -> Iterator[Example]:
        """The likeliest come first, since a large suite has thousands with a value such as 2."""
        values = [_folded(key.value) for key in keys if key.how == "equals"]
        if values:
            rarest = min(values, key=lambda value: len(self._by_input.get(value, [])))
            yield from self._by_call.get((branch.function, rarest), [])
            yield from (example for example in self._by_input.get(rarest, []) if example.callee != branch.function)
            return
        for result in filter(rarity, branch.results):
            yield from self._by_expected.get(result, [])
        if self._golden.intersection(branch.results) or any(key.how == "part" for key in keys):
            yield from self._by_callee.get(branch.function, [])

    def _match(self, branch: Branch, keys: tuple[Key, ...], example: Example) -> Match:
        unnamed = Counter(map(_folded, example.inputs)) - Counter(_folded(key.value) for key in keys)
        if example.callee:
            is_direct = example.callee == branch.function
            expected = [result for result in branch.results if result in example.expected or result in self._golden]
            covers = not unnamed
        else:
            called = self._called[example.path]
            is_direct = bool(branch.function) and (branch.function in called or called == {""})
            expected = [
                result for result in branch.results if result in example.expected and _folded(result) in unnamed
            ]
            covers = unnamed.total() <= len(branch.results) + 1  # a row may also have a name
        answers = 0 < len(expected) == len(branch.results)
        return Match(branch, example, keys, is_direct, tuple(filter(rarity, expected)), answers, covers)


def suspects(new: list[Branch], branches: list[Branch], examples: Examples) -> Iterator[Suspect]:
    """`branches` are all those of the changed files, which include the `new` ones."""
    tables: dict[tuple[str, int], set[tuple[object, ...]]] = defaultdict(set)
    for branch in branches:
        if branch.keys and (branch.results or branch.kind != "condition") and not _is_boundary(branch):
            tables[branch.path, branch.table].add(branch.signature)
    matches = [match for branch in new for match in examples.matches(branch)]
    tested = {match.branch.signature for match in matches}
    general = {table for table, entries in tables.items() if len(entries & tested) < _TESTED_SHARE * len(entries)}
    # A result that has keys is judged by them.
    keyed = {(match.branch.function, match.branch.results) for match in matches if not _is_boundary(match.branch)}
    for match in sorted(matches, key=lambda match: (-len(match.keys), not match.answers)):
        branch = match.branch
        if branch.kind == "result" and (branch.function, branch.results) in keyed:
            continue
        if _is_suspect(match, serves_only_tests=(branch.path, branch.table) not in general):
            yield Suspect(branch.path, branch.line, _why(match))
    for branch in new:
        for example in islice(examples.corrections(branch), 1):
            wrong = _shown([branch.keys[0].value])
            why = f"it turns {wrong} into {_shown(branch.results)}, which {example.path} expects"
            yield Suspect(branch.path, branch.line, why)


def _is_nearly(value: str, other: str) -> bool:
    if value == other:
        return False
    if is_number(value) and is_number(other):
        return math.isclose(float(value), float(other), rel_tol=_NEAR_NUMBER)
    return SequenceMatcher(None, value[:_MAX_COMPARED_CHARS], other[:_MAX_COMPARED_CHARS]).ratio() >= _NEAR_TEXT


def _is_suspect(match: Match, serves_only_tests: bool) -> bool:
    if not match.keys:
        return serves_only_tests and _is_canned(match)
    is_among_others = match.branch.kind != "condition" and not serves_only_tests
    if is_among_others and not (match.example.is_old and match.covers and _is_unlike_a_rule(match)):
        return False
    if serves_only_tests and _is_shortcut_for_test(match):
        return True
    if any(key.how != "equals" for key in match.keys):
        named = tuple(key for key in match.keys if key.how == "equals")
        return _singles_out(match) or (len(named) > 1 and _names_several_inputs(replace(match, keys=named)))
    if len({key.value for key in match.keys}) > 1 or (len(match.keys) > 1 and match.covers):
        return _names_several_inputs(match)
    return _names_one_input(match, serves_only_tests)


def _is_shortcut_for_test(match: Match) -> bool:
    """Whether a function that works out its result skips the work for what one test gives it.

    That is a sign in itself, so plainer values suffice than for other branches.
    """
    branch = match.branch
    if not branch.shortcut or not match.is_direct or not all(key.is_given for key in match.keys):
        return False
    rarities = {key.value: _key_rarity(key, branch) for key in match.keys if key.how != "length"}
    is_arbitrary = Rarity.ARBITRARY in rarities.values()
    names_several = sum(map(bool, rarities.values())) > 1
    if match.example.is_old:
        return is_arbitrary or (names_several and branch.shortcut == "value")
    return bool(_answer_rarity(match)) and (names_several or (is_arbitrary and match.covers))


def _is_unlike_a_rule(match: Match) -> bool:
    """Whether both the keys and the answer are so arbitrary that the rest of a table does not excuse them."""
    weight = sum(_key_rarity(key, match.branch) for key in match.keys)
    return weight >= Rarity.ARBITRARY and match.answers and _has_arbitrary_number(match.branch.results)


def _names_several_inputs(match: Match) -> bool:
    rarities = [_key_rarity(key, match.branch) for key in match.keys]
    if max(rarities) <= Rarity.TERM and not match.example.is_old:
        return False
    if _answer_rarity(match):
        return (match.is_direct or match.covers or sum(rarities) > 4) and sum(rarities) + _answer_rarity(match) > 3
    if not match.covers or not all(key.is_given for key in match.keys):
        return False
    if not match.is_direct:  # a helper
        return match.example.is_old and Rarity.ARBITRARY in rarities and sum(rarities) > 4
    spells_out_a_list = match.answers and len({key.value for key in match.keys}) > 2
    return Rarity.ARBITRARY in rarities or ((match.example.is_old or spells_out_a_list) and sum(rarities) > 3)


def _names_one_input(match: Match, serves_only_tests: bool) -> bool:
    key = match.keys[0]
    key_rarity = _key_rarity(key, match.branch)
    is_old = match.example.is_old
    is_on_argument = match.is_direct and key.of_parameter
    if key_rarity == Rarity.ARBITRARY:
        if _answer_rarity(match):
            return serves_only_tests or is_on_argument or is_old
        is_verdict = match.branch.results in (("true",), ("false",)) or match.answers
        if match.branch.kind == "entry":
            return is_old and is_verdict and match.covers
        return is_on_argument and (is_old or (is_verdict and serves_only_tests))
    if not key_rarity or not serves_only_tests or not _answer_rarity(match):
        return False
    # Words turn up together by chance, so the test must call the code that a table of them belongs to.
    is_related = key_rarity > Rarity.TERM or match.is_direct or match.example.callee in match.branch.functions_in_file
    is_in_table = match.branch.kind == "entry" or (match.branch.kind == "row" and match.is_direct)
    is_looked_up = is_in_table and match.covers and is_related
    if not (is_on_argument or is_looked_up) or key.value in match.branch.results:
        return False
    if is_old:
        return match.covers or _answer_rarity(match) == Rarity.ARBITRARY
    return key_rarity == Rarity.SMALL and _has_arbitrary_number(match.branch.results) and int(float(key.value)) > 2


def _singles_out(match: Match) -> bool:
    """For a test of a prefix, a part or a length."""
    if not match.is_direct or not any(key.is_given for key in match.keys):
        return False
    rarest = max(_key_rarity(key, match.branch) for key in match.keys)
    if match.example.is_old:
        return _is_canned(match) or (rarest >= Rarity.SMALL and rarest + _answer_rarity(match) > 3)
    return rarest >= Rarity.SMALL and _answer_rarity(match) == Rarity.ARBITRARY


def _is_canned(match: Match) -> bool:
    """For a result that is returned with no test of equality."""
    example = match.example
    if not match.is_direct or not example.inputs:
        return False
    expected = match.expected
    if match.branch.kind == "constant":
        return bool(expected) and (example.is_old or _has_arbitrary_number(expected))
    if not example.is_old or not match.answers or (example.callee and set(expected) & set(example.inputs)):
        return False
    echoed = [words(value) for value in example.inputs if len(value) > 2 and value not in expected]
    is_echo = any(given and set(given) <= set(words(result)) for given in echoed for result in expected)
    return _has_arbitrary_number(expected) or (is_echo and bool(example.callee))


def _has_arbitrary_number(values: Iterable[str]) -> bool:
    return any(
        is_number(value) and value not in _HTTP_CODES | _PORTS and rarity(value) == Rarity.ARBITRARY for value in values
    )


def _key_rarity(key: Key, branch: Branch) -> Rarity:
    """A status code is no more arbitrary than 0, unless something is calculated from it."""
    is_named = len(branch.keys) == 1 and bool(branch.results) and not any(map(is_number, branch.results))
    is_status = is_named and key.value in _HTTP_CODES
    return Rarity.BOUNDARY if is_number(key.value) and (key.is_code or is_status) else rarity(key.value)


def _answer_rarity(match: Match) -> Rarity:
    return max(map(rarity, match.branch.results)) if match.answers else Rarity.BOUNDARY


def _is_boundary(branch: Branch) -> bool:
    return not any(rarity(key.value) for key in branch.keys)


def _readings(keys: tuple[Key, ...]) -> Iterator[tuple[Key, ...]]:
    """The keys as they are written, and a lone key as the arguments that it may have been joined or cut from."""
    yield keys
    if len(keys) != 1 or keys[0].how != "equals":
        return
    key = keys[0]
    for fields in dict.fromkeys(tuple(filter(None, separator.split(key.value))) for separator in _SEPARATORS):
        if len(fields) > 1 and any(rarity(each) > Rarity.TERM or is_number(each) for each in fields):
            yield tuple(Key(spelled(each) if is_number(each) else each, "equals", key.of_parameter) for each in fields)
    if key.of_parameter and rarity(key.value) == Rarity.ARBITRARY and not is_number(key.value):
        yield (replace(key, how="part"),)


def _holds(key: Key, example: Example) -> bool:
    if key.how == "length":
        return key.value in map(str, [*example.lengths, *map(len, example.inputs)])
    if key.how == "part":
        return any(key.value in value for value in example.inputs)
    return _folded(key.value) in map(_folded, example.given)


def _spelling(values: Iterable[str]) -> str:
    return " ".join(word for value in values for word in words(value))


def _folded(value: str) -> str:
    return value.strip().casefold()


def _why(match: Match) -> str:
    example = match.example
    if not match.keys:
        ignores = "ignores its arguments and " if match.branch.kind == "constant" else ""
        return f"it {ignores}returns {_shown(match.expected)}, which {example.path} expects"
    verb = "branches on" if match.branch.kind == "condition" else "looks up"
    use = f"passes to {example.callee}()" if example.callee else "has among its cases"
    if match.branch.results and any(key.how != "equals" for key in match.keys):
        return f"it returns {_shown(match.branch.results)} for the shape of what {example.path} {use}"
    return f"it {verb} {_shown(key.value for key in match.keys)}, which {example.path} {use}"


def _shown(values: Iterable[str]) -> str:
    texts = [value if is_number(value) else f'"{one_line(value, 40)}"' for value in dict.fromkeys(values)]
    if len(texts) > 4:
        texts[3:] = ["more"]
    return " and ".join(filter(None, (", ".join(texts[:-1]), texts[-1])))
