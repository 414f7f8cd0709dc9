"""Fixed tables by stop: geometry, areas, attraction and the training split's common moves."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from umsd.agents.city.crowd import crowd_tables
from umsd.agents.city.distances import DIRECTIONS, share_attraction
from umsd.agents.city.gravity import gravity_tables
from umsd_env._shared.arrays import NONE, Array
from umsd_env.areas import Areas, build_areas
from umsd_env.data import DataSource, Stops, load_dataset
from umsd_env.graph.visits import training_trips

NEIGHBOURS_PER_DIRECTION = 3
NEAREST = 2
UNKNOWN_KM = 1.0
"""The distance between two stops of a city without coordinates."""


class FeatureTables(NamedTuple):
    """The part of a `City` that the compiled features read."""

    xy: Array
    unknown_km: float
    stop_area: Array
    n_areas: int
    popularity: Array
    served_offsets: Array
    served_stops: Array
    next_stops: Array
    next_shares: Array
    nearest: Array
    added_stops: int
    """The most stops that the crowd's next ones and the nearby ones add to a subgraph."""


class Links(NamedTuple):
    """The part of a `City` that the compiled attraction reads."""

    keys: Array
    service: Array
    service_as_written: Array
    mass: Array
    minutes_per_km: float
    typical_attraction: float


@dataclass(frozen=True, eq=False)
class City:
    """What an agent knows before it learns. No table describes fewer than 10 cards."""

    stop_ids: Array
    centre: Array
    """The stops' median latitude and longitude, or NaN where that is not known."""
    xy: Array
    """(stops, 2), in km."""
    nearest: Array
    """(stops, NEAREST)."""
    neighbours: Array
    """(stops, 4, NEIGHBOURS_PER_DIRECTION). A stop stands in for the neighbours that it lacks."""
    stop_area: Array
    """The area that each stop stands in. A stop outside every area gets a number of its own past the last."""
    n_areas: int
    next_stops: Array
    """(stops, kinds, 8): where most cards went next, padded with `n_stops`."""
    next_shares: Array
    popularity: Array
    """Each stop's cards, on a log scale from 0 to 1."""
    n_moves: int
    """About how many distinct moves the cards made, which sets the weight of the data against the diffusion."""
    link_keys: Array
    """`origin * n_stops + destination`, sorted, for the pairs that a line or common trips join."""
    link_service: Array
    link_service_as_written: Array
    scheduled: bool
    """Whether the links come from a timetable rather than from trips."""
    mass: Array
    minutes_per_km: float
    typical_attraction: float

    @classmethod
    def of(cls, data: DataSource = None, areas: Areas | None = None) -> Self:
        """Describe a dataset's city, counting across cards in the training split alone."""
        dataset = load_dataset(data)
        stops = dataset.stops

        def describe() -> dict[str, Array]:
            trips = training_trips(dataset)
            return geometry(stops) | crowd_tables(trips, len(stops)) | gravity_tables(dataset, trips)

        areas = areas or (build_areas(dataset) if stops.has_positions else None)
        n_areas, stop_area = (len(areas), areas.stop_area) if areas else (0, np.full(len(stops), NONE))
        outside = stop_area == NONE
        in_areas = {
            "stop_area": np.where(outside, n_areas + np.cumsum(outside) - 1, stop_area),
            "n_areas": np.array(n_areas + outside.sum()),
        }
        return cls.from_arrays(dataset.cached("city", describe) | in_areas)

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        return cls(**{name: array.copy() if array.ndim else array.item() for name, array in arrays.items()})  # type: ignore[arg-type]

    @property
    def n_stops(self) -> int:
        return len(self.stop_ids)

    @cached_property
    def for_features(self) -> FeatureTables:
        # Links that were seen in trips, rather than in a timetable, would hold the training targets.
        origin, destination = np.divmod(self.link_keys[(self.link_service > 0) & self.scheduled], self.n_stops)
        return FeatureTables(
            xy=np.nan_to_num(self.xy),
            unknown_km=UNKNOWN_KM if np.isnan(self.xy).any() else 0.0,
            stop_area=self.stop_area.astype(np.int64),
            n_areas=self.n_areas,
            popularity=self.popularity,
            served_offsets=np.searchsorted(origin, np.arange(self.n_stops + 1)),
            served_stops=destination,
            next_stops=self.next_stops.astype(np.int32, order="C"),
            next_shares=self.next_shares.astype(np.float32, order="C"),
            nearest=self.nearest.astype(np.int32, order="C"),
            added_stops=self.next_stops.shape[-1] + 2 * self.nearest.shape[1],
        )

    def attraction(self, origin: Array, destination: Array) -> Array:
        """`c_p` of eq. 7 and 8, shaped (moves, 4): a move's attraction, shared among the directions by its heading.

        Unlinked stops are timed by distance, and a typical link's attraction is scaled to 0.5 of 1.
        """
        return np.asarray(share_attraction(self.for_features.xy, self._links, False, origin.copy(), destination.copy()))

    def attraction_as_written(self, origin: Array, destination: Array) -> Array:
        """The same with eq. 8 to the letter."""
        return np.asarray(share_attraction(self.for_features.xy, self._links, True, origin.copy(), destination.copy()))

    @cached_property
    def _links(self) -> Links:
        services = (self.link_service, self.link_service_as_written)
        return Links(self.link_keys, *services, self.mass, self.minutes_per_km, self.typical_attraction)

    def __deepcopy__(self, memo: object) -> Self:
        return self


def geometry(stops: Stops) -> dict[str, Array]:
    """The fields of `City` that come from the list of stops."""
    xy, own = stops.xy / 1000, np.arange(len(stops))[:, None]
    near = KDTree(xy).query(xy, k=np.arange(1, 33))[1] if stops.has_positions else np.tile(own, 32)
    near = np.where(near == len(xy), own, near)
    direction = np.where(near == own, NONE, ((xy[near] - xy[own]) @ DIRECTIONS.T).argmax(-1))
    inside = direction[:, None] == np.arange(4)[:, None]  # (stops, 4, near)
    closest = np.argsort(~inside, axis=-1, kind="stable")[..., :NEIGHBOURS_PER_DIRECTION]
    return {
        "stop_ids": stops.ids,
        "centre": np.array([np.median(stops.lat), np.median(stops.lon)]),
        "xy": xy.astype(np.float32),
        "nearest": near[:, 1 : NEAREST + 1],
        "neighbours": np.where(np.take_along_axis(inside, closest, -1), near[own[..., None], closest], own[..., None]),
    }
