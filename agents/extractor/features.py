"""The numbers that the networks read about the moment, each edge and each stop of a card's subgraph.

These are compiled loops, which `read_subgraph` calls. They share a file because numba notices changes in no other.
"""

import math
from typing import Any

import numpy as np

from umsd_env._shared.arrays import Array
from umsd_env.graph.history import (
    after_same_kind,
    after_same_origin,
    after_same_stop,
    compiled,
    compiled_in_place,
    days_ago,
    same_day_type,
)

ANCHORS = 4
"""Distances are measured from the card's last few stops."""
SOURCES = ("window", "top", "after_stop", "after_move", "after_hour", "crowd", "nearby")
"""What can list a stop: the window, the four tallies, other cards' next stops, and the stops beside the anchors."""
WINDOW, TOP, AFTER_STOP, CROWD, NEARBY = 0, 1, 2, 5, 6
WRONG_STOPS = -1

CONTEXT_FEATURES = (
    *(f"hour_{wave}_{multiple}" for multiple in (1, 2, 3) for wave in ("sin", "cos")),
    *("friday", "saturday", "sunday", "alighted", "alighted_before"),
    *("visits_today", "visits_in_window", "first_visit", "older_visits"),
    *("hours_since_previous", "hours_since_the_one_before", "censored"),
    *(f"returns_to_anchor_{anchor}" for anchor in range(ANCHORS)),
)
EDGE_FEATURES = (
    *("after_same_stop", "after_same_move", "after_same_origin", "after_same_kind", "is_alighting"),
    *("came_from_near_here", "went_on_to_near_here", "after_same_minute", "after_same_part_of_day"),
    *("hours_later_in_day", "soon_after_now", "age", "recency", "visits_ago"),
    *("today", "after_same_day_type", "after_same_weekday", "opens_day", "after_same_leg"),
    *("pause", "after_same_pause", "recency_after_same_stop", "recency_of_day"),
)
STOP_FEATURES = (
    *(f"{source}_count" for source in SOURCES),
    *(f"{source}_share" for source in SOURCES),
    *("crowd_percent", "popularity", "popularity_here", "moves_from_here", "line_from_here"),
    *(f"near_anchor_{anchor}" for anchor in range(ANCHORS)),
    *(f"far_from_anchor_{anchor}" for anchor in range(ANCHORS)),
)
TARGET_CONTEXT_FEATURES = (
    *(f"target_hour_{wave}_{multiple}" for multiple in (1, 2) for wave in ("sin", "cos")),
    *("target_weekend", "target_today", "target_hours_ahead", "target_within_minutes", "target_within_hours"),
)
TARGET_EDGE_FEATURES = (
    *("at_target_minute", "at_target_part_of_day", "on_target_weekday", "on_target_day_type"),
    *("after_target_pause", "after_about_target_pause", "opens_day_like_target"),
)
"""With `target_time`, these follow the context's and the edges' other features."""


@compiled_in_place
def _km(city: Any, a: int, b: int) -> float:
    east, north = city.xy[a, 0] - city.xy[b, 0], city.xy[a, 1] - city.xy[b, 1]
    return float(math.sqrt(east * east + north * north) + (city.unknown_km if a != b else 0.0))


@compiled_in_place
def _describe_context(window: Any, row: int, out: Array) -> None:
    """When the last visit was, and where it lies in the card's day and history."""
    stops, kinds, ago = window.stops[row], window.kinds[row], window.hours_ago[row]
    for multiple in range(3):
        angle = window.hour[row] * (multiple + 1) * math.pi / 12
        out[2 * multiple], out[2 * multiple + 1] = math.sin(angle), math.cos(angle)
    depth = today = 0
    for i in range(len(stops)):
        depth += kinds[i] > 0
        today += kinds[i] > 0 and ago[i] <= window.hours_into_day[row]
    weekday = window.weekday[row]
    out[6], out[7], out[8] = weekday == 4, weekday == 5, weekday == 6
    out[9], out[10] = kinds[-1] == 2, kinds[-2] == 2
    out[11], out[12], out[13] = math.log(today), math.log(depth) / 2, depth == 1
    out[14] = math.log1p(window.older_visits[row]) / 3
    out[15], out[16] = math.log1p(ago[-2]) / 2, math.log1p(ago[-3]) / 2
    out[17] = 2 * window.censored[row]

    # How often, after a visit of this kind, the card went back to its last stop, to the one before, and so on.
    for anchor in range(ANCHORS):
        chances = returns = 0
        for i in range(max(ANCHORS, len(stops) - depth), len(stops)):
            chance = after_same_kind(kinds, i)
            chances += chance
            returns += chance and stops[i] == stops[i - anchor - 1]
        out[18 + anchor] = 2 * returns / (chances + 1)

    if len(out) > len(CONTEXT_FEATURES):
        ahead = window.target_hours_ahead[row]
        for multiple in range(2):
            angle = (window.hour[row] + ahead) * (multiple + 1) * math.pi / 12
            out[22 + 2 * multiple], out[23 + 2 * multiple] = math.sin(angle), math.cos(angle)
        out[26], out[27] = window.target_weekday[row] >= 5, window.hours_into_day[row] + ahead < 24
        out[28], out[29], out[30] = math.log1p(ahead) / 2, 0.2 / (0.1 + ahead), 2 / (1 + ahead)


@compiled
def describe_contexts(window: Any, out: Array) -> None:
    """The context of every row."""
    for row in range(len(out)):
        _describe_context(window, row, out[row])


@compiled_in_place
def _describe_edges(window: Any, city: Any, row: int, first: int, scratch: Array, out: Array) -> None:
    """How each visit from slot `first` on, and the situation just before it, compare with now."""
    stops, kinds, ago = window.stops[row], window.kinds[row], window.hours_ago[row]
    size, weekday = len(stops), window.weekday[row]
    # By slot, moved up by one so that index i is the visit before slot i. Empty slots hold zeros.
    days, later, near, pause, leg = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    days[first] = later[first] = near[first] = pause[first] = leg[first] = near[size + 1] = 0
    for i in range(first, size):
        days[i + 1] = days_ago(ago[i], window.hours_into_day[row])
        later[i + 1] = 24 * days[i + 1] - ago[i]  # how much later in its day the visit was than now
        near[i + 1] = 0.3 / (0.3 + _km(city, stops[i], stops[-1]))
        pause[i + 1] = math.log(1 + max(ago[i - 1] - ago[i], 0)) if i > first else 0
        leg[i + 1] = leg[i] + 1 if i > first and days[i + 1] == days[i] else 0

    timed = out.shape[1] > len(EDGE_FEATURES)
    ahead = window.target_hours_ahead[row]
    target_pause, target_day = math.log1p(ahead), (window.hours_into_day[row] + ahead) // 24
    later_follows = later_days = 0
    for i in range(size - 1, first - 1, -1):
        edge, has_before, in_window = out[i - first], i > first, i > 0
        follows, same_origin = after_same_stop(stops, kinds, i), after_same_origin(stops, i)
        opens_day, shift = days[i + 1] != days[i], abs(later[i])
        edge[0], edge[1], edge[2] = follows, follows and same_origin, same_origin
        edge[3], edge[4], edge[5], edge[6] = after_same_kind(kinds, i), kinds[i] == 2, near[i], near[i + 2]
        edge[7], edge[8] = has_before / (1 + 2 * shift), has_before * max(1 - shift / 6, 0)
        edge[9], edge[10] = later[i + 1] / 8, (later[i + 1] > 0) / (1 + abs(later[i + 1]) / 2)
        edge[11], edge[12], edge[13] = math.log(1 + ago[i]) / 3, 1 / (size - i), math.log(size - i) / 2
        edge[14] = days[i + 1] == 0
        edge[15] = in_window and same_day_type(weekday, int(days[i]))
        edge[16] = in_window and int(days[i]) % 7 == 0
        edge[17], edge[18] = opens_day, in_window and leg[i] == leg[size]
        edge[19], edge[20] = pause[i + 1] / 2, in_window / (1 + 2 * abs(pause[i] - pause[size]))
        edge[21], edge[22] = follows / (1 + later_follows), 1 / (1 + later_days)
        later_follows += follows
        later_days += opens_day
        if timed:
            apart = abs((later[i + 1] - ahead + 12) % 24 - 12)
            edge[23], edge[24] = 1 / (1 + 2 * apart), max(1 - apart / 6, 0)
            days_before_target = int(days[i + 1] + target_day)
            edge[25] = days_before_target % 7 == 0
            edge[26] = same_day_type(window.target_weekday[row], days_before_target)
            unlike = abs(pause[i + 1] - target_pause) / (0.15 + target_pause) if has_before else math.inf
            edge[27], edge[28], edge[29] = 1 / (1 + 10 * unlike), max(1 - unlike, 0), opens_day == (target_day > 0)


@compiled_in_place
def _describe_stops(city: Any, anchors: Array, stops: Array, counts: Array, out: Array) -> None:
    """Each stop's counts and shares by source, its popularity, its lines from here and its distances."""
    here, n_sources = anchors[0], len(SOURCES)
    for source in range(n_sources):
        total = 0.0
        for i in range(len(stops)):
            total += counts[i, source]
        for i in range(len(stops)):
            count = counts[i, source]
            out[i, source] = math.log(1 + count) if count else 0.0
            out[i, n_sources + source] = 3 * count / (total + 1)
        if source == AFTER_STOP:
            out[:, 17] = math.log(1 + total) / 2
    served = city.served_stops[city.served_offsets[here] : city.served_offsets[here + 1]]
    for i in range(len(stops)):
        stop = stops[i]
        out[i, 14] = math.log(1 + 100 * counts[i, CROWD]) / 2 if counts[i, CROWD] else 0.0
        out[i, 15], out[i, 16] = 2 * city.popularity[stop], 2 * city.popularity[here]
        at = np.searchsorted(served, stop)
        out[i, 18] = at < len(served) and served[at] == stop
        for anchor in range(ANCHORS):
            km = _km(city, anchors[anchor], stop)
            out[i, 19 + anchor], out[i, 19 + ANCHORS + anchor] = 0.1 / (0.1 + km), math.log(1 + km)


@compiled
def count_listings(listed: Any, n_stops: int) -> int:
    """How many slots of the observations name a stop, or `WRONG_STOPS` if they are not numbered as this city's."""
    count = 0
    for row in range(len(listed.stops)):
        for column in range(listed.stops.shape[1]):
            stop, filled = listed.stops[row, column], listed.amounts[row, column] > 0
            if stop < 0 or filled != (stop < n_stops):
                return WRONG_STOPS
            count += filled
    return count


@compiled_in_place
def _list_stop(stop: int, source: int, amount: float, place: Array, stops: Array, counts: Array, found: int) -> int:
    """Add to a stop's count by one source. Return how many distinct stops the row has now."""
    if amount <= 0:
        return found
    if place[stop] < 0:
        place[stop], stops[found] = found, stop
        for other in range(len(SOURCES)):
            counts[found, other] = 0
        found += 1
    counts[place[stop], source] += amount
    return found


@compiled_in_place
def _list_stops(
    listed: Any, city: Any, row: int, anchors: Array, kind: int, place: Array, stops: Array, counts: Array
) -> int:
    """The stops that the observation names, the crowd's next ones and the nearby ones. Return their number."""
    found, here = 0, anchors[0]
    for i in range(listed.stops.shape[1]):
        found = _list_stop(listed.stops[row, i], listed.source[i], listed.amounts[row, i], place, stops, counts, found)
    for i in range(city.next_stops.shape[2]):
        stop, share = city.next_stops[here, kind - 1, i], city.next_shares[here, kind - 1, i]
        found = _list_stop(stop, CROWD, share, place, stops, counts, found)
    for anchor in range(0, ANCHORS, 2):  # a trip back often starts and ends across the road
        for i in range(city.nearest.shape[1]):
            found = _list_stop(city.nearest[anchors[anchor], i], NEARBY, np.float32(1), place, stops, counts, found)
    return found


@compiled
def describe_subgraphs(window: Any, listed: Any, city: Any, out: Any) -> int:
    """Fill `out` with each row's distinct stops, its edges and their features. Return the number of stops."""
    n_rows, size = window.stops.shape
    place = np.full(len(city.xy), -1, np.int64)  # each stop's index in the row at hand
    area_visits = np.zeros(city.n_areas, np.float32)
    counts = np.zeros((listed.stops.shape[1] + city.added_stops, len(SOURCES)), np.float32)
    scratch = np.zeros((5, size + 2), np.float32)
    start = edge = 0
    for row in range(n_rows):
        first = 0
        while window.kinds[row, first] == 0:
            first += 1
        anchors, stops = out.anchors[row], out.stop[start:]
        for anchor in range(ANCHORS):
            anchors[anchor] = window.stops[row, max(size - 1 - anchor, first)]
        found = _list_stops(listed, city, row, anchors, window.kinds[row, -1], place, stops, counts)

        edges = out.edge_features[edge : edge + size - first]
        _describe_edges(window, city, row, first, scratch, edges)
        for i in range(size - first):
            index = place[window.stops[row, first + i]]
            out.edge_row[edge + i], out.edge_stop[edge + i] = row, start + index
            counts[index, AFTER_STOP] += edges[i, 0]

        for i in range(found):
            counts[i, TOP] += counts[i, WINDOW]
            area_visits[city.stop_area[stops[i]]] += counts[i, TOP]
        for i in range(found):
            out.row[start + i], out.visits[start + i] = row, counts[i, TOP]
            out.area_visits[start + i] = area_visits[city.stop_area[stops[i]]]
        for i in range(found):
            place[stops[i]], area_visits[city.stop_area[stops[i]]] = -1, 0
        _describe_stops(city, anchors, stops[:found], counts, out.stop_features[start : start + found])
        _describe_context(window, row, out.context[row])
        start, edge = start + found, edge + size - first
    return start
