from collections import Counter
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from toy_data import MONDAY, commuter_city, grid_stops, write_dataset

from umsd.agents.city import City
from umsd.agents.extractor import GraphExtractor
from umsd.agents.rivals import RIVALS, Frequency, Markov, Popularity
from umsd.agents.rivals.attention import Attention, AttentionNetwork, AttentionSettings
from umsd.agents.rivals.recurrent import GraphTul, Gru, RecurrentSettings
from umsd.agents.vec_env import make_vec_env
from umsd.evaluation.benchmark.task import Budget
from umsd.evaluation.benchmark.training import train
from umsd.evaluation.prediction import score
from umsd_env import Reward, UmsdError
from umsd_env.data import load_dataset
from umsd_env.graph import VisitGraph
from umsd_env.graph.visits import split_times

SMALL = RecurrentSettings(visits=6, size=32)


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    return load_dataset(commuter_city(tmp_path_factory.mktemp("city"), n_stops=12, n_cards=120, days=8))


@pytest.fixture(scope="module")
def by_the_clock(tmp_path_factory):
    """Visits at random hours, each to the stop of its quarter of the day: only the target's time tells where."""
    rng = np.random.default_rng(0)
    hours = 4 + rng.integers(0, 20, (40, 40)) + 24 * np.arange(40)
    trips = pd.DataFrame({"card_id": np.repeat(np.arange(40), 40), "board_stop": (hours.ravel() - 4) % 24 // 5})
    trips = trips.assign(
        board_time=MONDAY + pd.to_timedelta(hours.ravel(), "h"), board_stop="s" + trips.board_stop.astype(str)
    )
    return load_dataset(write_dataset(tmp_path_factory.mktemp("clock"), trips, grid_stops(4)))


def trained(rival, dataset, steps, seed=0, reward=Reward(), **rules):  # noqa: B008
    factory = resolve_name(RIVALS[rival]) if isinstance(rival, str) else rival
    return train(factory, dataset, seed, Budget(steps), reward, **rules)[0]


def test_frequency_and_markov_pick_a_commonest_stop(city):
    graph = VisitGraph(city)
    positions = graph.positions("train")[::5]
    observation = graph.observe(positions)
    guesses = zip(positions, Frequency(city).predict(observation)[0], Markov(city).predict(observation)[0], strict=True)
    for position, frequent, markov in guesses:
        first = graph.card_offsets[graph.card_at(position)]
        visits = Counter(graph.stop[first : position + 1])
        alike = [at for at in range(first, position) if graph.stop[at] == graph.stop[position]]
        moves = Counter(graph.stop[at + 1] for at in alike if graph.kind[at] == graph.kind[position]) or visits
        assert visits[frequent] == max(visits.values())
        assert moves[markov] == max(moves.values())


def test_popularity_counts_the_training_split_alone(city):
    late = city.trips.board_time >= split_times(city)[0]
    changed = city.with_trips(replace(city.trips, board_stop=np.where(late, 11, city.trips.board_stop)))
    graph = VisitGraph(changed)
    commonest = np.bincount(graph.stop[graph.time < split_times(city)[0]]).argmax()
    assert Popularity(changed).predict(graph.observe(0))[0] == commonest != np.bincount(graph.stop).argmax()


def test_a_counting_rival_matches_another_datasets_stops_by_id(city, tmp_path):
    trips = pd.read_csv(city.folder / "trips.csv")
    reordered = load_dataset(write_dataset(tmp_path / "later", trips, grid_stops(14)[::-1]))
    assert score(Popularity(city), reordered).summary()["mrr"] == score(Popularity(city), city).summary()["mrr"]
    renamed = replace(city, stops=replace(city.stops, ids=np.char.add("other ", city.stops.ids.astype(str))))
    with pytest.raises(UmsdError, match="none of the stops"):
        score(Markov(city), renamed)


@pytest.mark.parametrize(
    ("rival", "steps"),
    [(partial(Gru, settings=SMALL), 30_000), (partial(GraphTul, settings=SMALL), 30_000), (Attention, 8000)],
)
def test_a_neural_rival_learns_and_repeats_under_a_seed(city, rival, steps):
    assert score(trained(rival, city, steps), city).precision > 0.65
    first, again, other = (trained(rival, city, 512, seed) for seed in (0, 0, 1))
    assert np.array_equal(first.stop_embeddings(), again.stop_embeddings())
    assert not np.array_equal(first.stop_embeddings(), other.stop_embeddings())


def test_the_attention_loss_is_the_likelihood_of_its_predictions(city):
    graph, network = VisitGraph(city), AttentionNetwork(12, False, AttentionSettings()).eval()
    positions = graph.positions("train")[:50]
    observation, true = graph.observe(positions), torch.as_tensor(graph.stop[positions + 1]).long()
    with torch.no_grad():
        shares = network(observation)
        assert torch.allclose(shares.sum(1), torch.ones(50))
        assert torch.allclose(network.loss(observation, true), -shares[range(50), true].log().mean())


@pytest.mark.parametrize("rival", ["lightgbm", "linucb"])
def test_a_rival_on_the_shortlist_beats_markov(city, rival):
    assert score(trained(rival, city, 8000), city).precision > score(Markov(city), city).precision


def test_linucb_learns_from_the_reward_alone(city):
    assert score(trained("linucb", city, 8000, reward=lambda hit, km: 1.0 - hit), city).precision < 0.1


@pytest.mark.parametrize(
    ("rival", "steps"), [("lightgbm", 2000), ("linucb", 4000), ("attention", 6000), ("gru", 12_000), ("ppo", 20_000)]
)
def test_a_rival_uses_the_targets_time(by_the_clock, rival, steps):
    assert score(trained(rival, by_the_clock, steps, target_time=True), by_the_clock).precision > 0.6  # chance is 0.25


@pytest.mark.parametrize("rival", ["lightgbm", "attention"])
def test_the_targets_time_does_not_give_its_stop_away(city, rival):
    """With every test stop redrawn at random, nothing but a leak can beat chance."""
    trips, rng = city.trips, np.random.default_rng(0)
    redrawn = {
        column: np.where(times >= split_times(city)[1], rng.integers(12, size=len(trips)), getattr(trips, column))
        for column, times in (("board_stop", trips.board_time), ("alight_stop", trips.arrival))
    }
    noise = city.with_trips(replace(trips, **{column: stops.astype(np.int32) for column, stops in redrawn.items()}))
    agent = trained(rival, noise, 4000, target_time=True)
    assert score(agent, noise, "validation").precision > 0.65
    low, high = score(agent, noise).summary()["precision_interval"]
    assert low < 1 / 12 < high


def test_stock_ppo_passes_markov_on_real_data_from_the_reward_alone(real_data):
    data = load_dataset(real_data / "mibici")
    agent = trained("ppo", data, 150_000)
    assert score(agent, data).precision > score(Markov(data), data).precision + 0.01


@pytest.mark.parametrize(
    ("name", "steps", "least"),
    [
        ("dqn", 40_000, 0.4),
        ("qrdqn", 10_000, 0.6),
        ("a2c", 20_000, 0.7),
        ("ppo", 20_000, 0.7),
        ("maskable_ppo", 20_000, 0.7),
        ("recurrent_ppo", 10_000, 0.6),
    ],
)
def test_a_stock_algorithm_learns_on_its_view(city, name, steps, least):
    summary = score(trained(name, city, steps), city).summary()
    assert summary["precision"] > least
    assert (summary["mrr"] is None) == (name == "recurrent_ppo")


@pytest.mark.parametrize("algorithm", [DQN, PPO, A2C, QRDQN, MaskablePPO, RecurrentPPO])
def test_a_stock_algorithm_runs_on_the_default_spaces_and_is_scored_as_it_is(city, algorithm):
    policy = "MultiInputLstmPolicy" if algorithm is RecurrentPPO else "MultiInputPolicy"
    sizes = {"buffer_size": 256} if algorithm in (DQN, QRDQN) else {"n_steps": 8}
    model = algorithm(policy, make_vec_env(city, 8), seed=0, **sizes)
    model.set_logger(Logger(None, []))
    before = model.policy.parameters_to_vector()
    assert not np.array_equal(model.learn(128).policy.parameters_to_vector(), before)
    assert len(score(model, city).hit) == len(VisitGraph(city).positions("test"))


def test_the_graph_extractor_learns_inside_ppo(city):
    extractor = {"features_extractor_class": GraphExtractor, "features_extractor_kwargs": {"city": City.of(city)}}
    settings = {"gamma": 0, "n_steps": 4, "batch_size": 256, "n_epochs": 2, "learning_rate": 3e-3}
    model = PPO("MultiInputPolicy", make_vec_env(city), policy_kwargs=extractor, seed=0, **settings)
    model.set_logger(Logger(None, []))
    assert score(model.learn(12_000), city).precision > 2 * score(Popularity(city), city).precision


def test_a_model_is_scored_on_the_normalised_observations_that_it_learned_on(city):
    envs = VecNormalize(make_vec_env(city, 8, seed=0, view="candidates"))
    model = PPO("MlpPolicy", envs, n_steps=8, seed=0)
    model.set_logger(Logger(None, []))
    model.learn(128)

    def hits(prepare):
        by_hand = SimpleNamespace(
            view="candidates", predict=lambda seen: model.predict(prepare(seen), deterministic=True)
        )
        return score(by_hand, city).hit.tolist()

    assert score(model, city).hit.tolist() == hits(envs.normalize_obs) != hits(np.asarray)


def test_a_model_on_reshaped_observations_is_told_so(city):
    with pytest.raises(UmsdError, match="wrapper has reshaped"):
        score(PPO("MlpPolicy", VecFrameStack(make_vec_env(city, 8, view="candidates"), 2)), city)


def test_a_model_that_learned_outside_the_task_is_not_ranked(city):
    def on_the_test_split(task):
        model = PPO("MlpPolicy", make_vec_env(city, 8, view="candidates", split="test"), n_steps=8)
        model.set_logger(Logger(None, []))
        return model

    with pytest.raises(UmsdError, match="not the task's"):
        trained(on_the_test_split, city, 64)
