"""What a view is, and the table that makes one fast."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from umsd_env.arrays import Array
from umsd_env.graph import Position, VisitGraph, observation_space
from umsd_env.progress import track

MAX_TABULATED_VISITS = 2_000_000
CHUNK = 1024


class View:
    """How a position in the graph is shown, and which stop an action names. This one is the default, `graph`.

    Every method takes one position or an array of them.
    """

    def __init__(self, graph: VisitGraph) -> None:
        self.graph = graph
        self.observation_space: spaces.Space[Any] = observation_space(graph.n_stops)
        self.n_actions = graph.n_stops

    def observe(self, position: Position) -> Any:
        """The observation, in fresh arrays."""
        return self.graph.observe(position)

    def stop_of(self, position: Position, action: Any) -> Any:
        """The stop that the action guesses."""
        return action

    def action_of(self, position: Position, stop: Any) -> Any:
        """The action that guesses the stop, or -1 if none does."""
        return stop

    def action_stops(self, position: Position) -> Array:
        """The stop of every action."""
        return np.broadcast_to(np.arange(self.n_actions), (*np.shape(position), self.n_actions))

    def action_masks(self, position: Position) -> Array:
        """Which actions are worth taking."""
        return np.ones((*np.shape(position), self.n_actions), bool)

    def mask_scores(self, position: Position, scores: Array) -> Array:
        """The actions' scores, with `-inf` for those that are masked."""
        return scores

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.graph,)


class Table:
    """Rows that depend on the position alone: computed once for the whole dataset, or on demand if it is large."""

    def __init__(self, graph: VisitGraph, name: str, compute: Callable[[Array], Mapping[str, Array]]) -> None:
        self._compute = compute
        self._columns: dict[str, Array] | None = None
        self._latest: tuple[Array, Mapping[str, Array]] = (np.zeros(0), {})
        if len(graph.stop) <= MAX_TABULATED_VISITS:
            self._columns = graph.dataset.cached(f"{name}-{graph.inferred}", lambda: self._fill(len(graph.stop)))

    def read(self, column: str, position: Position) -> Array:
        """A copy of one column's rows."""
        if self._columns is not None:
            return self._columns[column].take(position, 0)
        positions = np.array(position, ndmin=1)
        known, latest = self._latest  # a step reads several columns, and an autoreset moves only some copies
        if known.shape != positions.shape:
            latest = self._compute(positions)
        elif (moved := known != positions).any():
            for name, changed in self._compute(positions[moved]).items():
                latest[name][moved] = changed
        self._latest = positions, latest
        rows = latest[column].copy()
        return rows if np.ndim(position) else rows[0]

    def _fill(self, n_rows: int) -> dict[str, Array]:
        first = self._compute(np.arange(1))
        columns = {name: np.empty((n_rows, *rows.shape[1:]), rows.dtype) for name, rows in first.items()}
        for start in track(range(0, n_rows, CHUNK), "Building the view"):
            for name, rows in self._compute(np.arange(start, min(start + CHUNK, n_rows))).items():
                columns[name][start : start + CHUNK] = rows
        return columns


def to_bytes(values: Array) -> Array:
    """Values from -1 to 1, in a byte each."""
    return np.rint(values * 127).astype(np.int8)


def from_bytes(values: Array) -> Array:
    floats = values.astype(np.float32)
    floats *= np.float32(1 / 127)
    return floats
