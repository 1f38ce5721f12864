"""Masking secrets before anything is written, in time linear in the text."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from stretto.store.home import store_secrets

MASK = b"[masked]"
MIN_SECRET = 5  # shorter values are ordinary words, and masking them would garble the record
MAX_SECRET = 16 * 1024
TOKEN_PREFIX = "stretto_"  # of a named token

# Each pattern opens with a literal, and is compiled and tried only on text that has that.
# A look-behind after the literal keeps "task-..." from reading as "sk-...", but lets an escaped "\n" precede.
_SHAPES = [
    (start, rb"%s(?:(?<![A-Za-z0-9]%s)|(?<=\\[nrt]%s))%s" % (start, start, start, rest))
    for start, rest in (
        # Anthropic, OpenAI, OpenRouter and Moonshot, but not a name such as sk-learn-compatible-wrapper.
        (rb"sk-", rb"(?!(?!ant-|proj-|or-|test-)[a-z]{1,15}(?:-[a-z]{1,15}){1,20}(?![\w-]))[\w-]{20,1024}"),
        (rb"sk_", rb"(?:live|test)_\w{16,256}"),  # Stripe
        (TOKEN_PREFIX.encode(), rb"[0-9a-f]{64}"),
        (rb"xai-", rb"\w{20,256}"),
        (rb"gsk_", rb"\w{20,256}"),  # Groq
        (rb"AIza", rb"[\w-]{30,256}"),  # Google
        (rb"hf_", rb"[A-Za-z0-9]{30,256}"),
        (rb"gh", rb"[pousr]_[A-Za-z0-9]{20,256}"),
        (rb"github_pat_", rb"\w{20,256}"),
        (rb"glpat-", rb"[\w-]{20,256}"),
        (rb"npm_", rb"[A-Za-z0-9]{36}"),
        (rb"pypi-", rb"AgE[\w-]{20,1024}"),
        (rb"xox", rb"[abeprs]-[\w-]{10,256}"),  # Slack
        (rb"AKIA", rb"[A-Z0-9]{16}"),  # AWS
        (rb"ASIA", rb"[A-Z0-9]{16}"),
        (rb"eyJ", rb"[A-Za-z0-9]{8,512}+\.eyJ[\w-]{8,8192}+\.[\w-]{8,2048}"),  # JSON Web Tokens
        (rb"Bearer ", rb"[\w.~+/=-]{20,8192}"),
        (rb"-----BEGIN ", rb"[A-Z ]{0,20}PRIVATE KEY-----[A-Za-z0-9+/=\s\\]{0,8192}"),
    )
]


def secret_values(environment: Mapping[str, str]) -> list[str]:
    """The values whose name says that they are secret. A count of tokens, or a switch, is not one."""
    return [
        value
        for name, value in environment.items()
        if re.search("(?i)key|token|secret|password", name)
        and value.lower() != "false"
        and not (value.isdigit() and re.search("(?i)tokens|limit|max|ttl", name))
    ]


def users_secrets() -> list[str]:
    """What looks like a secret among the user's own variables, which checks see and a user may paste."""
    found = [value for value in secret_values(os.environ) if len(value) >= 12 and not value.startswith("/")]
    return found + store_secrets()


class Masker:
    """Masks the known shapes of keys, and the given values, also as they would stand inside JSON."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._patterns = _SHAPES
        self._masks: dict[bytes, bytes] = {}
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str, mask: bytes = MASK) -> None:
        lines = [line for line in map(str.strip, secret.splitlines()) if len(line) >= MIN_SECRET]
        for form in {
            form.encode(errors="replace") for line in lines for form in (line, json.dumps(line)[1:-1], repr(line)[1:-1])
        }:
            if form not in self._masks:
                self._patterns = [*self._patterns, (form, re.escape(form))]
            self._masks[form] = mask

    def text(self, text: str) -> str:
        return self.split(text.encode(errors="replace"))[0].decode(errors="replace")

    def value(self, value: Any) -> Any:
        """With every text in it masked."""
        if isinstance(value, dict):
            return {self.value(key): self.value(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(each) for each in value]
        return self.text(value) if isinstance(value, str) else value

    def split(self, data: bytes, cut: int | None = None) -> tuple[bytes, bytes]:
        """Mask `data` up to `cut`, or to the start of a secret that may go on beyond it. Return that and the rest."""
        spans: list[tuple[int, int]] = []
        present = (pattern for literal, pattern in self._patterns if literal in data)
        for start, end in sorted(match.span() for pattern in present for match in re.finditer(pattern, data)):
            if spans and start < spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
            else:
                spans.append((start, end))
        pieces, done = [], 0
        for start, end in spans:
            if cut is not None and end >= cut:
                cut = min(cut, start)
                break
            pieces += [data[done:start], self._masks.get(data[start:end], MASK)]
            done = end
        return b"".join([*pieces, data[done:cut]]), b"" if cut is None else data[cut:]
