"""Output folders that a crash never leaves half written."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from umsd_env.errors import UmsdError

ABANDONED_SECONDS = 24 * 3600

UserPath: TypeAlias = str | os.PathLike[str]


def user_path(path: UserPath) -> Path:
    """A path as a user gave it, where `~` is the home folder."""
    return Path(path).expanduser()


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder inside `parent` that is gone afterwards. Moves from it to `parent` are atomic."""
    for earlier in parent.glob(".partial-*"):  # what a killed process left
        with suppress(FileNotFoundError):
            if time.time() - earlier.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(earlier)
    folder = parent / f".partial-{uuid.uuid4().hex}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose contents move into `folder` only if the block succeeds."""
    with scratch_folder(folder) as scratch:
        yield scratch
        move_into(scratch, folder)


def move_into(source: Path, folder: Path) -> None:
    """Move what is visible in `source` into `folder`, by renames alone. Replaced folders end up hidden in `source`.

    JSON files move last, since they are what marks a result as present, and `run.json` last of all.
    """
    for made in sorted(source.glob("[!.]*"), key=lambda path: (path.suffix == ".json", path.name == "run.json")):
        if (folder / made.name).is_dir():
            (folder / made.name).rename(source / f".replaced-{made.name}")
        made.replace(folder / made.name)


def require_unused(folder: Path, overwrite: bool) -> None:
    """Refuse an output folder that holds anything but hidden files, unless the user asked to overwrite."""
    if folder.exists() and not folder.is_dir():
        raise UmsdError(f"The output folder {folder} is a file. Choose another.")
    if not overwrite and any(folder.glob("[!.]*")):
        raise UmsdError(f"{folder} is not empty. Choose another output folder, or pass --overwrite.")
