"""What a benchmark gives an agent: environments that keep to a budget and never show the split that is scored."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self

from umsd.agents.protocol import Agent
from umsd.evaluation.prediction import Score, score
from umsd.training.early_stopping import EarlyStopper
from umsd_env._shared.errors import UmsdError
from umsd_env.data import Dataset, Stops, Trips
from umsd_env.env import UrbanMobilityEnv
from umsd_env.graph.visits import training_trips
from umsd_env.reward import Reward
from umsd_env.vector import UrbanMobilityVectorEnv

if TYPE_CHECKING:
    import pandas as pd
    from stable_baselines3.common.vec_env import VecEnv

VALIDATION_TARGETS = 8000
CHECKPOINTS = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75)
"""The shares of the budget at which the learning curve gets a point, unless an early stopper's checks give them."""


class BudgetSpent(BaseException):
    """Ends an agent's training. Like `KeyboardInterrupt`, it passes through `except Exception`."""


@dataclass(frozen=True)
class Budget:
    """Environment steps and CPU seconds of training. It is spent when either is."""

    steps: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.steps, self.seconds) if limit is not None]
        if not limits or not all(0 < limit < float("inf") for limit in limits):
            raise UmsdError(f"A budget takes a positive number of steps or seconds; got {limits or 'neither'}.")

    def __str__(self) -> str:
        limits = {"steps": self.steps, "CPU seconds": self.seconds}
        return " or ".join(f"{limit:,.12g} {unit}" for unit, limit in limits.items() if limit)


@dataclass(eq=False)
class Task:
    """One training run. Its clock starts when it is made.

    Attributes:
        full_dataset: May include the scored split. It is for code that keeps to the training split by itself.
        target_time: Whether observations say when the target happens.
        splits: Those that the environments may play.
        steps: The steps taken so far.
        agent: The agent that the learning curve follows, once it exists.
    """

    full_dataset: Dataset
    seed: int
    budget: Budget
    reward: Reward
    target_time: bool = False
    splits: tuple[str, ...] = ("train", "validation")
    steps: int = 0
    agent: Agent | None = None
    curve: list[dict[str, float]] = field(default_factory=list)
    told_to_stop: bool = False
    _started: float = field(default_factory=time.process_time)
    _stopped_at: float | None = None
    _checkpoints: tuple[float, ...] = CHECKPOINTS

    @property
    def stops(self) -> Stops:
        return self.full_dataset.stops

    @cached_property
    def trips(self) -> Trips:
        """The trips of the training split."""
        return training_trips(self.full_dataset)

    @cached_property
    def knowledge_graph(self) -> "pd.DataFrame":
        """The training split as labelled triples, from `umsd.knowledge_graph`."""
        from umsd_env.graph.knowledge import knowledge_graph

        return knowledge_graph(self.full_dataset, "train")

    @property
    def cpu_seconds(self) -> float:
        return time.process_time() - self._started if self._stopped_at is None else self._stopped_at

    @property
    def progress(self) -> float:
        """The share of the budget that is spent, for schedules."""
        used = ((self.steps, self.budget.steps), (self.cpu_seconds, self.budget.seconds))
        return min(max(amount / limit for amount, limit in used if limit), 1)

    def make_env(self, view: str = "graph", split: str = "train", **settings: Any) -> UrbanMobilityEnv:
        """As `gym.make`."""
        return self._make(_MeteredEnv, view=view, split=split, **settings)

    def make_vec(
        self, num_envs: int, view: str = "graph", split: str = "train", **settings: Any
    ) -> UrbanMobilityVectorEnv:
        """As `gym.make_vec`."""
        return self._make(_MeteredVectorEnv, num_envs=num_envs, view=view, split=split, **settings)

    def make_sb3_env(self, num_envs: int = 256, view: str = "graph", **settings: Any) -> "VecEnv":
        """As `make_vec_env`."""
        with self.clock_stopped():
            from umsd.agents.vec_env import BatchedVecEnv, EpisodeMonitor

        envs = self.make_vec(num_envs, view, autoreset_mode="SameStep", batched_final_obs=True, **settings)
        return EpisodeMonitor(BatchedVecEnv(envs))

    def validate(self, agent: Agent) -> float:
        """The agent's precision on a fixed sample of targets that are not scored. The time counts as training."""
        return self._score(agent, ranks=False).precision

    def spend(self, steps: int = 0) -> None:
        """Count steps that are about to be taken, or raise `BudgetSpent`. The environments call this themselves."""
        out_of_steps = steps > 0 and self.steps >= (self.budget.steps or float("inf"))
        if out_of_steps or self.cpu_seconds >= (self.budget.seconds or float("inf")):
            self.stop()
        if self._checkpoints and self.progress >= self._checkpoints[0]:
            self._checkpoints = tuple(share for share in self._checkpoints if share > self.progress)
            self.add_to_curve()
        self.steps += steps

    def early_stopper(
        self,
        agent: Agent,
        network: Any,
        patience: int | None = None,
        scores: Callable[[], Sequence[float]] | None = None,
    ) -> EarlyStopper:
        """A block in which the agent is validated now and then, and after which its network has its best weights.

        It goes by MRR if the agent ranks, since that is less noisy than precision.

        Args:
            network: Anything with `state_dict` and `load_state_dict`.
            scores: Gives the validation precision and MRR, for an agent that has a quicker way to them.
        """

        def by_scoring() -> Sequence[float]:
            result = self._score(agent, ranks=True)
            return result.precision, float(result.rank_credits.get("mrr", result.hit).mean())

        def check() -> float:
            precision, mrr = (scores or by_scoring)()
            self._record(precision)
            return mrr

        self._checkpoints = ()
        return EarlyStopper(check, network, patience)

    def stop(self) -> NoReturn:
        """End the agent's training."""
        self.told_to_stop = True
        raise BudgetSpent

    def add_to_curve(self) -> None:
        """Record the agent's validation precision, at no cost to its budget."""
        if self.agent is not None:
            with self.clock_stopped():
                self._record(self.validate(self.agent))

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        """Time spent in this block is the benchmark's, not the agent's."""
        outer, spent = self._stopped_at, self.cpu_seconds
        self._stopped_at = spent
        try:
            yield
        finally:
            self._started, self._stopped_at = time.process_time() - spent, outer

    def _score(self, agent: Agent, ranks: bool) -> Score:
        return score(
            agent,
            self.full_dataset,
            "validation",
            target_time=self.target_time,
            max_targets=VALIDATION_TARGETS,
            ranks=ranks,
        )

    def _record(self, precision: float) -> None:
        self.curve.append({"steps": self.steps, "cpu_seconds": self.cpu_seconds, "precision": precision})

    def _make(self, env_class: Any, **given: Any) -> Any:
        settings = {"reward": self.reward, "target_time": self.target_time, **given}
        if settings["split"] not in self.splits:
            raise UmsdError(
                f"This task's environments play {' and '.join(self.splits)}, and not {settings['split']}: an agent may"
                " not learn from the targets that it is scored on. For early stopping, use task.validate(agent)."
            )
        if settings.get("inferred_alightings"):
            raise UmsdError("A task offers no inferred alightings, since they give the next boarding away.")
        if settings["target_time"] != self.target_time:
            raise UmsdError("All agents of a benchmark are told the target's time, or none: see --target-time.")
        with self.clock_stopped():  # only the first run on a dataset would pay for building its view
            env = env_class(data=self.full_dataset, **settings)
        env.task = self
        return env

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise UmsdError("A task cannot leave its process, where the budget is counted. Use task.make_vec for copies.")


class _MeteredEnv(UrbanMobilityEnv):
    task: Task

    def step(self, action: Any) -> Any:
        self.task.spend(1)
        return super().step(action)


class _MeteredVectorEnv(UrbanMobilityVectorEnv):
    task: Task

    def step(self, actions: Any) -> Any:
        self.task.spend(self.num_envs)
        result = super().step(actions)
        self.task.steps -= self.num_envs - int(result[-1]["_true_stop"].sum())  # autoreset steps are free
        return result
