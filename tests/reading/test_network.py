import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from toy_data import MONDAY, write_dataset
from toy_feed import XY, degrees, feed_tables, stop_times, write_feed
from typer.testing import CliRunner

from umsd.cli import app
from umsd_env import UmsdError
from umsd_env.data import load_dataset
from umsd_env.network import load_network, read_network

TABLES = feed_tables()


@pytest.fixture
def read(tmp_path):
    def read(day=None, folder="", **tables):
        tables = {f"{name}.txt": text for name, text in tables.items()}
        return read_network(write_feed(tmp_path / "feed.zip", tables, folder), day)

    return read


def links_of(network):
    links, ids = network.links(), network.stops.ids
    terms = np.column_stack([links.bus_lines, links.metro_lines, links.bus_minutes, links.metro_minutes])
    pairs = zip(ids[links.origin], ids[links.destination], np.nan_to_num(terms, nan=-1).round(1), strict=True)
    return {f"{origin} {destination}": tuple(values.tolist()) for origin, destination, values in pairs}


def test_stations_lines_and_links(read):
    network = read()
    assert str(network.day) == "2024-03-04"
    assert network.stops.ids.tolist() == list(XY)
    assert network.stops.modes.tolist() == ["bus"] * 12 + ["metro"] * 3
    assert [(line.name, line.mode, line.runs) for line in network.lines] == [("1", "bus", 2), ("M", "metro", 1)]
    assert network.stops.ids[network.lines[1].stops].tolist() == ["m0", "m1", "m2"]
    links = links_of(network)
    assert len(links) == 15 + 15 + 3
    assert links["a1 a4"] == (1, 0, 6, -1)
    assert links["m0 m2"] == (0, 1, -1, 6)


def test_links_count_each_line_once_and_take_the_fastest(read):
    network = read(
        routes=TABLES["routes.txt"] + "express,X,702\ntram,T,900\n",
        trips=TABLES["trips.txt"] + "r1,week,short\nexpress,week,x\ntram,week,NA\n",
        stop_times=TABLES["stop_times.txt"]
        + stop_times("short", "a0 a1 a2", 2)
        + stop_times("x", "a0 a2 a0", 3, start=23 * 60 + 58)
        + stop_times("NA", "a0 a2", 5),
    )
    assert links_of(network)["a0 a2"] == (2, 1, 3, 5)
    assert "a0 a0" not in links_of(network)
    assert network.stops.modes[0] == "tram"


def test_blank_times_are_interpolated_by_distance(read):
    rows = "east,23:55:00,,a0,1\neast,,,a1,5\neast,,00:05:00,a5,20\n"
    assert links_of(read(stop_times=TABLES["stop_times.txt"].splitlines(True)[0] + rows))["a0 a1"] == (1, 0, 2, -1)


def test_frequencies_multiply_runs(read):
    bands = "trip_id,start_time,end_time,headway_secs\nnorth,06:00:00,07:00:00,600\nnorth,23:30:00,24:15:00,1200\n"
    assert read(frequencies=bands).lines[1].runs == 6 + 3


def test_calendar_dates_add_and_remove_days(read):
    dates = "service_id,date,exception_type\nweek,20240304,2\nweek,20240303,1\n"
    assert str(read(calendar_dates=dates).day) == "2024-03-03"
    assert [line.name for line in read("2024-03-04", calendar_dates=dates).lines] == ["M"]
    assert [line.name for line in read(calendar=None, calendar_dates=dates).lines] == ["1"]


def test_what_is_left_out_is_counted(read):
    network = read(
        stops=TABLES["stops.txt"] + "null,,0,0,0,\n",
        trips=TABLES["trips.txt"].replace("week,west", "WEEK,west") + "r1,never,ghost\n",
        stop_times=TABLES["stop_times.txt"] + stop_times("orphan", "a0 b0", 1),
    )
    assert links_of(network) == links_of(read())
    assert [note.split()[4:6] for note in network.notes] == [["1", "stops"], ["1", "trips"], ["1", "trips"]]


def test_a_nested_folder_with_mac_litter_a_bom_and_empty_files(read, tmp_path):
    path = write_feed(tmp_path / "mac.zip", {"stops.txt": "\ufeff" + TABLES["stops.txt"], "frequencies.txt": ""}, "g/")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/g/._stops.txt", b"\0\5\x16\7")
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path / "folder")
    assert links_of(read_network(path)) == links_of(read_network(tmp_path / "folder")) == links_of(read())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"day": "2025-01-01"}, "2025-01-01 is outside the feed feed.zip, which runs from 2024-03-02 to 2024-03-31"),
        ({"day": "1/3/2024"}, "YYYY-MM-DD"),
        ({"routes": None}, "has no routes.txt"),
        ({"calendar": None}, "no calendar.txt or calendar_dates.txt"),
        ({"stop_times": TABLES["stop_times.txt"] + "east,,,zz,9\n"}, "line 17: stop_id 'zz' is not in stops.txt"),
        ({"stop_times": TABLES["stop_times.txt"] + "east,8h,,a0,9\n"}, "arrival_time '8h' is not a time"),
        ({"trips": TABLES["trips.txt"] + "r9,week,t\n"}, "route_id 'r9'"),
        ({"trips": "route_id,service_id,trip_id\n"}, "has no trips"),
        ({"stops": TABLES["stops.txt"].replace("stop_lat,stop_lon", "stop_lon,stop_lat")}, "swapped"),
        ({"frequencies": "trip_id,start_time,end_time,headway_secs\neast,6:00:00,7:00:00,0\n"}, "headway_secs"),
    ],
)
def test_a_fault_gets_a_message(read, change, message):
    with pytest.raises(UmsdError, match=message):
        read(**change)


def test_a_dataset_finds_its_stops_in_the_feed_by_id_station_or_position(tmp_path):
    places = {"m2": XY["m2"], "m0": XY["m0"], "mine": (2560, 2110), "a0": XY["a0"]}
    stops = pd.DataFrame([(stop, *degrees(*xy).split(",")) for stop, xy in places.items()])
    trips = pd.DataFrame({"card_id": ["c"], "board_time": MONDAY, "board_stop": "a0"})
    write_dataset(tmp_path, trips, stops.set_axis(["stop_id", "stop_lat", "stop_lon"], axis=1))
    assert load_network(load_dataset(tmp_path)) is None
    write_feed(tmp_path / "gtfs.zip")
    assert [line.stops.tolist() for line in load_network(load_dataset(tmp_path)).lines] == [[1, 2, 0]]


def test_the_command_writes_stops_that_a_dataset_can_use(tmp_path):
    feed = write_feed(tmp_path / "f.zip", {name: text.replace("a0", "=a0") for name, text in TABLES.items()})
    result = CliRunner().invoke(app, ["network", str(feed), "--date", "2024-03-05", "--out", str(tmp_path / "out")])
    assert "15 stops, 2 lines, 3 runs on 2024-03-05" in result.output
    assert json.loads((tmp_path / "out/network.json").read_text())["links"] == 33
    assert "\n'=a0," in (tmp_path / "out/stops.csv").read_text()
    (tmp_path / "out/trips.csv").write_text("card_id,board_time,board_stop\nc,2024-03-05 08:00:00,=a0\n")
    assert load_dataset(tmp_path / "out").stops.ids[0] == "=a0"


@pytest.mark.parametrize(("name", "stops"), [("cairns", 416), ("for", 209), ("poa", 4207)])
def test_real_feeds_load(real_data, name, stops):
    network = read_network(real_data / f"gtfs/{name}_gtfs.zip")
    assert len(network.stops) == stops
    assert 10 < np.median(network.links().bus_minutes) < 30
