"""Eq. 8: how strongly a destination attracts travellers from an origin."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from umsd.agents.city.distances import MIN_MINUTES
from umsd_env._shared.arrays import NONE, Array
from umsd_env.data import MIN_CARDS, Dataset, Trips
from umsd_env.data.pois import POI_RADIUS_M, load_pois
from umsd_env.network import load_network

DEFAULT_MINUTES_PER_KM = 4.0
MAX_TRIPS = 2_000_000
"""Without a timetable, lines and times are read off at most this many trips."""


def closeness(bus_minutes: Array, metro_minutes: Array, metro_share: float) -> Array:
    """One over eq. 8's denominator. Where one mode does not serve a pair, the other's time stands for both."""
    bus = np.where(np.isnan(bus_minutes), metro_minutes, bus_minutes)
    metro = np.where(np.isnan(metro_minutes), bus_minutes, metro_minutes)
    return np.asarray(np.maximum((1 - metro_share) * bus + metro_share * metro, MIN_MINUTES) ** -2)


def gravity_tables(dataset: Dataset, trips: Trips) -> dict[str, Array]:
    """What `City.attraction` needs. Lines and times come from GTFS, else from `trips`; mass from POIs, else stops.

    A link's service is eq. 8 without `G_poi`. As written it has `L_b * L_s`, which is zero wherever a mode is absent,
    so the default has `(1 + L_b)(1 + L_s)`.
    """
    stops, network = dataset.stops, load_network(dataset)
    links = pd.DataFrame(vars(network.links())) if network else _observed_links(dataset, trips)
    links = links.sort_values(["origin", "destination"])
    origin, destination = links.origin.to_numpy(np.int64), links.destination.to_numpy(np.int64)
    columns = (links[name].to_numpy(float) for name in ("bus_lines", "metro_lines", "bus_minutes", "metro_minutes"))
    bus_lines, metro_lines, bus_minutes, metro_minutes = columns
    close = closeness(bus_minutes, metro_minutes, float(stops.is_rail[trips.board_stop].mean()))
    service, mass = (1 + bus_lines) * (1 + metro_lines) * close, _mass(dataset)
    pace = np.fmin(bus_minutes, metro_minutes) / np.fmax(stops.km(origin, destination), 0.1)
    typical = np.median(np.maximum(mass, 1)[destination] * service) if len(links) else 1
    return {
        "link_keys": origin * len(stops) + destination,
        "link_service": service.astype(np.float32),
        "link_service_as_written": (bus_lines * metro_lines * close).astype(np.float32),
        "scheduled": np.array(network is not None),
        "mass": mass.astype(np.float32),
        "minutes_per_km": np.array(np.median(pace) if len(links) else DEFAULT_MINUTES_PER_KM, np.float32),
        "typical_attraction": np.array(typical, np.float32),
    }


def _mass(dataset: Dataset) -> Array:
    stops = dataset.stops
    if not stops.has_positions:
        return np.ones(len(stops))
    pois = load_pois(dataset)
    return np.asarray(
        KDTree(pois.xy if pois else stops.xy).query_ball_point(stops.xy, POI_RADIUS_M, return_length=True)
    )


def _observed_links(dataset: Dataset, trips: Trips) -> pd.DataFrame:
    """The pairs of stops that `MIN_CARDS` cards rode between. A saved agent holds them, so rarer ones stay out."""
    trips = trips[:: len(trips) // MAX_TRIPS + 1]
    trips = trips[(trips.alight_stop != NONE) & (trips.alight_time != NONE)]
    rail = dataset.stops.is_rail[trips.board_stop]
    line = np.where(trips.line == NONE, np.nan, trips.line)
    minutes = (trips.alight_time - trips.board_time) / 60
    table = pd.DataFrame({"origin": trips.board_stop, "destination": trips.alight_stop})
    for mode, used in (("bus", ~rail), ("metro", rail)):
        table[f"{mode}_lines"], table[f"{mode}_minutes"] = np.where(used, line, np.nan), np.where(used, minutes, np.nan)
    summaries = {name: "nunique" if name.endswith("lines") else "median" for name in table.columns[2:]}
    links = table.assign(card=trips.card).groupby(["origin", "destination"], as_index=False)
    return links.agg(summaries | {"card": "nunique"}).query(f"card >= {MIN_CARDS}")
