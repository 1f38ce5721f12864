"""A PostgreSQL URL, read without its driver. No message made here repeats any of it, since it may hold a password."""

import ipaddress
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from stretto.core.errors import Invalid

FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
_HOST = r"(?:\[[\w:.%]+\]|[\w.%-]*)(?::\d{1,5})?"
_URL = re.compile(
    r"(?P<scheme>(?i:postgres(?:ql)?))://(?:(?P<user>[^:@/]*)(?::(?P<password>[^@/]*))?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^@?/]*)?)(?:\?(?P<options>[^@]*))?"
)


class PostgresUrl(NamedTuple):
    url: str
    shown: str
    passwords: tuple[str, ...]  # as they were typed, and as they are meant

    def __repr__(self) -> str:
        return self.shown

    @classmethod
    def of(cls, text: str, source: str = "STRETTO_STORE") -> "PostgresUrl":
        if not (match := _URL.fullmatch(text := text.strip())):
            if re.match("(?i)postgres(ql)?://", text):
                raise Invalid(
                    f"{source} is not a well-formed URL; write it as {FORM}, with %40 for an @ and %2F for a / "
                    "within the user or the password."
                )
            raise Invalid(f"{source} names a database in a form that Stretto does not read; write it as {FORM}.")
        typed = [match["password"], *re.findall("(?:^|&)(?:ssl)?password=([^&]*)", match["options"] or "")]
        passwords = dict.fromkeys(form for each in typed if each for form in (each, unquote(each)))
        user = f"{match['user']}@" if match["user"] else ""
        return cls(f"postgresql{text[match.end('scheme') :]}", f"postgresql://{user}{match['place']}", (*passwords,))

    def secrets(self) -> list[str]:
        """What to mask. A password that is a plain word is masked only within a URL, or it would garble the record."""
        return [
            form
            for each in self.passwords
            for form in ([f":{each}@", f"password={each}"] if re.fullmatch("[a-z]{,11}|.{,5}", each) else [each])
        ]


def tls_defaults(options: Mapping[str, object], env: Mapping[str, str]) -> dict[str, str]:
    """What to add to libpq's options. Left alone, it would send the password and all data to whoever answers."""
    if options.get("sslmode") or env.get("PGSSLMODE"):
        return {}
    hosts = options.get("hostaddr") or env.get("PGHOSTADDR") or options.get("host") or env.get("PGHOST") or ""
    if all(_is_this_machine(host) for host in str(hosts).split(",")):
        return {}
    return {"sslmode": "verify-full"}


def _is_this_machine(host: str) -> bool:
    if host.lower() in ("", "localhost") or host.startswith(("/", "@")):  # the last two are sockets
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
