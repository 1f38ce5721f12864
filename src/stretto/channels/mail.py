"""A mailbox, read over IMAP without changing it, and written from over SMTP."""

import smtplib
import ssl
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from urllib.parse import urlsplit

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from stretto.channels import mime
from stretto.channels.channel import MAX_BYTES, TIMEOUT, Channel, Inbound, Later, Outbound, Refused, Unknown
from stretto.core.events import Json
from stretto.core.text import one_line
from stretto.runtime.concurrency import abandonable

IDLE_SECONDS = 30  # after which it looks anyway, and so notices a connection that has gone
PORTS = {"imap": 143, "imaps": 993, "smtp": 587, "smtps": 465}
LOOPBACK = ("localhost", "127.0.0.1", "::1")  # the only hosts that a password goes to without TLS


@dataclass(frozen=True, kw_only=True)
class Mail(Channel):
    mailbox: str  # its own address
    imap: str
    smtp: str
    password: str = field(repr=False)
    user: str | None = None
    folder: str = "INBOX"
    verified_by: str | None = None
    signed: str = ""  # the name that its mails come from
    name = "email"
    address = r"[\w.!#$%&'*+/=?^`{|}~-]{1,64}@[a-z0-9-]+(\.[a-z0-9-]+)+"

    async def send(self, message: Outbound) -> None:
        await abandonable(partial(self._send, message.to, mime.write(message, self.mailbox, self.signed)))

    async def poll(self, cursor: Json) -> AsyncIterator[tuple[Inbound | None, Json]]:
        """It starts with the mail that comes after it was first connected."""
        with self._explained(), closing(_Connection(await abandonable(self._log_in))) as connection:
            imap = connection.imap
            place = f"{self.user or self.mailbox} {self.imap} {self.folder}"
            status = await abandonable(partial(imap.select_folder, self.folder, readonly=True))
            if cursor.get("place") != place:
                cursor = {"next": status[b"UIDNEXT"]}
            elif cursor["validity"] != status[b"UIDVALIDITY"]:  # its mails have new numbers, but their old ids
                since = date.fromtimestamp(cursor["at"] - 86400)
                cursor = {
                    "next": min(await abandonable(partial(imap.search, ["SINCE", since])), default=status[b"UIDNEXT"])
                }
            cursor = {"at": time.time()} | cursor | {"place": place, "validity": status[b"UIDVALIDITY"]}
            yield None, cursor
            while True:
                found = await abandonable(partial(imap.search, ["UID", f"{cursor['next']}:*"]))
                new = sorted(uid for uid in found if uid >= cursor["next"])  # `*` also finds the last old one
                for uid in new:
                    cursor = cursor | {"next": uid + 1, "at": time.time()}
                    yield await abandonable(partial(self._fetch, imap, uid)), cursor
                if not new:
                    await abandonable(connection.idle)

    def _log_in(self) -> IMAPClient:
        host, port, wrapped = _parts(self.imap)
        imap = IMAPClient(host, port, ssl=wrapped, ssl_context=ssl.create_default_context(), timeout=TIMEOUT)
        if not wrapped and host not in LOOPBACK:
            imap.starttls(ssl.create_default_context())
        imap.login(self.user or self.mailbox, self.password)
        return imap

    def _fetch(self, imap: IMAPClient, uid: int) -> Inbound | None:
        """None if it was deleted meanwhile, or is its own."""
        size = imap.fetch([uid], ["RFC822.SIZE"]).get(uid, {}).get(b"RFC822.SIZE", 0)
        part = ""
        remark = ""
        if size > MAX_BYTES:
            part = "HEADER"
            remark = f"[This mail is over {MAX_BYTES >> 20} MB, so only its header was read.]"
        raw = imap.fetch([uid], [f"BODY.PEEK[{part}]"]).get(uid, {}).get(f"BODY[{part}]".encode())
        mail = mime.read(raw, self.verified_by, remark) if raw else None
        return None if mail and mail.sender.lower() == self.mailbox.lower() else mail

    @contextmanager
    def _explained(self) -> Iterator[None]:
        server = f"The mail server {urlsplit(self.imap).hostname}"
        try:
            yield
        except (IMAPClientError, IMAPClient.AbortError, OSError) as error:
            cause = one_line(str(error)).removeprefix("b'").rstrip("'.")
            if isinstance(error, LoginError) and "UNAVAILABLE" not in cause:
                raise Refused(f"{server} refused the user or the password ({cause})") from None
            raise Later(f"{server} cannot be read ({cause})") from None

    def _send(self, to: str, mail: bytes) -> None:
        host, port, wrapped = _parts(self.smtp)
        context = ssl.create_default_context()
        handed_over = False
        connect = partial(smtplib.SMTP_SSL, context=context) if wrapped else smtplib.SMTP
        try:
            with closing(connect(host, port, self.mailbox.rpartition("@")[2], timeout=TIMEOUT)) as smtp:
                if not wrapped and host not in LOOPBACK:
                    smtp.starttls(context=context)
                smtp.ehlo_or_helo_if_needed()
                if smtp.has_extn("auth"):
                    smtp.login(self.user or self.mailbox, self.password)
                _require(smtp.mail(self.mailbox))
                _require(smtp.rcpt(to))
                handed_over = True
                _require(smtp.data(mail))
                with suppress(OSError):
                    smtp.quit()
        except smtplib.SMTPResponseException as error:
            said = (
                error.smtp_error.decode(errors="replace") if isinstance(error.smtp_error, bytes) else error.smtp_error
            )
            failure = _failure_of(error.smtp_code)
            raise failure(f"the mail server {host} answered {error.smtp_code} ({one_line(said)})") from None
        except (ssl.SSLCertVerificationError, smtplib.SMTPNotSupportedError, UnicodeError) as error:
            raise Refused(f"the mail server {host} cannot be used ({one_line(str(error))})") from None
        except OSError as error:
            failure = Unknown if handed_over else Later
            raise failure(f"the connection to the mail server {host} failed ({one_line(str(error))})") from None


@dataclass
class _Connection:
    imap: IMAPClient

    def idle(self) -> None:
        if not self.imap.has_capability("IDLE"):
            time.sleep(IDLE_SECONDS / 4)
            self.imap.noop()
            return
        self.imap.idle()
        self.imap.idle_check(IDLE_SECONDS)
        self.imap.idle_done()

    def close(self) -> None:
        """Also while a thread is waiting on it."""
        with suppress(OSError):
            self.imap.socket().shutdown(2)


def _parts(url: str) -> tuple[str, int, bool]:
    """Its host, its port, and whether it starts with TLS."""
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or PORTS[parts.scheme], parts.scheme.endswith("s")


def _require(reply: tuple[int, bytes]) -> None:
    if reply[0] // 100 != 2:
        raise smtplib.SMTPResponseException(*reply)


def _failure_of(smtp_code: int) -> type[Refused | Later | Unknown]:
    if smtp_code >= 500:
        return Refused
    return Later if smtp_code >= 400 else Unknown
