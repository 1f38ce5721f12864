"""Caches that belong to Stretto. Each repository has one for its agents, and another for its checks."""

import hashlib
import time
from pathlib import Path
from typing import Literal

from stretto.store.home import Home

Audience = Literal["agents", "checks"]
UNUSED_DAYS = 30


def cache_of(store: Home, repository: str, audience: Audience) -> Path:
    digest = hashlib.sha256(repository.encode(errors="surrogateescape")).hexdigest()[:12]
    both = store.caches / digest
    (both / audience).mkdir(parents=True, exist_ok=True)
    both.touch()
    return both / audience


def unused(store: Home) -> list[Path]:
    """Those of the repositories in which nothing has run for a long time."""
    long_ago = time.time() - UNUSED_DAYS * 86400
    return [folder for folder in store.caches.glob("*") if folder.stat().st_mtime < long_ago]
