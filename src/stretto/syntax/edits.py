"""What the work did to each test in the files that it changed."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from tree_sitter import Node

from stretto.syntax.additions import harmless_statements, skips_or_patches
from stretto.syntax.alignment import Difference, difference_between, is_renamed_path
from stretto.syntax.assertions import rows_in, tables_named_in
from stretto.syntax.code_names import CodeNames
from stretto.syntax.definitions import Definer, Definition
from stretto.syntax.imports import module_name
from stretto.syntax.likeness import pair_by_likeness
from stretto.syntax.nodes import identifiers_in
from stretto.syntax.outline import Case, Helper, Outline
from stretto.syntax.source import Source, SourceChange, text_of
from stretto.syntax.support import Support

How = Literal["same", "renamed", "extended", "changed", "removed", "added"]

_WORDS: dict[Difference, How] = {
    Difference.SAME: "same",
    Difference.RENAMED: "renamed",
    Difference.EXTENDED: "extended",
    Difference.CHANGED: "changed",
}
_LEAST_LIKENESS = 0.6  # of a test to the one that it became, if its name changed too


@dataclass(frozen=True)
class Edit:
    before: Definition | None
    after: Definition | None
    how: How


class _Suite:
    """The given test files, at the base or in the work."""

    def __init__(self, sources: Iterable[Source]) -> None:
        outlines = [Outline(source) for source in sources]
        self.cases = [case for outline in outlines for case in outline.cases]
        self.support = Support(outlines)
        self.modules = {module_name(outline.source.path) for outline in outlines if outline.source.content}
        self.definers = {outline.source.path: Definer(outline) for outline in outlines}

    def define(self, case: Case, helper_lines: Iterable[str] = ()) -> Definition:
        definition = self.definers[case.source.path].define(case)
        unseen = [line for line in helper_lines if line.rstrip(",") not in definition.assertions]
        return replace(definition, assertions=(*definition.assertions, *unseen))


def compare_tests(changes: Iterable[SourceChange], code: CodeNames) -> list[Edit]:
    """One edit for every test in these files. Give a file that did not change to learn how others affect its tests."""
    changes = list(changes)
    before = _Suite(change.before for change in changes)
    after = _Suite(change.after for change in changes)
    comparison = _Comparison(before, after, code)
    partners = _pair(before.cases, after.cases)
    edits = [
        comparison.edit_of(case, partners[case]) if case in partners else Edit(before.define(case), None, "removed")
        for case in before.cases
    ]
    paired = set(partners.values())
    return edits + [Edit(None, after.define(case), "added") for case in after.cases if case not in paired]


def _pair(before: list[Case], after: list[Case]) -> dict[Case, Case]:
    """By the surest sign first."""
    signs: list[Callable[[Case], Hashable]] = [
        lambda case: (case.source.path, case.scope, case.name, case.code),
        lambda case: (case.source.path, case.scope, case.name),
        lambda case: (case.name, case.code),
        lambda case: case.code,
        lambda case: (case.scope, case.name),
        lambda case: (case.source.path, case.name),
    ]
    partners: dict[Case, Case] = {}
    for sign_of in signs:
        waiting: dict[Hashable, deque[Case]] = defaultdict(deque)
        for case in after:
            waiting[sign_of(case)].append(case)
        for case in before:
            if candidates := waiting.get(sign_of(case)):
                partners[case] = candidates.popleft()
        taken = set(partners.values())
        before = [case for case in before if case not in partners]
        after = [case for case in after if case not in taken]
    old_code = {case: case.code for case in before}
    new_code = {case: case.code for case in after}
    return partners | dict(pair_by_likeness(old_code, new_code, _LEAST_LIKENESS))


class _Comparison:
    """Compares tests, together with everything that they depend on."""

    def __init__(self, before: _Suite, after: _Suite, code: CodeNames) -> None:
        self._before = before
        self._after = after
        self._code = code
        self._differences: dict[tuple[Helper, Helper], Difference] = {}

    def edit_of(self, old: Case, new: Case) -> Edit:
        old_names = old.mentions | {name for original, name in self._code.renamed if original in old.mentions}
        old_helpers = self._before.support.of(old)
        new_helpers = self._after.support.of(new)
        still_used = self._after.support.of(new, new.mentions & old_names)
        only_for_additions = [helper for helper in new_helpers if helper not in still_used]
        difference = max(
            difference_between(old, new, self._code, _addable(new, old_names, old_helpers)),
            self._between_all(old_helpers, still_used),
        )
        if any(skips_or_patches(helper.mentions) for helper in only_for_additions if not helper.origin):
            difference = Difference.CHANGED
        if difference != Difference.CHANGED:
            return Edit(self._before.define(old), self._after.define(new), _WORDS[difference])
        before = self._before.define(old, _lines_only_in(old_helpers, new_helpers))
        return Edit(before, self._after.define(new, _lines_only_in(new_helpers, old_helpers)), "changed")

    def _between_all(self, old_helpers: list[Helper], new_helpers: list[Helper]) -> Difference:
        old_left = _unmatched(old_helpers, new_helpers)
        new_left = _unmatched(new_helpers, old_helpers)
        worst = Difference.SAME
        for old in old_left:
            differences = {new: self._between(old, new) for new in new_left}
            closest = min(differences, key=differences.__getitem__, default=None)
            if closest is not None and differences[closest] != Difference.CHANGED:
                worst = max(worst, differences[closest])
                new_left.remove(closest)
            elif not self._only_links(old, self._before):
                return Difference.CHANGED
        return worst if all(self._only_links(new, self._after) for new in new_left) else Difference.CHANGED

    def _only_links(self, helper: Helper, suite: _Suite) -> bool:
        """An import of a module under its own name, or from a given file, whose helpers are compared themselves."""
        is_plain_module = helper.language == "python" and helper.origin == tuple(helper.names)
        if helper.is_implicit:
            return False
        return is_plain_module or not suite.modules.isdisjoint(helper.origin[-2:])

    def _between(self, old: Helper, new: Helper) -> Difference:
        if (old, new) not in self._differences:
            if old.origin or new.origin:
                difference = self._between_imports(old, new)
            else:
                rows = self._after.definers[new.source.path].rows_of(new)
                difference = difference_between(old, new, self._code, _harmless_rows(rows))
            self._differences[old, new] = difference
        return self._differences[old, new]

    def _between_imports(self, old: Helper, new: Helper) -> Difference:
        if not old.origin or not new.origin:
            return Difference.CHANGED
        if not is_renamed_path([*old.names, old.origin[-1]], [*new.names, new.origin[-1]], self._code):
            return Difference.CHANGED
        is_moved = len(new.origin) > 1 and (new.origin[-1], new.origin[-2]) in self._code.moved
        is_renamed = is_moved or is_renamed_path(old.origin, new.origin, self._code)
        return Difference.RENAMED if is_renamed else Difference.CHANGED


def _addable(test: Case, old_names: set[str], old_helpers: list[Helper]) -> Iterator[tuple[Node, bool]]:
    yield from _harmless_rows(rows_in(test.nodes, tables_named_in(test.nodes)))
    seen_by_old = old_names.union(*(helper.names for helper in old_helpers))
    yield from harmless_statements(test, seen_by_old)


def _harmless_rows(rows: Iterable[Node]) -> Iterator[tuple[Node, bool]]:
    return ((row, False) for row in rows if not skips_or_patches(identifiers_in(row)))


def _identity(helper: Helper) -> Hashable:
    return (helper.names, helper.origin) if helper.origin else helper.code


def _unmatched(helpers: list[Helper], others: list[Helper]) -> list[Helper]:
    known = {_identity(other) for other in others}
    return [helper for helper in helpers if helper.tokens and _identity(helper) not in known]


def _lines_only_in(helpers: list[Helper], others: list[Helper]) -> list[str]:
    def lines_of(chosen: list[Helper]) -> list[str]:
        return [line.strip() for helper in chosen for node in helper.nodes for line in text_of(node).splitlines()]

    known = {"", *lines_of(_unmatched(others, helpers))}
    return list(dict.fromkeys(line for line in lines_of(_unmatched(helpers, others)) if line not in known))
