"""Finding secrets in text and in commits. Every secret here is made up."""

import asyncio
import hashlib
import json

import pytest
from support.secret_samples import KEY, OTHER_KEY, PASSWORD

from stretto.core.secret_names import is_secret
from stretto.store.redaction import Masker
from stretto.workspace.git.repository import Repository
from stretto.workspace.project import Project
from stretto.workspace.secrets.committed import CommittedSecrets
from stretto.workspace.secrets.dotenv_secrets import copied_secrets
from stretto.workspace.secrets.search import SecretSearch

KEY_LINE = "MIIEpAIBAAKCAQEA" * 4


def found_in(content, **known):
    data = content if isinstance(content, bytes) else content.encode()
    search = SecretSearch({value: name for name, value in known.items()})
    return [(secret.kind, secret.line) for secret in search.find([data])]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DB_PASSWORD", "hunter2"),
        ("db_pass", "correct-horse-battery-staple"),
        ("stripeApiKey", "super-secret-value"),
        ("SECRET_KEY_BASE", "8f3a9c0d1e7b"),
        ("AWS_SECRET_ACCESS_KEY", "/Jalr7XUtnFEMI9K7MDENG/bPxRfiCY"),
        ("DISCORD_WEBHOOK_URL", "https://chat.invalid/hooks/a8Xk29fjs81LqPzW3"),
        ("VAULT_SECRET_ID", "0b6a4f5e-made-up"),
    ],
)
def test_a_value_is_a_secret_by_its_name(name, value):
    assert is_secret(name, value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("USE_TOKEN", "true"),
        ("SECRET_PORT", "3000"),
        ("MAX_TOKENS", "1000000"),
        ("DB_PASSWORD", "postgres"),
        ("SECRET_KEY", "development"),
        ("SECRET_KEY", "change-me-in-production"),
        ("API_KEY", "your_api_key_here"),
        ("API_KEY", "${OTHER_KEY}"),
        ("TOKEN_URL", "https://login.invalid/oauth2/token"),
        ("SSL_KEY", "./certs/server.key"),
        ("TOKEN_ALGORITHM", "PS256-v2"),
        ("STORAGE_KEY", "todo-items"),
        ("KEYCLOAK_REALM", "company-2024"),
        ("STRIPE_PUBLISHABLE_KEY", "pk_live_a8Xk29fjs81Lq"),
        ("DATABASE", "shop_2024"),
    ],
)
def test_an_ordinary_value_is_no_secret_whatever_its_name(name, value):
    assert not is_secret(name, value)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (f'KEY = "{KEY}"', "an API key"),
        (f"url = 'https://{OTHER_KEY}@git.invalid'", "a GitHub token"),
        (f"-----BEGIN RSA PRIVATE KEY-----\r\n{KEY_LINE}\r\n-----END RSA PRIVATE KEY-----", "a private key"),
        (f'"-----BEGIN PRIVATE KEY-----\\n" +\n  "{KEY_LINE}\\n" +\n  "-----END PRIVATE KEY-----"', "a private key"),
        (f"-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n{KEY_LINE}\n-----END", "a private key"),
        (f"postgres://app:{PASSWORD}@db.company.invalid/app", "a password in a URL"),
        ("postgres://app:a8Xk29fjs81Lq@localhost/app", "a password in a URL"),
    ],
)
def test_a_secret_is_found_by_its_shape_and_masked(text, kind):
    assert found_in(f"first line\n{text}") == [(kind, 2)]
    assert found_in(Masker().text(text)) == [] and KEY_LINE not in Masker().text(text)


@pytest.mark.parametrize(
    "text",
    [
        "OPENAI_API_KEY=sk-proj-your-key-goes-here-please",
        "GITHUB_TOKEN=ghp_" + "x" * 36,
        "Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_HERE",
        '<div class="sk-toggleable__label-arrow sk-estimator-id-1234567">',
        'if text.startswith("-----BEGIN PRIVATE KEY-----"):\n    return loadPrivateKeyFromPemEncodedText(text)',
        "postgres://app:app_pass_1@db:5432/app https://user:p%40ss-w0rd@example.com",
    ],
)
def test_a_placeholder_or_a_name_is_no_secret(text):
    assert found_in(text) == []


def test_a_known_value_is_found_in_its_usual_forms_and_a_short_one_only_as_a_word():
    value = 'made"up/value 7'
    for form in (value, json.dumps(value), "made%22up%2Fvalue%207", value.encode("utf-16")):
        assert found_in(form, API_TOKEN=value) == [("the value of API_TOKEN", 1)]
    assert found_in("sha=00ab12cd34", DB_PASS="ab12cd") == []
    assert found_in("pass=ab12cd;", DB_PASS="ab12cd") == [("the value of DB_PASS", 1)]


def test_a_secret_is_found_wherever_a_large_file_is_cut():
    for lines in range(49_990, 50_001):
        data = b"-\n" * lines + KEY.encode() + b"\n-" * 50_000
        for size in (100_000, 100_000 + 2**14):
            chunks = [data[start : start + size] for start in range(0, len(data), size)]
            assert SecretSearch({}).find(chunks) == [(KEY.encode(), "an API key", lines + 1)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_copied_dotenv_files_are_read_as_people_save_them(tmp_path, encoding):
    (tmp_path / "config/api").mkdir(parents=True)
    text = f"export api_token='{PASSWORD}' # ours\r\nPORT=3000\r\nno variable\r\n# OLD_TOKEN=made-up-earlier-1\r\n"
    (tmp_path / "config/api/prod.env").write_bytes(text.encode(encoding))
    found = copied_secrets(Project(str(tmp_path), copy=("config",)))
    assert found == {PASSWORD: "api_token", "made-up-earlier-1": "OLD_TOKEN"}


def leaks_since(rig, base):
    secrets = CommittedSecrets(Repository(rig.repo), SecretSearch({}))
    leaks = asyncio.run(secrets.in_history(base, "HEAD", base))
    return {leak.change and leak.change.path for leak in leaks}


def test_what_the_base_holds_is_no_secret_when_it_is_edited_moved_or_copied(rig):
    rig.commit({"edited.py": f"{KEY}\n", "moved.py": OTHER_KEY, "kept.py": f"{KEY}9\n"})
    rig.git("tag", "base")
    rig.git("mv", "moved.py", "elsewhere.py")
    rig.commit({"edited.py": f"{KEY}\nmore\n", "copy.py": f"key = '{KEY}9'\n", "new.py": f"{OTHER_KEY}7"})
    assert leaks_since(rig, "base") == {"new.py"}


def test_a_secret_is_found_in_a_file_that_git_lfs_keeps(rig):
    oid = hashlib.sha256(KEY.encode()).hexdigest()
    rig.write({f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": KEY})
    rig.commit({"dump.bin": f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(KEY)}\n"})
    assert leaks_since(rig, "HEAD~") == {"dump.bin"}
