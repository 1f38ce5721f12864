"""SMS through Twilio, and the signature on what Twilio calls."""

import asyncio
import base64
import hmac
import mimetypes
import re
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from stretto.channels.channel import Channel, Hook, Inbound, Outbound, request
from stretto.core.errors import Forbidden, Invalid
from stretto.core.events import Json

CATCH_UP_SECONDS = 300
OVERLAP = 3600  # since a message may be listed some time after it was sent


@dataclass(frozen=True, kw_only=True)
class Sms(Channel):
    account: str
    token: str = field(repr=False)
    number: str
    api: str = "https://api.twilio.com"
    calls: bool = False
    trust_caller_id: bool = False
    name = "sms"
    address = r"\+[1-9]\d{4,14}"
    takes_files = False
    hooked = True
    longest = 800  # its limit of 1,600 counts some characters twice

    async def send(self, message: Outbound) -> None:
        await self._call("POST", self._messages, data={"From": self.number, "To": message.to, "Body": message.text})

    def receive(self, hook: Hook) -> Inbound:
        form = self.signed(hook)
        if not form.keys() >= {"From", "MessageSid", "Body"}:
            raise Invalid("That is no incoming message, since it lacks From, MessageSid or Body.")
        media = [
            (form[f"MediaUrl{n}"], form.get(f"MediaContentType{n}", "")) for n in range(10) if f"MediaUrl{n}" in form
        ]
        return self._inbound(form["From"], form["MessageSid"], form["Body"], media)

    def signed(self, hook: Hook) -> dict[str, str]:
        """The form, if the signature is that of the URL and its sorted fields."""
        fields = sorted(set(parse_qsl(hook.body.decode(errors="replace"), keep_blank_values=True)))
        sha256 = "HMAC_SHA256" in hook.headers.get("x-twilio-webhooks-signature-settings", "").upper()
        given = hook.headers.get("x-twilio-signature", "")
        portless = re.sub(r":\d+(?=/)", "", hook.url, count=1)
        for url in (hook.url, portless):  # Twilio signs some with the port and some without
            text = url + "".join(name + value for name, value in fields)
            digest = hmac.digest(self.token.encode(), text.encode(), "sha256" if sha256 else "sha1")
            if hmac.compare_digest(base64.b64encode(digest), given.encode()):
                return dict(fields)
        raise Forbidden(
            "Its signature is wrong; check `channels.sms.token`, and that `channels.url` is what Twilio calls."
        )

    def is_owners_call(self, form: dict[str, str]) -> bool:
        """A caller's number is easily forged, unless the carrier attests it in full."""
        attested = form.get("StirVerstat") == "TN-Validation-Passed-A"
        return form.get("From") in self.owner and (attested or self.trust_caller_id)

    async def poll(self, cursor: Json) -> AsyncIterator[tuple[Inbound | None, Json]]:
        """Twilio calls only once, so what came while nothing was listening is read from its list."""
        if cursor.get("number") != self.number:
            cursor = {"number": self.number, "since": int(time.time()), "first": int(time.time())}
            yield None, cursor
        while True:
            began = int(time.time())
            since = max(cursor["since"] - OVERLAP, cursor["first"])
            found = []
            asked = {"To": self.number, "DateSent>": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(since))}
            page = (await self._call("GET", self._messages, params=asked)).json()
            while True:
                found += [each for each in page["messages"] if each["direction"] == "inbound"]
                if not page.get("next_page_uri"):
                    break
                page = (await self._call("GET", self.api + page["next_page_uri"])).json()
            for each in reversed(found):
                if parsedate_to_datetime(each["date_created"]).timestamp() >= since:
                    yield self._inbound(each["from"], each["sid"], each["body"], await self._media(each)), cursor
            yield None, (cursor := cursor | {"since": began})
            await asyncio.sleep(CATCH_UP_SECONDS)

    async def _media(self, message: Json) -> list[tuple[str, str]]:
        if not int(message["num_media"]):
            return []
        listed = (await self._call("GET", self.api + message["subresource_uris"]["media"])).json()["media_list"]
        return [(self.api + each["uri"].removesuffix(".json"), each["content_type"]) for each in listed]

    def _inbound(self, sender: str, sid: str, text: str, media: list[tuple[str, str]]) -> Inbound:
        async def download(url: str) -> bytes:
            return bytes((await self._call("GET", url)).content)

        own = [(url, kind) for url, kind in media if url.startswith(f"{self.api}/")]  # the token goes nowhere else
        files = [(f"media{mimetypes.guess_extension(kind) or ''}", partial(download, url)) for url, kind in own]
        return Inbound(sender, sid, text, files=files)

    @property
    def _messages(self) -> str:
        return f"{self.api}/2010-04-01/Accounts/{self.account}/Messages.json"

    async def _call(self, method: str, url: str, **options: Any) -> Any:
        return await request("Twilio", method, url, auth=(self.account, self.token), **options)
