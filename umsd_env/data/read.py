"""Reading and checking a dataset's stops and trips."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from umsd_env.arrays import Array


def read_dataset(trips_file: Path, stops_file: Path, about: Mapping[str, Any]) -> dict[str, Array]:
    """The arrays that `load_dataset` caches."""
    stops = pd.read_csv(stops_file, dtype=str, keep_default_na=False)
    trips = pd.read_parquet(trips_file) if trips_file.suffix == ".parquet" else pd.read_csv(trips_file, dtype=str)
    trips = trips.reindex(columns=trips.columns.union(["alight_time", "alight_stop", "line", "alight_inferred"]))
    board, alight = pd.to_datetime(trips.board_time), pd.to_datetime(trips.alight_time)
    first = (board.min() - pd.Timedelta(hours=4)).normalize()
    origin = first - pd.Timedelta(days=first.weekday())
    index = pd.Index(stops.stop_id)
    line, lines = pd.factorize(trips.line, sort=True)
    columns = {
        "card": pd.factorize(trips.card_id, sort=True)[0],
        "board_stop": index.get_indexer(trips.board_stop),
        "board_time": (board - origin).dt.total_seconds(),
        "alight_stop": index.get_indexer(trips.alight_stop),
        "alight_time": (alight - origin).dt.total_seconds().fillna(-1),
        "line": line,
        "order": np.arange(len(trips)),
    }
    order = np.lexsort((columns["board_time"], columns["card"]))
    return {
        **{f"trips.{name}": np.asarray(column, np.int32)[order] for name, column in columns.items()},
        "trips.inferred": trips.alight_inferred.isin([True, "true", "True"]).to_numpy()[order],
        "stops.ids": stops.stop_id.to_numpy(str),
        "stops.names": stops.stop_name.to_numpy(str),
        "stops.lat": stops.stop_lat.to_numpy(float),
        "stops.lon": stops.stop_lon.to_numpy(float),
        "stops.modes": stops["mode"].to_numpy(str),
        "lines": np.asarray(lines, str),
        "origin": np.array(origin.date(), "datetime64[D]"),
        "accounting": np.array(json.dumps({"rows_read": len(trips), "rows_used": len(trips), "rejected": {}})),
    }
