"""No secret reaches a history that is landed or pushed. Every secret here is made up."""

import asyncio
import hashlib
import json

import pytest
from support.rig import DONE, FIX, HANG, PASS

from stretto.core.secret_names import is_secret
from stretto.store.redaction import Masker
from stretto.workspace.git.repository import Repository
from stretto.workspace.project import Project
from stretto.workspace.secrets.committed import CommittedSecrets
from stretto.workspace.secrets.dotenv_secrets import copied_secrets
from stretto.workspace.secrets.search import SecretSearch

KEY = "sk-proj-" + "A1b2" * 12
OTHER_KEY = "ghp_" + "C3d4" * 9
PASSWORD = "made-up-hunter2-xyz"
KEY_LINE = "MIIEpAIBAAKCAQEA" * 4


def found_in(content, **known):
    data = content if isinstance(content, bytes) else content.encode()
    search = SecretSearch({value: name for name, value in known.items()})
    return [(secret.kind, secret.line) for secret in search.find([data])]


def everything_in(rig, *revisions):
    """Every message, name and byte that these revisions lead to."""
    return rig.git("log", "--patch", "--text", "-m", "--format=fuller", *revisions)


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


def test_a_secret_goes_back_to_the_developer_and_what_lands_never_held_it(rig):
    rig.write({".env": f"DB_PASSWORD={PASSWORD}\nDEBUG_TOKEN=true\nPORT=3000\n"})
    leak = f"""{FIX}; cp .env .env.example; git add -A; git commit -qm 'Use {OTHER_KEY}'
        touch {KEY}.txt; {{ head -c 3000000 /dev/zero; cat .env; }} > dump.bin; cat .env"""
    mend = 'cat .env.example > "$NOTES/seen"; sed -i /PASSWORD/d .env.example; rm dump.bin sk-*.txt'
    rig.configure(f"if ((N == 1)); then {leak}; else {mend}; fi", PASS, rounds=1, bootstrap={"copy": [".env"]})
    assert rig.run("--land").code == 0
    for place in (".env.example:1 (the value of DB_PASSWORD)", "dump.bin:1", "the name [masked].txt (an API key)"):
        assert place in rig.prompt("developer", 2)
    assert PASSWORD in rig.noted("seen")
    assert rig.show(".env.example", "main") == "DEBUG_TOKEN=true\nPORT=3000\n"
    kept = everything_in(rig, "--all") + rig.prompt("developer", 2) + rig.prompt("reviewer") + str(rig.stored())
    assert not [secret for secret in (KEY, OTHER_KEY, PASSWORD) if secret in kept]


def test_a_secret_that_the_agent_committed_and_removed_costs_no_turn(rig):
    script = f"echo {KEY} > key; git add key; git commit -qm Key; git rm -q key; git commit -qm Gone; {FIX}"
    rig.configure(script, PASS)
    result = rig.run()
    assert result.ending == DONE and rig.calls("developer") == 1
    assert "made into one" in result.err and KEY not in everything_in(rig, "--all")


def test_a_secret_that_stays_halts_until_a_person_refuses_or_approves_it(rig):
    rig.configure(f"{FIX}; ((N == 2)) || echo 'KEY = \"{KEY}\"' > tests/keys.py; echo It is a dummy", PASS)
    halted = rig.run()
    assert halted.ending == (2, "risk") and (rig.calls("developer"), rig.calls("reviewer")) == (2, 0)
    assert "tests/keys.py:1 (an API key)" in halted.json["message"] and "It is a dummy" in halted.json["message"]
    assert KEY in rig.sh(*halted.json["next_step"].split("`")[1].split())
    assert rig.resume().ending == (2, "risk") and "did not allow" in rig.prompt("developer", 3)
    assert rig.show("tests/keys.py") == 'KEY = "[masked]"\n'
    assert KEY not in everything_in(rig, "--all") + halted.out + halted.err + str(rig.stored())
    assert rig.cli("approve", "job", "--json").ending == DONE
    assert KEY in rig.show("tests/keys.py") and rig.calls("developer") == 3


def test_a_dummy_that_was_approved_in_a_stage_is_merged_without_another_question(rig):
    rig.configure(f"{FIX}; echo {KEY} > dummy.txt", PASS, dag=[{"name": "api", "task": "Add"}])
    assert rig.run().ending == (2, "risk") and KEY not in everything_in(rig, "--all")
    assert rig.cli("approve", "job", "--json").ending == DONE and KEY in rig.show("dummy.txt")


def test_a_race_in_a_chain_is_pushed_and_described_without_the_secret(rig):
    rig.git("clone", "-q", "--bare", ".", rig.root / "remote.git")
    rig.git("remote", "add", "origin", rig.root / "remote.git")
    (rig.bin / "gh").write_text(
        f'#!/bin/bash\n[ $2 = create ] && cat "$7" - <<< "$*" > {rig.notes}/request && echo url'
    )
    (rig.bin / "gh").chmod(0o755)
    rig.write({".env": f"DB_PASSWORD={PASSWORD}\n"})
    script = f"if [ -e leak ]; then rm leak; else {FIX}; cp .env leak; fi; cat .env"
    rig.agent("rival", script, role="developer")
    chain = {"stages": [{"mode": "race"}]}
    rig.configure(script, f"cat .env; {PASS}", mode="chain", chain=chain, bootstrap={"copy": [".env"]})
    assert rig.run(goal=f"Make add work with {PASSWORD}").ending == DONE
    assert rig.cli("land", "job", "--pr").code == 0 and "Make add work with [masked]" in rig.noted("request")
    assert PASSWORD not in everything_in(rig, "--all") + rig.noted("request")


def test_a_plan_is_screened_as_code_is(rig):
    rig.agent("planner", f"mkdir -p prd; echo 'Use {KEY}' > prd/PRD.md", role="planner")
    rig.configure(FIX, PASS)
    assert rig.run("--mode", "full-dev").ending == (2, "risk")
    assert "prd/PRD.md:1" in rig.prompt("planner", 2) and KEY not in everything_in(rig, "--all")


def test_a_secret_that_a_person_commits_to_the_branch_is_asked_about(rig):
    rig.configure(FIX, PASS, human_gate=True)
    assert rig.run().ending == (2, "approval_pending")
    rig.git("checkout", "-q", "stretto/job")
    rig.commit({"mine.txt": KEY})
    rig.git("checkout", "-q", "main")
    assert rig.resume().ending == (2, "risk") and KEY not in everything_in(rig, "stretto/job")


@pytest.mark.parametrize("stages", [[], [{"name": "api", "task": "Add"}]], ids=["alone", "stage"])
def test_unfinished_work_is_saved_without_its_secrets(rig, stages):
    rig.write({".env": f"DB_PASSWORD={PASSWORD}\n"})
    rig.configure(f"cp .env settings.txt; {HANG}", PASS, dag=stages, bootstrap={"copy": [".env"]})
    driver = rig.start_run()
    rig.noted("hung")
    driver.kill()
    driver.wait()
    assert rig.cli("stop", "job").code == 0
    history = everything_in(rig, "--all")
    assert "DB_PASSWORD=[masked]" in history and PASSWORD not in history


def test_including_changes_leaves_out_secrets_and_says_so(rig):
    rig.write({".env": f"API_TOKEN={PASSWORD}\n", "api/.env.local": "COLOUR=red\n", ".env.example": "API_TOKEN=\n"})
    rig.write({"notes.txt": f"first\n{KEY}\n", "todo/[a].txt": PASSWORD, "todo/a.txt": "fine"})
    rig.configure(FIX, PASS)
    result = rig.run("--include-changes")
    assert result.ending == DONE and rig.show("notes.txt") == "first\n"
    assert {".env.example", "todo/a.txt"} <= set(rig.files())
    assert not {"api/.env.local", "todo/[a].txt"} & set(rig.files())
    notes = " ".join(result.json["notes"])
    assert "api/.env.local (an untracked .env file)" in notes and "notes.txt (it holds an API key)" in notes
    assert "todo/[a].txt (it holds the value of API_TOKEN)" in notes


def test_what_checks_print_of_a_copied_dotenv_is_masked_in_every_flow(rig):
    rig.write({"api/.env": f"DB_PASSWORD={PASSWORD}\nPORT=3000\n"})
    rig.configure(FIX, PASS, check="cat api/.env", bootstrap={"copy": ["api/.env"]})
    assert rig.run(goal=f"Use {PASSWORD}").ending == DONE
    assert rig.cli("verify", "job").code == 0 and rig.cli("land", "job").code == 0
    assert b"DB_PASSWORD=[masked]\nPORT=3000" in rig.stored() and PASSWORD.encode() not in rig.stored()
