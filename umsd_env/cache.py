"""The one cache folder: arrays built once, named by their inputs' content, and memory-mapped by every reader."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from umsd_env.arrays import Array
from umsd_env.errors import UmsdError
from umsd_env.files import scratch_folder, user_path

CACHE_VERSION = 4
"""Raise this when code changes what the same input is turned into."""
LARGE_FILE_BYTES = 100_000_000
TIMESTAMP_SECONDS = 3
KEPT_DAYS = 30
LAST_USE = ".last-use"


def cache_root() -> Path:
    """`$UMSD_CACHE`, else the platform's cache folder for umsd. It holds trip chains, so only its owner may enter."""
    root = user_path(os.environ.get("UMSD_CACHE") or user_cache_path("umsd")).resolve() / f"v{CACHE_VERSION}"
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UmsdError(f"The cache {root} cannot be made ({error.strerror}). Name another in UMSD_CACHE.") from error
    return root


def content_hash(files: Iterable[Path]) -> str:
    """A SHA-256 over the files' names and bytes."""
    total = hashlib.sha256()
    for path in files:
        total.update(path.name.encode() + _file_hash(path))
    return total.hexdigest()


def _file_hash(path: Path) -> bytes:
    """A large file's hash is remembered for as long as the system says that nothing has touched it."""

    def read() -> dict[str, Array]:
        with path.open("rb") as file:
            return {"hash": np.frombuffer(hashlib.file_digest(file, "sha256").digest(), np.uint8)}

    stat = path.stat()
    settled = time.time() - stat.st_ctime > TIMESTAMP_SECONDS  # else a second change could get the same timestamp
    key = f"hash-{stat.st_dev}-{stat.st_ino}-{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ctime_ns}"
    return cached_arrays(key if settled and stat.st_size > LARGE_FILE_BYTES else None, read)["hash"].tobytes()


def cached_folder(key: str, fill: Callable[[Path], object]) -> Path:
    """The cache entry `key`, filled on first use. An entry appears whole or not at all, so runs can share it."""
    entry = cache_root() / key
    if not entry.is_dir():
        _drop_unused_entries()
        with scratch_folder(cache_root()) as scratch:
            fill(scratch)
            try:
                scratch.rename(entry)
            except OSError:
                if not entry.is_dir():  # otherwise another process built the same entry first
                    raise
    with suppress(OSError):  # a cache that cannot be written still serves what it has
        (entry / LAST_USE).touch()
    return entry


def _drop_unused_entries() -> None:
    """Delete what has not been used for `KEPT_DAYS`, in any version's folder. Each entry vanishes whole."""
    with scratch_folder(cache_root()) as bin_:
        for number, mark in enumerate(list(cache_root().parent.glob(f"v*/*/{LAST_USE}"))):
            with suppress(OSError):  # another process may be first
                if time.time() - mark.stat().st_mtime > KEPT_DAYS * 24 * 3600:
                    mark.parent.rename(bin_ / str(number))


def cached_arrays(key: str | None, build: Callable[[], Mapping[str, Array]]) -> dict[str, Array]:
    """The arrays that `build` returns, as read-only memory maps. Without a key they are built and not stored."""
    if key is None:
        return dict(build())

    def fill(folder: Path) -> None:
        for name, array in build().items():
            np.save(folder / f"{name}.npy", array, allow_pickle=False)

    entry = cached_folder(key, fill)
    try:
        return {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in entry.glob("*.npy")}
    except (ValueError, EOFError) as error:
        raise UmsdError(f"The cache entry {entry} is damaged. Delete it and it will be rebuilt.") from error
