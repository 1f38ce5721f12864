"""A server whose clients each have a token of their own."""

from copy import copy
from functools import cache

from support.serving import Server


class Team:
    def __init__(self, rig, book):
        self.rig = rig
        self.book = book
        self.store = book.store
        self.owner = Server(rig)
        self.member = cache(self.member)

    def member(self, name, *flags):
        """A client with a token of its own. One named after a role has that role."""
        client = copy(self.owner)
        client.secret = self.rig.cli("token", "create", name, *flags or ("--role", name)).out.strip()
        client.headers = {"Authorization": f"Bearer {client.secret}"}
        return client

    def agent(self, id):
        return self.member(f"{id}-bot", "--agent", id)

    def audit(self, name):
        changes = self.rig.cli("audit", "--by", name, "--json").json
        return [(each["verb"], each["run"] or each["subject"], each["outcome"]) for each in changes]
