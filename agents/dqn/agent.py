"""The agent as its users see it: predicting, saving, loading and moving to later data."""

import copy
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from stable_baselines3.common.type_aliases import GymEnv
from torch import Tensor

from umsd.agents.city.later_stops import match_stops
from umsd.agents.dqn.algorithm import GraphLearner
from umsd.agents.dqn.running import new_rng, one_thread
from umsd.agents.dqn.storage import StoredAgent
from umsd.agents.extractor import State
from umsd_env._shared.arrays import Array
from umsd_env._shared.errors import UmsdError
from umsd_env._shared.files import UserPath, user_path
from umsd_env.data import Dataset
from umsd_env.graph import Observation

SCORES_AT_ONCE = 1_000_000
ROWS_AT_ONCE = 512
THREADS = min(os.cpu_count() or 1, 4)


class GraphDQN(GraphLearner):
    """Predicts a card's next stop, with the target network. `train_agent` and `load_agent` make one."""

    stateless = True
    ranks_by_probability = True
    """For `score`. The order is that of `q_values`, in which rounding ties the unlikely stops."""

    def stop_embeddings(self) -> Array:
        """The learned vector of each stop."""
        return self.q_net_target.features_extractor.stops.vectors.detach().cpu().numpy().copy()

    def q_values(self, observation: Observation) -> Array:
        """`Q(s, a)` of every stop, for one observation or each of a batch."""
        return self._apply(self.q_net_target.head, observation)

    def probabilities(self, observation: Observation) -> Array:
        """How likely each stop is to be the next one, if the agent learned from a reward for hits."""
        return self._apply(self.q_net_target.head.probabilities, observation)

    def likeliest(self, observations: Observation, top: int) -> tuple[Array, Array]:
        """Each row's `top` stops, the likeliest first, and their `probabilities`."""

        def choose(state: State) -> Tensor:
            chances, stops = self.q_net_target.head.probabilities(state).topk(min(top, self.city.n_stops))
            return torch.stack([stops.double(), chances.double()], 1)

        found = self._apply(choose, observations)
        return found[..., 0, :].astype(np.int64), found[..., 1, :]

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Array, Any]:
        """The best stop for one observation or a batch. Unless `deterministic`, each row may explore on its own."""
        head = self.q_net_target.head
        if deterministic:
            return self._apply(head.best, observation), state
        explore = partial(head.explore, rate=self.settings.exploration, rng=new_rng())
        return self._apply(explore, observation, threads=1), state

    def for_stops(self, dataset: Dataset) -> Self:
        """The agent for a later dataset of the same city, whose stops are matched by id. Another city is refused.

        A new stop starts as the mean of its nearest known ones. A stop that the dataset lacks is no longer an action.
        """
        agent = copy.copy(self)
        if not agent._take_stops(dataset):
            return self
        agent.env = None
        return agent

    def check_stops(self, dataset: Dataset) -> None:
        """Refuse a dataset whose stops, and so whose actions, are not exactly this agent's."""
        if self.for_stops(dataset) is not self:
            raise UmsdError(f"This agent was trained on other stops than {dataset.name}'s. Use agent.for_stops(data).")

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        """As in SB3, but the environment may have another reward, number of copies, or dataset of the same city."""
        wrapped = self._wrap_env(env, self.verbose)
        if wrapped.has_attr("core"):
            self._take_stops(wrapped.get_attr("core", 0)[0].dataset)
        super().set_env(wrapped, force_reset)

    def record(self) -> dict[str, Any]:
        """How the agent was trained, ready for JSON."""
        return {"curve": self.curve, "cards": self.training_cards, "steps": self.num_timesteps}

    def save(self, path: Any) -> None:  # type: ignore[override]
        """Write `agent.npz` and `agent.json` into the folder `path`, in place of SB3's pickles."""
        weights = {name: tensor.cpu().numpy() for name, tensor in self.q_net_target.state_dict().items()}
        StoredAgent(self.settings, self.target_time, self.record(), self.city, weights).write(user_path(path))

    @classmethod
    def load(  # type: ignore[override]
        cls, path: Any, env: GymEnv | None = None, device: str = "cpu", tensorboard_log: str | None = None
    ) -> Self:
        """Open what `save` wrote. With an environment, it can go on learning."""
        try:
            stored = StoredAgent.read(user_path(path))
            with torch.random.fork_rng(devices=[]):  # building the networks draws weights that are then replaced
                agent = cls(stored.city, stored.settings, stored.target_time, None, device, tensorboard_log)
            agent.set_weights(stored.weights_for(agent.q_net))
            agent.curve, agent.training_cards, agent.num_timesteps = (
                stored.training[key] for key in ("curve", "cards", "steps")
            )
        except (KeyError, TypeError, RuntimeError) as error:
            raise UmsdError(
                f"The agent in {path} is damaged: its files lack a part or do not fit ({error})."
            ) from error
        agent._n_updates = agent.num_timesteps // agent.batch_size
        if env is not None:
            agent.set_env(env)
        return agent

    def _take_stops(self, dataset: Dataset) -> bool:
        """Rebuild the networks for the dataset's stops, unless they are the agent's own. Say whether it did."""
        city, like = match_stops(self.city, dataset)
        if np.array_equal(city.stop_ids, self.city.stop_ids):
            return False
        weights = self.q_net_target.state_dict()
        with torch.random.fork_rng(devices=[]):
            # Any part may hold weights by stop. They are those that grow in a city with one stop more.
            grown = self._make_policy(replace(self.city, stop_ids=np.append(self.city.stop_ids, ""))).q_net.state_dict()
            self._build_networks(city)
        for name, weight in weights.items():
            for axis in np.flatnonzero(np.array(weight.shape) != grown[name].shape).tolist():
                weights[name] = weights[name].movedim(axis, 0)[like].double().mean(1).movedim(0, axis)
        self.set_weights(weights)
        return True

    def _apply(self, function: Callable[[State], Tensor], observation: Observation, threads: int = THREADS) -> Array:
        """The function's result for one observation, or for a batch, whose parts are shared among threads."""
        if ("target_hours_ahead" in observation) != self.target_time:
            raise UmsdError(f"This agent was trained with target_time={self.target_time}, and needs the same now.")
        state_of = self.q_net_target.features_extractor.state

        def apply_to(rows: slice | None) -> Array:
            with torch.inference_mode():
                return function(state_of({key: value[rows] for key, value in observation.items()})).cpu().numpy()

        with one_thread():
            if observation["stops"].ndim == 1:
                return apply_to(None)[0, ...]
            size = min(ROWS_AT_ONCE, SCORES_AT_ONCE // self.city.n_stops + 1)
            parts = [slice(start, start + size) for start in range(0, len(observation["stops"]), size)]
            if len(parts) == 1:
                return apply_to(parts[0])
            with ThreadPoolExecutor(threads) as pool:
                return np.concatenate(list(pool.map(apply_to, parts)))


def load_agent(folder: UserPath, device: str = "cpu", env: GymEnv | None = None) -> GraphDQN:
    """Open the agent that `umsd run`, `umsd train` or `agent.save` wrote into the folder. Loading runs no code."""
    return GraphDQN.load(folder, env, device)
