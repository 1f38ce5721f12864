"""Where a model is, and the key that opens it."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

from stretto.core.errors import StrettoError

Wire = Literal["auto", "responses", "chat"]
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
DOTENV = ".env"


class Provider(NamedTuple):
    key: str  # the variable that holds it
    url: str  # the same
    model: str | None  # the default
    small: str | None  # and that for speaking on a call


PROVIDERS = {
    "anthropic": Provider("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "claude-sonnet-5-5", "claude-haiku-4-5"),
    "openai": Provider("OPENAI_API_KEY", "OPENAI_BASE_URL", "gpt-5.5", "gpt-4.1-mini"),
    "openrouter": Provider(
        "OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "anthropic/claude-sonnet-5.5", "anthropic/claude-haiku-4.5"
    ),
    "ollama": Provider("OLLAMA_API_KEY", "OLLAMA_BASE_URL", None, None),
}
OLLAMA_URL = "http://localhost:11434/v1"


@dataclass(frozen=True)
class Options:
    """How an agent uses its model."""

    wire: Wire = "auto"
    effort: str | None = None
    window: int | None = None  # in tokens
    cache: bool = False  # whether an identical call is answered from the store
    dotenv: tuple[str, ...] = ()  # the files that may hold its key


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    url: str | None
    key: str | None = field(repr=False)
    options: Options = Options()

    @classmethod
    def of(cls, provider: str, model: str, env: Mapping[str, str], options: Options) -> "Endpoint":
        """`env` is what `credentials` returned."""
        names = PROVIDERS[provider]
        return cls(provider, model, env.get(names.url), env.get(names.key), options)


def credentials(provider: str, own: Mapping[str, str], dotenv: Sequence[str]) -> dict[str, str]:
    """The provider's key and URL: an agent's `own`, else the environment's, else a file's.

    A file's URL goes only with that file's key, so that a cloned `.env` cannot have the user's key sent elsewhere.
    """
    key, url, *_ = PROVIDERS[provider]
    found = {name: value for name in (key, url) if (value := (own.get(name) or os.environ.get(name, "")).strip())}
    for values in map(read_dotenv, () if key in found else dotenv):
        if key not in found and (url not in found or values.get(key)):
            found = {name: value for name in (key, url) if (value := values.get(name, ""))} | found
    if provider == "ollama":
        base = found.get(url, OLLAMA_URL).rstrip("/")
        found[url] = base if base.endswith("/v1") else f"{base}/v1"
    if not found:
        raise StrettoError(f"There is no key for {provider}; export {key}, or put it in {DOTENV}.")
    if not found.get(url, "https://").lower().startswith(("http://", "https://")):
        raise StrettoError(f"{url} is not a URL; start it with https://.")
    if not ((secret := found.get(key, "")).isascii() and secret.isprintable()):
        raise StrettoError(f"{key} holds characters that no key has; copy it again.")
    return found


def default_model(dotenv: Sequence[str]) -> str:
    """That of the first provider for which there is a key."""
    for values in chain([dict(os.environ)], map(read_dotenv, dotenv)):
        for name, provider in PROVIDERS.items():
            if provider.model and values.get(provider.key):
                return f"{name}:{provider.model}"
    keys = ", ".join(provider.key for provider in PROVIDERS.values() if provider.model)
    raise StrettoError(
        f"There is no model key. Export one of {keys}, or put it in {DOTENV}; or name a local model, as ollama:NAME."
    )


def read_dotenv(path: str) -> dict[str, str]:
    """Names in any letter case. No variable is put into a value, so a cloned file cannot send one of yours away."""
    import logging

    from dotenv import dotenv_values

    logging.getLogger("dotenv").setLevel(logging.ERROR)  # the lines that it cannot read may be some other program's
    text = Path(path).read_text("utf-8-sig", "replace") if Path(path).is_file() else ""
    if "\0" in text:
        raise StrettoError(f"{path} is not UTF-8 text; save it as UTF-8.")
    values = {
        name.upper(): (value or "").strip()
        for name, value in dotenv_values(stream=io.StringIO(text), interpolate=False).items()
    }
    for name in (name for provider in PROVIDERS.values() for name in provider[:2]):
        if "${" in values.get(name, "") or (name not in values and re.search(rf"(?im)^\s*(export )?{name}\b", text)):
            raise StrettoError(
                f"{path} has a line for {name} that cannot be used; write {name}=VALUE, with no variable."
            )
    return {name: value for name, value in values.items() if value}
