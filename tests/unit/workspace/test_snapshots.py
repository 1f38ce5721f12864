"""Snapshots, and undoing what they record."""

import hashlib
import json
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest
from support.files import state_of

from stretto.app.admin import restore_files
from stretto.store.home import Home
from stretto.store.store import NewRun, Store
from stretto.workspace.snapshots import survey
from stretto.workspace.snapshots.retention import prune_snapshots
from stretto.workspace.snapshots.snapshot import Snapshot, Watch
from stretto.workspace.snapshots.survey import NotUndoable

SANDBOXED = ()


class Folder:
    """The rig's repository, as work in place sees it."""

    def __init__(self, rig):
        self.rig = rig
        self.home = Home(rig.state)
        self.store = Store(self.home)
        self.watch = Watch((str(rig.repo),))

    def open(self, run="job", hidden=SANDBOXED, **settings):
        return Snapshot.take(self.home, replace(self.watch, **settings), run, hidden)

    def work(self, script, **options):
        snapshot, _ = self.open(**options)
        self.sh(script)
        snapshot.close()
        return snapshot

    def sh(self, script):
        return self.rig.sh("bash", "-ec", script)

    def restore(self, name="job", **options):
        return restore_files.restore(self.home, name, False, **options)

    def copies(self, snapshot):
        return {path.read_bytes() for path in (snapshot.folder / "copies").iterdir() if path.suffix != ".gz"}

    def names(self, paths):
        return sorted(str(Path(path).relative_to(self.rig.repo)) for path in paths)


@pytest.fixture
def folder(rig, monkeypatch):
    monkeypatch.setenv("HOME", str(rig.home))
    folder = Folder(rig)
    yield folder
    folder.store.database.close()


ASSORTED = r"""
    echo edited >> notes.txt; echo staged > staged; git add staged; chmod 600 calc.py
    mkdir -p built empty/too node_modules/left; echo ignored > built/out; echo module > node_modules/left/pad.js
    echo odd > $'line\nbreak \xff'; ln -s ./calc.py link; ln -s nowhere dangling; echo run > tool; chmod 755 tool
    git init -q nested; cd nested; echo one > one; git add .; git commit -qm One; echo two > two
"""


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf ./* .git .gitignore",
        "rm -r tests; ln -s ../notes tests; rm link calc.py; mkdir -p link/in calc.py; echo new > calc.py/new",
        "chmod 777 calc.py empty; ln -sfn tool link; mv built moved; rmdir empty/too; echo file > empty/too",
        "echo new | tee tests/made tests/test_add.py; mkdir cache; echo new > cache/in; chmod -R a-w tests cache",
        "git commit -qam More; git checkout -qb other; rm -rf nested/.git; git init -q new",
    ],
)
def test_whatever_was_done_without_a_sandbox_is_undone_and_that_is_undone_too(folder, damage):
    folder.sh(ASSORTED)
    repository = folder.rig.repo
    before = state_of(repository)
    status = folder.sh("git status --porcelain -b; git log; git -C nested log")
    folder.work(damage, hidden=None)
    after = state_of(repository)
    undo = folder.restore()["undo"]
    assert state_of(repository) == before and not list(folder.rig.notes.iterdir())
    assert folder.sh("git status --porcelain -b; git log; git -C nested log") == status
    assert not folder.restore()["changes"]
    folder.restore(undo)
    assert state_of(repository) == after


def test_what_git_holds_is_not_copied_and_outlives_its_branch(folder):
    folder.sh("echo untracked > new; touch notes.txt")
    before = state_of(folder.rig.repo)
    snapshot, _ = folder.open()
    assert folder.copies(snapshot) == {b"untracked\n"}
    folder.sh("git checkout -q --orphan other; git rm -rqf .; git branch -D main")
    folder.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    snapshot.close()
    assert folder.sh("git for-each-ref") == ""
    folder.sh("rm -rf .git")
    folder.restore()
    assert state_of(folder.rig.repo) == before


def test_a_file_that_differs_from_its_blob_comes_back_as_it_was_and_no_filter_is_run(folder):
    folder.sh(f"""
        git config filter.turn.clean 'touch {folder.rig.notes}/ran; tr a-z n-za-m'
        printf 'turned filter=turn\\ncrlf text\\n' > .gitattributes
        echo same size > turned; printf 'a\\r\\n' > crlf; echo old | tee assumed skipped; git add .; git commit -qm More
        git update-index --assume-unchanged assumed; git update-index --skip-worktree skipped
        echo new | tee assumed skipped; touch -d '1 min' .git/index; rm {folder.rig.notes}/ran
    """)
    before = state_of(folder.rig.repo)
    folder.work("rm turned crlf assumed skipped")
    folder.restore()
    assert state_of(folder.rig.repo) == before and not (folder.rig.notes / "ran").exists()


def test_what_a_person_changed_afterwards_or_between_two_drives_is_kept(folder):
    folder.work("echo run | tee calc.py notes.txt Makefile made; mkdir new; echo run > new/a")
    folder.sh("echo mine | tee Makefile between")
    folder.work("echo again | tee calc.py Makefile")
    folder.sh("echo mine | tee notes.txt new/b tests/test_add.py")
    report = folder.restore()
    assert folder.names(report["kept"]) == ["Makefile", "notes.txt"] and not report["includes_later_changes"]
    assert folder.sh("cat Makefile between notes.txt new/* tests/test_add.py") == "mine\n" * 5
    assert folder.sh("git status --porcelain calc.py made") == ""
    folder.restore(force=True)
    assert folder.sh("git status --porcelain") == " M tests/test_add.py\n?? between\n?? new/\n"


def test_a_repository_in_which_a_person_has_committed_since_stays_whole(folder):
    folder.work("echo run > made; git add made; git commit -qm Run", hidden=None)
    folder.sh("git commit -q --allow-empty -m Mine")
    assert folder.names(folder.restore()["kept"]) == [".git"]
    assert folder.sh("git fsck; git log --format=%s") == "Mine\nRun\nSet up\n"


def test_a_run_that_was_killed_is_undone_and_says_that_later_changes_may_be_too(folder):
    folder.open()
    folder.sh("rm calc.py")
    assert folder.restore()["includes_later_changes"] and folder.sh("git status --porcelain") == ""


def test_past_the_limit_the_largest_are_read_only_and_come_back_if_their_folder_is_renamed(folder):
    folder.sh("mkdir data; seq 9000 > data/large; echo small > data/small")
    before = state_of(folder.rig.repo)
    snapshot, found = folder.open(size_limit=1000)
    assert folder.names(found.read_only) == [".git", "data/large"]
    folder.sh("mv data renamed")
    snapshot.close()
    folder.restore()
    assert state_of(folder.rig.repo) == before


def test_many_such_files_make_their_folder_read_only_or_else_refuse_the_run(folder, monkeypatch):
    monkeypatch.setattr(survey, "MAX_RULES", 3)
    folder.sh("mkdir data; for n in 1 2 3 4; do seq 900 > data/$n; done")
    assert folder.names(folder.open(size_limit=1000)[1].too_large) == ["data"]
    with pytest.raises(NotUndoable, match="max_pre_snapshot_size_mb"):
        folder.open(size_limit=1000, hidden=None)
    folder.sh("mv data/* .")
    with pytest.raises(NotUndoable, match="could not be undone"):
        folder.open(size_limit=1000)


def test_above_the_home_folder_dot_files_are_read_only_or_the_run_is_refused(folder):
    above = (str(folder.rig.root),)
    _, found = folder.open(paths=above)
    assert str(folder.rig.home / ".gitconfig") in found.read_only
    assert not any(path.startswith(str(folder.rig.state)) for path in found.files)
    with pytest.raises(NotUndoable, match="dot files"):
        folder.open(paths=above, hidden=None)


def test_the_next_snapshot_takes_over_the_copies_and_the_last_can_still_be_restored(folder):
    folder.sh("echo draft > draft; echo other > other")
    first = folder.work("rm draft")
    second = folder.work("true", run="next")
    assert not first.has_copies and folder.copies(second) == {b"other\n"}
    folder.restore()
    assert folder.sh("cat draft") == "draft\n"


def test_removing_what_a_run_made_takes_no_room(folder):
    folder.work("seq 9000 > filler")
    inode = (folder.rig.repo / "filler").stat().st_ino
    undo = folder.restore()["undo"]
    assert inode in {path.stat().st_ino for path in folder.home.snapshots.glob(f"{undo}*/*")}


def test_pruning_spares_an_unfinished_run(folder):
    for name in ("unfinished", "old", "new"):
        folder.work(f"echo {name} > {name}", run=name, max_slots=1)
    folder.store.create(NewRun("unfinished", "act", "Tidy", {}, {}, {}))
    prune_snapshots(folder.store)
    assert [each.index.run for each in Snapshot.all(folder.home)] == ["unfinished", "new"]
    for name in ("unfinished", "expired"):
        folder.work(f"echo {name} > ../notes/file", run=name, retention_hours=0, paths=(str(folder.rig.notes),))
    prune_snapshots(folder.store)
    assert [each.index.run for each in Snapshot.all(folder.home)] == ["unfinished", "new", "unfinished"]


def test_a_snapshot_of_the_first_release_is_restored(folder):
    files = {}
    (saved := folder.home.snapshots / "job-1").mkdir(parents=True)
    for path in (folder.rig.repo / "tests").iterdir():
        content = hashlib.sha256(path.read_bytes()).hexdigest()
        shutil.copy(path, saved / content)
        files[str(path)] = [path.stat().st_mode, path.stat().st_size, path.stat().st_ctime_ns, content]
    watch = {"paths": [f"{folder.rig.repo}/tests"], "exclude": [], "retention_hours": 168, "max_slots": 100}
    index = {"run": "job", "at": time.time(), "watch": watch | {"max_bytes": 2**20}, "files": files}
    (saved / "index.json").write_text(json.dumps(index))
    folder.sh("cd tests; echo new | tee test_add.py made; touch test_zero.py; mkdir .venv; touch .venv/unwatched")
    assert folder.names(folder.restore("job-1")["changes"]) == ["tests/made", "tests/test_add.py"]
    assert folder.sh("git status --porcelain") == "?? tests/.venv/\n"
