"""Writing results so that a crash never leaves half of one, and reading them back by format version."""

import json
import platform
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

from numpy.lib.npyio import NpzFile

from umsd_env.arrays import Array
from umsd_env.errors import UmsdError

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
"""The version of stored datasets, runs and agents."""
ABANDONED_SECONDS = 24 * 3600
LIBRARIES = (
    "umsd",
    "gymnasium",
    "numpy",
    "torch",
    "stable_baselines3",
    "sb3_contrib",
    "lightgbm",
    "pykeen",
    "scikit_learn",
)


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


def library_versions() -> dict[str, str]:
    """The versions that a result may depend on."""
    installed = {name: found.version for name in LIBRARIES for found in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **installed}


def write_json(path: Path, value: Any) -> None:
    """Write readable, strict JSON. NumPy values become plain ones."""
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False, default=lambda item: item.tolist())
    path.write_text(text + "\n", encoding="utf-8")


def write_manifest(path: Path, fields: Mapping[str, Any]) -> None:
    """Write JSON that carries the format version."""
    write_json(path, {"format_version": FORMAT_VERSION, **fields})


def read_manifest(path: Path) -> dict[str, Any]:
    """Read what `write_manifest` wrote, refusing a damaged file or a newer format."""
    if not path.is_file():
        raise UmsdError(f"{path} is missing.")
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
        version = int(fields["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise UmsdError(f"{path} is damaged: it must be a JSON object with a format_version ({error}).") from error
    if version > FORMAT_VERSION:
        raise UmsdError(f"{path} has format version {version}; this umsd reads up to {FORMAT_VERSION}. Upgrade umsd.")
    return fields


def read_arrays(path: Path) -> dict[str, Array]:
    """Read an `.npz` file, refusing a damaged one or one that holds a pickle."""
    if not path.is_file():
        raise UmsdError(f"{path} is missing.")
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (ValueError, EOFError, BadZipFile, zlib.error) as error:
        raise UmsdError(f"{path} is damaged or cut short ({error}).") from error


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """Write a table for spreadsheets: text that would run as a formula gets a leading apostrophe."""
    formula = r"^(?![-+]\d+(?:\.\d+)?$)([=+\-@\t\r])"
    text = table.select_dtypes(exclude=["number", "bool", "datetime"]).columns
    safe = {name: table[name].astype("string").astype(object).replace(formula, r"'\1", regex=True) for name in text}
    table.assign(**safe).to_csv(path, index=False, lineterminator="\n")
