"""Named tokens, for every server on a store. Only a token's hash is kept."""

import hashlib
import re
import secrets
import time
from dataclasses import replace

from stretto.api import audit
from stretto.core.caller import ROLES, Role
from stretto.core.errors import Invalid, NotFound, StateConflict
from stretto.core.outcomes import LIVE
from stretto.core.secret_shapes import TOKEN_PREFIX
from stretto.core.text import did_you_mean, one_line
from stretto.core.validation import ID, ID_ADVICE, Shape
from stretto.store.redaction import Masker
from stretto.store.store import Store

KIND = "token"
NAME = r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}"


class Token(Shape):
    """One with an `agent` writes only to the ledger, and only as that agent."""

    name: str
    role: Role
    agent: str | None = None
    created_at: float | None = None
    revoked_at: float | None = None

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


OWNER = Token(name="owner", role="admin")  # a server's own, which is in no store


def create(store: Store, name: str, role: Role, agent: str | None = None) -> tuple[Token, str]:
    """The token's record, and the secret, which cannot be had again."""
    if Masker().text(given := f"{name} {agent}") != given:
        raise Invalid("The name or the agent's id looks like a key, and both are shown to others; choose another.")
    if not re.fullmatch(NAME, name):
        raise Invalid("A token's name has up to 64 ASCII letters, digits and `._@-`, and starts with no sign.")
    if name.lower() == OWNER.name:
        raise Invalid(f"The name {OWNER.name!r} stands for a server's own token; choose another.")
    if agent is not None and not (re.fullmatch(ID, agent) and agent == agent.strip()):
        raise Invalid(f"The agent's id {ID_ADVICE}, with no space around it; correct it.")
    if agent and role == "admin":
        raise Invalid("An agent's token acts only as that agent, so it cannot be an admin's; give it the role work.")
    token = Token(name=name, role=role, agent=agent, created_at=time.time())
    secret = secrets.token_hex(32)
    with store.transaction():
        if taken := _in_force(store, name):
            raise StateConflict(f"There is a token named {taken[1].name!r}; revoke it first, or choose another name.")
        digest = _digest(secret := TOKEN_PREFIX + secret)
        store.records.put("", KIND, digest, {"digest": digest, "token": vars(token)}, name.lower())
        audit.record(store, "create_token", subject=name)
    return token, secret


def revoke(store: Store, name: str) -> Token:
    """`name` may be the token itself, for one that has leaked. Its record stays, and its name is free again.

    A call that it started is stopped here, since that has a socket of its own, which no server could cut.
    """
    with store.transaction():
        name = leaked.name if (leaked := find(store, name)) else name
        if not (found := _in_force(store, name)):
            if earlier := store.records.about("", KIND, name.lower()):
                return Token(**earlier[-1]["token"])
            if name.lower() == OWNER.name:
                raise Invalid("That is a server's own token; restart the server with another STRETTO_TOKEN.")
            advice = did_you_mean(name, (each.name for each in listed(store)), "`stretto token list` lists them.")
            raise NotFound(f"There is no token named {one_line(Masker().text(name), 64)!r}; {advice}")
        digest = found[0]
        token = replace(found[1], revoked_at=time.time())
        store.records.update("", KIND, digest, {"digest": digest, "token": vars(token)})
        audit.record(store, "revoke_token", subject=token.name)
        if (call := store.latest("voice")) and call.status in LIVE and call.facts.get("by") == token.name:
            store.set_control(call.id, "stop")
    return token


def listed(store: Store) -> list[Token]:
    """Oldest first, the revoked ones too."""
    return [Token(**each["token"]) for each in store.records.all("", KIND)]


def find(store: Store, secret: str) -> Token | None:
    """None for one that is unknown or revoked."""
    found = store.records.get("", KIND, _digest(secret)) if secret.startswith(TOKEN_PREFIX) else None
    return Token(**found["token"]) if found and not found["token"]["revoked_at"] else None


def _in_force(store: Store, name: str) -> tuple[str, Token] | None:
    named = ((each["digest"], Token(**each["token"])) for each in store.records.about("", KIND, name.lower()))
    return next((each for each in named if not each[1].revoked_at), None)


def _digest(secret: str) -> str:
    """The secret is 256 random bits, so a salt or a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
