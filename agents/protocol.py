"""What an agent must offer to be scored. A trained Stable-Baselines3 model already does."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np

from umsd_env.arrays import Array
from umsd_env.graph import Observation


class Agent(Protocol):
    """Anything with `predict`. The rest is optional.

    | Member | Meaning |
    |---|---|
    | `q_values(observation)` | A score for every action, for top-5 and MRR; `-inf` leaves an action unranked |
    | `view` | The view it acts on. The default is the one that matches its `observation_space`, else `graph` |
    | `stateless` | True if an answer depends on its own observation alone, so targets may be batched in any way |
    | `learn(total_timesteps)` | Called once by the benchmark, and stopped when the budget is spent |
    | `reveal` | True if it learns from the revealed stop, False if from the reward alone |
    | `check_stops(dataset)` | Called before scoring, to refuse data with other stops |
    | `stop_embeddings()` | One row per stop, for structure scores |
    """

    def predict(self, observation: Any, *args: Any, **kwargs: Any) -> Any:
        """One action for each of a batch of observations, or `(actions, state)` as in SB3.

        It is given those of `state`, `episode_start`, `deterministic` and `action_masks` that its signature names.
        """


class Ranker(ABC):
    """An agent that scores every stop from the observation alone, and guesses the best."""

    stateless = True
    reveal = True

    @abstractmethod
    def q_values(self, observation: Observation) -> Array:
        """Scores shaped (observations, stops)."""

    def predict(
        self, observation: Observation, state: None = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[Array, None]:
        """The best stop for one observation or each of a batch, as in SB3."""
        best = self.q_values({key: np.atleast_2d(value) for key, value in observation.items()}).argmax(axis=1)
        return best.reshape(observation["stops"].shape[:-1]), None
