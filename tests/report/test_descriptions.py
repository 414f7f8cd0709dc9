"""The words follow the figures."""

from dataclasses import replace

import numpy as np
import pytest
from toy_data import commuter_trips, grid_stops, write_dataset
from toy_structure import toy_structure

from umsd.evaluation.report import verdicts
from umsd.evaluation.report.contents import gather
from umsd_env.areas import build_areas
from umsd_env.data import DEFAULT_PERIODS, load_dataset


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    """Everyone lives in the west and works in the east, which are the two types and the two roles."""
    trips, rng = commuter_trips(days=3), np.random.default_rng(0)
    west, east = (np.strings.add("s", (6 * rng.integers(4, size=len(trips)) + column).astype(str)) for column in (0, 5))
    morning = trips.board_time.dt.hour < 12
    trips = trips.assign(board_stop=np.where(morning, west, east), alight_stop=np.where(morning, east, west))
    stops = grid_stops(24).query("index % 6 in (0, 5)")
    dataset = load_dataset(write_dataset(tmp_path_factory.mktemp("tides"), trips, stops))
    areas = build_areas(dataset)
    return gather(dataset, areas, toy_structure(dataset, areas, n_groups=2, periods=DEFAULT_PERIODS[:1]), {})


def west_then_east(contents, kind):
    finding = contents.findings.get(kind, "weekday")
    groups = sorted(finding.groups, key=lambda group: group.place.centre)
    return [contents.descriptions[finding.key][group.number] for group in groups]


def test_types_are_named_for_where_they_lie(contents):
    assert [description.title for description in west_then_east(contents, "type")] == ["West", "East"]


def test_roles_are_named_for_how_they_are_used(contents):
    homes, jobs = west_then_east(contents, "role")
    assert (homes.title, jobs.title) == ("Heavy morning departures", "Heavy morning arrivals")
    assert "typical of homes" in homes.text
    assert "typical of workplaces" in jobs.text


def test_unrecorded_alightings_are_not_read_as_departures(tmp_path):
    trips = commuter_trips(days=3, noise=1)
    trips.loc[trips.index % 3 > 0, ["alight_stop", "alight_time"]] = None
    dataset = load_dataset(write_dataset(tmp_path, trips, grid_stops(24)))
    areas = build_areas(dataset)
    contents = gather(dataset, areas, toy_structure(dataset, areas, n_groups=2, periods=DEFAULT_PERIODS[:1]), {})
    assert not any("boarding" in description.text for description in west_then_east(contents, "type"))


@pytest.mark.parametrize(("stability", "title"), [(0.8, "2 mobility types"), (0.3, "2 tentative mobility types")])
def test_the_headline_hedges_an_unstable_result(contents, stability, title):
    found = contents.structure["weekday"]
    scores = replace(found.scores, rows=(replace(found.scores["types"], stability=stability),))
    finding = replace(contents.findings.all[0], found=replace(found, scores=scores))
    assert verdicts.headline(contents.structure, replace(contents.findings, all=(finding,)), []).title.endswith(title)


@pytest.mark.parametrize(("agent", "claim"), [(0.6, "better than"), (0.51, "overlap"), (0.4, "worse than")])
def test_the_agent_is_called_better_only_beyond_the_intervals(agent, claim):
    precisions = {"umsd": agent, "markov": 0.5, "popularity": 0.1}
    rows = {name: {"precision": p, "precision_interval": [p - 0.01, p + 0.01]} for name, p in precisions.items()}
    summary = verdicts.prediction_summary(rows)
    assert claim in summary
    assert "Markov" in summary
