"""Large tables, streamed through Arrow. Columns wrap NumPy's buffers, since `pyarrow.array` would import pandas."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from umsd_env.arrays import Array
from umsd_env.simulator.city import City
from umsd_env.simulator.service import FIRST_DAY
from umsd_env.simulator.travel import Legs

TEXT, TIME = pa.dictionary(pa.int32(), pa.string()), pa.timestamp("s")
TRIPS = pa.schema(
    {"card_id": TEXT, "board_time": TIME, "board_stop": TEXT, "alight_time": TIME, "alight_stop": TEXT, "line": TEXT}
)


def write_trips(path: Path, city: City, batches: Iterable[Legs]) -> int:
    """Write a dataset's trips, and return their number."""
    n_trips = 0
    with pq.ParquetWriter(path, TRIPS, store_schema=False) as writer:
        for legs in batches:
            columns = [
                card_ids(legs.card),
                times(legs.board_time),
                text(city.stops.ids, legs.board_stop),
                times(legs.alight_time),
                text(city.stops.ids, legs.alight_stop),
                text(city.service.names, legs.pattern // 2),
            ]
            writer.write_table(pa.Table.from_arrays(columns, schema=TRIPS))
            n_trips += len(legs.card)
    return n_trips


def text(names: Array, index: Array) -> pa.DictionaryArray:
    """`names[index]`, for names in ASCII."""
    offsets = np.append(0, np.cumsum(np.strings.str_len(names))).astype(np.int32)
    words = pa.StringArray.from_buffers(
        len(names), pa.py_buffer(offsets), pa.py_buffer("".join(names.tolist()).encode())
    )
    return pa.DictionaryArray.from_buffers(TEXT, len(index), [None, pa.py_buffer(index.astype(np.int32))], words)


def times(seconds: Array) -> pa.TimestampArray:
    return pa.Array.from_buffers(
        TIME, len(seconds), [None, pa.py_buffer(FIRST_DAY.astype("M8[s]").astype(int) + seconds)]
    )


def card_ids(card: Array) -> pa.DictionaryArray:
    cards, index = np.unique(card, return_inverse=True)
    return text(np.array([f"C{number:08}" for number in cards.tolist()], str), index)
