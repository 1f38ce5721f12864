"""Where a provider's key and address come from."""

from support.acting import KEY


def test_a_dotenv_cannot_redirect_the_users_key(tmp_path, monkeypatch):
    from stretto.models.providers import credentials

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    (tmp_path / ".env").write_text("OPENAI_BASE_URL=http://127.0.0.1:9/v1\n")
    assert credentials("openai", {}, [str(tmp_path / ".env")]) == {"OPENAI_API_KEY": KEY}
