"""Distances and attraction between stops, as compiled loops."""

import math
from typing import Any

import numpy as np

from umsd_env._shared.arrays import Array
from umsd_env.graph.history import compiled

DIRECTIONS = np.array([[0, 1], [0, -1], [1, 0], [-1, 0]], np.float32)
"""North, south, east and west."""
MIN_MINUTES = 1.0
"""The least time that eq. 8 takes a move to need."""


@compiled
def share_attraction(xy: Array, links: Any, as_written: bool, origin: Array, destination: Array) -> Array:
    """Each move's attraction by eq. 8, shared among the `DIRECTIONS` by its heading. See `City.attraction`."""
    shares = np.zeros((len(origin), len(DIRECTIONS)), np.float32)
    for move in range(len(origin)):
        start, end = origin[move], destination[move]
        east, north = xy[end, 0] - xy[start, 0], xy[end, 1] - xy[start, 1]
        km, key = math.hypot(east, north), start * len(xy) + end
        link = np.searchsorted(links.keys, key)
        linked = link < len(links.keys) and links.keys[link] == key
        if as_written:
            attraction = links.mass[end] * links.service_as_written[link] if linked else 0.0
        else:
            served = linked and links.service[link] > 0
            service = links.service[link] if served else max(km * links.minutes_per_km, MIN_MINUTES) ** -2
            attraction = max(links.mass[end], 1) * service
            attraction /= attraction + links.typical_attraction
        for direction in range(len(DIRECTIONS)):
            along = east * DIRECTIONS[direction, 0] + north * DIRECTIONS[direction, 1]
            shares[move, direction] = attraction * (along / km) ** 2 if along > 0 else 0
    return shares


@compiled
def distance_table(xy: Array, anchors: Array, stops: Array) -> tuple[Array, Array]:
    """A column for each of `stops`, and two rows for each distinct anchor, since observations share most of theirs.

    The table's first half holds `0.1 / (0.1 + km)`, and its second `1 + km`. With it come each observation's rows:
    those of its anchors in the first half, then in the second.
    """
    n_rows, n_anchors = anchors.shape
    place, distinct, found = np.full(len(xy), -1, np.int64), np.zeros(anchors.size, np.int64), 0
    for anchor in anchors.flat:
        if place[anchor] < 0:
            place[anchor], distinct[found] = found, anchor
            found += 1
    rows = np.zeros((n_rows, 2 * n_anchors), np.int64)
    for row in range(n_rows):
        for i in range(n_anchors):
            rows[row, i], rows[row, n_anchors + i] = place[anchors[row, i]], found + place[anchors[row, i]]

    to_x, to_y = np.zeros(len(stops), np.float32), np.zeros(len(stops), np.float32)
    for column in range(len(stops)):
        to_x[column], to_y[column] = xy[stops[column], 0], xy[stops[column], 1]
    table, walk, one = np.empty((2 * found, len(stops)), np.float32), np.float32(0.1), np.float32(1)
    for row in range(found):
        x, y, near, far = xy[distinct[row], 0], xy[distinct[row], 1], table[row], table[found + row]
        for column in range(len(stops)):
            east, north = to_x[column] - x, to_y[column] - y
            km = np.sqrt(east * east + north * north)
            near[column], far[column] = walk / (walk + km), one + km
    return table, rows
