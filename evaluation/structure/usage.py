"""How a set of trips uses the stops: the flows between them and their hourly profiles."""

import numpy as np
from scipy import sparse

from umsd_env.arrays import Array
from umsd_env.data import NONE, Trips
from umsd_env.data.periods import DAY, HOUR, service_day
from umsd_env.visits import visit_chunks

HOURS = DAY // HOUR


def destinations(trips: Trips) -> Array:
    """Where each trip led: its alighting stop, else the card's next boarding stop that service day, else `NONE`."""
    day = service_day(trips.board_time)
    continues = (trips.card[1:] == trips.card[:-1]) & (day[1:] == day[:-1])
    following = np.full(len(trips), NONE, np.int32)
    following[:-1][continues] = trips.board_stop[1:][continues]
    return np.where(trips.alight_stop != NONE, trips.alight_stop, following)


def flows(trips: Trips, n_stops: int, distinct_cards: bool = False) -> sparse.csr_array:
    """The trips, or the distinct cards, between each two different stops. Both directions add up above the diagonal."""
    total = sparse.csr_array((n_stops, n_stops), dtype=np.float32)
    for chunk in visit_chunks(trips):
        end = destinations(chunk)
        moves = (end != NONE) & (end != chunk.board_stop)
        low, high = np.minimum(chunk.board_stop, end)[moves], np.maximum(chunk.board_stop, end)[moves]
        if distinct_cards:
            keys = np.unique((chunk.card[moves].astype(np.int64) * n_stops + low) * n_stops + high)
            low, high = np.divmod(keys % n_stops**2, n_stops)
        total += sparse.csr_array((np.ones(len(low), np.float32), (low, high)), total.shape)
    return total


def hourly_counts(trips: Trips, n_stops: int) -> Array:
    """Each stop's boardings, then its alightings, by hour of the day. Shaped (stops, 48)."""
    counts = np.zeros((2, n_stops * HOURS))
    for chunk in visit_chunks(trips):
        for kind, (stop, time) in enumerate([(chunk.board_stop, chunk.board_time), (chunk.alight_stop, chunk.arrival)]):
            counts[kind] += np.bincount((stop * HOURS + time % DAY // HOUR)[stop != NONE], minlength=n_stops * HOURS)
    return np.hstack(list(counts.reshape(2, n_stops, HOURS)))


def shares(counts: Array) -> Array:
    """Each row over its sum. An empty row stays zero."""
    total = counts.sum(axis=1, keepdims=True)
    divided: Array = counts / np.where(total > 0, total, 1)
    return divided
