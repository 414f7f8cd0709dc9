"""From a dataset folder to a `Dataset`, through the cache."""

import json
from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import Any

from umsd_env.arrays import Array
from umsd_env.cache import cached_arrays, content_hash
from umsd_env.data.dataset import Dataset, DataSource, Stops, Trips, find_files
from umsd_env.errors import UmsdError
from umsd_env.files import read_manifest, user_path

TRIP_FILES = ("trips.csv", "trips.csv.gz", "trips.parquet", "trips.xlsx")
OPTIONAL_FILES = ("dataset.json", "pois.csv", "gtfs.zip", "zones.geojson", "zones.gpkg", "streets.gpkg")


def load_dataset(data: DataSource = None) -> Dataset:
    """Open a dataset folder, or the built-in synthetic city if there is none."""
    if isinstance(data, Dataset):
        return data
    if data is None:
        from umsd_env.simulator import built_in_city

        data = built_in_city()
    folder = user_path(data).resolve()
    if not folder.is_dir():
        raise UmsdError(f"A dataset is a folder with trips.csv and stops.csv, but {folder} is not a folder.")
    trips_file, stops_file = _only_file(folder, TRIP_FILES), _only_file(folder, ("stops.csv",))
    about = read_manifest(folder / "dataset.json") if (folder / "dataset.json").exists() else {}
    digest = content_hash([trips_file, stops_file, *find_files(folder, OPTIONAL_FILES)])

    def read() -> dict[str, Array]:
        from umsd_env.data.read import read_dataset  # DuckDB loads only when the cache misses

        return read_dataset(trips_file, stops_file, about)

    arrays = cached_arrays(f"dataset-{digest}", read)
    return Dataset(
        name=about.get("name", folder.name),
        stops=Stops(*(arrays[f"stops.{column.name}"] for column in fields(Stops))),
        trips=Trips(*(arrays[f"trips.{column.name}"] for column in fields(Trips))),
        origin=arrays["origin"].item(),
        lines=arrays["lines"],
        holidays=_holidays(about),
        synthetic=about.get("synthetic", False),
        accounting=json.loads(arrays["accounting"].item()),
        folder=folder,
        digest=digest,
    )


def _holidays(about: dict[str, Any]) -> tuple[date, ...]:
    try:
        return tuple(map(date.fromisoformat, about.get("holidays", ())))
    except (TypeError, ValueError) as error:
        raise UmsdError(f'The holidays in dataset.json must be a list such as ["2025-12-25"] ({error}).') from error


def _only_file(folder: Path, names: tuple[str, ...]) -> Path:
    found = find_files(folder, names)
    if not found:
        raise UmsdError(f"{folder} has no {' or '.join(names)}.")
    if len(found) > 1:
        raise UmsdError(f"{folder} has both {' and '.join(path.name for path in found)}. Keep one.")
    return found[0]
