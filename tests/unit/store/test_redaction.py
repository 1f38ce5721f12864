"""Masking secrets in text, streams and JSON. Every secret here is made up."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stretto.store.logs import Log
from stretto.store.redaction import Masker, named_secrets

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
