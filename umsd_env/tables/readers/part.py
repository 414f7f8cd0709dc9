"""What every reader returns, and the ways to make it."""

import glob
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from umsd_env.tables.connection import BATCH_ROWS, Database
from umsd_env.tables.header import Header

NumberedRows = Iterator[tuple[int, Sequence[str]]]


@dataclass(frozen=True)
class Part:
    """One file's rows, as a query with the columns `line` and `c0`, `c1`, ... by place in the file."""

    query: str
    header: Header
    overlong: Sequence[int] = ()
    """The lines with more fields than the header. The query leaves them out."""
    zones: dict[int, str] = field(default_factory=dict)
    """The time zones that typed columns state, by place."""


def store_rows(db: Database, rows: NumberedRows, header: Header) -> Part:
    """Rows are gathered in one flat list, since a list per row would keep the garbage collector busy."""
    width, places = len(header.cells), sorted(set(header.places.values()))
    schema = pa.schema({"line": pa.int64()} | {f"c{place}": pa.string() for place in places})
    table, overlong = db.new_name(), []
    db.connection.from_arrow(schema.empty_table()).create(table)
    for first in rows:
        lines, flat = [], list[str]()
        for line, cells in itertools.chain([first], itertools.islice(rows, BATCH_ROWS)):
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    overlong.append(line)
                    continue
                cells = [*cells, *[""] * width][:width]
            if any(cells):
                lines.append(line)
                flat += cells
        columns = [lines, *(flat[place::width] for place in places)]
        db.connection.from_arrow(pa.table(columns, schema=schema)).insert_into(table)
    return Part(f"FROM {table}", header, overlong)


def column_list(places: Iterable[int]) -> str:
    return ", ".join(f"c{place}" for place in places)


def literal_path(path: Path) -> str:
    """DuckDB takes a path as a pattern."""
    return glob.escape(str(path.resolve()))
