"""Caches that belong to Stretto. Each repository has one for its checks, its reviewers and its other agents."""

import hashlib
import time
from pathlib import Path
from typing import Literal

from stretto.store.home import Home

Audience = Literal["agents", "checks", "reviewers"]
UNUSED_DAYS = 30


def cache_of(store: Home, repository: str, audience: Audience) -> Path:
    digest = hashlib.sha256(repository.encode(errors="surrogateescape")).hexdigest()[:12]
    parent = store.caches / digest
    (parent / audience).mkdir(parents=True, exist_ok=True)
    parent.touch()
    return parent / audience


def unused(store: Home) -> list[Path]:
    """Those of the repositories in which nothing has run for a long time."""
    long_ago = time.time() - UNUSED_DAYS * 86400
    return [folder for folder in store.caches.glob("*") if folder.stat().st_mtime < long_ago]
