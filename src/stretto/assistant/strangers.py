"""Anyone but the user: whose messages belong together, and so may be shown to each other."""

from dataclasses import dataclass

from stretto.assistant import calls
from stretto.core.events import Json
from stretto.memory import people, transcripts
from stretto.memory.tables import Tables

Way = tuple[str, str]  # a channel, and an address on it


@dataclass(frozen=True)
class Stranger:
    address: str
    ways: frozenset[Way]
    contact: Json | None = None
    call: str | None = None  # the one on which they are speaking

    @classmethod
    def who_sent(cls, tables: Tables, entry: Json) -> "Stranger":
        """An address stands for a contact only on the channel that it is listed for.

        A caller stands for nobody: a number can be forged, and the answer goes to whoever is on the line.
        """
        address = entry["sender"]
        way = (entry["channel"], address)
        if entry["channel"] == calls.CHANNEL:
            return cls(address, frozenset([way]), call=_call_of(entry))
        contact = people.owner_of(tables, address)
        listed = contact["addresses"] if contact else {}
        ways = frozenset((channel, each) for channel, addresses in listed.items() for each in addresses)
        if way in ways:
            return cls(address, ways, contact)
        return cls(address, frozenset([way]))

    @property
    def addresses(self) -> set[str]:
        return {address for _, address in self.ways}

    def is_party_to(self, entry: Json) -> bool:
        """Whether it is from them or to them."""
        return (entry["channel"], transcripts.party(entry)) in self.ways and _call_of(entry) == self.call

    def history(self, tables: Tables, most: int) -> list[Json]:
        """Their last entries, oldest first."""
        entries = [entry for address in self.addresses for entry in transcripts.recent(tables, address, most)]
        return sorted(filter(self.is_party_to, entries), key=lambda entry: entry["id"])[-most:]


def _call_of(entry: Json) -> str | None:
    return (entry["thread"] or {}).get("on_call")
