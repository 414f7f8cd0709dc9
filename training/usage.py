"""How a set of cards uses the stops in one period, counted in one pass over the trips."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from umsd_env.arrays import Array, chunks
from umsd_env.data import NONE, Dataset, Period, Trips
from umsd_env.data.periods import DAY, HOUR, service_day

HOURS = DAY // HOUR


@dataclass(frozen=True, eq=False)
class Usage:
    """Counts over the trips that board in `period`, inferred alightings included.

    A move is a trip between two different stops, in either direction; its counts lie above the diagonal. In the
    damped counts a card's habit weighs its square root, so that a few heavy users do not decide the result.
    """

    dataset: Dataset
    period: Period
    selected: Array | None
    """A mask of the cards that were counted, or None for all."""
    n_trips: int
    visits: sparse.csr_array
    """A row for each card that travelled, a column for each stop."""
    last_move: Array
    """Where each of those cards last boarded, and where that trip ended if that is known. Shaped (cards, 2)."""
    move_trips: sparse.csr_array
    move_cards: sparse.csr_array
    move_damped: sparse.csr_array
    hourly: Array
    """Each stop's boardings, then its alightings, by hour of the day. Shaped (stops, 48)."""
    hourly_damped: Array

    @classmethod
    def count(cls, dataset: Dataset, period: Period, selected: Array | None = None) -> "Usage":
        n_stops, n_trips = len(dataset.stops), 0
        visits = [sparse.csr_array((0, n_stops), dtype=np.float32)]
        last_move = [np.zeros((0, 2), np.int32)]
        moves = [sparse.csr_array((n_stops, n_stops), dtype=np.float32) for _ in range(3)]
        hourly = np.zeros((2, n_stops, 2 * HOURS))
        for trips, destination in period_chunks(dataset, period, selected):
            card = np.repeat(np.arange(len(trips.card_offsets) - 1), np.diff(trips.card_offsets))
            n_trips += len(trips)
            chunk_visits, chunk_hourly = _count_visits(trips, card, n_stops)
            visits.append(chunk_visits)
            hourly += chunk_hourly
            last = trips[trips.card_offsets[1:] - 1]
            end = np.where(last.alight_stop != NONE, last.alight_stop, last.board_stop)
            last_move.append(np.column_stack([last.board_stop, end]))
            chunk_moves = _count_moves(trips.board_stop, destination, card, n_stops)
            moves = [total + more for total, more in zip(moves, chunk_moves, strict=True)]
        by_card = sparse.vstack(visits, "csr"), np.concatenate(last_move)
        return cls(dataset, period, selected, n_trips, *by_card, *moves, *hourly)

    @property
    def n_cards(self) -> int:
        return int(self.visits.shape[0])

    @cached_property
    def stop_cards(self) -> Array:
        """The distinct cards at each stop."""
        return np.bincount(self.visits.indices, minlength=len(self.dataset.stops))

    @cached_property
    def traffic(self) -> Array:
        """Each stop's damped moves, with a trace of its cards so that every visited stop has some."""
        return np.asarray(degrees(self.move_damped) + 1e-3 * self.stop_cards)


def degrees(moves: sparse.csr_array) -> Array:
    """The moves that start or end at each stop."""
    return np.asarray(moves.sum(axis=0) + moves.sum(axis=1))


def period_chunks(dataset: Dataset, period: Period, selected: Array | None = None) -> Iterator[tuple[Trips, Array]]:
    """The period's trips in pieces of whole cards, with their `destinations`."""
    for rows in chunks(dataset.trips.card_offsets):
        trips = dataset.trips[rows]
        inside = period.contains(dataset, trips.board_time)
        kept = np.flatnonzero(inside if selected is None else inside & selected[trips.card])
        if len(kept):
            yield trips[kept], destinations(trips)[kept]


def destinations(trips: Trips) -> Array:
    """Where each trip led: its alighting stop, else the card's next boarding stop that service day, else `NONE`."""
    day = service_day(trips.board_time)
    continues = (trips.card[1:] == trips.card[:-1]) & (day[1:] == day[:-1])
    following = np.append(np.where(continues, trips.board_stop[1:], NONE), NONE)
    return np.where(trips.alight_stop != NONE, trips.alight_stop, following)


def shares(counts: Array) -> Array:
    """Each row over its sum. An empty row stays zero."""
    total = counts.sum(axis=1, keepdims=True)
    divided: Array = counts / np.where(total > 0, total, 1)
    return divided


def _count_visits(trips: Trips, card: Array, n_stops: int) -> tuple[sparse.csr_array, Array]:
    slots = n_stops * 2 * HOURS
    boardings = card * slots + trips.board_stop * 2 * HOURS + trips.board_time % DAY // HOUR
    alightings = card * slots + trips.alight_stop * 2 * HOURS + HOURS + trips.arrival % DAY // HOUR
    keys, count = np.unique(np.append(boardings, alightings[trips.alight_stop != NONE]), return_counts=True)
    visitor, slot = np.divmod(keys, slots)
    where = visitor.astype(np.int32), (slot // (2 * HOURS)).astype(np.int32)
    visits = sparse.csr_array((count.astype(np.float32), where), (card[-1] + 1, n_stops))
    hourly = np.stack([np.bincount(slot, weight, slots) for weight in (count, np.sqrt(count))])
    return visits, hourly.reshape(2, n_stops, -1)


def _count_moves(origin: Array, destination: Array, card: Array, n_stops: int) -> list[sparse.csr_array]:
    keys = (card * n_stops + np.minimum(origin, destination)) * n_stops + np.maximum(origin, destination)
    keys, count = np.unique(keys[(destination != NONE) & (destination != origin)], return_counts=True)
    mover, pair = np.divmod(keys, n_stops**2)
    damped = np.sqrt(count)
    damped /= np.sqrt(np.bincount(mover, damped))[mover]
    pairs, index = np.unique(pair, return_inverse=True)
    where = tuple(stops.astype(np.int32) for stops in np.divmod(pairs, n_stops))
    totals = (np.bincount(index, weight, len(pairs)) for weight in (count, None, damped))
    return [sparse.csr_array((total.astype(np.float32), where), (n_stops, n_stops)) for total in totals]
