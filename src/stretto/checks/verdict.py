"""Reading a judge's verdict and findings out of its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

Word = Literal["pass", "findings", "confirmed", "refuted", "unverifiable"]
OF_WORK: tuple[Word, ...] = ("pass", "findings")
OF_ANSWER: tuple[Word, ...] = ("confirmed", "refuted", "unverifiable")
MAX_BRACKETS = 100

_FENCE = re.compile(r"\s*(?:[-*+]\s+|\d{1,4}[.)]\s+)?(`{3,}(?=[^`]*$)|~{3,})")
_VERDICT = re.compile(r"(?i) {0,3}(?:#{1,6} +)?[*_]{0,3}verdict[*_]{0,3} ?[:\uff1a](.*)")
# After the word may come a reason, set off by punctuation, but not a condition or an alternative.
_WORD = re.compile(r"(pass|findings|request[ -]?changes)\s*(?:$|- |[^\w\s|/?-])")
_ANSWER_WORD = re.compile(
    r"(confirmed|refuted|unverifiable)\b(?!\s*(?:[|/?]|,? ?(or )?(confirmed|refuted|unverifiable)))"
)
_EVIDENCE = re.compile(r"(?im)^[*_ ]{0,4}evidence[ _]?(\d{1,4})[*_]{0,3}:[*_]{0,3} *(\S.*)")
_CONDITION = re.compile(r"\b(if|provided|providing|once|unless|assuming|pending|subject to|as long as|but|or)\b")
_ITEM = re.compile(r"(\s*)(?:[-*+\u2022]|\d{1,4}[.)])\s+(\S.*)")
_INLINE_FINDINGS = re.compile(r"(?i)findings: *(\[.{0,20000}\])\s*$")


@dataclass(frozen=True)
class Verdict:
    word: Word | None  # None: could not judge
    findings: list[str] = field(default_factory=list)
    evidence: dict[int, str] = field(default_factory=dict)  # by the number of a criterion


def read_verdict(*texts: str, of: tuple[Word, ...] = OF_WORK) -> Verdict:
    """One verdict for an answer and any review files. None, an unclear one or two that differ is no verdict."""
    words: set[Word | None] = set()
    findings: list[str] = []
    prose: list[str] = []
    for text in texts:
        lines = list(_own_lines(text))
        for line in lines:
            if stated := _VERDICT.match(line):
                words.add(_word(stated[1]) if of == OF_WORK else _answer_word(stated[1]))
                line = stated[1] if len(stated[1].split()) > 2 else ""
            prose.append(line.strip("-# "))
        findings += _items(lines)
    word = words.pop() if len(words) == 1 else None
    whole = " ".join(filter(None, prose))
    evidence = {int(number): text[:1000] for each in texts for number, text in _EVIDENCE.findall(each)[:200]}
    if word == "findings":
        whole = whole or "The reviewer asked for changes without saying which."
        return Verdict(word, list(dict.fromkeys(findings)) or [whole], evidence)
    return Verdict(word, [whole] if whole and word in OF_ANSWER else [], evidence)


def list_items(text: str) -> list[str]:
    return _items(list(_own_lines(text)))


def _own_lines(text: str) -> Iterator[str]:
    """The lines outside code fences and quotations."""
    fence = None
    for line in text.split("\n"):
        marker = _FENCE.match(line)
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = None
        elif marker:
            fence = marker[1]
        elif not line.lstrip().startswith(">"):
            yield line.rstrip()


def _word(stated: str) -> Word | None:
    stated = re.sub(r"[*_`\"']", "", stated).lower().lstrip(" \t\u2705\u274c")
    if not (found := _WORD.match(stated)):
        return None
    if found[1] != "pass":
        return "findings"
    return None if _CONDITION.search(stated) else "pass"


def _answer_word(stated: str) -> Word | None:
    """A short reason may follow it."""
    stated = re.sub(r"[*_`\"']", "", stated).lower().lstrip(" \t\u2705\u274c")
    found = _ANSWER_WORD.match(stated)
    hedged = re.match(r"confirmed,? (only )?(if|provided|unless|assuming)\b", stated)
    return next((word for word in OF_ANSWER if found and word == found[1] and not hedged), None)


def _items(lines: list[str]) -> list[str]:
    """Top-level list items, each with the lines and sub-items indented beneath it."""
    items: list[list[str]] = []
    indent = None
    first_list = True
    for line in lines:
        item = _ITEM.match(line)
        depth = len(line) - len(line.lstrip())
        if not line:
            continue
        if indent is not None and depth > indent and not _VERDICT.match(line):
            items[-1].append(line.strip())
        elif item:
            indent = len(item[1])
            items.append([item[2]])
        else:
            indent = None
            if (listed := _INLINE_FINDINGS.match(line)) and listed[1] != "[]":
                items += [[text] for text in (_inline_findings(listed[1]) if first_list else [listed[1]])]
                first_list = False
    return [re.sub(r"^([\"'])(.*)\1$", r"\2", " ".join(item)) for item in items]


def _inline_findings(listed: str) -> list[str]:
    """Front matter may give them as `findings: [a, b]`. YAML is slow to read, and slower the deeper it nests."""
    if "&" in listed or listed.count("[") + listed.count("{") > MAX_BRACKETS:
        return [listed]
    try:
        return [str(item) for item in YAML(typ="base").load(listed)]
    except (YAMLError, RecursionError, TypeError):
        return [listed]
