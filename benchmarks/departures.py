"""What each departure from the paper is worth: the default agent with that one undone.

python benchmarks/departures.py DATA

Precision is on the validation split after 100,000 steps, for three seeds.
"""

import sys
from contextlib import nullcontext
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import torch
from joblib import Parallel, delayed
from stable_baselines3.dqn.policies import MultiInputPolicy

from umsd.agents.city import City
from umsd.agents.dqn import algorithm
from umsd.agents.extractor import pooling, updates
from umsd.agents.settings import AGENTS
from umsd.evaluation.prediction import score
from umsd.training.train import train_agent

SEEDS, STEPS = range(3), 100_000


def frozen_updates(literal: bool) -> updates.Updates:
    return updates.Updates(literal).requires_grad_(False)


def sigmoid_merge(_updates: updates.Updates, _name: str, state: torch.Tensor, change: torch.Tensor) -> torch.Tensor:
    return torch.sigmoid(state + change)


def variants(data: str) -> dict[str, tuple[Any, dict[str, Any]]]:
    """By name, a patch to train under and the settings to change."""
    gravity = City.of(data, literal=True)
    return {
        "Nothing": (nullcontext(), {}),
        "Updates outside the loss": (patch.object(pooling, "Updates", frozen_updates), {}),
        "Sigmoid updates": (patch.object(updates.Updates, "_merge", sigmoid_merge), {}),
        "No conductance": (
            patch.object(pooling, "diffusion", lambda *terms: updates.diffusion(*terms[:3], True)),
            {},
        ),
        "Eq. 8 as written": (
            patch.object(City, "attraction", lambda _, *move, of=City.attraction: of(gravity, *move[:2], True)),
            {},
        ),
        "Reward as priority (eq. 2)": (nullcontext(), {"priority": "reward"}),
        "Adam at 0.001": (
            patch.object(algorithm, "make_optimizers", lambda net, _: [torch.optim.Adam(net.parameters())]),
            {},
        ),
        "One action's reward": (nullcontext(), {"reveal": False}),
        "One action's reward and a dense head": (
            patch.object(algorithm, "GraphPolicy", MultiInputPolicy),
            {"reveal": False, "learning_rate": 1e-3},
        ),
    }


def precision(data: str, name: str, seed: int) -> float:
    undone, changes = variants(data)[name]
    with undone:
        agent = train_agent(data, replace(AGENTS["umsd"], **changes), seed, max_steps=STEPS)
        return score(agent, data, "validation").precision


def main(data: str) -> None:
    print("| Put back as in the paper | Precision | Range over seeds |\n|---|--:|--:|")
    names = list(variants(data))
    results = Parallel(n_jobs=2)(delayed(precision)(data, name, seed) for name in names for seed in SEEDS)
    for name, found in zip(names, torch.tensor(results).view(len(names), -1), strict=True):
        print(f"| {name} | {found.mean():.3f} | {found.min():.3f}–{found.max():.3f} |")


if __name__ == "__main__":
    main(sys.argv[1])
