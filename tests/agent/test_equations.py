"""Each equation of the paper against a small worked example."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from toy_data import MONDAY, grid_stops, write_dataset

from umsd.agents.city import City
from umsd.agents.city.gravity import service
from umsd.agents.dqn.replay import PRIORITY_EXPONENT, PRIORITY_FLOOR, PrioritisedReplay
from umsd.agents.extractor import GraphExtractor
from umsd.agents.extractor.updates import Updates, diffusion
from umsd_env.graph import observation_space

T = torch.tensor


def sigmoid(*values):
    return [1 / (1 + math.exp(-value)) for value in values]


def test_eq_4_to_6_diffuse_towards_alike_neighbours():
    card = T([[1.0, 0.0]])
    neighbours = T([[[1.0, 1.0], [1.0, 0.0], [-1.0, 0.0], [9.0, 9.0]]])  # gradients (0, 1), (0, 0), (-2, 0), (8, 9)
    attraction = T([[0.5, 0.3, 0.2, 0.0]])
    expected = [0.5 * 0.2 * math.exp(-4 / 2) * -2, 0.5 * 0.5 * math.exp(-1 / 2) * 1]
    assert diffusion(card, neighbours, attraction)[0].tolist() == pytest.approx(expected)
    assert diffusion(card, neighbours, attraction, literal=True)[0].tolist() == pytest.approx([-0.4, 0.5])


def worked_updates(literal):
    updates = Updates(literal, dimensions=2).requires_grad_(False)
    updates.w_u.weight.copy_(T([[0.0, 2.0], [0.0, 0.0]]))
    updates.w_p.weight.copy_(T([[0.0, 0.0], [3.0, 0.0]]))
    updates.h_b.copy_(T([1.0, -1.0]))
    for weight in [] if literal else updates.gates.parameters():
        weight.zero_()  # every gate is half open
    card, stop, area = T([1.0, 0.0]), T([0.0, 1.0]), T([0.0, 2.0])
    return updates.card(card, stop, T([0.0, 3.0])), updates.stop(stop, card), updates.area(area, stop)


def test_eq_7_9_and_10_to_the_letter():
    np.testing.assert_allclose(worked_updates(True), [sigmoid(3, 3), sigmoid(0, 4), sigmoid(1, 2)], rtol=1e-6)


def test_eq_7_9_and_10_gated_and_normalised():
    expected = [[0.8, 0.6], [0, 1], np.array([0.5, 2]) / math.hypot(0.5, 2)]
    np.testing.assert_allclose(worked_updates(False), expected, rtol=1e-6)


def test_eq_8_weighs_lines_and_times():
    pairs = np.array([3, 2]), np.array([2, 0]), np.array([20, 10.0]), np.array([10, np.nan])
    assert service(*pairs, metro_share=0.4, literal=True) == pytest.approx([6 / 16**2, 0])
    assert service(*pairs, metro_share=0.4, literal=False) == pytest.approx([12 / 16**2, 3 / 10**2])


@pytest.fixture
def folder(tmp_path):
    """Twelve stops in two rows. Trips east from stop 0 take 10 minutes on two lines, and north 5 minutes on one."""
    rows = [(0, 1, 10, "a"), (0, 1, 10, "b"), (0, 6, 5, "a")] * 10
    trips = pd.DataFrame(
        {
            "card_id": f"c{row % 4}",
            "board_time": MONDAY + pd.Timedelta(hours=row + 5),
            "board_stop": f"s{board}",
            "alight_time": MONDAY + pd.Timedelta(hours=row + 5, minutes=minutes),
            "alight_stop": f"s{alight}",
            "line": line,
        }
        for row, (board, alight, minutes, line) in enumerate(rows)
    )
    return write_dataset(tmp_path, trips, grid_stops(12))


def test_eq_8_falls_back_on_trips_and_stop_counts(folder):
    east, north = 3 / 10**2, 2 / 5**2
    typical = (east + north) / 2
    expected = [[0, 0, east / (east + typical), 0], [north / (north + typical), 0, 0, 0], [0, 0, 0, 0]]
    np.testing.assert_allclose(City.of(folder).attraction(T([0, 0, 0]), T([1, 6, 0])), expected, atol=1e-4)


def test_eq_8_counts_pois_and_times_unlinked_stops_by_distance(folder):
    (folder / "pois.csv").write_text("lat,lon,category\n" + "48.0,11.0075,shop\n" * 5)
    city = City.of(folder)
    assert city.mass[:3].tolist() == [1, 5, 1]
    near, far = city.attraction(T([5, 5]), T([4, 2]))[:, 3]
    assert 0 < far < near < 1


def test_neighbours_lie_in_their_direction(folder):
    north, south, east, west = City.of(folder).neighbours[1].tolist()
    assert (north[0], south, east[0], west[0]) == (7, [1, 1, 1], 2, 0)


def test_pooling_goes_from_stops_to_areas_to_the_card(folder):
    arrays = City.of(folder).arrays | {"stop_area": np.arange(12) // 2}
    extractor = GraphExtractor(observation_space(12), City(arrays)).requires_grad_(False)
    extractor.stop_table.copy_(torch.eye(12, 128))
    pooled = extractor.pool(T([0, 0, 0, 1]), T([0, 1, 2, 5]), T([3.0, 1.0, 1.0, 9.0]))
    expected = np.array([0.75 * math.log(5), 0.25 * math.log(5), math.log(2)])
    np.testing.assert_allclose(pooled[0, :3], expected / np.linalg.norm(expected), rtol=1e-6)
    np.testing.assert_allclose(pooled[1], np.eye(128)[5])


@pytest.mark.parametrize(
    ("by", "scores"), [("reward", [0, 0.6, 0, 0]), ("td", [-0.9, 0, 0.3, 0]), ("uniform", [1] * 4)]
)
def test_eq_2_and_3_set_the_odds_and_weights_undo_them(by, scores):
    space = observation_space(3)
    replay = PrioritisedReplay(4, space, space["weekday"], n_envs=4, by=by, seed=0)
    observation = {key: np.zeros((4, *box.shape)) for key, box in space.items()}
    infos = [{"true_stop": 0}] * 4
    replay.add(observation, observation, np.zeros(4), np.array([0, 0.6, 0, 0]), np.zeros(4), infos, {})
    replay.report_errors(np.arange(4), np.array([-0.9, 0, 0.3, 0]))
    batch = replay.draw(4000)
    odds = (np.abs(scores) + PRIORITY_FLOOR) ** PRIORITY_EXPONENT
    np.testing.assert_allclose(np.bincount(batch.slots) / 4000, odds / odds.sum(), atol=1e-3)
    np.testing.assert_allclose(np.bincount(batch.slots, batch.weights) / 4000, 0.25, atol=1e-3)
