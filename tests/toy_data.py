"""Small synthetic datasets for tests."""

import numpy as np
import pandas as pd

MONDAY = pd.Timestamp("2024-03-04")


def grid_stops(n, lat=48.0, lon=11.0):
    """Stops about 550 m apart, six to a row."""
    index = np.arange(n)
    return pd.DataFrame(
        {
            "stop_id": [f"s{i}" for i in index],
            "stop_name": [f"Stop {i}" for i in index],
            "stop_lat": lat + 0.005 * (index // 6),
            "stop_lon": lon + 0.0075 * (index % 6),
            "mode": "bus",
        }
    )


def write_dataset(folder, trips, stops):
    folder.mkdir(parents=True, exist_ok=True)
    trips.to_csv(folder / "trips.csv", index=False)
    stops.to_csv(folder / "stops.csv", index=False)
    return folder


def commuter_trips(n_cards=200, n_stops=24, days=10, noise=0.1, seed=0):
    """Cards that go to work and back each day, within one of three communities of neighbouring stops."""
    rng = np.random.default_rng(seed)
    size = n_stops // 3
    rows = []
    for card in range(n_cards):
        home, work = card % 3 * size + rng.choice(size, 2, replace=size < 2)
        for day in range(days):
            for hour, ends in ((8, (home, work)), (18, (work, home))):
                board, alight = (rng.integers(n_stops) if rng.random() < noise else stop for stop in ends)
                time = MONDAY + pd.Timedelta(days=day, hours=hour, seconds=int(rng.integers(3600)))
                rows.append((f"card{card:05}", time, f"s{board}", time + pd.Timedelta(minutes=20), f"s{alight}"))
    return pd.DataFrame(rows, columns=["card_id", "board_time", "board_stop", "alight_time", "alight_stop"])


def commuter_city(folder, n_stops=24, **settings):
    """Write `commuter_trips` as a dataset and return its folder."""
    return write_dataset(folder, commuter_trips(n_stops=n_stops, **settings), grid_stops(n_stops))
