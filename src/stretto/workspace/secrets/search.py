"""Finding the secrets in a file's content. Masking may be generous, but what is found here stops work."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import unquote

from stretto.core.secret_names import is_ordinary, is_placeholder, is_word
from stretto.core.secret_shapes import KEYS, PRIVATE_KEY, PRIVATE_KEY_HEADER, passwords_in_urls
from stretto.store.redaction import MASK, MAX_SECRET, forms_of

SHORT = 12  # a value of fewer characters counts only as a whole word, since it could be part of a hash by chance
_KEY_BODY = re.escape(PRIVATE_KEY.start) + PRIVATE_KEY_HEADER + rb"((?:[^-]|-(?!----)){0,%d}+)" % MAX_SECRET
_UTF_16 = rb"(?:[\t-~]\0){6,}+"
# A host that a single machine or a compose file knows, or that is reserved for examples.
_UNREAL_HOST = rb"[^.]*|127\.[\d.]+|0\.0\.0\.0|(.*\.)?(example(\.\w+)?|localhost|test)"


class Secret(NamedTuple):
    value: bytes
    kind: str  # "an AWS key", or "the value of API_TOKEN"
    line: int


class SecretSearch:
    """Looks for the shapes of secrets, and for the `known` values, each of which is given with its name."""

    def __init__(self, known: Mapping[str, str]) -> None:
        self._known: dict[bytes, str] = {}
        for value, name in known.items():
            for form in forms_of(value):
                if "\n" not in value or _has_generated_part(form):  # not every line of a key's file is secret
                    self._known[form] = f"the value of {name}"

    def find(self, chunks: Iterable[bytes]) -> list[Secret]:
        """Each secret once, where it first stands. The content may be binary, and of any size."""
        found: dict[bytes, Secret] = {}
        for data, first_line, end in _windows(chunks):
            position = 0
            line = first_line
            for start, value, kind in sorted(self._matches(data), key=lambda match: match[0]):
                if start < end and value not in found:
                    line += data.count(b"\n", position, start)
                    position = start
                    found[value] = Secret(value, kind, line)
        return list(found.values())

    def _matches(self, data: bytes) -> Iterator[tuple[int, bytes, str]]:
        yield from self._known_values(data)
        yield from _keys(data)
        yield from _private_keys(data)
        yield from _passwords(data)
        if b"\0" in data:
            runs = re.findall(_UTF_16, data + b"\0")  # within any file, a binary one too
            text = "\n".join(run.decode("utf-16-le") for run in runs).encode()
            yield from ((0, value, kind) for _, value, kind in self._matches(text))

    def _known_values(self, data: bytes) -> Iterator[tuple[int, bytes, str]]:
        for value, kind in self._known.items():
            if value in data and (match := re.search(_pattern(value), data)):
                yield match.start(), value, kind


def masked(data: bytes, values: Iterable[bytes]) -> bytes:
    for value in sorted(values, key=len, reverse=True):
        data = re.sub(_pattern(value), MASK, data)
    return data


def _pattern(value: bytes) -> bytes:
    if len(value) >= SHORT:
        return re.escape(value)
    return rb"(?<![A-Za-z0-9])%s(?![A-Za-z0-9])" % re.escape(value)


def _windows(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, int, int]]:
    """The content in overlapping pieces, each with its first line's number and the offset at which the next begins."""
    data = b""
    line = 1
    for chunk in chunks:
        if len(data) > 2 * MAX_SECRET:
            end = len(data) - MAX_SECRET
            yield data, line, end
            line += data.count(b"\n", 0, end)
            data = data[end:]
        data += chunk
    yield data, line, len(data)


def _keys(data: bytes) -> Iterator[tuple[int, bytes, str]]:
    for shape in KEYS:
        if shape.start not in data:
            continue
        for match in re.finditer(shape.pattern, data):
            if _has_generated_part(match[0][len(shape.start) :]):
                yield match.start(), match[0].removeprefix(b"Bearer ").rstrip(b"."), shape.kind


def _private_keys(data: bytes) -> Iterator[tuple[int, bytes, str]]:
    """Each line of a key is a secret, however the lines are quoted and joined. A header alone is none."""
    if PRIVATE_KEY.start not in data:
        return
    for match in re.finditer(_KEY_BODY, data):
        lines = re.findall(rb"[A-Za-z0-9+/=]{16,}", re.sub(rb"\\[nr]", b" ", match[1]))
        if 2 * sum(map(len, lines)) > len(b"".join(match[1][:200].split())) and _opens_with_key(match[1]):
            yield from ((match.start(), line, PRIVATE_KEY.kind) for line in lines)


def _opens_with_key(body: bytes) -> bool:
    """Whether base64 follows the header, past any quotes and fields such as `Proc-Type: 4,ENCRYPTED`."""
    return bool(re.match(rb"(?:\\[nr]|\W|[A-Z][\w-]*: [^\n\\]*+)*+[A-Za-z0-9+/]{16}", body))


def _passwords(data: bytes) -> Iterator[tuple[int, bytes, str]]:
    for match in passwords_in_urls(data):
        password = unquote(match["password"].decode(errors="replace"))
        if len(password) < 8 or is_ordinary(password) or not password.isprintable():
            continue
        if _has_generated_part(match["password"]) or not re.fullmatch(_UNREAL_HOST, match["host"]):
            yield match.start(), match["password"], "a password in a URL"


def _has_generated_part(text: bytes) -> bool:
    """Real keys have a long run that is no word. `sk-your-key-goes-here` and `ghp_xxxxxxxx` have none."""
    for part in re.findall(r"[A-Za-z0-9]{10,}", text.decode(errors="replace")):
        numbered_word = is_word(re.sub(r"\d{1,4}$", "", part))
        if not (numbered_word or is_placeholder(part) or re.search("(?i)x{8}|0{16}$", part)):
            return True
    return False
