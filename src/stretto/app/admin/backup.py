"""A copy of a home that can stand in for it."""

import shutil
import tempfile
from pathlib import Path

from stretto.core.errors import StrettoError
from stretto.store.home import Home
from stretto.store.store import Store


def backup(store: Store, folder: Path) -> Path:
    """The store as it is at one moment, with the configuration, the runs' files and the workspace. All or nothing."""
    home = store.home
    folder = folder.expanduser().resolve()
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise StrettoError(f"{folder} exists already, and is never overwritten; name a new folder.")
    if folder.is_relative_to(home.root):
        raise StrettoError(f"{folder} is within {home.root}; name a folder outside it.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
        (copy := Home(Path(scratch, "home"))).prepare()
        store.database.copy_to(copy.database)
        if home.config.exists():
            shutil.copy2(home.config, copy.config)
        for kept in filter(Path.exists, (home.root / "files", home.workspace)):
            shutil.copytree(kept, copy.root / kept.name, symlinks=True, copy_function=_copy_if_there)
        (check := Store(copy)).database.check()
        check.database.close()
        copy.root.replace(folder)
    return folder


def _copy_if_there(source: str, target: str) -> None:
    """Not a pipe or a socket, nor a file that a running actor has just removed."""
    if Path(source).is_file():
        shutil.copy2(source, target)
