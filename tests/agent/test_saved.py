"""A saved agent: its files, what they reveal, and its use on later data."""

import json

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from toy_data import commuter_city, commuter_trips, grid_stops, write_dataset

import umsd
from umsd.agents.city import City
from umsd.agents.rivals import Markov
from umsd.evaluation.prediction import score
from umsd.training.train import train_agent
from umsd_env import ENV_ID, UmsdError


def test_a_saved_agent_predicts_the_same(agent, observations, tmp_path):
    agent.save(tmp_path)
    loaded = umsd.load_agent(tmp_path)
    np.testing.assert_array_equal(loaded.q_values(observations), agent.q_values(observations))
    assert (loaded.record(), loaded.settings) == (agent.record(), agent.settings)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("agent.npz", lambda data: data[: len(data) // 2], "cut short"),
        ("agent.json", lambda data: data[:20], "damaged"),
        ("agent.json", lambda data: json.dumps(json.loads(data) | {"format_version": 99}).encode(), "Upgrade umsd"),
        ("agent.json", lambda data: data.replace(b'"gamma"', b'"gama"'), "damaged"),
    ],
)
def test_a_damaged_agent_is_named(agent, tmp_path, name, damage, message):
    agent.save(tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(UmsdError, match=message):
        umsd.load_agent(tmp_path)


def test_an_agent_without_its_areas_is_damaged(agent, tmp_path):
    agent.save(tmp_path)
    arrays = dict(np.load(tmp_path / "agent.npz"))
    del arrays["weights/features_extractor.areas"]
    np.savez(tmp_path / "agent.npz", **arrays)
    with pytest.raises(UmsdError, match="damaged"):
        umsd.load_agent(tmp_path)


def test_no_table_shows_what_nine_cards_did(tmp_path):
    """Nine more cards ride daily between two stops that nobody else uses, or else stay at the first."""
    crowd = commuter_trips(n_cards=600, n_stops=12, days=4, noise=0)
    few = commuter_trips(n_cards=9, n_stops=12, days=4).assign(card_id=lambda trips: "few" + trips.card_id)
    one, other = (
        City.of(
            write_dataset(
                tmp_path / end, pd.concat([crowd, few.assign(board_stop="s12", alight_stop=end)]), grid_stops(14)
            )
        )
        for end in ("s12", "s13")
    )
    assert one.next_shares.any()
    assert len(one.link_keys) > 0
    for name in ("next_stops", "next_shares", "popularity", "link_keys", "link_service", "minutes_per_km", "n_moves"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), name)


def test_the_record_counts_real_cards_and_holds_nothing_of_under_ten(tmp_path):
    record = train_agent(commuter_city(tmp_path / "few", n_cards=9), max_steps=2048).record()
    assert (record["curve"], record["cards"]) == ([], None)
    trips = pd.concat([commuter_trips(n_cards=12), commuter_trips(n_cards=5, seed=1).assign(card_id="")])
    assert train_agent(write_dataset(tmp_path, trips, grid_stops(24)), max_steps=2048).record()["cards"] == 12


def test_stops_in_another_order_give_the_same_guesses(city, agent, tmp_path):
    shuffled = write_dataset(tmp_path, commuter_trips(noise=0.2), grid_stops(24).sample(frac=1, random_state=0))
    assert score(agent, shuffled).hit.mean() == pytest.approx(score(agent, city).hit.mean(), abs=0.005)


def test_a_new_stop_starts_from_its_neighbours_and_a_closed_one_goes(agent, tmp_path):
    trips = commuter_trips(noise=0.2, seed=1).replace("s3", "s25")
    later = umsd.load_dataset(write_dataset(tmp_path, trips, grid_stops(26).drop([3, 24])))
    moved, before = agent.for_stops(later), agent.stop_embeddings()
    assert (moved.city.stop_ids.tolist(), agent.city.n_stops) == (later.stops.ids.tolist(), 24)
    np.testing.assert_allclose(moved.stop_embeddings()[-1], before[[18, 19, 20]].mean(0), atol=1e-6)
    np.testing.assert_array_equal(moved.stop_embeddings()[3], before[4])
    assert score(agent, later, "all").precision > score(Markov(later), later, "all").precision


@pytest.mark.parametrize(
    "stops",
    [grid_stops(24, lat=40), grid_stops(24).assign(stop_lat=lambda stops: stops.stop_lat.to_numpy()[::-1])],
    ids=["elsewhere", "another layout"],
)
def test_another_city_with_the_same_ids_is_refused(agent, tmp_path, stops):
    with pytest.raises(UmsdError, match="stand elsewhere"):
        score(agent, write_dataset(tmp_path, commuter_trips(n_cards=12), stops))


def test_other_ids_and_observations_are_refused(agent, tmp_path):
    renamed = (
        table.replace("^s(?=\\d)", "x", regex=True)
        for table in (commuter_trips(n_cards=12, n_stops=12), grid_stops(12))
    )
    other = write_dataset(tmp_path, *renamed)
    with pytest.raises(UmsdError, match="only 0 of its 12 stop ids"):
        score(agent, other)
    with pytest.raises(UmsdError, match="other stops"):
        agent.predict(gym.make(ENV_ID, data=other).reset()[0])
