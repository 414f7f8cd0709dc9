"""Targets scored per CPU second, against playing the single environment with the same agent.

python benchmarks/scoring_speed.py [DATA]
"""

import sys
import time
from types import SimpleNamespace

import gymnasium as gym

from umsd.agents.rivals import Markov
from umsd.evaluation.prediction import score
from umsd_env import ENV_ID
from umsd_env.data import load_dataset

LOOP_TARGETS = 2000


def main(data: str | None) -> None:
    dataset = load_dataset(data)
    agent, env = Markov(dataset), gym.make(ENV_ID, data=dataset, split="test")
    observation, started = env.reset(seed=0)[0], time.process_time()
    for _ in range(LOOP_TARGETS):
        observation, _, ended, _, _ = env.step(agent.predict(observation)[0])
        observation = env.reset()[0] if ended else observation
    loop = LOOP_TARGETS / (time.process_time() - started)
    print(f"{'a loop over the env':22}{loop:12,.0f} targets/s")
    in_order = SimpleNamespace(predict=agent.predict, q_values=agent.q_values)
    for name, scored in (("score, stateless", agent), ("score, in time order", in_order)):
        started = time.process_time()
        rate = len(score(scored, dataset).hit) / (time.process_time() - started)
        print(f"{name:22}{rate:12,.0f} targets/s{rate / loop:8.1f} x")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
