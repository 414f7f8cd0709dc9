"""Many copies of `UrbanMobility-v0` in one process, stepped as arrays."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from umsd_env._shared.arrays import Array
from umsd_env._shared.errors import UmsdError
from umsd_env.core import Core, rows_of
from umsd_env.data import DataSource
from umsd_env.env import UrbanMobilityEnv
from umsd_env.graph import Observation
from umsd_env.schedule import InOrder, Shuffled


class UrbanMobilityVectorEnv(gym.vector.VectorEnv[Observation, Array, Array]):
    """What `gym.make_vec` returns. `UrbanMobilityEnv` specifies the task and the other arguments.

    `info["scored"]` marks the steps that count: not autoreset steps, nor repeats of an episode. Exactly
    `n_targets` steps are scored after a seeded reset. Unshuffled, all of a card's episodes go to one copy.

    Args:
        autoreset_mode: With `NextStep`, the step after an episode's end ignores its action and starts the next.
            With `SameStep`, the ending step starts it. `info["final_obs"]` and `info["final_info"]` then hold what
            the ended copies showed, and `true_stop`, `scored`, `card` and `censored` still describe the step taken.
            With `Disabled`, you restart ended copies through `reset(options={"reset_mask": terminated})`.
        batched_final_obs: With `SameStep`, make `info["final_obs"]` the whole batch from before the resets, on every
            step and without `final_info`. That is faster than an observation for each ended copy.
    """

    def __init__(
        self,
        num_envs: int = 1,
        data: DataSource = None,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        batched_final_obs: bool = False,
        **settings: Any,
    ) -> None:
        if num_envs < 1:
            raise UmsdError(f"The vector environment needs at least one copy; got {num_envs}.")
        self.autoreset_mode = mode = AutoresetMode(autoreset_mode)
        self.core = Core(data, **settings)
        self.num_envs = num_envs
        self.n_targets = self.core.n_targets
        self.metadata = {**UrbanMobilityEnv.metadata, "autoreset_mode": mode}
        self.render_mode = self.core.render_mode
        self.single_observation_space = self.core.view.observation_space
        self.single_action_space = gym.spaces.Discrete(self.core.view.n_actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._next_step, self._same_step = mode is AutoresetMode.NEXT_STEP, mode is AutoresetMode.SAME_STEP
        self._batched_final_obs = batched_final_obs
        self._schedule: Shuffled | InOrder | None = None
        self.position, self._start, self._end, self._card, self._guesses = np.zeros((5, num_envs), np.int64)
        self._everyone = np.ones(num_envs, bool)
        self._ended, self._first_pass = np.zeros((2, num_envs), bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        restarting = np.asarray((options or {}).get("reset_mask", self._everyone))
        if restarting.dtype != bool or restarting.shape != (self.num_envs,):
            raise UmsdError(f"reset_mask takes {self.num_envs} booleans.")
        if self._schedule is None or seed is not None or restarting is self._everyone:
            if not restarting.all():
                raise UmsdError("The first reset, and one with a seed, must restart all copies: leave reset_mask out.")
            super().reset(seed=_one_seed(seed, self.num_envs))
            self._schedule = self.core.schedule(self.num_envs, self.np_random)
        self._restart(self._schedule, restarting)
        info = self.core.info(self.position, np.zeros(self.num_envs, bool), self._first_pass, self._card)
        info["action_mask"] = self._action_masks()
        return self.core.observe(self.position, self._ended), _marked(info, restarting)

    def step(self, actions: Array) -> tuple[Observation, Array, Array, Array, dict[str, Any]]:
        if self._schedule is None:
            raise UmsdError("Call reset() before step().")
        core, waiting, playing = self.core, self._ended, ~self._ended
        if self.autoreset_mode is AutoresetMode.DISABLED and waiting.any():
            raise UmsdError("An episode is over. Restart its copy with reset(options={'reset_mask': terminated}).")
        self._guesses = core.view.stop_of(self.position, core.check_actions(actions, (self.num_envs,)))
        self.position = self.position + playing
        ended = playing & (self.position == self._end)
        self._ended = ended.copy()
        if self._next_step:
            self._restart(self._schedule, waiting)
        outcome = core.info(self.position, playing, self._first_pass, self._card)
        reward = np.where(playing, core.pay(self._guesses, outcome["true_stop"]), np.float64(0))
        final = {}
        if self._same_step and (self._batched_final_obs or ended.any()):
            final = _marked(self._final(outcome, ended), ended)
            self._restart(self._schedule, ended)
        observations = core.observe(self.position, self._ended)
        info = _marked(outcome | {"action_mask": self._action_masks()}, self._everyone)
        return observations, reward, ended, np.zeros(self.num_envs, bool), info | final | {"_true_stop": playing}

    def _final(self, outcome: dict[str, Array], ended: Array) -> dict[str, Any]:
        """What `SameStep` reports of the copies that have ended, before they restart."""
        batch = self.core.observe(self.position, ended)
        if self._batched_final_obs:
            return {"final_obs": batch}
        observations = np.full(self.num_envs, None)
        rows = rows_of(batch, ended)
        observations[ended] = np.fromiter(rows, object, len(rows))
        info = {key: values.copy() for key, values in outcome.items()} | {"action_mask": self._action_masks()}
        return {"final_obs": observations, "final_info": _marked(info, ended)}

    def _restart(self, schedule: Shuffled | InOrder, mask: Array) -> None:
        """Start the next episode in the copies that the mask selects."""
        copies = mask.nonzero()[0]
        episodes, self._first_pass[copies] = schedule.deal(copies)
        rows = self.core.episodes.take(episodes, 0).astype(np.int64)
        self.position[copies] = self._start[copies] = rows[:, 0]
        self._end[copies], self._card[copies] = rows[:, 1], rows[:, 2]
        self._ended[copies] = False

    def _action_masks(self) -> Array:
        return self.core.view.action_masks(self.position).view(np.int8)

    def action_masks(self) -> Array:
        """Which actions name a stop now, as sb3-contrib's MaskablePPO asks."""
        return np.array(self.core.view.action_masks(self.position), order="C")

    def action_stops(self) -> Array:
        """The stop that each action names now."""
        return self.core.view.action_stops(self.position)

    def render(self) -> tuple[Array, ...] | None:
        if self.render_mode is None:
            return None
        from umsd_env.render import draw_chain

        return tuple(
            draw_chain(self.core.dataset, self.core.graph.stop[start : end + 1], guess if end > start else None)
            for start, end, guess in zip(self._start, self.position, self._guesses.tolist(), strict=True)
        )


def _marked(info: dict[str, Any], present: Array) -> dict[str, Any]:
    """Add Gymnasium's marks: `_key` says which copies have a value for `key`."""
    return info | dict.fromkeys(_mark_names(*info), present.copy())


@cache
def _mark_names(*keys: str) -> list[str]:
    return [f"_{key}" for key in keys]


def _one_seed(seed: Any, n_copies: int) -> int | None:
    """The copies share one order of episodes, so a seed for each becomes one for all.

    As in Gymnasium, the list `[s, s + 1, ...]` means the same as `s`.
    """
    if np.ndim(seed) == 0:
        return None if seed is None else int(seed)
    if len(seed) != n_copies:
        raise UmsdError(f"seed must be one number, or a list of {n_copies}; got a list of {len(seed)}.")
    given = [int(number) for number in seed if number is not None]
    if not given:
        return None
    if given == list(range(given[0], given[0] + n_copies)):
        return given[0]
    return int(np.random.SeedSequence(given).generate_state(1)[0])
