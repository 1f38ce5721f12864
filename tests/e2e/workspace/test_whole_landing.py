"""A landing that fails midway leaves the checkout as it was."""

import asyncio
import shutil

import pytest
from support.files import in_own_mounts, state_of
from support.rig import FIX, PASS, STRETTO

from stretto.store.home import Home
from stretto.workspace import fast_forward as landing
from stretto.workspace.git.command import GitError
from stretto.workspace.snapshots.snapshot import Snapshot
from stretto.workspace.snapshots.undo import Undo

pytestmark = pytest.mark.slow


@pytest.fixture
def commits(rig, monkeypatch):
    """The tip, and a commit whose last file passes through the filter `last`. The checkout has edits of its own."""
    monkeypatch.setattr(landing, "STALE_SECONDS", 0)
    rig.commit({".gitattributes": "zebra filter=last\n"})
    tip = rig.git("rev-parse", "HEAD").strip()
    rig.git("rm", "-rq", "tests")
    rig.commit({"calc.py": "new\n", "made/deep/file": "new\n", "zebra": "new\n"})
    commit = rig.git("rev-parse", "HEAD").strip()
    rig.git("reset", "-q", "--hard", tip)
    rig.write({"notes.txt": "uncommitted", "staged": "mine"})
    rig.git("add", "staged")
    return tip, commit


def land(rig, commits):
    asyncio.run(landing.fast_forward(Home(rig.state), "job", rig.repo, *commits))


@pytest.mark.parametrize("fault", ["the filter fails", "git is killed", "the branch is locked"])
def test_the_files_and_the_index_are_put_back(rig, commits, fault):
    if fault == "the branch is locked":
        (rig.repo / ".git/refs/heads/main.lock").touch()
    else:
        rig.git("config", "filter.last.required", "true")
        rig.git("config", "filter.last.smudge", "false" if fault == "the filter fails" else "kill -9 $PPID")
    before = state_of(rig.repo), rig.git("status", "--porcelain", "-b")
    with pytest.raises(GitError):
        land(rig, commits)
    assert (state_of(rig.repo), rig.git("status", "--porcelain", "-b")) == before
    assert not (rig.repo / ".git/index.lock").exists() and not Snapshot.all(Home(rig.state))


def test_what_a_killed_landing_left_is_mended_by_the_next(rig, commits, monkeypatch):
    rig.git("config", "filter.last.smudge", "kill -9 $PPID")
    with monkeypatch.context() as dying:
        dying.setattr(Undo, "apply", lambda undo: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            land(rig, commits)
    assert (rig.repo / "calc.py").read_text() == "new\n"
    rig.git("config", "--unset", "filter.last.smudge")
    land(rig, commits)
    assert rig.git("status", "--porcelain") == " M notes.txt\nA  staged\n" and (rig.repo / "zebra").exists()


def test_a_full_disk_or_a_read_only_folder_is_named_and_truncates_nothing(rig):
    rig.commit({"big.txt": "a\n" * 5000})
    rig.configure(f"seq 300000 > big.txt; echo more > tests/data; {FIX}", PASS)
    shutil.copytree(rig.repo, rig.root / "copy")
    script = f"""mount -t tmpfs -o size=32m small {rig.repo} && cp -a {rig.root}/copy/. {rig.repo} && cd {rig.repo}
        stretto run Fix --id job --pipeline {rig.pipeline} > /dev/null; echo mine > notes.txt
        land() {{ {STRETTO} land job 2>&1 | grep 'Landing'; git status --porcelain; }}
        freeze tests; land; umount tests
        cat /dev/zero > .git/fill; truncate -s -300K .git/fill; land"""
    read_only, edits, full, same_edits = in_own_mounts(rig, script)
    assert "is as it was" in read_only and "is as it was" in full and "is full" in full
    assert edits == same_edits == " M notes.txt"
