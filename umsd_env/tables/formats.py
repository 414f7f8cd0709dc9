"""One reader per file format. Each gives a query with the columns `line` and `c0`, `c1`, ... by place in the file."""

import csv
import glob
import itertools
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from umsd_env.errors import UmsdError
from umsd_env.tables.connection import BATCH_ROWS, Database
from umsd_env.tables.header import HEADER_ROWS, Header, Wanted
from umsd_env.tables.text import Text, as_utf8, first_bytes, open_zip

SEPARATORS = ",;\t|"
NumberedRows = Iterator[tuple[int, Sequence[str]]]


@dataclass(frozen=True)
class Part:
    """One file's rows."""

    query: str
    header: Header
    overlong: Sequence[int] = ()
    """The lines with more fields than the header. The query leaves them out."""
    zones: dict[int, str] = field(default_factory=dict)
    """The time zones that typed columns state, by place."""


def read_file(db: Database, path: Path, wanted: Wanted, encoding: str | None) -> Part:
    """Read a file by what it holds, whatever its name."""
    if not path.is_file():
        raise UmsdError(f"{path} is not a file.")
    magic = first_bytes(path, 4)
    if magic == b"PAR1":
        return _read_parquet(db, path, wanted)
    if magic == b"PK\x03\x04":
        return _read_workbook(db, path, wanted)
    if magic == b"\xd0\xcf\x11\xe0":
        raise UmsdError(f"{path.name} is an old or password-protected Excel file. Save it as plain xlsx or CSV.")
    return _read_csv(db, as_utf8(path, db.scratch / db.new_name(), encoding), path.name, wanted)


def _read_parquet(db: Database, path: Path, wanted: Wanted) -> Part:
    view = db.new_name()
    try:
        schema = pq.read_schema(path)
        db.connection.read_parquet(_literal(path), file_row_number=True, hive_partitioning=False).create_view(view)
    except (pa.ArrowException, duckdb.Error, OSError) as error:
        raise UmsdError(f"{path.name} is cut short or damaged: it cannot be read as Parquet.") from error
    header = wanted.best_header([(0, schema.names)])
    wanted.check(header, path.name)
    types = {place: schema.types[place] for place in header.places.values()}
    times = {place: kind for place, kind in types.items() if pa.types.is_timestamp(kind)}
    casts = {place: ("TIMESTAMPTZ" if kind.tz else "TIMESTAMP") for place, kind in times.items()}
    columns = ", ".join(f"c{place}::{casts.get(place, 'VARCHAR')} AS c{place}" for place in types)
    query = f"SELECT file_row_number + 1 AS line, {columns} FROM {view} AS file({_names(range(len(schema)))})"
    return Part(query, header, zones={place: kind.tz for place, kind in times.items() if kind.tz})


def _read_csv(db: Database, text: Text, name: str, wanted: Wanted) -> Part:
    """DuckDB reads a file that has one whole row a line. Any other goes through the slower `csv` module."""
    with text.path.open(encoding="utf-8-sig") as file:
        top = list(itertools.islice(file, HEADER_ROWS))
    headers = {mark: wanted.best_header(_split_each(top, mark)) for mark in SEPARATORS}
    separator = max(headers, key=lambda mark: wanted.fit(headers[mark]))
    header = headers[separator]
    wanted.check(header, name)
    columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(len(header.cells)))
    with suppress(duckdb.InvalidInputException):
        table = db.create(
            f"""SELECT {_names(set(header.places.values()))}
                FROM read_csv(?, sep = ?, skip = ?, columns = {{{columns}}}, header = false, auto_detect = false,
                    quote = '"', escape = '"', compression = 'none', hive_partitioning = false)""",
            *(_literal(text.path), separator, header.line),
        )
        if db.run(f"SELECT count(*) FROM {table}") == [(text.lines - header.line,)]:
            return Part(f"SELECT rowid + {header.line + 1} AS line, * FROM {table}", header)
        db.run(f"DROP TABLE {table}")
    with text.path.open(encoding="utf-8-sig") as file:
        return _store_rows(db, _split_rest(file, separator, header.line, name), header)


def _split_each(lines: list[str], separator: str) -> NumberedRows:
    for number, line in enumerate(lines, 1):
        with suppress(csv.Error):
            yield number, next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _split_rest(lines: Iterable[str], separator: str, skip: int, name: str) -> NumberedRows:
    """The rows after the first `skip` lines. Only a row of several lines must be quoted by the book."""
    taken: list[str] = []

    def remember() -> Iterator[str]:
        for line in itertools.islice(lines, skip, None):
            taken.append(line)
            yield line

    number = skip + 1
    try:
        for cells in csv.reader(remember(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1:
                next(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True))
            yield number, cells
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        raise UmsdError(f"{name}, line {number}: a quote is never closed, or a field is too long.") from error


def _read_workbook(db: Database, path: Path, wanted: Wanted) -> Part:
    """Read every sheet that has the columns: a long export continues on the next sheet. Rows are numbered on."""
    import openpyxl

    with open_zip(path), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                sheets = book.worksheets
                headers = [wanted.best_header(itertools.islice(_sheet_rows(sheet), HEADER_ROWS)) for sheet in sheets]
                best = max(headers, key=wanted.fit)
                wanted.check(best, path.name)
                return _store_rows(db, _below_headers(sheets, headers, best), best)
        except (KeyError, ParseError, OSError) as error:
            raise UmsdError(f"{path.name} is a zip archive but not a whole xlsx workbook. Unpack it first.") from error


def _sheet_rows(sheet: Any) -> NumberedRows:
    sheet.reset_dimensions()  # some writers state too few rows
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, ["" if value is None else str(value) for value in values]


def _below_headers(sheets: list[Any], headers: list[Header], best: Header) -> NumberedRows:
    """The wanted cells of each sheet, moved to where they stand in `best`."""
    before = 0
    for sheet, header in zip(sheets, headers, strict=True):
        if header.places.keys() == best.places.keys():
            sources, number = {best.places[name]: place for name, place in header.places.items()}, 0
            for number, cells in itertools.islice(_sheet_rows(sheet), header.line, None):
                row = dict(enumerate(cells))
                yield before + number, [row.get(sources.get(place, -1), "") for place in range(len(best.cells))]
            before += number


def _store_rows(db: Database, rows: NumberedRows, header: Header) -> Part:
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


def _names(places: Iterable[int]) -> str:
    return ", ".join(f"c{place}" for place in places)


def _literal(path: Path) -> str:
    """DuckDB takes a path as a pattern."""
    return glob.escape(str(path.resolve()))
