"""The dynamics, written once for one copy of the environment or a batch of them."""

from typing import Any

import numpy as np

from umsd_env._shared.arrays import NONE, Array
from umsd_env._shared.errors import UmsdError
from umsd_env.data import DataSource, load_dataset
from umsd_env.graph import VisitGraph
from umsd_env.graph.visits import NEVER
from umsd_env.reward import Reward, RewardFunction, needs_distances
from umsd_env.schedule import InOrder, Shuffled
from umsd_env.views import open_view


class Core:
    """The task without its state, which is just a position in the graph per copy.

    `UrbanMobilityEnv` documents the arguments.
    """

    def __init__(
        self,
        data: DataSource = None,
        split: str = "train",
        view: str = "graph",
        reward: RewardFunction | None = None,
        shuffle: bool | None = None,
        inferred_alightings: bool = False,
        render_mode: str | None = None,
        target_time: bool = False,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise UmsdError(f"The only render_mode is rgb_array; got {render_mode!r}.")
        if not (reward is None or callable(reward)):
            raise UmsdError(f"reward must be a Reward or a function of (hit, km); got {reward!r}.")
        self.render_mode = render_mode
        self.dataset = load_dataset(data)
        self.reward = reward or Reward()
        self._has_positions = self.dataset.stops.has_positions
        if render_mode is not None:
            self.dataset.stops.require_positions("Drawing the environment")
        if not self._has_positions and needs_distances(self.reward):
            self.dataset.stops.require_positions("A reward that depends on distance")
        self.graph = VisitGraph(self.dataset, inferred_alightings, target_time=target_time)
        self.split = split
        self.shuffle = split == "train" if shuffle is None else shuffle
        self.episodes = self.graph.episode_table(split)
        self.n_episodes = len(self.episodes)
        self.n_targets = self.graph.n_targets(split)
        self._all_scored = self.n_targets == self.graph.n_targets(split, False)
        self.view = open_view(view, self.graph)
        self._censored_after = self.graph.censored_after if split == "train" else NEVER

    def schedule(self, n_copies: int, rng: np.random.Generator) -> Shuffled | InOrder:
        """A new pass over the split's episodes."""
        return Shuffled(self.n_episodes, rng) if self.shuffle else InOrder(self.episodes, n_copies)

    def observe(self, positions: Array, ended: Array) -> Any:
        """The view's observations. Where an episode has ended there is no target, so no target's time is shown."""
        observations = self.view.observe(positions)
        if self.graph.target_time:
            self.view.hide_target(observations, ended)
        return observations

    def info(self, positions: Array, stepped: Array, first_pass: Array, cards: Array) -> dict[str, Array]:
        """What `info` says of copies that a step, or else a reset, has brought to these positions."""
        true_stop, scored = self.graph.stop[positions], stepped & first_pass
        true_stop[~stepped] = NONE
        return {
            "true_stop": true_stop,
            "scored": scored if self._all_scored else scored & self.graph.scored[positions],
            "card": cards.copy(),
            "censored": stepped & (self.graph.time[positions - 1] > self._censored_after),
        }

    def pay(self, guess: Any, true_stop: Any) -> Any:
        """The reward. Between stops that have no positions, a wrong guess is infinitely far off."""
        hit = guess == true_stop
        km = self.dataset.stops.km(guess, true_stop) if self._has_positions else np.where(hit, 0, np.inf)
        return self.reward(hit, km)

    def check_actions(self, actions: Any, shape: tuple[int, ...]) -> Array:
        """The actions as an integer array of this shape, or an error that says what is wrong with them."""
        array, n_actions = np.asarray(actions), self.view.n_actions
        if array.shape != shape or array.dtype.kind not in "iu":
            wanted = f"{shape[0]} integer actions" if shape else "one integer action"
            raise UmsdError(f"Expected {wanted}; got {array.dtype} values of shape {array.shape}.")
        wrong = array.astype(np.uint64) >= n_actions  # a negative action turns into a huge one
        if np.count_nonzero(wrong):
            raise UmsdError(f"Action {array[wrong][0]} is out of range: actions run from 0 to {n_actions - 1}.")
        return array

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"episodes": None}  # the graph maps them from the cache

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, episodes=state["graph"].episode_table(state["split"]))


def rows_of(batch: Any, chosen: Array | slice = slice(None)) -> list[Any]:
    """The chosen observations of a batch as single ones."""
    if not isinstance(batch, dict):
        return list(batch[chosen])
    batch, blank = {key: column[chosen] for key, column in batch.items()}, dict.fromkeys(batch)
    rows = [blank.copy() for _ in range(len(next(iter(batch.values()))))]
    for key, column in batch.items():  # a third faster than a dict from each row's pairs
        for row, value in zip(rows, column, strict=False):
            row[key] = value
    return rows
