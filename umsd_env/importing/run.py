"""`import_taps`: the steps of an import, in order."""

import os
import shutil
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from umsd_env.data.dataset import Stops
from umsd_env.data.pois import read_pois
from umsd_env.errors import UmsdError
from umsd_env.files import read_manifest, require_unused, staged, write_csv, write_manifest
from umsd_env.importing.boarding import StopFinder
from umsd_env.importing.cards import CardKey
from umsd_env.importing.convert import convert
from umsd_env.importing.mapping import ExportMapping, preset_names, preset_path, read_mapping
from umsd_env.importing.summary import ImportSummary
from umsd_env.importing.taps import TapStream
from umsd_env.network.feed_files import USED
from umsd_env.network.gtfs import read_feed
from umsd_env.network.load import write_stops
from umsd_env.tables import database

File: TypeAlias = str | os.PathLike[str]


def import_taps(
    files: File | Iterable[File],
    out: File,
    *,
    format: str | None = None,
    mapping: File | None = None,
    stops: File | None = None,
    gtfs: File | None = None,
    vehicles: File | Iterable[File] = (),
    pois: File | None = None,
    holidays: Iterable[date | str] = (),
    key: File | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    name: str | None = None,
    synthetic: bool = False,
    overwrite: bool = False,
) -> ImportSummary:
    """Turn fare taps, or rows of trips, into the dataset folder `out`.

    Args:
        files: CSV, gzip, Parquet or xlsx files.
        format: The name of a preset. Give this or `mapping`, the path of a mapping file.
        stops: A stop list. Without it the stops are those of `gtfs`, or are made from the taps' coordinates.
        gtfs: A feed, for the lines that alightings are inferred along.
        vehicles: Vehicle positions or stop visits, for taps that name a vehicle but no stop.
        pois: Points of interest, with the columns lat, lon and category in WGS84.
        holidays: Dates that count as weekend.
        key: The file of the secret that card ids are hashed with, made if it is missing. Imports with one key give a
            card one id. The default is a random key that is not kept.
        encoding, date_format, timezone: These replace the mapping's.
        name: What reports call the dataset.
        synthetic: Marks made-up data. Exports of `umsd simulate` are marked without it.
    """
    paths, vehicle_paths, folder = _paths(files), _paths(vehicles), Path(out).expanduser()
    if (format is None) == (mapping is None):
        raise UmsdError(f"Give either a format ({', '.join(preset_names())}) or a mapping file.")
    mapping_path, stops_path, gtfs_path, pois_path, key_path = (
        None if path is None else Path(path).expanduser() for path in (mapping, stops, gtfs, pois, key)
    )
    stated = {"encoding": encoding, "date_format": date_format, "timezone": timezone}
    plan = read_mapping(mapping_path or preset_path(str(format)), **stated)
    _check_folder(folder, overwrite, [*paths, *vehicle_paths, *filter(None, [stops_path])])
    about = _about(paths, name, synthetic, holidays, plan.spelling.encoding)
    card_key = CardKey.open(key_path, folder)
    feed = read_feed(gtfs_path, every_day=True, encoding=plan.spelling.encoding) if gtfs_path else None
    if feed and not plan.spelling.timezone:
        plan = replace(plan, spelling=replace(plan.spelling, timezone=feed.timezone))
    with database() as db:
        stream = TapStream(db, paths, plan, card_key)
        finder = StopFinder(stream, stops_path, feed, vehicle_paths)
        with staged(folder) as scratch:
            write_stops(scratch / "stops.csv", finder.places.stops)
            notes = _write_pois(pois_path, scratch / "pois.csv", finder.places.stops, plan) if pois_path else []
            if gtfs_path:
                _copy_feed(gtfs_path, scratch / "gtfs.zip")
            summary = convert(stream, finder, feed, scratch / "trips.parquet")
            kept = [file for file in ("gtfs.zip", "pois.csv") if (folder / file).exists() > (scratch / file).exists()]
            summary.notes.extend(notes + [f"The folder's earlier {file} is still in it." for file in kept])
            write_manifest(scratch / "dataset.json", about | {"key_fingerprint": card_key.fingerprint})
            write_manifest(scratch / "import.json", asdict(summary))
    summary.notes.append(card_key.note)
    return summary


def _paths(files: File | Iterable[File]) -> list[Path]:
    return [Path(file).expanduser() for file in ([files] if isinstance(files, str | os.PathLike) else files)]


def _check_folder(folder: Path, overwrite: bool, inputs: Sequence[Path]) -> None:
    for path in inputs:
        if not path.is_file():
            raise UmsdError(f"{path} is not a file.")
        if path.resolve().is_relative_to(folder.resolve()):
            raise UmsdError(f"{path} lies in the output folder, which must not hold raw exports. Choose another.")
    require_unused(folder, overwrite)
    for path in folder.glob("trips.*"):
        if path.name != "trips.parquet":
            raise UmsdError(f"{folder} holds a {path.name} that no import wrote. Choose another output folder.")


def _about(
    paths: Sequence[Path], name: str | None, synthetic: bool, holidays: Iterable[date | str], encoding: str | None
) -> dict[str, Any]:
    """The content of `dataset.json`."""
    if not paths:
        raise UmsdError("Give at least one file of taps.")
    days = set()
    for holiday in [holidays] if isinstance(holidays, str | date) else holidays:
        try:
            days.add(date.fromisoformat(str(holiday)[:10]).isoformat())
        except ValueError:
            raise UmsdError(f"Write a holiday as YYYY-MM-DD; got {holiday!r}.") from None
    about = {"name": name, "synthetic": synthetic, "holidays": sorted(days), "encoding": encoding}
    with suppress(UmsdError):
        about["synthetic"] = synthetic or read_manifest(paths[0].with_name("export.json")).get("synthetic") is True
    return {field: value for field, value in about.items() if value is not None}


def _write_pois(source: Path, target: Path, stops: Stops, plan: ExportMapping) -> list[str]:
    """Write the points near the city, and return a note on the others."""
    pois = read_pois(source, stops.plane, plan.spelling)
    columns = {"lat": pois["lat"], "lon": pois["lon"], "category": pois["categories"][pois["category"]]}
    write_csv(target, pd.DataFrame(columns))
    return (
        [f"{pois['skipped'].item():,} rows of {source.name} have no position in the city."] if pois["skipped"] else []
    )


def _copy_feed(source: Path, target: Path) -> None:
    if source.is_file():
        shutil.copyfile(source, target)
        return
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(source.rglob("*")):
            if path.name.lower() in USED:
                archive.write(path, path.relative_to(source))
