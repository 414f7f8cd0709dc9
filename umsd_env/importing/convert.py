"""The pass over all taps: screen, place, pair and chain them, and account for each."""

from collections import Counter
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from umsd_env.arrays import Array
from umsd_env.data.dataset import NONE
from umsd_env.errors import UmsdError
from umsd_env.importing.boarding import StopFinder
from umsd_env.importing.chains import Chainer
from umsd_env.importing.ledger import Ledger
from umsd_env.importing.mapping import EXIT, IGNORE, Rules
from umsd_env.importing.pairing import duplicates, pair, take
from umsd_env.importing.places import NO_STOP_REASONS, UNKNOWN
from umsd_env.importing.summary import ImportSummary
from umsd_env.importing.taps import EMPTY_ROW, FIRST_YEAR, LAST_YEAR, NO_CARD, UNKNOWN_KIND, TapStream
from umsd_env.importing.trips_file import TripsFile
from umsd_env.network.gtfs import Feed
from umsd_env.progress import progress
from umsd_env.tables import nearest_names

UNKNOWN_STOPS_LISTED = 50


def convert(stream: TapStream, finder: StopFinder, feed: Feed | None, target: Path) -> ImportSummary:
    """Write the trips to `target`."""
    rules, places = stream.mapping.rules, finder.places
    ledger, chainer, unknown = Ledger(stream.table, finder.line_names), Chainer(places, rules), Counter[str]()
    done = used = 0
    with (
        closing(TripsFile(target, places.stops.ids, finder.line_names)) as written,
        progress("Chaining taps", stream.n_rows) as report,
    ):
        for rows in stream.batches(rounded=finder.snapped is not None):
            report(done := done + len(rows["row"]))
            labelled = _screen(rows, ledger)
            taps = finder.place(labelled)
            for column in ("stop", "alight_stop"):
                unknown.update(stream.labels[column][labelled[column][taps[column] == UNKNOWN]])
            trips, paired_exits = _trips(taps, chainer, rules, ledger)
            written.add(trips)
            used += len(trips["row"]) + paired_exits
    summary = ImportSummary(
        rows_read=used + ledger.rejected.total(),
        rows_used=used,
        rejected=dict(ledger.rejected.most_common()),
        cards=written.cards,
        trips=written.trips,
        journeys=written.journeys,
        stops=len(places.stops),
        notes=_notes(finder, feed, written, ledger.coverage()["total"]["alighting_inferred"]),
        unknown_stops=_with_nearest(unknown, [*places.ids, *places.names]),
        coverage=ledger.coverage(),
        rejected_rows=ledger.details(),
        files=[path.name for path in stream.table.files],
        mapping=stream.mapping.name,
        rules=asdict(rules),
    )
    if not used:
        raise UmsdError(f"No trip could be made from {stream.table.name}.\n{summary.accounting()}")
    return summary


def _screen(rows: dict[str, Array], ledger: Ledger) -> dict[str, Array]:
    """The rows that are taps."""
    rows = take(rows, rows["kind"] != EMPTY_ROW)
    kind = rows["kind"]
    reasons = {
        "no card id": kind == NO_CARD,
        "not a boarding or alighting": kind == IGNORE,
        "unknown kind of tap": kind == UNKNOWN_KIND,
        f"no readable time in {FIRST_YEAR}-{LAST_YEAR}": rows["time"] == NONE,
    }
    return ledger.reject(rows, reasons)


def _trips(taps: dict[str, Array], chainer: Chainer, rules: Rules, ledger: Ledger) -> tuple[dict[str, Array], int]:
    """The trips that have a stop, and the number of exit taps in them."""
    taps = ledger.reject(taps, {"duplicate tap": duplicates(taps, rules)})
    trips, unpaired = pair(taps, rules)
    lone_exits = take({name: taps[name] for name in ("row", "stop")}, unpaired)
    ledger.count("exit without entry", ledger.reject(lone_exits, _without_stop(lone_exits["stop"]))["row"])
    trips["stop"] = np.where((trips["stop"] >= 0) & (trips["alight_stop"] < NONE), trips["alight_stop"], trips["stop"])
    trips = chainer.complete(trips)
    ledger.cover(trips)
    return ledger.reject(trips, _without_stop(trips["stop"])), int((taps["kind"] == EXIT).sum() - unpaired.sum())


def _without_stop(stop: Array) -> dict[str, Array]:
    return {reason: stop == code for code, reason in NO_STOP_REASONS.items()}


def _with_nearest(unknown: Counter[str], known: list[str]) -> list[dict[str, Any]]:
    commonest = sorted(unknown, key=lambda name: (-unknown[name], name))[:UNKNOWN_STOPS_LISTED]
    return [
        {"name": name[:60], "rows": unknown[name], "nearest": nearest_names(name[:60], known)} for name in commonest
    ]


def _notes(finder: StopFinder, feed: Feed | None, written: TripsFile, inferred: int) -> list[str]:
    rules, notes = finder.mapping.rules, []
    if finder.snapped:
        notes.append(f"Stops were made from the taps' coordinates, with a radius of {rules.stop_radius_m:g} m.")
    elif written.boardings_inferred:
        notes.append(f"{written.boardings_inferred:,} boarding stops come from the position of the tap or its vehicle.")
    if finder.vehicles:
        used, read = len(finder.vehicles.keys), finder.vehicles.rows_read
        notes.append(f"Vehicle rows: {read:,} read, {read - used:,} with no time, place or tap on that vehicle.")
    if inferred and not feed:
        notes.append("There is no route network (--gtfs), so an inferred alighting is the card's next boarding stop.")
    if feed and written.trips:
        notes += feed.network.notes.tolist()
        first, last = (
            np.array([written.first_time, written.last_time], "datetime64[s]").astype("datetime64[D]").tolist()
        )
        if last < feed.span[0] or first > feed.span[1]:
            notes.append(f"The taps, {first} to {last}, lie outside the feed, {feed.span[0]} to {feed.span[1]}.")
        if strange := [name for name in finder.line_names[finder.routes == NONE] if name]:
            notes.append(
                f"{len(strange):,} lines are not in the feed, such as {strange[0]}: any line at the stop stood in."
            )
    return notes
