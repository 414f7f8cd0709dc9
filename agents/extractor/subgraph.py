"""A batch of observations as flat lists of edges and stops."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from umsd.agents.city import City
from umsd_env.graph.crowd import ALL_CARDS
from umsd_env.graph.tallies import TALLIES

Batch = Mapping[str, Tensor]
"""Observations as tensors. In training they come with their `Circumstances`."""
ANCHORS = 4
"""Distances are measured from the card's last few stops."""
SOURCES = ("window", *TALLIES, "crowd", "nearby")


@dataclass(frozen=True)
class Subgraph:
    """Each row's distinct stops, sorted by row and area: the card's own, and the likely next ones of any card."""

    row: Tensor
    stop: Tensor
    counts: Tensor
    """(stops, SOURCES): how often each source lists the stop. The crowd gives a share instead."""
    edge_stop: Tensor
    """For each visit of the windows, in order, its index into `stop`."""
    anchors: Tensor
    """(rows, ANCHORS): the last stops, latest first. The first visit stands in for any that came before it."""
    fold: Tensor
    """Whose counts each row is shown: see `Crowd`."""

    @property
    def visits(self) -> Tensor:
        """How often the card has visited each stop."""
        return self.counts[:, SOURCES.index("window")] + self.counts[:, SOURCES.index("top")]


def read_subgraph(batch: Batch, city: City) -> Subgraph:
    """Flatten a batch."""
    stops, seen = batch["stops"].long(), batch["kinds"] > 0
    back = torch.minimum(torch.arange(ANCHORS, device=stops.device), seen.sum(1, keepdim=True) - 1)
    anchors = stops.gather(1, stops.shape[1] - 1 - back)
    fold = batch.get("fold", torch.full_like(anchors[:, 0], ALL_CARDS))
    here = (fold, anchors[:, 0], batch["kinds"][:, -1].long() - 1)
    nearby = city.nearest[anchors[:, ::2]].flatten(1)  # a trip back often starts and ends across the road
    lists = [
        (stops, seen),
        *((batch[f"{name}_stops"], batch[f"{name}_counts"]) for name in TALLIES),
        (city.next_stops[here], city.next_shares[here]),
        (nearby, torch.ones_like(nearby)),
    ]
    source = torch.repeat_interleave(stops.new_tensor([listed.shape[1] for listed, _ in lists]))
    amounts = torch.cat([amount.float() for _, amount in lists], 1)
    row, column = amounts.nonzero(as_tuple=True)
    cell, source = row * amounts.shape[1] + column, source.take(column)
    stop = torch.cat([listed.long() for listed, _ in lists], 1).take(cell)
    keys, index = torch.unique(row * city.n_stops + city.area_rank.take(stop), return_inverse=True)
    counts = amounts.new_zeros(len(keys) * len(SOURCES)).index_add_(
        0, index * len(SOURCES) + source, amounts.take(cell)
    )
    stop = city.by_area.take(keys % city.n_stops)
    return Subgraph(keys // city.n_stops, stop, counts.view(len(keys), -1), index[source == 0], anchors, fold)
