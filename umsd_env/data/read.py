"""Reading and checking a dataset's stops and trips."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from umsd_env.arrays import Array, rank_in_run, run_starts
from umsd_env.data.dataset import NONE, Dataset, Stops, Trips
from umsd_env.data.periods import DAY, DAY_START
from umsd_env.data.read_stops import (
    OPTIONAL_STOP_COLUMNS,
    STOP_COLUMNS,
    STRAY_KM,
    in_city,
    read_stops,
    refuse_long_labels,
)
from umsd_env.errors import UmsdError
from umsd_env.files import read_manifest
from umsd_env.progress import progress
from umsd_env.tables import Spelling, Table, database, local_seconds, match_names, nearest_names, read_table
from umsd_env.tables.names import NO_VALUE, fold

TRIP_COLUMNS = ("card_id", "board_time", "board_stop")
OPTIONAL_TRIP_COLUMNS = ("alight_time", "alight_stop", "line", "alight_inferred", "seq")
MAX_YEARS = 68
"""Times are 32-bit seconds."""
FIRST_MONDAY = 4 * DAY


def folder_spelling(dataset: Dataset) -> Spelling:
    """What `dataset.json` says about how the dataset's files are written."""
    about = dataset.file("dataset.json")
    return _spelling(read_manifest(about) if about else {})


def _spelling(about: Mapping[str, Any]) -> Spelling:
    where = """the dataset's dataset.json, as in {"format_version": 1, "NAME": "VALUE"}"""
    return Spelling(about.get("encoding"), about.get("date_format"), about.get("timezone"), where)


def read_dataset(trips_file: Path, stops_file: Path, about: Mapping[str, Any]) -> dict[str, Array]:
    """The arrays that `load_dataset` caches."""
    spelling = _spelling(about)
    with database() as db:
        stops = _checked_stops(read_table(db, stops_file, STOP_COLUMNS, OPTIONAL_STOP_COLUMNS, spelling))
        trips = _read_trips(read_table(db, trips_file, TRIP_COLUMNS, OPTIONAL_TRIP_COLUMNS, spelling), stops)
    return trips | {f"stops.{column.name}": getattr(stops, column.name) for column in fields(Stops)}


def _checked_stops(table: Table) -> Stops:
    table.require_numbers("stop_lat", "stop_lon")
    stops, rows = read_stops(table)
    stray = np.flatnonzero(~in_city(stops.lat, stops.lon, table))
    if len(stray):
        stop = stray[0]
        where = "which is no real position" if len(stray) == len(stops) else f"over {STRAY_KM:,} km from the city"
        others = f" So are {len(stray) - 1:,} more." if len(stray) > 1 else ""
        raise table.fault(
            rows[stop],
            f"stop {str(stops.ids[stop])!r} is at latitude {stops.lat[stop]:g}, longitude {stops.lon[stop]:g}, "
            f"{where}.{others} Correct the coordinates, or use `umsd import`, which leaves such stops out.",
        )
    return stops


def _read_trips(table: Table, stops: Stops) -> dict[str, Array]:
    db = table.db
    with db.showing(f"Checking {table.name}"):
        board_time, alight_time = local_seconds(table, "board_time", "alight_time")
        origin, count = _origin_and_count(table, board_time, alight_time)
        board_stops, board_stop = _stop_labels(table, "board_stop", stops)
        alight_stops, alight_stop = _stop_labels(table, "alight_stop", stops)
        flags, flag = table.flags("alight_inferred")
        lines, line_numbers, line = _line_labels(table)
        if "seq" in table:
            table.refuse("number(seq) ISNULL AND tidy(seq) NOTNULL", "seq", "is not a number")
        ids = db.create(f"SELECT card_id, tidy(card_id) AS id FROM (SELECT DISTINCT card_id FROM {table.view})")
        table.refuse_rounded_ids("card_id", ids)
        cards = db.create(
            f"""SELECT card_id, (dense_rank() OVER (ORDER BY id))::INTEGER AS card FROM {ids} WHERE id NOTNULL"""
        )
        [(no_card,)] = db.run(f"SELECT count(*) FROM {table.view} WHERE tidy(card_id) ISNULL AND NOT {table.empty}")
    query = f"""
        SELECT card, {board_stop} AS board_stop, coalesce({board_time} - {origin}, {NONE})::INTEGER AS board_time,
            {alight_stop} AS alight_stop, greatest({alight_time} - {origin}, {NONE})::INTEGER AS alight_time,
            {flag} AS inferred, {line} AS line
        FROM {table.view} JOIN {cards} USING (card_id) ORDER BY card, {"number(seq)," if "seq" in table else ""} row"""
    trips = {column.name: np.empty(count, bool if column.name == "inferred" else np.int32) for column in fields(Trips)}
    rejected, mended, used = Counter({"no card id": no_card}), Counter[str](), 0
    with progress("Ordering trips", count) as report:
        for batch in db.batches(query, whole="card"):
            for name, values in zip(
                ("board_stop", "alight_stop", "inferred", "line"),
                (board_stops, alight_stops, flags, line_numbers),
                strict=True,
            ):
                batch[name] = values[batch[name]]
            batch = _settle(batch, trips["card"][used - 1] + 1 if used else 0, rejected, mended)
            for name, column in batch.items():
                trips[name][used : used + len(column)] = column
            used += len(batch["card"])
            report(used)
    if not used:
        reasons = "; ".join(f"{rows:,} rows have {reason}" for reason, rows in (+rejected).items())
        raise UmsdError(f"{table.name} has no usable trips: {reasons}.")
    accounting = {"rows_read": used + rejected.total(), "rows_used": used, "rejected": +rejected, "mended": +mended}
    return {f"trips.{name}": column[:used] for name, column in trips.items()} | {
        "lines": lines,
        "origin": np.array(origin // DAY, "datetime64[D]"),
        "accounting": np.array(json.dumps(accounting)),
    }


def _settle(batch: dict[str, Array], first_card: int, rejected: Counter[str], mended: Counter[str]) -> dict[str, Array]:
    """Turn whole cards' rows, in `seq` and row order, into the columns of `Trips`."""
    for column, reason in (("board_time", "no boarding time"), ("board_stop", "no boarding stop")):
        if (missing := batch[column] == NONE).any():
            rejected[reason] += int(missing.sum())
            batch = {name: values[~missing] for name, values in batch.items()}
    starts = run_starts(batch["card"])
    no_stop = batch["alight_stop"] == NONE
    early = ~no_stop & (batch["alight_time"] != NONE) & (batch["alight_time"] < batch["board_time"])
    mended["alighting before boarding, time dropped"] += int(early.sum())
    batch |= {
        "card": first_card + np.cumsum(starts) - 1,
        "order": rank_in_run(starts),
        "alight_time": np.where(no_stop | early, NONE, batch["alight_time"]),
        "inferred": batch["inferred"] & ~no_stop,
    }
    by_time = np.argsort(batch["card"] << 32 | batch["board_time"], kind="stable")
    return {name: values[by_time] for name, values in batch.items()}


def _origin_and_count(table: Table, board_time: str, alight_time: str) -> tuple[int, int]:
    """The Monday midnight before the first service day, in seconds since 1970, and the number of rows."""
    for column, seconds in (("board_time", board_time), ("alight_time", alight_time)):
        if column in table:
            written = f"lower(tidy({column}::VARCHAR)) NOT IN {NO_VALUE}"
            unreadable = f"CASE WHEN {seconds} ISNULL THEN {written} END"
            table.refuse(unreadable, column, "is not a date and time like 2024-03-04 08:15:00")
    [(first, last, count)] = table.db.run(
        f"SELECT min({board_time}), max(greatest({board_time}, {alight_time})), count(*) FROM {table.view}"
    )
    if first is None:
        raise UmsdError(f"{table.name} has no trips" + (" with a board_time." if count else "."))
    origin = first - DAY_START - (first - DAY_START - FIRST_MONDAY) % (7 * DAY)
    if last - origin > MAX_YEARS * 365 * DAY or origin < np.datetime64("0001-01-01", "s").astype(int):
        raise UmsdError(
            f"The times in {table.name} run from {np.datetime64(first, 's')} to {np.datetime64(last, 's')}; "
            f"the limit is {MAX_YEARS} years. Remove the rows with a placeholder date."
        )
    return origin, count


def _stop_labels(table: Table, column: str, stops: Stops) -> tuple[Array, str]:
    """The stop of each of a column's labels, and SQL for a row's label."""
    labels, label = table.labels(column)
    found = match_names(labels, stops.ids)
    unknown = [index for index in np.flatnonzero(found == NONE) if fold(labels[index]) not in ("", *NO_VALUE)]
    if unknown:
        near = nearest_names(labels[unknown[0]], stops.ids)
        problem = "is an unknown stop: stops.csv has no such stop_id"
        problem += f" (the nearest are {', '.join(near)})" if near else ""
        problem += f". {len(unknown) - 1:,} other ids are unknown too" if len(unknown) > 1 else ""
        table.refuse(f"{label} = {unknown[0]}", column, problem)
    return found, label


def _line_labels(table: Table) -> tuple[Array, Array, str]:
    """The lines' names, the line of each label, and SQL for a row's label."""
    labels, label = table.labels("line")
    refuse_long_labels(table, "line")
    names, numbers = np.unique(labels.astype(str), return_inverse=True)
    return names[1:], numbers - 1, label
