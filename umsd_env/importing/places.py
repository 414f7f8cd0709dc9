"""Where an import's stops come from: a list, a GTFS feed, or the taps' own coordinates."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from umsd_env.arrays import Array
from umsd_env.data.dataset import NONE, Stops
from umsd_env.data.read_stops import (
    OPTIONAL_STOP_COLUMNS,
    STOP_COLUMNS,
    check_stop_count,
    in_city,
    read_stops,
    some_stops,
)
from umsd_env.errors import UmsdError
from umsd_env.geo import Plane
from umsd_env.importing.coordinates import to_wgs84
from umsd_env.importing.mapping import STOP_HEADINGS, ExportMapping
from umsd_env.network import Network
from umsd_env.network.gtfs import Feed
from umsd_env.tables import Database, Table, match_names, read_table
from umsd_env.tables.names import fold

UNKNOWN, UNPLACED, FAR_AWAY, NO_STOP_NEAR, NO_VEHICLE = range(-2, -7, -1)
"""What stands for a stop that could not be found, besides NONE for one that was not given."""
NO_STOP_REASONS = {
    NONE: "no stop or position",
    UNKNOWN: "unknown stop",
    UNPLACED: "stop has no position in the city",
    FAR_AWAY: "position far from the city",
    NO_STOP_NEAR: "no stop near the position",
    NO_VEHICLE: "no stop, and no position of its vehicle",
}
APART = 1e8
"""Metres along a third axis, which keep points of different groups from being neighbours."""


@dataclass(frozen=True, eq=False)
class Places:
    """The dataset's stops, and all the ids and names that stand for them."""

    stops: Stops
    ids: Array
    names: Array
    meanings: Array
    """The stop that each of `ids` and `names` stands for, or UNPLACED."""
    network: Network | None = None

    @classmethod
    def listed(cls, db: Database, path: Path, mapping: ExportMapping, feed: Feed | None) -> "Places":
        """All the stops of a list that have a position. Unused ones stay, so that imports share their stops."""
        headings = {ours: mapping.stops[key] for key, ours in STOP_HEADINGS.items()}
        table = read_table(db, path, STOP_COLUMNS, OPTIONAL_STOP_COLUMNS, mapping.spelling, headings)
        listed, _ = read_stops(table)
        lat, lon = to_wgs84(listed.lat, listed.lon, mapping.crs)
        placed = in_city(lat, lon, table, feed.stations.plane if feed else None)
        if not placed.any():
            raise UmsdError(f"No stop in {table.name} has a position" + (f" near {feed.name}'s." if feed else "."))
        modes = np.array([mapping.mode_of(mode) for mode in listed.modes], str)
        stops = some_stops(replace(listed, lat=lat, lon=lon, modes=modes), placed)
        if feed:
            served = {i: mode for i, mode in zip(feed.index_in(stops), feed.network.stops.modes, strict=True) if mode}
            stops = replace(stops, modes=np.array([own or served.get(i, "") for i, own in enumerate(stops.modes)], str))
        meanings = np.where(placed, np.cumsum(placed) - 1, UNPLACED)
        return cls(stops, listed.ids, listed.names, meanings, feed.network_on(stops) if feed else None)

    @classmethod
    def of_feed(cls, feed: Feed) -> "Places":
        """A feed's stations. A platform's id, and a name that only one station has, stand for the station."""
        listed, index = feed.network.stops, feed.index_in(feed.stations)
        names = np.where(feed.station == np.arange(len(listed)), listed.names, "")
        meanings = np.where(index == NONE, UNPLACED, index)
        return cls(feed.stations, listed.ids, names, meanings, feed.network_on(feed.stations))

    @classmethod
    def unnamed(cls, stops: Stops) -> "Places":
        """Stops that no label stands for."""
        return cls(stops, np.array([""]), np.array([""]), np.array([UNKNOWN]))

    def find(self, labels: Array, mapping: ExportMapping) -> Array:
        """The stop that each label stands for, or why there is none."""
        names = [mapping.aliases.get(fold(label), label) for label in labels]
        found = match_names(names, self.ids, self.names, suffixes=mapping.name_suffixes)
        unmatched = np.where(np.isin(labels, ("", *mapping.missing)), NONE, UNKNOWN)
        return np.where(found == NONE, unmatched, self.meanings[found]).astype(np.int32)


@dataclass(frozen=True, eq=False)
class SnappedStops:
    """Stops made from coordinates. In time order, a tap founds a stop if its mode has none within the radius.

    A tap belongs to the nearest stop that was there by then, so no later tap changes an earlier one's stop.
    """

    stops: Stops
    founded: Array
    mode_numbers: Array
    radius_m: float

    @classmethod
    def make(cls, points: dict[str, Array], modes: Array, radius_m: float, source: Table) -> "SnappedStops":
        """From distinct points in time order: `lat`, `lon`, `time`, and `mode`, an index into `modes`."""
        lat, lon = points["lat"], points["lon"]
        xyz = apart(Plane(lat[0], lon[0]).to_xy(lat, lon), points["mode"])
        tree, taken, founders = KDTree(xyz), np.zeros(len(lat), bool), []
        for point in range(len(lat)):
            if not taken[point]:
                founders.append(point)
                check_stop_count(len(founders), f"With stop_radius_m = {radius_m:g}, {source.name}")
                taken[tree.query_ball_point(xyz[point], radius_m)] = True
        ids = np.array([f"p{number}" for number in range(1, len(founders) + 1)], str)
        names = np.array([f"{lat[point]:.4f}, {lon[point]:.4f}" for point in founders], str)
        stops = Stops(ids, names, lat[founders], lon[founders], modes[points["mode"][founders]])
        return cls(stops, points["time"][founders], points["mode"][founders], radius_m)

    def find(self, lat: Array, lon: Array, time: Array, mode: Array) -> Array:
        """The stop of each point that `make` was given."""
        most_within_radius = 6
        xyz = apart(self._plane.to_xy(lat, lon), mode)
        _, near = self._tree.query(xyz, most_within_radius, distance_upper_bound=self.radius_m + 1e-3)
        there = np.append(self.founded, np.iinfo(np.int64).max)[near] <= time[:, None]
        return np.where(there.any(axis=1), near[np.arange(len(near)), there.argmax(axis=1)], NO_STOP_NEAR)

    @cached_property
    def _plane(self) -> Plane:
        return Plane(self.stops.lat[0], self.stops.lon[0])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(apart(self._plane.to_xy(self.stops.lat, self.stops.lon), self.mode_numbers))


def check_points(table: Table, lat: str, lon: str, crs: str, city: Plane) -> None:
    """Refuse two columns of coordinates whose first rows are swapped, or are not in the stated system."""
    columns = f"number({lat}) AS lat, number({lon}) AS lon"
    sample = table.db.arrays(f"SELECT {columns} FROM {table.view} WHERE number({lat}) != 0 LIMIT 10000")
    in_city(*to_wgs84(sample["lat"], sample["lon"], crs), table, city)


def apart(xy: Array, group: Array) -> Array:
    """Points in three dimensions, such that only those of one group are near each other."""
    return np.column_stack([xy, APART * group])
