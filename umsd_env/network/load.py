"""Networks from and to files. The readers load only when they are needed."""

import os
from dataclasses import asdict, fields
from datetime import date
from pathlib import Path

from umsd_env.arrays import Array
from umsd_env.data.dataset import Dataset, Stops
from umsd_env.files import require_unused, staged, write_csv, write_manifest
from umsd_env.network.network import Network


def load_network(dataset: Dataset) -> Network | None:
    """The busiest day of the dataset's `gtfs.zip`, if it has one, on the dataset's stops."""
    path = dataset.file("gtfs.zip")
    if path is None:
        return None

    def read() -> dict[str, Array]:
        from umsd_env.data.read import folder_spelling
        from umsd_env.network.gtfs import read_feed

        network = read_feed(path, encoding=folder_spelling(dataset).encoding).network_on(dataset.stops)
        return {column.name: getattr(network, column.name) for column in fields(Network) if column.name != "stops"}

    return Network(dataset.stops, **dataset.cached("routes", read))


def read_network(gtfs: str | os.PathLike[str], day: date | str | None = None, encoding: str | None = None) -> Network:
    """One day's service in a GTFS zip or folder: the busiest day, unless `day` (YYYY-MM-DD) names another.

    Platforms are merged into their parent stations.
    """
    from umsd_env.network.gtfs import read_feed

    feed = read_feed(Path(gtfs).expanduser(), day, encoding=encoding)
    return feed.network_on(feed.stations)


def write_network(network: Network, out: str | os.PathLike[str], overwrite: bool = False) -> None:
    """Write `stops.csv`, which a dataset can use as it is, `lines.csv`, `line_stops.csv`, `links.csv` and a summary."""
    import pandas as pd

    out = Path(out).expanduser()
    require_unused(out, overwrite)
    ids, links, lines = network.stops.ids, network.links(), network.lines
    tables = {
        "lines": pd.DataFrame(
            [(line.id, line.name, line.mode, line.runs, len(line.stops)) for line in lines],
            columns=["line", "name", "mode", "runs", "stops"],
        ),
        "line_stops": pd.DataFrame(
            {
                "line": network.line_ids[network.call_line],
                "pattern": network.call_pattern,
                "runs": network.pattern_runs[network.call_pattern],
                "stop_id": ids[network.call_stop],
                "minutes": network.call_minutes.round(2),
            }
        ),
        "links": pd.DataFrame(asdict(links) | {"origin": ids[links.origin], "destination": ids[links.destination]}),
    }
    counts = {"stops": len(ids), "lines": len(lines), "runs": network.pattern_runs.sum(), "links": len(links.origin)}
    with staged(out) as folder:
        write_stops(folder / "stops.csv", network.stops)
        for name, table in tables.items():
            write_csv(folder / f"{name}.csv", table.round(2))
        write_manifest(folder / "network.json", {"date": str(network.day), **counts, "notes": network.notes})


def write_stops(path: Path, stops: Stops) -> None:
    """Write a dataset's `stops.csv`."""
    import pandas as pd

    columns = {"stop_id": stops.ids, "stop_name": stops.names, "stop_lat": stops.lat, "stop_lon": stops.lon}
    write_csv(path, pd.DataFrame(columns | {"mode": stops.modes}).round(7))
