"""The quick forms of sampling, stepping and measuring against plain ones."""

import numpy as np
import pytest
import torch
from stable_baselines3.common.vec_env import VecMonitor

from umsd.agents.city.distances import distance_table
from umsd.agents.dqn.optimizers import MOMENTUM, NEWTON_SCHULZ_STEPS, WEIGHT_DECAY, Muon
from umsd.agents.extractor.layers import Scaler
from umsd.agents.vec_env import make_vec_env
from umsd.training.train import start_agent
from umsd_env import UmsdError


@pytest.mark.parametrize("shape", [(8, 32), (64, 27)])
def test_muon_steps_as_torchs_does(shape):
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.ones(shape)) for _ in range(2))
    options = {"momentum": MOMENTUM, "ns_steps": NEWTON_SCHULZ_STEPS, "adjust_lr_fn": "match_rms_adamw"}
    optimizers = Muon([ours], 0.1), torch.optim.Muon([theirs], 0.1, WEIGHT_DECAY, **options)
    for gradient in torch.randn(5, *shape):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - theirs.mean()).norm()


def test_exploring_draws_from_the_probabilities_and_otherwise_takes_the_best(agent, observations):
    network, rng = agent.q_net_target, np.random.default_rng(0)
    row = agent.probabilities(observations).max(1).argmin()
    copies = {key: column[[row] * 4000] for key, column in observations.items()}
    with torch.no_grad():
        drawn = network.head.explore(network.features_extractor.state(copies), 1, rng)
        greedy = network.head.explore(network.features_extractor.state(observations), 0, rng)
    assert np.bincount(drawn, minlength=24) / 4000 == pytest.approx(agent.probabilities(observations)[row], abs=0.025)
    np.testing.assert_array_equal(greedy, agent.predict(observations, deterministic=True)[0])


def test_the_odds_of_a_stop_are_those_of_its_probability(agent, observations):
    network, chosen = agent.q_net_target, torch.arange(300) % 24
    with torch.no_grad():
        odds = network.head.odds(network.features_extractor.state(observations), chosen)
    expected = agent.probabilities(observations)
    assert odds.chosen.sigmoid().numpy() == pytest.approx(expected[np.arange(300), chosen], abs=1e-5)
    assert odds.best.sigmoid().numpy() == pytest.approx(expected.max(1), abs=1e-5)


def test_the_distance_table_holds_each_anchors_distances():
    rng = np.random.default_rng(0)
    xy, anchors, stops = rng.random((9, 2), np.float32), rng.integers(9, size=(5, 4)), rng.permutation(9)[:6]
    table, rows = distance_table(xy, anchors, stops)
    km = np.linalg.norm(xy[anchors, None] - xy[stops], axis=-1)
    np.testing.assert_allclose(table[rows], np.concatenate([0.1 / (0.1 + km), 1 + km], 1), rtol=1e-5)


def test_training_centres_and_scales_the_features_once(city):
    agent = start_agent(city).learn(10_240)
    scaler = agent.q_net.head.edge_scaler
    features = agent.extractor.state(agent.replay_buffer.draw(2000).observations).graph.edge_features
    assert scaler(features).mean(0).abs().max() < 0.3 < features.mean(0).max()
    assert Scaler.SPREAD / 2 < scaler(features).std(0).median() < Scaler.SPREAD
    scale = scaler.scale.clone()
    assert agent.learn(2048).q_net.head.edge_scaler.scale.equal(scale)


@pytest.mark.parametrize("key", ["stops", "kinds", "hours_ago", "top_stops", "after_hour_counts"])
def test_reshaped_observations_never_reach_the_compiled_code(agent, observations, key):
    with pytest.raises(UmsdError, match="shapes"):
        agent.predict(observations | {key: observations[key][:, 1:]})


def test_episodes_are_recorded_as_by_sb3s_monitor(city):
    ours, theirs = make_vec_env(city, 8, seed=0), VecMonitor(make_vec_env(city, 8, seed=0).venv)
    episodes = []
    for env in (ours, theirs):
        env.reset()
        infos = [info for step in range(12) for info in env.step(np.full(8, step))[3]]
        episodes.append([(info["episode"]["r"], info["episode"]["l"]) if "episode" in info else None for info in infos])
    assert episodes[0] == episodes[1]
    assert ours.episode_count == theirs.episode_count > 8
