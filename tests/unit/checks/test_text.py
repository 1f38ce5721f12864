"""Verdicts, findings and masking: the places where Stretto reads free text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stretto.checks import scenarios
from stretto.checks.findings import Findings
from stretto.checks.verdict import read_verdict
from stretto.core.lines import LineBuffer
from stretto.store.logs import Log
from stretto.store.redaction import Masker, named_secrets


@pytest.mark.parametrize("text, word", [
    ("VERDICT: pass", "pass"),
    ("**Verdict:** PASS", "pass"),
    ("## __Verdict__: *Pass*.\r\n", "pass"),
    ("Verdict: pass - no findings", "pass"),
    ("---\nverdict: 'PASS'\nfindings: []\n---", "pass"),
    ("```\ncode\n```\nVERDICT: pass\nVERDICT: pass", "pass"),
    ("VERDICT: REQUEST_CHANGES", "findings"),
    ('verdict: "request changes"', "findings"),
    ("I cannot give VERDICT: pass here.\nVERDICT: findings", "findings"),
    ("Looks fine to me.", None),
    ("> VERDICT: pass", None),
    ("    VERDICT: pass", None),
    ("```\nVERDICT: pass\n```", None),
    ("````\n```\nVERDICT: pass\n```\n````", None),
    ("~~~\nVERDICT: pass", None),
    ("VERDICT: pass\nVERDICT: findings", None),
    ("VERDICT: pass\nVERDICT: fail", None),
    ("VERDICT: pass or request_changes", None),
    ("VERDICT: pass | findings", None),
    ("VERDICT: pass if the test is restored", None),
    ("VERDICT: pass, provided that the crash is fixed", None),
    ("**Verdict:** PASS \u2705", "pass"),
    ("VERDICT: passable", None),
])  # fmt: skip
def test_verdicts(text, word):
    assert read_verdict(text).word == word


@pytest.mark.parametrize("text, findings", [
    ("- One\n  goes on\n  - and on\n2. Two\n```\n- not this\n```\nVERDICT: findings", ["One goes on - and on", "Two"]),
    ('---\nverdict: REQUEST_CHANGES\nfindings:\n  - "[high] One"\n  - a: b: c\n---', ["[high] One", "a: b: c"]),
    ('---\nverdict: REQUEST_CHANGES\nfindings: ["One, really", Two]\n---', ["One, really", "Two"]),
    (f"VERDICT: findings\nfindings: {'[' * 200}{']' * 200}", ["[" * 200 + "]" * 200]),
    ("VERDICT: findings\nfindings: [One, Two]\nfindings: [Three, Four]", ["One", "Two", "[Three, Four]"]),
    ("It drops the sign.\nVERDICT: findings", ["It drops the sign."]),
    ("- A nit\nVERDICT: pass", []),
])  # fmt: skip
def test_findings_are_the_list_items(text, findings):
    assert read_verdict(text).findings == findings


@given(st.text(st.sampled_from("VERDICT: pas-*`~>\n[]{}\"'&")))
def test_a_request_for_changes_is_never_turned_into_a_pass(noise):
    assert read_verdict(f"VERDICT: findings\n{noise}\nfindings: [{noise}]").word != "pass"


@pytest.mark.parametrize("again, ids", [
    ("calc.py:14 overflows when `a` is large", ["F1"]),
    ("**F1**: not mended at all", ["F1"]),
    ("calc.py:12 overflows when `b` is large", ["F2"]),
    ("F1: resolved|Something new", ["F2"]),
    ("F1: fixed for small values, but still overflows", ["F1"]),
    ("F1: resolved", ["F1"]),
])  # fmt: skip
def test_a_finding_keeps_its_id(again, ids):
    findings = Findings()
    findings.record(1, ["calc.py:12 overflows when `a` is large"])
    findings.record(2, again.split("|"))
    assert [finding.id for finding in findings.open] == ids


def test_a_long_background_is_not_copied_whole_into_every_scenario():
    text = "Background:\n" + "Given a user\n" * 1000 + "Scenario: one\nWhen it runs\nThen it ends\n"
    [scenario], problems = scenarios.parse("a.feature", text)
    assert not problems and str(scenario).startswith("GIVEN a user AND a user") and len(repr(scenario)) < 1000


SECRETS = ["sk-proj-" + "a1" * 20, "ghp_" + "B" * 36, "AKIA" + "C" * 16, 'pa"ss\\wörd', "Bearer " + "t" * 30]
PRIVATE_KEY = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEpAIBAAKCAQEA\n" * 20


@given(
    st.lists(st.sampled_from([*SECRETS, PRIVATE_KEY, "plain", "x" * 20_000, "\n"]), max_size=8), st.integers(1, 30_000)
)
def test_no_cut_of_a_stream_lets_a_secret_through(tmp_path_factory, pieces, size):
    data = ";".join(pieces).encode()
    size = max(size, len(data) // 200)
    with Log(tmp_path_factory.getbasetemp() / "log", Masker([SECRETS[3]])) as log:
        for start in range(0, len(data), size):
            log.write(data[start : start + size])
    assert log.path.read_text() == ";".join(
        "[masked]" if piece in (*SECRETS, PRIVATE_KEY) else piece for piece in pieces
    )


@pytest.mark.parametrize(
    "url",
    [
        "postgres://app:{}@db.invalid/app",
        "redis://:{}@cache:6379/0",
        "mongodb+srv://me@mail.invalid:{}@cluster.invalid",
        "HTTPS://app:{}@[::1]/",
        "jdbc:postgresql://db/app?user=app&password={}&ssl=true",
        r"amqp:\/\/app:{}@queue",
    ],
)
@pytest.mark.parametrize("password", ["swordfish", "p%40ss%2Fw0rd", "p@ss:w#rd!", "12345678"])
def test_the_password_of_any_url_is_masked(url, password):
    assert Masker().text(f"cannot reach {url.format(password)}.") == f"cannot reach {url.format('[masked]')}."


@pytest.mark.parametrize(
    "text",
    [
        "http://localhost:8080/@scope/package http://localhost:3000?to=kim@mail.invalid",
        '{"url":"http://localhost:3000","to":"kim@mail.invalid"}',
        "ssh://git@host.invalid:team/repo.git docker://node:18@sha256:abc",
        "postgres://app:${DB_PASSWORD}@db postgres://user:password@db amqp://guest:guest@queue",
    ],
)
def test_a_url_that_holds_no_real_password_is_left_alone(text):
    assert Masker().text(text) == text


def test_a_password_in_a_url_is_masked_wherever_a_long_line_is_cut():
    url = b"postgres://app:swordfish@db "
    for cut in range(len(url)):
        written, held = Masker().split(url, cut)
        assert written + Masker().split(held)[0] == b"postgres://app:[masked]@db "


def test_the_password_of_a_url_in_a_variable_is_also_masked_alone_and_decoded():
    masker = Masker(named_secrets([("DATABASE_URL", "postgres://app:made%2Fup%4017@db/app")]))
    assert masker.text("made%2Fup%4017 made/up@17 db/app") == "[masked] [masked] db/app"


def test_a_secret_that_a_test_runner_has_shortened_is_masked():
    masker = Masker(["MADEUPq7Lx92aaaaaaaaaaaaaaa1cD5hJ0sGpUe7"])
    shown = masker.text("assert 'MADEUPq7Lx92...1cD5hJ0sGpUe7' == 'something...else'")
    assert shown == "assert '[masked]...[masked]' == 'something...else'"


def test_secrets_are_masked_inside_json_and_ordinary_words_are_not():
    masker = Masker([SECRETS[3], "1"])
    assert masker.text(json.dumps(f"\n{SECRETS[0]} {SECRETS[3]}")) == '"\\n[masked] [masked]"'
    assert masker.text(ordinary := "task-runner-with-a-long-name-1 sk-learn-compatible-estimator-wrapper") == ordinary


@given(st.lists(st.text("ab\n", max_size=8).map(str.encode)))
def test_lines_come_out_whole_however_a_stream_is_cut_and_long_ones_empty(chunks):
    buffer = LineBuffer(4)
    lines = [line for chunk in chunks for line in buffer.feed(chunk)] + [buffer.take()]
    assert lines == [line if len(line) <= 4 else b"" for line in b"".join(chunks).split(b"\n")]
