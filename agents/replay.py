"""Prioritised replay (eq. 2 and 3)."""

import math
from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.buffers import DictReplayBuffer
from torch import Tensor

from umsd.agents.extractor.subgraph import Batch
from umsd_env._shared.arrays import Array

PRIORITY_FLOOR = 0.3
PRIORITY_EXPONENT = 0.5
NEW_SHARE = 8 / 9


class Transitions(NamedTuple):
    """A sampled batch."""

    slots: Array
    observations: Batch
    actions: Tensor
    rewards: Tensor
    scaled_rewards: Tensor
    """From 0 for the lowest reward in replay to 1 for the highest."""
    reward_range: float
    next_observations: dict[str, Array]
    """After an episode's end, these belong to the next episode."""
    dones: Tensor
    next_stops: Tensor
    """Where the next observation, or the episode's final one, shows the card."""
    weights: Tensor
    """They undo the bias of sampling by priority."""


def priority(score: Array) -> Array:
    """A sampling weight from the score of eq. 2 or 3, which may be zero or negative: its magnitude plus a floor."""
    return np.asarray((np.abs(score) + PRIORITY_FLOOR) ** PRIORITY_EXPONENT)


def new_per_batch(batch_size: int) -> int:
    """How many of a batch's transitions may be new ones."""
    return math.ceil(NEW_SHARE * batch_size)


class PrioritisedReplay(DictReplayBuffer):
    """Hands out each transition once, and again in proportion to a priority.

    Args:
        by: `reward` (eq. 2), `td` (eq. 3, where new transitions start at the highest priority yet) or `uniform`.
    """

    def __init__(self, *args: Any, by: str, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.handle_timeout_termination = False  # episodes are never truncated
        self.by = by
        self.next_stops = np.zeros((self.buffer_size, self.n_envs), np.int64)
        self.censored = np.zeros(self.next_stops.shape, bool)
        self.priorities = np.zeros(self.next_stops.shape)
        self._highest = 1.0
        self._unseen = np.zeros(0, np.int64)
        self._rng = np.random.default_rng(seed)

    def add_step(
        self, obs: Any, next_obs: Any, action: Array, reward: Array, done: Array, next_stop: Array, censored: Any
    ) -> None:
        """Store one step of every copy of the environment."""
        self.next_stops[self.pos], self.censored[self.pos] = next_stop, censored
        self.priorities[self.pos] = priority(reward) if self.by == "reward" else self._highest
        self._unseen = np.append(self._unseen, self.pos * self.n_envs + self._rng.permutation(self.n_envs))
        self.add(obs, next_obs, action, reward, done, [])

    def draw(self, batch_size: int) -> Transitions:
        """The transitions that no batch has held yet, up to `NEW_SHARE` of this one, and others by priority.

        Drawn by priority alone, a third of the transitions would never be learned from.
        """
        priorities, rewards = self.priorities[: self.size()].ravel(), self.rewards[: self.size()]
        new, self._unseen = np.split(self._unseen, [new_per_batch(batch_size)])
        cumulative, wanted = np.cumsum(priorities), batch_size - len(new)
        # One from each of `wanted` equal slices of the total priority.
        replayed = np.searchsorted(
            cumulative, (np.arange(wanted) + self._rng.random(wanted)) / max(wanted, 1) * cumulative[-1]
        )
        slots = np.append(new, replayed)
        weights = np.append(np.ones(len(new)), priorities.mean() / priorities[replayed])
        lowest = rewards.min()
        reward_range = float(rewards.max() - lowest) or 1.0

        def take(stored: Array) -> Array:
            return stored.reshape(-1, *stored.shape[2:]).take(slots, 0)

        return Transitions(
            slots=slots,
            observations={
                key: take(stored) for key, stored in (self.observations | {"censored": self.censored}).items()
            },
            actions=self.to_torch(take(self.actions)[:, 0]),
            rewards=self.to_torch(take(self.rewards)),
            scaled_rewards=self.to_torch((take(self.rewards) - lowest) / reward_range),
            reward_range=reward_range,
            next_observations={key: take(stored) for key, stored in self.next_observations.items()},
            dones=self.to_torch(take(self.dones)),
            next_stops=self.to_torch(take(self.next_stops)),
            weights=self.to_torch(weights.astype(np.float32)),
        )

    def report_errors(self, slots: Array, td_errors: Array) -> None:
        """Eq. 3: take the latest TD errors as priorities."""
        if self.by == "td":
            self.priorities.ravel()[slots] = updated = priority(td_errors)
            self._highest = max(self._highest, float(updated.max()))
