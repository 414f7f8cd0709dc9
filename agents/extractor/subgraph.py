"""A batch of observations as flat lists of edges and stops, with their features."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from umsd.agents.city import City
from umsd.agents.extractor import features
from umsd.agents.extractor.features import ANCHORS, SOURCES
from umsd_env._shared.arrays import Array
from umsd_env._shared.clock import hours_into_day
from umsd_env._shared.errors import UmsdError
from umsd_env.graph import WINDOW
from umsd_env.graph.tallies import TALLIES
from umsd_env.graph.visits import ALIGHTING, BOARDING

Batch = Mapping[str, Any]
"""Observations, as arrays or tensors. In training they come with `censored` from the step's `info`."""
TALLY_STOPS, TALLY_COUNTS = ([f"{name}_{part}" for name in SOURCES[1:5]] for part in ("stops", "counts"))
SOURCE_OF_COLUMN = np.repeat(np.arange(5), [WINDOW, *(TALLIES[name] for name in SOURCES[1:5])])
RESHAPED = "The agent needs the graph view's observations in the shapes that the environment gives them."


class CardStops(NamedTuple):
    """The distinct stops that some cards have visited, card by card."""

    card: Tensor
    stop: Tensor
    visits: Tensor
    area_visits: Tensor
    """The card's visits to all the stops of the stop's area."""


class Subgraph(NamedTuple):
    """Each row's distinct stops, row by row: the card's own, and the likely next ones of any card."""

    row: Tensor
    stop: Tensor
    visits: Tensor
    """How often the card has visited the stop."""
    area_visits: Tensor
    """The same for all the stops of the stop's area."""
    stop_features: Tensor
    edge_row: Tensor
    """An edge is one visit in a window."""
    edge_stop: Tensor
    """The edge's index into `stop`."""
    edge_features: Tensor
    anchors: Tensor
    """(rows, ANCHORS): the last stops, latest first. The first visit stands in for any that came before it."""
    context: Tensor

    def visited(self) -> CardStops:
        """The cards' own stops."""
        own = self.visits.nonzero().view(-1)
        columns = (self.row, self.stop, self.visits, self.area_visits)
        return CardStops(*[column.index_select(0, own) for column in columns])


class ReadBatch(dict[str, Any]):
    """Observations whose subgraph has been read already."""

    subgraph: Subgraph


class _Window(NamedTuple):
    stops: Array
    kinds: Array
    hours_ago: Array
    hour: Array
    hours_into_day: Array
    weekday: Array
    older_visits: Array
    censored: Array
    target_hours_ahead: Array
    target_weekday: Array


class _Listed(NamedTuple):
    """The stops of the window and the tallies side by side, with how often each is listed."""

    stops: Array
    amounts: Array
    source: Array


def feature_counts(target_time: bool) -> tuple[int, int]:
    """How many features the context and an edge have."""
    context = len(features.CONTEXT_FEATURES) + target_time * len(features.TARGET_CONTEXT_FEATURES)
    return context, len(features.EDGE_FEATURES) + target_time * len(features.TARGET_EDGE_FEATURES)


def read_subgraph(batch: Batch, city: City, device: torch.device | str = "cpu") -> Subgraph:
    """Flatten and describe a batch."""
    if isinstance(batch, ReadBatch):
        return batch.subgraph
    batch, tables = _arrays(batch), city.for_features
    window = _window(batch)
    seen, n_rows = window.kinds > 0, len(window.stops)
    listed = _Listed(
        np.concatenate([window.stops, *[batch[key] for key in TALLY_STOPS]], 1, dtype=np.int32, casting="unsafe"),
        np.concatenate([seen, *[batch[key] for key in TALLY_COUNTS]], 1, dtype=np.float32),
        SOURCE_OF_COLUMN,
    )
    if not listed.stops.shape == listed.amounts.shape == (n_rows, len(SOURCE_OF_COLUMN)):
        raise UmsdError(RESHAPED)
    n_listings = features.count_listings(listed, city.n_stops)
    if n_listings == features.WRONG_STOPS:
        raise UmsdError(f"This agent knows {city.n_stops:,} stops, but the observation is from other stops.")

    n_edges, most_stops = np.count_nonzero(seen), n_listings + n_rows * tables.added_stops
    context_size, edge_size = feature_counts("target_hours_ahead" in batch)
    by_stop: list[Any] = [np.empty(most_stops, kind) for kind in (np.int64, np.int64, np.float32, np.float32)]
    by_stop.append(np.empty((most_stops, len(features.STOP_FEATURES)), np.float32))
    by_edge = [np.empty(n_edges, np.int64), np.empty(n_edges, np.int64), np.empty((n_edges, edge_size), np.float32)]
    by_row: list[Any] = [np.empty((n_rows, ANCHORS), np.int64), np.empty((n_rows, context_size), np.float32)]
    n_stops = features.describe_subgraphs(window, listed, tables, Subgraph(*by_stop, *by_edge, *by_row))
    tensors = [torch.from_numpy(array) for array in (*[array[:n_stops] for array in by_stop], *by_edge, *by_row)]
    return Subgraph(*(tensors if str(device) == "cpu" else [tensor.to(device) for tensor in tensors]))


def read_context(batch: Batch, device: torch.device | str = "cpu") -> Tensor:
    """The `context` of `read_subgraph` alone."""
    window = _window(_arrays(batch))
    context = np.empty((len(window.stops), feature_counts("target_hours_ahead" in batch)[0]), np.float32)
    features.describe_contexts(window, context)
    return torch.from_numpy(context).to(device)


def _arrays(batch: Batch) -> dict[str, Array]:
    return {key: value.cpu().numpy() if isinstance(value, Tensor) else value for key, value in batch.items()}


def _window(batch: Batch) -> _Window:
    """The arrays in the types that the compiled code takes. SB3 hands integers over as floats."""
    if not set(batch["kinds"][:, -1].tolist()) <= {BOARDING, ALIGHTING}:
        raise UmsdError(
            "The graph view's observations name stops and kinds of visit by number, so they cannot be scaled."
            " With VecNormalize, pass norm_obs=False."
        )
    n_rows = len(batch["kinds"])
    if not batch["stops"].shape == batch["kinds"].shape == batch["hours_ago"].shape == (n_rows, WINDOW):
        raise UmsdError(RESHAPED)

    def column(key: str, kind: type = np.float32) -> Array:
        return batch[key].astype(kind).reshape(n_rows) if key in batch else np.zeros(n_rows, kind)

    hour = column("hour")
    return _Window(
        stops=np.array(batch["stops"], np.int32, order="C"),
        kinds=np.array(batch["kinds"], np.int8, order="C"),
        hours_ago=np.array(batch["hours_ago"], np.float32, order="C"),
        hour=hour,
        hours_into_day=hours_into_day(hour),
        weekday=column("weekday", np.int64),
        older_visits=batch["top_counts"].sum(1, dtype=np.float32),
        censored=column("censored"),
        target_hours_ahead=column("target_hours_ahead"),
        target_weekday=column("target_weekday", np.int64),
    )
