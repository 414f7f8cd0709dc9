"""Steps per CPU second of the environment and its views, against CartPole. Autoreset steps do not count.

python benchmarks/env_speed.py [DATA]
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from umsd.agents.vec_env import make_vec_env
from umsd_env import ENV_ID
from umsd_env.views import VIEWS

COPIES = 1024
ROUNDS = 5
ROUND_SECONDS = 0.15


def single(env: gym.Env[Any, Any]) -> Callable[[], int]:
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=256).tolist()

    def play() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return len(actions)

    return play


def vector(env: gym.vector.VectorEnv[Any, Any, Any]) -> Callable[[], int]:
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.single_action_space.n, size=(8, COPIES))

    def play() -> int:
        """Each episode that ends makes one later step an autoreset step."""
        endings = (env.step(batch)[2:4] for batch in actions)
        return sum(COPIES - np.count_nonzero(terminated | truncated) for terminated, truncated in endings)

    return play


def sb3(env: Any) -> Callable[[], int]:
    env.reset()
    actions = np.random.default_rng(0).integers(env.action_space.n, size=(8, COPIES))
    return lambda: sum(len(env.step(batch)[1]) for batch in actions)


def rate(play: Callable[[], int]) -> float:
    steps, started = 0, time.process_time()
    while (seconds := time.process_time() - started) < ROUND_SECONDS:
        steps += play()
    return steps / seconds


def main(data: str | None) -> None:
    cartpoles = {
        "single": single(gym.make("CartPole-v1")),
        "vector": vector(gym.make_vec("CartPole-v1", COPIES, "sync")),
    }
    players = {(kind, "CartPole"): play for kind, play in cartpoles.items()}
    for view in VIEWS:
        players["single", view] = single(gym.make(ENV_ID, data=data, view=view))
        players["vector", view] = vector(gym.make_vec(ENV_ID, COPIES, data=data, view=view))
        players["SB3 VecEnv", view] = sb3(make_vec_env(data, COPIES, view=view))
    rounds = [[rate(play) for play in players.values()] for _ in range(ROUNDS)]
    rates = dict(zip(players, np.median(rounds, axis=0), strict=True))

    print(f"{'':22}{'steps/s':>12}{'x CartPole':>12}{'x graph view':>14}")
    for (kind, view), speed in sorted(rates.items()):
        cartpole = rates["single" if kind == "single" else "vector", "CartPole"]
        print(f"{kind + ', ' + view:22}{speed:12,.0f}{speed / cartpole:12.2f}{speed / rates[kind, 'graph']:14.2f}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
