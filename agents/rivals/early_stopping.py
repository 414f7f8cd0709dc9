"""Early stopping, for the rivals that are neural networks."""

from copy import deepcopy
from typing import Self

from torch import nn

from umsd.agents.protocol import Agent
from umsd.agents.task import Task

MIN_STEPS_BETWEEN_CHECKS = 10_000
STEPS_GROWTH = 1.25


class KeepBest:
    """Validates at ever longer intervals. On leaving the block, the network gets its best weights back."""

    def __init__(self, task: Task, agent: Agent, network: nn.Module) -> None:
        self._task, self._agent, self._network = task, agent, network
        self._best, self._weights = -1.0, network.state_dict()
        self._due: float = MIN_STEPS_BETWEEN_CHECKS
        self.checks_since_best = 0

    def step(self) -> None:
        """Validate, if it is time to."""
        if self._task.steps >= self._due:
            self._due = max(self._task.steps * STEPS_GROWTH, self._task.steps + MIN_STEPS_BETWEEN_CHECKS)
            self._check()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._check()
        self._network.load_state_dict(self._weights)

    def _check(self) -> None:
        precision = self._task.validate(self._agent)
        self.checks_since_best += 1
        if precision > self._best:
            self._best, self._weights, self.checks_since_best = precision, deepcopy(self._network.state_dict()), 0
