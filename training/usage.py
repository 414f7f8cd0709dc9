"""How a set of cards uses the stops in one period, counted in one pass over the trips."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from umsd_env.arrays import NONE, Array, chunks, run_starts
from umsd_env.data import Dataset, Period, Trips
from umsd_env.data.periods import DAY, HOUR, service_day

HOURS = DAY // HOUR
SLOTS = 2 * HOURS
"""Boardings by hour of the day, then alightings."""
TRANSFER_HOURS = 0.5
STAY_HOURS = (3, 6, 24)
"""The limits between short, medium and long stays before a boarding, and the day's first boarding."""
REPEAT_POWER, HEAVY_USE_POWER = 2 / 3, 1 / 3
"""A card's n moves between two stops weigh n ** REPEAT_POWER, over the sum of its weights ** HEAVY_USE_POWER."""


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some whole cards' trips in a period, with what the trips just before and after them tell."""

    trips: Trips
    destination: Array
    hours_before: Array
    """The time since the card's previous trip, and infinite at the start of its day."""
    hours_after: Array

    @cached_property
    def card(self) -> Array:
        """Each trip's card, numbered from 0."""
        return np.cumsum(run_starts(self.trips.card)) - 1


def period_chunks(dataset: Dataset, period: Period, selected: Array | None = None) -> Iterator[Chunk]:
    """The trips that board in the period, of the cards in the mask `selected` or of all."""
    for rows in chunks(dataset.trips.card_offsets):
        trips = dataset.trips[rows]
        inside = period.contains(dataset, trips.board_time)
        kept = np.flatnonzero(inside if selected is None else inside & selected[trips.card])
        if len(kept) == 0:
            continue
        opens_day = np.append(run_starts(trips.card, service_day(trips.board_time)), True)
        arrival, following = trips.arrival, np.minimum(kept + 1, len(trips) - 1)
        before = np.where(opens_day[kept], np.inf, (trips.board_time[kept] - arrival[kept - 1]) / HOUR)
        after = np.where(opens_day[kept + 1], np.inf, (trips.board_time[following] - arrival[kept]) / HOUR)
        yield Chunk(trips[kept], destinations(trips)[kept], before, after)


def destinations(trips: Trips) -> Array:
    """Where each trip led: its alighting stop, else the card's next boarding stop that service day, else `NONE`."""
    onward = np.where(run_starts(trips.card, service_day(trips.board_time)), NONE, trips.board_stop)
    return np.where(trips.alight_stop != NONE, trips.alight_stop, np.roll(onward, -1))


@dataclass(frozen=True, eq=False)
class Moves:
    """Trips between two different stops, in either direction. The counts lie above the diagonal."""

    trips: sparse.csr_array
    cards: sparse.csr_array
    damped: sparse.csr_array
    """Repeats by one card weigh less, so that a few heavy users do not decide the result."""

    @classmethod
    def none(cls, n_stops: int) -> "Moves":
        return cls(*[sparse.csr_array((n_stops, n_stops), dtype=np.float32)] * 3)

    def plus(self, chunk: Chunk) -> "Moves":
        n_stops, origin, end = self.trips.shape[0], chunk.trips.board_stop, chunk.destination
        keys = (chunk.card * n_stops + np.minimum(origin, end)) * n_stops + np.maximum(origin, end)
        keys, count = np.unique(keys[(end != NONE) & (end != origin)], return_counts=True)
        card, pair = np.divmod(keys, n_stops**2)
        damped = count**REPEAT_POWER
        damped /= np.bincount(card, damped)[card] ** HEAVY_USE_POWER
        pairs, index = np.unique(pair, return_inverse=True)
        where = tuple(stops.astype(np.int32) for stops in np.divmod(pairs, n_stops))

        def counted(weight: Array | None) -> sparse.csr_array:
            return sparse.csr_array((np.bincount(index, weight).astype(np.float32), where), self.trips.shape)

        return Moves(self.trips + counted(count), self.cards + counted(None), self.damped + counted(damped))


@dataclass(frozen=True, eq=False)
class Usage:
    """Counts over the trips that board in `period`, inferred alightings included."""

    dataset: Dataset
    period: Period
    selected: Array | None
    """A mask of the cards that were counted, or None for all."""
    visits: sparse.csr_array
    """A row for each card that travelled, a column for each stop."""
    last_trip: Array
    """Where each of those cards last boarded, and where that trip ended if that is known. Shaped (cards, 2)."""
    moves: Moves
    hourly: Array
    """Each stop's visits in each of the `SLOTS`."""
    activity: Array
    """Like `hourly`, but without transfers, and a card's n visits in one slot count √n."""
    stays: Array
    """Counted like `activity`: each stop's boardings by the stay before them."""

    @classmethod
    def count(cls, dataset: Dataset, period: Period, selected: Array | None = None) -> "Usage":
        n_stops = len(dataset.stops)
        visits, last_trip = [sparse.csr_array((0, n_stops), dtype=np.float32)], [np.zeros((0, 2), np.int32)]
        moves = Moves.none(n_stops)
        hourly, activity, stays = (np.zeros((n_stops, width)) for width in (SLOTS, SLOTS, len(STAY_HOURS) + 1))
        for chunk in period_chunks(dataset, period, selected):
            trips, alights = chunk.trips, chunk.trips.alight_stop != NONE
            card = np.append(chunk.card, chunk.card[alights])
            stop = np.append(trips.board_stop, trips.alight_stop[alights])
            slot = np.append(trips.board_time % DAY // HOUR, HOURS + trips.arrival[alights] % DAY // HOUR)
            stayed = np.append(chunk.hours_before, chunk.hours_after[alights]) >= TRANSFER_HOURS
            boarded = np.flatnonzero(stayed[: len(trips)])
            stay = np.searchsorted(STAY_HOURS, chunk.hours_before[boarded])

            ones, where = np.ones(len(card), np.float32), (card.astype(np.int32), stop)
            visits.append(sparse.csr_array((ones, where), (chunk.card[-1] + 1, n_stops)))
            last = trips[trips.card_offsets[1:] - 1]
            last_trip.append(np.where(last.alight_stop != NONE, [last.board_stop, last.alight_stop], last.board_stop).T)
            moves = moves.plus(chunk)
            hourly += np.bincount(stop * SLOTS + slot, minlength=hourly.size).reshape(hourly.shape)
            activity += _damped_counts(card[stayed], stop[stayed], slot[stayed], activity.shape)
            stays += _damped_counts(card[boarded], stop[boarded], stay, stays.shape)
        by_card = sparse.vstack(visits, "csr"), np.concatenate(last_trip)
        return cls(dataset, period, selected, *by_card, moves, hourly, activity, stays)

    @property
    def n_trips(self) -> int:
        return int(self.hourly[:, :HOURS].sum())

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
        return np.asarray(degrees(self.moves.damped) + 1e-3 * self.stop_cards)


def degrees(moves: sparse.csr_array) -> Array:
    """The moves that start or end at each stop."""
    return np.asarray(moves.sum(axis=0) + moves.sum(axis=1))


def _damped_counts(card: Array, row: Array, column: Array, shape: tuple[int, ...]) -> Array:
    size = shape[0] * shape[1]
    keys, count = np.unique(card * size + row * shape[1] + column, return_counts=True)
    return np.bincount(keys % size, np.sqrt(count), size).reshape(shape)
