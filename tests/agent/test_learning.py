"""Learning happens, and each link of the method carries load: cut one, and a test here fails."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import VecEnvWrapper
from toy_data import MONDAY, commuter_city, commuter_trips, grid_stops, write_dataset

from umsd.agents.city import City
from umsd.agents.rivals import Markov
from umsd.agents.settings import AGENTS
from umsd.agents.vec_env import make_vec_env
from umsd.evaluation.prediction import score
from umsd.training.early_stopping import EarlyStopper
from umsd.training.start import start_vectors
from umsd.training.train import start_agent, train_agent
from umsd_env import Reward
from umsd_env.areas import build_areas
from umsd_env.data import load_dataset
from umsd_env.graph import VisitGraph
from umsd_env.graph.visits import ALIGHTING

STEPS = 16_384
DISTANCE_ALONE = Reward(lambda_d=1, lambda_p=0)


class ShuffledRewards(VecEnvWrapper):
    rng = np.random.default_rng(0)

    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observations, rewards, ended, infos = self.venv.step_wait()
        return observations, self.rng.permutation(rewards), ended, infos


class NoTrueStop(ShuffledRewards):
    def step_wait(self):
        observations, rewards, ended, infos = self.venv.step_wait()
        return observations, rewards, ended, [info | {"true_stop": None} for info in infos]


def test_the_agent_is_a_dqn_that_learns_past_markov(city, agent):
    assert isinstance(agent, DQN)
    assert score(agent, city).precision > score(Markov(city), city).precision > score(start_agent(city), city).precision


def test_on_mibici_it_passes_markov_only_with_its_own_rewards(real_data):
    data = load_dataset(real_data / "mibici")
    agents = [
        start_agent(data, env=wrap(make_vec_env(data, 2048))).learn(20_480) for wrap in (NoTrueStop, ShuffledRewards)
    ]
    true, shuffled, markov = (score(one, data, max_targets=15_000).precision for one in (*agents, Markov(data)))
    assert true > markov > shuffled


def test_a_reward_for_distance_alone_moves_its_guess_to_the_middle(tmp_path):
    """From stop 0, 22% of the cards go to the far stop 59, and the rest to the six stops around stop 14."""
    rng = np.random.default_rng(0)
    ends = rng.choice([59, 8, 13, 15, 20, 9, 19], 3000, p=[0.22, *[0.13] * 6])
    times = MONDAY + pd.to_timedelta(np.arange(3000) * 30, "s")
    trips = pd.DataFrame({"card_id": range(3000), "board_time": times, "board_stop": "s0"})
    folder = write_dataset(tmp_path, trips.assign(alight_stop=[f"s{end}" for end in ends]), grid_stops(60))
    hits, near = (
        score(train_agent(folder, reward=r, max_steps=STEPS), folder).summary() for r in (None, DISTANCE_ALONE)
    )
    assert hits["precision"] > near["precision"] + 0.05
    assert near["distance_similarity"] > hits["distance_similarity"] + 0.03


@pytest.fixture(scope="module")
def explorers(tmp_path_factory):
    """Each card boards anywhere in the first two rows of stops, and alights in its own one of two scattered sets."""
    rng = np.random.default_rng(0)
    sets = 12 + rng.permutation(24).reshape(2, 12)
    rows = [
        (card, MONDAY + pd.Timedelta(days=day, hours=8, seconds=card), f"s{rng.integers(12)}", f"s{stop}")
        for card in range(1500)
        for day, stop in enumerate(rng.choice(sets[card % 2], 5))
    ]
    trips = pd.DataFrame(rows, columns=["card_id", "board_time", "board_stop", "alight_stop"])
    return load_dataset(write_dataset(tmp_path_factory.mktemp("explorers"), trips, grid_stops(36)))


@pytest.fixture(scope="module")
def new_stop_mrr(explorers):
    def measure(name):
        settings = replace(AGENTS[name], batch_size=256)
        scored = score(start_agent(explorers, settings).learn(STEPS), explorers)
        return scored.rank_credits["mrr"][scored.new_stop & (scored.kind == ALIGHTING)].mean()

    return measure, measure("umsd")


@pytest.mark.parametrize("ablation", ["no_pooling", "no_embeddings", "reward_only"])
def test_new_stops_are_found_by_pooled_embeddings_that_learned_from_moves(new_stop_mrr, ablation):
    measure, full = new_stop_mrr
    assert full > 1.15 * measure(ablation)


def test_shuffled_rewards_teach_it_nothing(tmp_path):
    """Each card goes round five stops, so its next one is the one that it has not seen for longest."""
    rng = np.random.default_rng(0)
    rows = [
        (card, MONDAY + pd.Timedelta(hours=5 * visit + card % 5), f"s{stop}")
        for card in range(200)
        for visit, stop in enumerate(np.tile(rng.permutation(24)[:5], 6))
    ]
    folder = write_dataset(
        tmp_path, pd.DataFrame(rows, columns=["card_id", "board_time", "board_stop"]), grid_stops(24)
    )
    true, shuffled = (
        score(start_agent(folder, env=wrap(make_vec_env(folder, 512))).learn(8192), folder).precision
        for wrap in (NoTrueStop, ShuffledRewards)
    )
    assert true > 0.95 > 0.7 > shuffled


def test_the_supervised_agent_needs_no_reward(city):
    agent = train_agent(city, "supervised", env=ShuffledRewards(make_vec_env(city, 2048)), max_steps=STEPS)
    assert score(agent, city).precision > 0.75


def test_the_paper_stores_its_states_which_do_not_say_who_travels(city, observations):
    agent = train_agent(city, "paper", max_steps=8192)
    states, following = (
        stored["h_con"][:3] for stored in (agent.replay_buffer.observations, agent.replay_buffer.next_observations)
    )
    assert not np.allclose(states[0], following[0])
    np.testing.assert_array_equal(states[1:], following[:-1])
    assert len(set(agent.predict(observations, deterministic=True)[0])) == 1
    assert agent.stop_embeddings().std(0).mean() < start_agent(city, "paper").stop_embeddings().std(0).mean() / 5


def test_each_ablation_changes_what_is_learned(city, observations):
    full = start_agent(city).learn(6144).q_values(observations)
    for name in ("no_anisotropy", "no_transd", "no_priority"):
        assert AGENTS[name].name == name
        assert not np.allclose(full, start_agent(city, name).learn(6144).q_values(observations), atol=1e-4)


def test_the_reward_alone_reaches_w_u_w_p_and_the_stop_vectors(city):
    agent = start_agent(city, "reward_only").learn(2048)
    batch, extractor = agent.replay_buffer.draw(512), agent.extractor
    agent._loss(extractor.state(batch.observations), batch)[0].mean().backward()
    updates = extractor.updates
    for weight in (updates.w_u.weight, updates.w_p.weight, updates.h_b, extractor.stops.vectors):
        assert weight.grad.abs().sum() > 0


def test_values_bootstrap_over_the_rest_of_the_chain(city):
    """A morning boarding has three steps of its day to go; an evening boarding has one."""
    settings = replace(AGENTS["umsd"], gamma=1.0, target_rate=0.2, batch_size=128)
    agent, graph = start_agent(city, settings).learn(24_576), VisitGraph(city)
    observations = graph.observe(graph.positions("train"))
    values, boarded = agent.q_values(observations).max(1), observations["kinds"][:, -1] == 1
    morning = observations["hour"][:, 0] < 12
    assert values[boarded & ~morning].mean() == pytest.approx(0.6 * 0.8, abs=0.12)
    assert values[boarded & morning].mean() == pytest.approx(3 * 0.6 * 0.8, abs=0.3)


def test_sampled_actions_suffice_in_a_large_city(tmp_path):
    assert score(train_agent(commuter_city(tmp_path, n_stops=900), max_steps=STEPS), tmp_path).precision > 0.75


def test_the_targets_time_helps_and_gives_no_test_stop_away(tmp_path):
    """A card's second stop is one of its two usual ones, by whether it comes within the hour or in the evening."""
    rng, rows = np.random.default_rng(0), []
    for card in range(100):
        home, soon, late = rng.permutation(24)[:3]
        for day in range(20):
            stop, hour = (soon, 9) if rng.random() < 0.5 else (late, 19)
            visits = ((home, 8), (stop, hour)) if day < 18 else ((rng.integers(24), 8), (rng.integers(24), hour))
            rows += [(card, MONDAY + pd.Timedelta(days=day, hours=at), f"s{where}") for where, at in visits]
    trips = pd.DataFrame(rows, columns=["card_id", "board_time", "board_stop"])
    trips["split"] = pd.cut(
        (trips.board_time - MONDAY).dt.days, [-1, 15, 17, 20], labels=["train", "validation", "test"]
    )
    folder = write_dataset(tmp_path, trips, grid_stops(24))
    agent = train_agent(folder, target_time=True, max_steps=STEPS)
    assert score(agent, folder, "validation").precision > 0.9  # 0.75 is the most without the time
    assert score(agent, folder).precision < 2 / 24


def test_the_seed_decides_the_result_and_test_data_does_not(city, observations):
    trips = city.trips[np.arange(len(city.trips))]
    trips.board_stop[trips.board_time > np.quantile(trips.board_time, 0.81)] = 0
    first, again, other = (
        train_agent(data, seed=seed, max_steps=4096).q_values(observations)
        for data, seed in ((city, 0), (city.with_trips(trips), 0), (city, 1))
    )
    np.testing.assert_array_equal(again, first)
    assert not np.array_equal(other, first)


@pytest.mark.parametrize(("min_steps", "last"), [(0, 40_000), (45_000, 52_000)])
def test_the_stopper_stops_after_checks_without_a_gain_and_keeps_the_best_weights(min_steps, last):
    network, scores = torch.nn.Linear(1, 1).requires_grad_(False), iter([0.1, 0.5, 0.4, 0.3, 0.2])
    with EarlyStopper(scores.__next__, network, patience=2, min_steps=min_steps) as stopper:
        for steps in range(1000, 10**6, 1000):
            network.bias.fill_(steps)
            if not stopper.keep_going(steps):
                break
    assert (steps, network.bias.item()) == (last, 20_000)


def test_training_keeps_its_best_check(tmp_path):
    trips = commuter_trips(n_cards=60, noise=0)
    late = trips.board_time > trips.board_time.quantile(0.69)
    trips.loc[late, "board_stop"] = trips.alight_stop  # habits break, so learning them does harm
    folder = write_dataset(tmp_path, trips, grid_stops(24))
    agent = train_agent(folder, max_steps=24_000)
    best = max(check["mrr"] for check in agent.curve)
    assert score(agent, folder, "validation").summary()["mrr"] == pytest.approx(best, abs=2e-3)


def test_transd_brings_a_community_together_and_translates_stops_to_areas(city):
    areas = build_areas(city)
    stops, area_vectors, belongs_to = start_vectors(city, areas, City.of(city).n_areas, AGENTS["umsd"], seed=0)
    apart, same = torch.cdist(stops, stops), torch.arange(24)[:, None] // 8 == torch.arange(24) // 8
    assert apart[same & (apart > 0.01)].mean() < apart[~same].mean()
    to_areas = torch.cdist(stops + belongs_to, area_vectors)
    assert to_areas[np.arange(24), areas.stop_area.copy()].mean() < 0.9 * to_areas.mean()
