"""Early stopping on the validation split."""

import copy
import time
from collections.abc import Callable

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from umsd.agents.dqn import GraphDQN
from umsd_env.graph import VisitGraph

VALIDATION_TARGETS = 8192
TARGETS_AT_ONCE = 1024
FIRST_CHECK = 8192
CHECK_GROWTH = 1.5
"""Checks thin out by this factor, so that they cost little whether training is short or long."""
MIN_STEPS = 50_000
TOLERANCE = 0.001
"""A smaller difference in mean reciprocal rank counts as none."""


class EarlyStopping(BaseCallback):
    """Checks the target network on validation targets, stops when it no longer gains, and keeps the best weights.

    It goes by mean reciprocal rank, which is steadier than precision. Of checks that are level, it keeps the latest.
    """

    model: GraphDQN

    def __init__(
        self, graph: VisitGraph, started: float, max_seconds: float | None, report: Callable[[float], None]
    ) -> None:
        super().__init__()
        positions = graph.positions("validation")
        positions = np.random.default_rng(0).choice(positions, min(len(positions), VALIDATION_TARGETS), replace=False)
        self._batches = [
            (graph.observe(part), graph.stop[part + 1])
            for part in np.split(positions, range(TARGETS_AT_ONCE, len(positions), TARGETS_AT_ONCE))
        ]
        self._cards = len(np.unique(graph.card_at(positions)))
        self._started, self._max_seconds, self._report = started, max_seconds, report
        self._next_check = FIRST_CHECK
        self._best = -np.inf
        self._stale = 0

    def _on_step(self) -> bool:
        self._report(self.num_timesteps)
        if self.num_timesteps > self._next_check:
            self._next_check = int(self.num_timesteps * CHECK_GROWTH)
            self._check()
        in_time = self._max_seconds is None or time.process_time() - self._started < self._max_seconds
        return in_time and (self._stale < self.model.settings.patience or self.num_timesteps < MIN_STEPS)

    def _on_training_end(self) -> None:
        if not self.model.curve or self.model.curve[-1]["steps"] < self.model.num_timesteps:
            self._check()
        self.model.set_weights(self._weights)

    def _check(self) -> None:
        agent, hits, ranks = self.model, [], []
        for observations, true in self._batches:
            q = agent.q_values(observations, target=True)
            hits.append(q.argmax(1) == true)
            ranks.append((q >= np.take_along_axis(q, true[:, None], 1)).sum(1))
        precision, mrr = float(np.concatenate(hits).mean()), float((1 / np.concatenate(ranks)).mean())
        spent = {"steps": agent.num_timesteps, "cpu_seconds": time.process_time() - self._started}
        agent.curve.append({**spent, "precision": precision, "mrr": mrr, "cards": self._cards})
        self._stale = 0 if mrr > self._best + TOLERANCE else self._stale + 1
        if mrr > self._best - TOLERANCE:
            self._best, self._weights = max(mrr, self._best), copy.deepcopy(agent.q_net_target.state_dict())
