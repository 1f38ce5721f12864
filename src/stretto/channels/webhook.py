"""Any other system, by JSON that is signed as the Standard Webhooks specification says, in both directions."""

import base64
import hmac
import json
import time
from dataclasses import dataclass, field

from pydantic import Base64Bytes, BaseModel, Field, ValidationError

from stretto.channels.channel import Channel, Hook, Inbound, Outbound, Refused, ready, request
from stretto.core.errors import Forbidden, Invalid
from stretto.core.validation import explain

TOLERANCE = 300  # seconds


class _File(BaseModel):
    name: str
    data: Base64Bytes


class _Message(BaseModel):
    sender: str = Field(pattern=r"\S", max_length=200)
    text: str
    files: list[_File] = []


@dataclass(frozen=True, kw_only=True)
class Webhook(Channel):
    secret: str = field(repr=False)
    url: str | None = field(default=None, repr=False)  # where messages are sent
    name = "webhook"
    address = r"[^\r\n]{1,200}"
    hooked = True

    def __post_init__(self) -> None:
        try:
            if len(self._key) < 16:
                raise ValueError
        except ValueError:
            raise Invalid("`channels.webhook.secret` needs 16 characters, or whsec_ and 16 bytes in base64.") from None

    async def send(self, message: Outbound) -> None:
        if not self.url:
            raise Refused("`channels.webhook` has no `url` to send to")
        files = [{"name": name, "data": base64.b64encode(data).decode()} for name, data in message.files]
        body = json.dumps({"to": message.to, "text": message.text, "files": files}).encode()
        now = str(int(time.time()))
        signed = {"webhook-id": message.id, "webhook-timestamp": now, "content-type": "application/json"}
        signed["webhook-signature"] = self._signature(message.id, now, body)
        await request("The webhook", "POST", self.url, content=body, headers=signed)

    def receive(self, hook: Hook) -> Inbound:
        id, at, given = (hook.headers.get(f"webhook-{name}", "") for name in ("id", "timestamp", "signature"))
        expected = self._signature(id, at, hook.body).encode()
        if not (id and any(hmac.compare_digest(expected, each.encode()) for each in given.split())):
            raise Forbidden("Its signature is missing or wrong; sign it with `channels.webhook.secret`.")
        if not at[:20].isdecimal() or abs(time.time() - int(at[:20])) > TOLERANCE:
            raise Forbidden("Its timestamp is over 5 minutes off; sign it again, and check the clocks.")
        try:
            message = _Message.model_validate_json(hook.body.decode("utf-8-sig", "surrogateescape"))
        except ValidationError as error:
            raise Invalid(explain(error.errors())) from None
        return Inbound(
            message.sender, id, message.text, files=[(each.name, ready(each.data)) for each in message.files]
        )

    @property
    def _key(self) -> bytes:
        encoded = self.secret.startswith("whsec_")
        return base64.b64decode(self.secret.removeprefix("whsec_") + "==") if encoded else self.secret.encode()

    def _signature(self, id: str, at: str, body: bytes) -> str:
        return "v1," + base64.b64encode(hmac.digest(self._key, f"{id}.{at}.".encode() + body, "sha256")).decode()
