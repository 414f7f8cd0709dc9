"""One training run."""

import time
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback

from umsd.agents.city import City
from umsd.agents.dqn import GraphDQN
from umsd.agents.dqn.running import one_thread
from umsd.agents.settings import AgentSettings, agent_settings
from umsd.agents.vec_env import make_vec_env
from umsd.training.early_stopping import EarlyStopper
from umsd.training.start import start_vectors
from umsd_env._shared.errors import UmsdError
from umsd_env._shared.files import UserPath, user_path
from umsd_env._shared.progress import progress
from umsd_env.areas import Areas, build_areas
from umsd_env.data import MIN_CARDS, Dataset, DataSource, load_dataset
from umsd_env.graph import VisitGraph
from umsd_env.reward import Reward, RewardFunction
from umsd_env.views import has_target_time

COPIES = 2048
PASSES, FEWEST_STEPS, MOST_STEPS = 2, 300_000, 1_000_000
"""The usual budget: so many passes over the training targets, within these limits."""
MAX_PASSES, MIN_STEPS = 20, 50_000
"""Whatever the budget, training plays each target at most this often, or takes `MIN_STEPS` if that is more."""
VALIDATION_TARGETS = 8192
TARGETS_AT_ONCE = 1024
MIN_VISITS_PER_CARD = 1.25
ENOUGH_TARGETS = 10_000


def train_agent(
    data: DataSource = None,
    settings: str | AgentSettings = "umsd",
    seed: int = 0,
    reward: RewardFunction | None = None,
    max_steps: int | None = None,
    *,
    areas: Areas | None = None,
    device: str = "cpu",
    target_time: bool = False,
    env: GymEnv | None = None,
    callback: MaybeCallback = None,
    tensorboard_log: UserPath | None = None,
) -> GraphDQN:
    """Train on the training split until the validation split says to stop.

    Args:
        settings: A name from `AGENTS`, or settings of your own.
        reward: The reward to learn, which validation then goes by too. With `env`, it is for validation alone.
        max_steps: A budget of environment steps, in place of the settings' own.
        target_time: Tell the agent when each target happens. With `env`, its observations decide.
        env: An environment or SB3 `VecEnv` on the data's training split, with any wrappers that keep its observations.
        callback, tensorboard_log: As in SB3.
    """
    started, dataset = time.process_time(), load_dataset(data)
    if env is None:
        _require_chains(dataset)
        env = make_vec_env(dataset, COPIES, reward=reward, target_time=target_time)
    agent = start_agent(dataset, settings, seed, areas=areas, device=device, env=env)
    agent.tensorboard_log = str(user_path(tensorboard_log)) if tensorboard_log else None
    return fit(agent, dataset, reward, max_steps, callback, started)


@one_thread()
def start_agent(
    data: DataSource = None,
    settings: str | AgentSettings = "umsd",
    seed: int = 0,
    *,
    areas: Areas | None = None,
    device: str = "cpu",
    env: GymEnv | None = None,
) -> GraphDQN:
    """An untrained agent with its embeddings started, attached to `env` or else to the training split."""
    dataset, settings = load_dataset(data), agent_settings(settings)
    areas = areas or (build_areas(dataset) if dataset.stops.has_positions else None)
    env = env or make_vec_env(dataset, COPIES)
    city = City.of(dataset, areas)
    start = start_vectors(dataset, areas, city.n_areas, settings, seed)
    agent = GraphDQN(city, settings, has_target_time(env.observation_space), seed, device)
    if start:
        agent.extractor.start_from(*start)
        agent.set_weights(agent.q_net.state_dict())
    agent.set_env(env)
    return agent


@one_thread()
def fit(
    agent: GraphDQN,
    dataset: Dataset,
    reward: RewardFunction | None,
    max_steps: int | None,
    callback: MaybeCallback = None,
    started: float = 0,
) -> GraphDQN:
    """Learn in the agent's environment until validation says to stop, and keep the best weights.

    They are kept also if the environment interrupts, as a benchmark's does when the budget is spent.
    """
    one_pass, settings = VisitGraph(dataset).n_targets("train", scored_only=False), agent.settings
    budget = max_steps or settings.max_steps or min(max(PASSES * one_pass, FEWEST_STEPS), MOST_STEPS)
    steps = min(budget, max(MAX_PASSES * one_pass, MIN_STEPS))
    # A reward tells less than the true stop does, so its gains come too slowly for validation to see at first.
    validation, min_steps = Validation(agent, dataset, reward, started), 0 if agent.reveal else PASSES * one_pass
    stopper = EarlyStopper(validation, agent.q_net_target, settings.patience, min_steps)

    def keep_going(*_: Any) -> bool:
        report(agent.num_timesteps)
        return stopper.keep_going(agent.num_timesteps)

    callbacks = [keep_going, *(callback if isinstance(callback, list) else [callback])]
    try:
        with progress("Training", steps) as report, stopper:
            agent.learn(steps, [one if isinstance(one, BaseCallback) else ConvertCallback(one) for one in callbacks])
    finally:
        agent.set_weights(agent.q_net_target.state_dict())
    n_real_cards = dataset.n_real_cards  # rows without a card are numbered after these
    cards = sum(card < n_real_cards for card in agent.cards_played)
    agent.training_cards = cards if cards >= MIN_CARDS else None
    return agent


class Validation:
    """Scores the agent on a fixed sample of validation targets, and adds the check to its curve and its log.

    For eq. 1 with its default weights, the score is the mean reciprocal rank, which is steadier than precision.
    For any other reward it is the mean reward, over that reward's range.
    """

    def __init__(self, agent: GraphDQN, dataset: Dataset, reward: RewardFunction | None, started: float) -> None:
        graph = VisitGraph(dataset, target_time=agent.target_time)
        positions = graph.positions("validation")
        positions = np.random.default_rng(0).choice(positions, min(len(positions), VALIDATION_TARGETS), replace=False)
        parts = np.split(positions, range(TARGETS_AT_ONCE, len(positions), TARGETS_AT_ONCE))
        self._batches = [(graph.observe(part), graph.stop[part + 1]) for part in parts]
        self._true_stops, self._cards = graph.stop[positions + 1], len(np.unique(graph.card_at(positions)))
        self._agent, self._stops, self._reward, self._started = agent, graph.dataset.stops, reward, started

    def __call__(self) -> float:
        agent, guesses, ranks = self._agent, [], []
        for observations, true in self._batches:
            p = agent.probabilities(observations)
            guesses.append(p.argmax(1))
            ranks.append((p >= np.take_along_axis(p, true[:, None], 1)).sum(1))
        guess = np.concatenate(guesses)
        hit = guess == self._true_stops
        scores = {"precision": float(hit.mean()), "mrr": float((1 / np.concatenate(ranks).clip(1)).mean())}
        if self._cards >= MIN_CARDS:  # the curve is saved with the agent
            spent = {"steps": agent.num_timesteps, "cpu_seconds": time.process_time() - self._started}
            agent.curve.append({**spent, **scores, "cards": self._cards})
            for name, value in scores.items():
                agent.logger.record(f"validation/{name}", value)
        if self._reward is None or self._reward == Reward():
            return scores["mrr"]
        rewards = self._reward(hit, self._stops.km(guess, self._true_stops))
        return float(np.mean(rewards) / (np.ptp(rewards) or 1))


def _require_chains(dataset: Dataset) -> None:
    """Refuse data in which next to no visit follows another by the same card."""
    visits, cards = len(VisitGraph(dataset).stop), dataset.n_cards
    if visits < MIN_VISITS_PER_CARD * cards and visits - cards < ENOUGH_TARGETS:
        raise UmsdError(
            f"The chains are too short to learn from: {dataset.name} has {visits / cards:.2f} visits per card, so only"
            f" {visits - cards:,} of its {visits:,} visits follow an earlier one. Import whole days, or better a week."
        )
