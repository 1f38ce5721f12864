"""The keys under `channels` and `voice`."""

import re
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from stretto.api.fields import AnyCase, Count, OneOrMore, Section, Span, Text, Texts

HEARING = ("whisper", "openai", "deepgram")
SPEECH = ("piper", "openai", "elevenlabs", "cartesia")


def _like(pattern: str, example: str, clean: Callable[[str], str] = str.strip) -> AfterValidator:
    def check(text: str) -> str:
        if not (re.fullmatch(pattern, clean(text), re.IGNORECASE) or "${" in text):
            raise ValueError(f"write it like {example}")
        return text if "${" in text else clean(text)

    return AfterValidator(check)


def _plain(text: str) -> str:
    from stretto.memory.people import plain_address

    return plain_address(text)


def _service(names: tuple[str, ...]) -> AfterValidator:
    def lowered(text: str) -> str:
        name, colon, rest = text.strip().partition(":")
        return name.lower() + colon + rest

    return _like(f"({'|'.join(names)})(:.+)?", f"NAME or NAME:MODEL, where NAME is one of {', '.join(names)}", lowered)


Address = Annotated[Text, AfterValidator(_plain)]
Mailbox = Annotated[Text, _like(r"[!-?A-~]+@[\w.-]+", "ann@example.org", _plain)]
Phone = Annotated[Text, _like(r"\+[1-9]\d{4,14}", '"+4915112345678", in quotes and with its country', _plain)]
UserId = Annotated[Text, _like(r"\d{1,20}", "123456789, a user's number and not their name")]
Url = Annotated[Text, _like(r"https?://\S+", "https://example.org", lambda text: text.strip().rstrip("/"))]


class MailConfig(Section):
    address: Mailbox
    imap: Annotated[Text, _like(r"imaps?://[\w.-]+(:([1-5]?\d{1,4}|6[0-5]\d{3}))?/?", "imaps://imap.example.org")]
    smtp: Annotated[Text, _like(r"smtps?://[\w.-]+(:([1-5]?\d{1,4}|6[0-5]\d{3}))?/?", "smtps://smtp.example.org")]
    user: Text | None = None
    password: Text
    folder: Text = "INBOX"
    owner: Annotated[list[Mailbox], OneOrMore] = []
    verified_by: Text | None = None


class SmsConfig(Section):
    account: Text
    token: Text
    number: Phone
    owner: Annotated[list[Phone], OneOrMore] = []
    calls: bool = False
    trust_caller_id: bool = False
    api: Url | None = None


class TelegramConfig(Section):
    token: Text
    owner: Annotated[list[UserId], OneOrMore] = []
    api: Url | None = None


class WebhookConfig(Section):
    secret: Text
    url: Annotated[Text, _like(r"https?://\S+", "https://example.org/hook")] | None = None
    owner: Annotated[list[Address], OneOrMore] = []


class ChannelsConfig(Section):
    telegram: TelegramConfig | None = None
    sms: SmsConfig | None = None
    email: MailConfig | None = None
    webhook: WebhookConfig | None = None
    allow: Texts = []
    reach: Annotated[Literal["telegram", "sms", "email", "webhook"], AnyCase] | None = None
    wait: Span = 30
    port: Annotated[Count, Field(le=65535)] = 9098
    url: Url | None = None


class VoiceConfig(Section):
    model: Text | None = None
    hearing: Annotated[Text, _service(HEARING)] = "whisper"
    speech: Annotated[Text, _service(SPEECH)] = "piper"
    language: Annotated[Text, _like(r"[a-z]{2,3}", "en or de", str.lower)] = "en"
