"""From a dataset folder to a `Dataset`, through the cache."""

import json
from dataclasses import fields
from datetime import date
from pathlib import Path

from umsd_env.arrays import Array
from umsd_env.cache import cached_arrays, content_hash
from umsd_env.data.dataset import Dataset, DataSource, Stops, Trips
from umsd_env.errors import UmsdError
from umsd_env.files import read_manifest

TRIP_FILES = ("trips.parquet", "trips.csv", "trips.csv.gz")
OTHER_FILES = ("stops.csv", "dataset.json", "pois.csv", "gtfs.zip", "zones.geojson", "zones.gpkg", "streets.gpkg")


def load_dataset(data: DataSource = None) -> Dataset:
    """Open a dataset folder, or the built-in synthetic city if there is none."""
    if isinstance(data, Dataset):
        return data
    if data is None:
        from umsd_env.simulator import built_in_city

        data = built_in_city()
    folder = Path(data).expanduser().resolve()
    trips_file = _find_trips(folder)
    about = read_manifest(folder / "dataset.json") if (folder / "dataset.json").exists() else {}
    digest = content_hash([trips_file, *(folder / name for name in OTHER_FILES if (folder / name).is_file())])

    def read() -> dict[str, Array]:
        from umsd_env.data.read import read_dataset  # DuckDB loads only when the cache misses

        return read_dataset(trips_file, folder / "stops.csv", about)

    arrays = cached_arrays(f"dataset-{digest}", read)
    return Dataset(
        name=about.get("name", folder.name),
        stops=Stops(*(arrays[f"stops.{column.name}"] for column in fields(Stops))),
        trips=Trips(*(arrays[f"trips.{column.name}"] for column in fields(Trips))),
        origin=arrays["origin"].item(),
        lines=arrays["lines"],
        holidays=tuple(map(date.fromisoformat, about.get("holidays", ()))),
        synthetic=about.get("synthetic", False),
        accounting=json.loads(arrays["accounting"].item()),
        folder=folder,
        digest=digest,
    )


def _find_trips(folder: Path) -> Path:
    if not folder.is_dir():
        raise UmsdError(f"A dataset is a folder with trips.csv and stops.csv, but {folder} is not a folder.")
    found = [name for name in TRIP_FILES if (folder / name).is_file()]
    if not found:
        raise UmsdError(f"{folder} has no trips file: it needs one of {', '.join(TRIP_FILES)}.")
    if len(found) > 1:
        raise UmsdError(f"{folder} has both {' and '.join(found)}. Keep one.")
    if not (folder / "stops.csv").is_file():
        raise UmsdError(f"{folder} has no stops.csv.")
    return folder / found[0]
