"""What a project has written down for agents, as it stood before the work."""

import posixpath
from collections.abc import Iterable
from pathlib import PurePosixPath

from stretto.agents.project_files import CONVENTIONS
from stretto.core.text import plain
from stretto.workspace.git.repository import Blob, Repository

MAX_FOLDERS = 500  # that are looked in
MAX_FILES = 12
MAX_BYTES = 200_000  # that are read of each. The prompt has its own, smaller limit
SYMLINK = "120000"


async def read_conventions(repository: Repository, base: str, folder: str, changed: Iterable[str]) -> dict[str, str]:
    """Each file's text by its path: from the root down to the project's `folder`, then above the `changed` files."""
    own = [*reversed(PurePosixPath(folder).parents), PurePosixPath(folder)]
    above = {parent for path in changed for parent in PurePosixPath(path).parents}
    folders = [*dict.fromkeys([*own, *sorted(above, key=lambda each: (len(each.parts), each))])][:MAX_FOLDERS]
    wanted = [str(each / name) for each in folders for name in CONVENTIONS]
    found = await repository.files(base, *wanted)
    paths: dict[str, str] = {}  # by blob, since one of the two is often a link to the other, or a copy
    for path in filter(found.__contains__, wanted):
        if len(paths) < MAX_FILES and (blob := await _followed(repository, base, path, found[path])):
            paths.setdefault(blob.id, path)
    texts = {}
    for blob_id, path in paths.items():
        content = await repository.git.first_bytes(MAX_BYTES, "cat-file", "blob", blob_id)
        texts[path] = plain(content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n"))
    return texts


async def _followed(repository: Repository, commit: str, path: str, blob: Blob) -> Blob | None:
    """For a link, the file of the same commit that it leads to."""
    if blob.mode != SYMLINK:
        return blob
    link = (await repository.read(blob)).decode(errors="replace")
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), link))
    found = None if target.startswith(("/", "..")) else await repository.file(commit, target)
    return found if found and found.mode != SYMLINK else None
