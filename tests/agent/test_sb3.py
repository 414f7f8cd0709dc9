"""The agent behaves as a Stable-Baselines3 algorithm."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize
from toy_data import commuter_city

import umsd
from umsd.agents.city import City
from umsd.agents.dqn import GraphDQN
from umsd.agents.extractor import GraphExtractor
from umsd.agents.vec_env import make_vec_env
from umsd.evaluation.prediction import score
from umsd.training.train import start_agent, train_agent
from umsd_env import ENV_ID, Reward, UmsdError


@pytest.fixture
def saved(agent, tmp_path):
    agent.save(tmp_path / "agent")
    return tmp_path / "agent"


def test_predict_takes_one_observation_or_a_batch(city, agent, observations):
    batch = agent.predict(observations, deterministic=True)[0]
    np.testing.assert_array_equal(batch, agent.q_values(observations).argmax(1))
    np.testing.assert_array_equal(batch, agent.policy.predict(observations, deterministic=True)[0])
    assert (agent.predict(observations)[0] != batch).any()
    env = gym.make(ENV_ID, data=city, split="test")
    action, state = agent.predict(env.reset()[0], deterministic=True)
    assert (action.shape, action, state) == ((), batch[0], None)
    assert env.step(action)[1] > 0


def test_a_loaded_agent_goes_on_learning(city, tmp_path):
    start_agent(city).save(tmp_path)
    with pytest.raises(UmsdError, match="needs an environment"):
        umsd.load_agent(tmp_path).learn(1)
    before = score(umsd.load_agent(tmp_path), city).precision
    assert score(GraphDQN.load(tmp_path, make_vec_env(city, 512)).learn(8192), city).precision > before + 0.2


def test_another_reward_is_learned_after_set_env(city, saved):
    agent = umsd.load_agent(saved, env=make_vec_env(city))
    agent.set_env(make_vec_env(city, 512, reward=Reward(lambda_d=0, lambda_p=-1)))
    assert score(agent.learn(12_288), city).precision < 0.2


def test_set_env_takes_a_later_dataset_with_more_stops(saved, tmp_path):
    later = commuter_city(tmp_path / "later", n_stops=30, n_cards=60)
    agent = umsd.load_agent(saved)
    agent.set_env(make_vec_env(later, 512))
    assert score(agent.learn(1024), later).precision > 0.7
    with pytest.raises(UmsdError, match="view='graph'"):
        agent.set_env(make_vec_env(later, view="flat"))


def test_wrappers_fit_between_the_agent_and_the_environment(city):
    env = VecNormalize(VecMonitor(make_vec_env(city, 512)), norm_obs=False)
    assert score(train_agent(city, env=env, max_steps=8192), city).precision > 0.7


def test_a_plain_gym_environment_with_a_reward_wrapper(city):
    env = gym.wrappers.TransformReward(gym.make(ENV_ID, data=city), lambda reward: 100 * reward - 7)
    agent = start_agent(city, env=env).learn(384)
    assert agent.replay_buffer.rewards[:384].min() == pytest.approx(-7, abs=0.01)
    assert score(agent, city).precision > 0.5


def test_callbacks_and_tensorboard(city, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    callback = EvalCallback(make_vec_env(city, 8, split="validation"), eval_freq=2, n_eval_episodes=8, verbose=0)
    train_agent(city, max_steps=6144, callback=callback, tensorboard_log=tmp_path)
    logged = events.EventAccumulator(str(next(tmp_path.iterdir()))).Reload().Tags()["scalars"]
    assert {"train/loss", "rollout/ep_rew_mean", "rollout/exploration_rate", "eval/mean_reward"} <= set(logged)
    assert train_agent(city, callback=lambda *_: False).num_timesteps == 2048


@pytest.mark.filterwarnings("error")
def test_make_vec_env_records_episodes(city, agent):
    rewards, lengths = evaluate_policy(agent, make_vec_env(city, 8), n_eval_episodes=16, return_episode_rewards=True)
    assert set(lengths) <= {3, 4}
    assert 1 < np.mean(rewards) <= 4 * 0.61


def test_scaled_observations_are_refused(city):
    extractor = {"features_extractor_class": GraphExtractor, "features_extractor_kwargs": {"city": City.of(city)}}
    with pytest.raises(UmsdError, match="norm_obs=False"):
        PPO("MultiInputPolicy", VecNormalize(make_vec_env(city, 16)), n_steps=4, policy_kwargs=extractor).learn(1)
    with pytest.raises(UmsdError, match="norm_obs=False"):
        start_agent(city, env=VecNormalize(make_vec_env(city, 16)))


def test_an_error_in_an_update_reaches_the_caller_and_training_can_go_on(city):
    agent = start_agent(city)
    loss, agent._loss = agent._loss, None
    with pytest.raises(TypeError, match="not callable"):
        agent.learn(4096)
    agent._loss = loss
    assert score(agent.learn(8192), city).precision > 0.6


def test_train_outside_learn_has_finished_when_it_returns(city):
    agent = start_agent(city).learn(2048)
    before = agent._n_updates
    agent.train(3)
    assert agent._n_updates == before + 3


def test_parameters_pass_between_agents(city, saved, observations):
    loaded, fresh = umsd.load_agent(saved), start_agent(city)
    fresh.set_parameters(loaded.get_parameters())
    np.testing.assert_array_equal(fresh.q_values(observations), loaded.q_values(observations))
