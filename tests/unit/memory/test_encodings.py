"""Files that are not UTF-8: what they are read as, what is said of it, and naming the encoding."""

import pytest

from stretto.core.encoding import codec_named, decode
from stretto.core.errors import Invalid
from stretto.memory import documents, parsing, trash
from stretto.memory.managers import open_tables
from stretto.store.store import NewRun

POLISH = "city,orders\r\nŁódź,1\r\nGdańsk,2\r\n"


@pytest.fixture
def tables(store):
    store.create(NewRun("job", "act", "Tidy up", {}, {}, {}))
    return open_tables(store, origin="job")


def cities(tables):
    return [row["city"] for row in tables.rows("cities")]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("city,orders\r\nŁódź,1\r\n", "cp1250"),
        (POLISH, "iso8859-2"),
        ("city,orders\r\nZürich,1\r\nKöln,2\r\n", "cp1252"),
        ("会議は来週の月曜日に変更になりました。", "cp932"),
        ("会议改到下周一上午十点举行。", "gbk"),
        ("city,orders\r\n서울,1\r\n부산,2\r\n", "cp949"),
        (POLISH, "utf-8-sig"),
        (POLISH, "utf-16"),
        (POLISH, "utf-16-le"),
        (POLISH, "utf-32"),
        ("(format t ~{ab~}) +AGEAYg-", "ascii"),
        pytest.param("Oslo,1\n" * 100_000 + "Łódź,2\n", "utf-8", id="late-letters"),
    ],
)
def test_text_comes_back_as_it_was_written(text, encoding):
    assert decode(text.encode(encoding)).text == text


@pytest.mark.parametrize(("text", "encoding"), [("a,b\nx,1", "ascii"), (POLISH, "utf-8"), (POLISH, "utf-16")])
def test_nothing_is_said_of_unicode(text, encoding):
    assert parsing.parse("a.csv", text.encode(encoding))["notes"] == []


def test_the_encoding_that_was_taken_is_named(tables):
    row = documents.add_file(tables, "cities.csv", POLISH.encode("cp1250"))
    assert "was read as cp1250" in row["notes"][0]
    assert cities(tables) == ["Łódź", "Gdańsk"]


def test_a_named_encoding_replaces_the_earlier_reading_and_survives_the_trash(tables):
    data = POLISH.encode("cp852")
    documents.add_file(tables, "cities.csv", data)
    assert "Łódź" not in cities(tables)
    row = documents.add_file(tables, "cities.csv", data, "IBM852")
    assert (cities(tables), list(tables.rows("files"))) == (["Łódź", "Gdańsk"], [row])
    assert documents.add_file(tables, "cities.csv", data) == row
    assert documents.add_file(tables, "cities.csv", data, "cp852") == row
    with tables.store.transaction():
        trash.delete_row(tables, "files", row["id"])
        assert trash.undelete(tables, "job") == 1
    assert cities(tables) == ["Łódź", "Gdańsk"]


def test_a_table_that_was_changed_is_not_replaced(tables):
    data = POLISH.encode("cp1250")
    documents.add_file(tables, "cities.csv", data)
    tables.change("cities", 1, {"orders": 9})
    with pytest.raises(Invalid, match="has been changed since"):
        documents.add_file(tables, "cities.csv", data, "cp1252")
    assert tables.get("cities", 1)["orders"] == 9


def test_an_encoding_that_does_not_fit_is_refused_and_the_earlier_reading_stays(tables):
    data = POLISH.encode("cp1250")
    documents.add_file(tables, "cities.csv", data)
    with pytest.raises(Invalid, match="is not utf-8"):
        documents.add_file(tables, "cities.csv", data, "UTF8")
    assert cities(tables) == ["Łódź", "Gdańsk"]


def test_naming_utf_8_still_drops_a_byte_order_mark():
    assert decode(POLISH.encode("utf-8-sig"), codec_named("utf-8")).text == POLISH


@pytest.mark.parametrize("name", ["polish", "base64", "", "a\0b"])
def test_a_name_that_is_no_encoding_is_refused(name):
    with pytest.raises(Invalid, match="is no encoding"):
        codec_named(name)
