"""The vector environment in Stable-Baselines3's terms."""

import time
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from umsd_env import ENV_ID
from umsd_env._shared.arrays import Array
from umsd_env.core import rows_of
from umsd_env.data import DataSource


def make_vec_env(data: DataSource = None, num_envs: int = 256, seed: int | None = None, **settings: Any) -> VecEnv:
    """An SB3 `VecEnv` of `UrbanMobility-v0`, taking the arguments of `gym.make`. The seed is for its first reset.

    Like SB3's own, it records each episode's reward and length.
    """
    settings |= {"autoreset_mode": "SameStep", "batched_final_obs": True}
    envs = EpisodeMonitor(BatchedVecEnv(gym.make_vec(ENV_ID, num_envs, data=data, **settings)))
    if seed is not None:
        envs.seed(seed)
    return envs


class EpisodeMonitor(VecMonitor):
    """SB3's `VecMonitor`, but it visits only the copies whose episode has ended, and writes no file."""

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, ended, infos = self.venv.step_wait()
        self.episode_returns += rewards
        self.episode_lengths += 1
        copies, now = np.flatnonzero(ended), round(time.time() - self.t_start, 6)
        columns = (copies, self.episode_returns[copies], self.episode_lengths[copies])
        for copy, total, length in zip(*(column.tolist() for column in columns), strict=True):
            infos[copy]["episode"] = {"r": total, "l": length, "t": now}
        self.episode_count += len(copies)
        self.episode_returns[copies] = self.episode_lengths[copies] = 0
        return observation, rewards, ended, infos


class BatchedVecEnv(VecEnv):
    """A shell over one same-step vector environment. Each copy's info has the single environment's keys."""

    def __init__(self, env: gym.vector.VectorEnv[Any, Any, Any]) -> None:
        self.env = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> VecEnvObs:
        observation: VecEnvObs = self.env.reset(seed=self._seeds[0])[0]
        self._reset_seeds()
        return observation

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observation, rewards, ended, _, info = self.env.step(self._actions)
        masks = info["action_mask"]
        rows = [masks[0]] * len(masks) if masks.strides[0] == 0 else masks  # the copies share one mask in most views
        columns = (info[key].tolist() for key in ("true_stop", "scored", "card", "censored"))
        infos = [
            {
                "true_stop": stop,
                "scored": scored,
                "card": card,
                "censored": censored,
                "action_mask": mask,
                "TimeLimit.truncated": False,
            }
            for stop, scored, card, censored, mask in zip(*columns, rows, strict=True)
        ]
        copies = np.flatnonzero(ended)
        if len(copies):
            for copy, row in zip(copies.tolist(), rows_of(info["final_obs"], copies), strict=True):
                infos[copy]["terminal_observation"] = row
        return observation, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> Sequence[Array | None]:
        frames: Any = self.env.render()
        return frames or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        owner = self.env if hasattr(self.env, attr_name) else self.env.unwrapped
        return [getattr(owner, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self.env.unwrapped, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """Call a method that returns one row per copy, such as `action_masks`."""
        rows = getattr(self.env, method_name)(*args, **kwargs)
        return [rows[copy] for copy in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
