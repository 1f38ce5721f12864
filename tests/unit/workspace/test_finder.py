"""Searching the user's checkout for files that a worktree needs."""

import os

from stretto.workspace.worktrees import finder


def test_a_search_reads_only_folders_that_may_have_changed(tmp_path, monkeypatch):
    for name in ("quiet", "busy", "skipped"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "old.xml").touch()
    search = finder.Finder(tmp_path, ".xml")
    read = []
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: read.append(folder) or scandir(folder))
    monkeypatch.setattr(finder, "SETTLED_NS", 10**15)
    assert len([*search.find({"skipped"}), *search.find({"skipped"})]) == 4 and len(read) == 6
    monkeypatch.setattr(finder, "SETTLED_NS", -(10**15))
    list(search.find({"skipped"}))
    before = (tmp_path / "busy").stat().st_ctime_ns
    new = tmp_path / "busy/new.xml"
    while (tmp_path / "busy").stat().st_ctime_ns == before:
        new.unlink(missing_ok=True)
        new.touch()
    read.clear()
    assert str(new) in search.find({"skipped"}) and read == [str(new.parent)]
