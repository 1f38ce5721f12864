"""Comparing folders, and mounting file systems that are full or read-only."""

import stat
import subprocess

import pytest

from support.rig import STRETTO, tool


def state_of(folder, with_git=False):
    """Every file, link and folder, with its mode and content."""
    found = {}
    for path in folder.rglob("*"):
        if with_git or ".git" not in path.relative_to(folder).parts:
            mode = path.lstat().st_mode
            content = None
            if stat.S_ISLNK(mode):
                content = path.readlink()
            elif stat.S_ISREG(mode):
                content = path.read_bytes()
            found[str(path.relative_to(folder))] = (mode, content)
    return found


def in_own_mounts(rig, script):
    """Run a script that may mount things for itself alone. Its `stretto` prints the exit code and the last error."""
    if subprocess.run([tool("unshare"), "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount a file system")
    prelude = f"""err={rig.notes}/err
        stretto() {{ {STRETTO} "$@" > /dev/null 2> $err; echo "$? $(tail -1 $err)"; }}
        freeze() {{ mount --bind $1 $1 && mount -o remount,bind,ro $1; }}"""
    return rig.sh("unshare", "-rm", "bash", "-c", f"{prelude}\n{script}").splitlines()


def on_small_disk(rig, script):
    rig.state.mkdir()
    return in_own_mounts(rig, f"mount -t tmpfs -o size=40m small {rig.state} || exit; {script}")
