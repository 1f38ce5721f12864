"""A repository's remote, through which code reaches workers and comes back."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from stretto.core.errors import StrettoError
from stretto.core.text import last_line
from stretto.store.home import Home
from stretto.workspace.git.command import Git, GitError
from stretto.workspace.git.config import without_credentials
from stretto.workspace.git.origins import Origin, is_path
from stretto.workspace.git.repository import Repository
from stretto.workspace.locks import locked

REMOTE = "origin"
CLONES = "clones"  # within the home
SEEN = "refs/stretto-remote"  # what was last fetched, apart from the user's own tracking branches


def refspecs(top_id: str) -> tuple[str, ...]:
    """Of a run and of those beneath it, whose ids begin with its own."""
    return tuple(f"+refs/{kind}/{top_id}*:{SEEN}/{kind}/{top_id}*" for kind in ("heads/stretto", "stretto"))


async def url_of(folder: Path) -> str | None:
    """As any host can use it: without credentials, and a path made absolute."""
    if not (folder.is_dir() and (url := await Git(folder).maybe("config", f"remote.{REMOTE}.url"))):
        return None
    if is_path(url):
        return str((folder / Path(url).expanduser()).resolve())
    return without_credentials(url)


async def checkout_of(url: str, candidates: Iterable[Path]) -> Repository | None:
    """Another port may be another server. Then a clone of Stretto's own is the safe choice, so it is no match."""
    for folder in candidates:
        if (found := await url_of(folder)) and Origin.of(found) == Origin.of(url):
            return Repository(Path(await Git(folder)("rev-parse", "--show-toplevel")).resolve())
    return None


async def clone_of(url: str, home: Home, name: str) -> Repository:
    """Stretto's own, made on first need. Named like the user's, since some projects take their name from it."""
    root = home.root / CLONES / hashlib.sha256(url.encode()).hexdigest()[:16] / name
    root.parent.mkdir(parents=True, exist_ok=True)
    async with locked(root.parent.with_suffix(".lock"), retry=0.05):
        if not root.exists():
            pending = Path(tempfile.mkdtemp(dir=root.parent))
            try:
                clone = ("clone", "--quiet", "--no-checkout", "--no-local", f"--origin={REMOTE}", "--", url, ".")
                await Git(pending, remote=True)(*clone)
                pending.rename(root)
            except GitError as error:
                cause = error.output.partition("\n")[0] or last_line(error.output)
                raise StrettoError(f"Cannot clone {url} ({cause}); give this host access to it.") from None
            finally:
                shutil.rmtree(pending, ignore_errors=True)
    return Repository(root)
