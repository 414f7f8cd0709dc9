from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from umsd_env import UmsdError
from umsd_env.simulator import PRESETS, simulate
from umsd_env.simulator.raw import write_raw

SCALE = 0.2


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return write_raw(tmp_path_factory.mktemp("plain"), scale=SCALE)


@pytest.fixture(scope="module")
def tides(tmp_path_factory):
    return write_raw(tmp_path_factory.mktemp("tides"), "tides", scale=SCALE)


def read(path):
    return pd.read_csv(path, engine="pyarrow")


def gtfs(folder, name):
    with ZipFile(folder / "gtfs.zip") as archive:
        return pd.read_csv(archive.open(f"{name}.txt"))


def test_the_truth_is_the_dataset_of_the_same_seed(plain, tmp_path):
    trips = pd.read_parquet(simulate(tmp_path, scale=SCALE) / "trips.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(plain / "truth.parquet").drop(columns="row"), trips)


def test_taps_hide_what_a_fare_system_does_not_know(plain):
    taps, truth = read(plain / "taps.csv"), pd.read_parquet(plain / "truth.parquet")
    boarding, metro = taps.iloc[truth.row].reset_index(drop=True), truth.line.str.startswith("M")
    assert ((boarding.card_id == truth.card_id) & (boarding.time == truth.board_time)).all()
    assert (boarding.kind == np.where(metro, "entry", "bus")).all()
    assert (boarding.stop_id == truth.board_stop)[metro].all()
    assert taps.stop_id[taps.kind == "bus"].isna().all()
    assert 0.95 < (taps.kind == "exit").sum() / metro.sum() < 1.01
    assert (taps.kind == "bus").sum() > (~metro).sum()


def test_a_bus_reports_from_near_the_stop_where_it_is_tapped(plain):
    pings, truth = read(plain / "vehicles.csv"), pd.read_parquet(plain / "truth.parquet")
    gaps = pings.groupby("vehicle_id").time.diff().dt.total_seconds().dropna()
    assert (gaps.between(20, 60) | (gaps > 3600)).all()
    taps = read(plain / "taps.csv").iloc[truth.row].assign(stop_id=truth.board_stop.to_numpy()).query("kind == 'bus'")
    taps = taps.merge(gtfs(plain, "stops")).sort_values("time")
    near = pd.merge_asof(taps, pings.sort_values("time"), on="time", by="vehicle_id", direction="nearest")
    plane = PRESETS["small"].centre
    metres = np.hypot(*(plane.to_xy(near.lat, near.lon) - plane.to_xy(near.stop_lat, near.stop_lon)).T)
    assert 10 < np.median(metres) < 30
    assert np.quantile(metres, 0.95) < 150


def test_tides_taps_fall_within_their_vehicles_stop_visits(tides):
    truth, visits = pd.read_parquet(tides / "truth.parquet"), read(tides / "stop_visits.csv")
    taps = read(tides / "fare_transactions.csv")
    assert taps.transaction_id.is_unique
    assert not visits.duplicated(["service_date", "trip_id_performed", "trip_stop_sequence"]).any()
    assert (visits.groupby("vehicle_id").actual_departure_time.shift() >= visits.actual_arrival_time).sum() == 0
    taps = taps.iloc[truth.row].assign(true_stop=truth.board_stop.to_numpy()).dropna(subset="vehicle_id")
    during = pd.merge_asof(
        taps.drop(columns="stop_id").sort_values("event_timestamp"),
        visits.sort_values("actual_arrival_time"),
        left_on="event_timestamp",
        right_on="actual_arrival_time",
        by="vehicle_id",
    )
    assert ((during.stop_id == during.true_stop) & (during.event_timestamp <= during.actual_departure_time)).all()
    calls = gtfs(tides, "stop_times").set_index(["trip_id", "stop_sequence"]).stop_id
    scheduled = calls[pd.MultiIndex.from_frame(during[["trip_id_scheduled", "trip_stop_sequence"]])]
    assert (scheduled.to_numpy() == during.true_stop).all()


def test_an_unknown_style_is_refused(tmp_path):
    with pytest.raises(UmsdError, match="plain or tides"):
        write_raw(tmp_path, "szt")
