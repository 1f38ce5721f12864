"""Which addresses the web tools may fetch. Nothing here is contacted."""

import sys

import pytest

from stretto.core.errors import Forbidden
from stretto.memory import web


def test_the_address_check_refuses_all_that_is_not_public():
    private = ["127.0.0.1", "10.1.2.3", "192.168.0.9", "169.254.0.7", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1"]
    for address in (*private, "fe80::1%lo", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"):
        with pytest.raises(Forbidden):
            web.require_public("host", address, ["other", "172.16.0.0/12"])
    assert web.require_public("host", "8.8.8.8", []) is web.require_public("host", "10.1.2.3", ["10.0.0.0/8"]) is None


def test_without_the_documents_extra_a_page_is_read_whole(monkeypatch):
    monkeypatch.setitem(sys.modules, "trafilatura", None)
    page = '<meta charset="cp1250"><title>Łódź</title><script>x()</script><h1>News</h1><a href="/more">More</a>'
    page += '<img alt="Map" src="data:image/png;base64,AAAA"><a href="javascript:x()">Print</a>'
    assert web._main_text(page.encode("cp1250")) == ("Łódź", "# News\n\n[More](/more)![Map](data:...)Print")
