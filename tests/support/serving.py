"""`stretto serve`, and a client for it."""

import http.client
import json
import re
from copy import copy
from functools import cache

from support.rig import Result, until

TOKEN = "a-long-token-for-these-tests"


class Server:
    def __init__(self, rig, *flags, command="serve"):
        self.process = rig.start(command, "--port", 0, *flags)
        self.said = until(lambda: "?token=" in (said := self.process.files[1].read_text()) and said)
        self.port = int(re.search(r"127\.0\.0\.1:(\d+)", self.said)[1])
        self.headers = {"Authorization": f"Bearer {TOKEN}"}

    def open(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request(
            method, path, data, self.headers | {name.replace("_", "-"): value for name, value in headers.items()}
        )
        return connection.getresponse()

    def __call__(self, method, path, body=None, **headers):
        with self.open(method, path, body, **headers) as response:
            return Result(response.status, response.read().decode(), "")

    def events(self, path, **headers):
        with self.open("GET", path, **headers) as response:
            assert response.headers["Content-Type"].startswith("text/event-stream")
            yield from (json.loads(line[5:]) for line in response if line.startswith(b"data:"))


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
