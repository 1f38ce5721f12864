"""Secrets that are known by their shape. Each pattern takes time linear in the text."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from stretto.core.secret_names import is_placeholder

TOKEN_PREFIX = "stretto_"  # of a named token


class Shape(NamedTuple):
    kind: str  # as a person is told of it
    start: bytes  # the literal that it opens with, so the pattern is compiled and tried only on text that has that
    pattern: bytes


def _shape(kind: str, start: bytes, rest: bytes) -> Shape:
    # A look-behind after the literal keeps "task-..." from reading as "sk-...", but lets an escaped "\n" precede.
    literal = re.escape(start)
    return Shape(kind, start, rb"%s(?:(?<![A-Za-z0-9]%s)|(?<=\\[nrt]%s))%s" % (literal, literal, literal, rest))


KEYS = (
    # Anthropic, OpenAI, OpenRouter and Moonshot, but not a name such as sk-learn-compatible-wrapper.
    _shape(
        "an API key", b"sk-", rb"(?!(?!ant-|proj-|or-|test-)[a-z]{1,15}(?:-[a-z]{1,15}){1,20}(?![\w-]))[\w-]{20,1024}"
    ),
    _shape("a Stripe key", b"sk_", rb"(?:live|test)_\w{16,256}"),
    _shape("a Stripe key", b"rk_", rb"(?:live|test)_\w{16,256}"),
    _shape("a Stretto token", TOKEN_PREFIX.encode(), rb"[0-9a-f]{64}"),
    _shape("an xAI key", b"xai-", rb"\w{20,256}"),
    _shape("a Groq key", b"gsk_", rb"\w{20,256}"),
    _shape("a Tavily key", b"tvly-", rb"[\w-]{20,256}"),
    _shape("a Google key", b"AIza", rb"[\w-]{30,256}"),
    _shape("a Google client secret", b"GOCSPX-", rb"[\w-]{20,256}"),
    _shape("a Hugging Face token", b"hf_", rb"[A-Za-z0-9]{30,256}"),
    _shape("a GitHub token", b"gh", rb"[pousr]_[A-Za-z0-9]{20,256}"),
    _shape("a GitHub token", b"github_pat_", rb"\w{20,256}"),
    _shape("a GitLab token", b"glpat-", rb"[\w-]{20,256}"),
    _shape("an npm token", b"npm_", rb"[A-Za-z0-9]{36}"),
    _shape("a PyPI token", b"pypi-", rb"AgE[\w-]{20,1024}"),
    _shape("a Slack token", b"xox", rb"[abeprs]-[\w-]{10,256}"),
    _shape("a Slack webhook", b"hooks.slack.com/services/", rb"T\w{6,16}/B\w{6,16}/\w{20,64}"),
    _shape("a SendGrid key", b"SG.", rb"[\w-]{22}\.[\w-]{43}"),
    _shape("an AWS key", b"AKIA", rb"[A-Z0-9]{16}"),
    _shape("an AWS key", b"ASIA", rb"[A-Z0-9]{16}"),
    _shape("a JSON Web Token", b"eyJ", rb"[A-Za-z0-9]{8,512}+\.eyJ[\w-]{8,8192}+\.[\w-]{8,2048}"),
    _shape("a bearer token", b"Bearer ", rb"[\w.~+/=-]{20,8192}"),
)
PRIVATE_KEY_HEADER = rb"[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# Its lines may be quoted and joined, as in source code, or follow fields such as `Proc-Type: 4,ENCRYPTED`.
_KEY_LINES = rb"""(?:(?:\\[nr]|[\s"'+,]|[A-Z][\w-]{0,20}: [^\n\\]{0,80}+){1,40}+[A-Za-z0-9+/=]{16,80}+){0,120}+"""
PRIVATE_KEY = _shape("a private key", b"-----BEGIN ", PRIVATE_KEY_HEADER + _KEY_LINES + rb"[A-Za-z0-9+/=\s\\]{0,8192}")

_USER = rb"""(?P<user>[^\s/:"'<>\\\[\](),]{0,256}+)"""
# Neither a port, as in http://host:8080/@scope, nor an image's digest, as in docker://node:18@sha256:...
_NO_PORT = rb"(?!\d{1,5}[/?#,;)'|])"
_HOST = rb"(?!sha256:)(?P<host>[\w.-]{0,256})"
_URL_PASSWORDS = (
    (b"://", rb"://" + _USER + rb":" + _NO_PORT + rb"""(?P<password>[^\s/"<>\\]{1,4096})@""" + _HOST),
    # One that holds a slash which should have been encoded.
    (b"://", rb"://" + _USER + rb":" + _NO_PORT + rb"(?P<password>[\w+=%!*-]++/[\w+=%!*/-]*+)(?<!/)@" + _HOST),
    # Within JSON that escapes its slashes, and within another URL.
    (rb":\/\/", rb":\\/\\/" + _USER + rb":" + _NO_PORT + rb"""(?P<password>[^\s/"<>\\]{1,4096})@""" + _HOST),
    (
        b"%3A%2F%2F",
        rb"%3A%2F%2F(?P<user>[\w.-]{0,256}+)%3A(?P<password>(?:[\w.~!*-]|%(?!2F|40)){1,1024}+)%40" + _HOST,
    ),
    # In the query, as JDBC has it.
    (b"assword=", rb"""[?&;][Pp]assword=(?P<user>)(?P<password>[^\s&;"'`<>\\]{1,4096}+)(?P<host>)"""),
)


def passwords_in_urls(data: bytes) -> Iterator[re.Match[bytes]]:
    """Each match has a `password` and its `host`. Left out are placeholders, and defaults such as guest:guest."""
    for literal, pattern in _URL_PASSWORDS:
        if literal not in data:
            continue
        for match in re.finditer(pattern, data):
            password = unquote(match["password"].decode(errors="replace"))
            if match["password"] != match["user"] and not is_placeholder(password):
                yield match


def holds_key(text: str) -> bool:
    data = text.encode(errors="replace")
    return any(shape.start in data and re.search(shape.pattern, data) for shape in (*KEYS, PRIVATE_KEY))
