"""The paper's state, to the letter."""

import torch
from gymnasium import spaces
from torch import Tensor

from umsd.agents.city import City
from umsd.agents.extractor.pooling import GraphExtractor
from umsd.agents.extractor.subgraph import Batch
from umsd.agents.settings import DIMENSIONS

MEMORY = 8
"""A sigmoid shrinks differences at least fourfold per visit, so earlier visits leave no trace in a card."""


class PaperExtractor(GraphExtractor):
    """Average pooling over all cards and all stops, which visits update in place and outside the loss.

    The state is the same for every card, so it does not say who is travelling.
    """

    state: Tensor
    """`h_con`."""

    def __init__(self, observation_space: spaces.Dict, city: City, anisotropy: bool = True) -> None:
        super().__init__(observation_space, city, anisotropy, literal=True)
        self._features_dim = 2 * DIMENSIONS
        self.register_buffer("state", torch.zeros(2 * DIMENSIONS))
        self.requires_grad_(False)

    def forward(self, batch: Batch) -> Tensor:
        return self.state.expand(len(batch["stops"]), -1)

    def record(self, card: Tensor, origin: Tensor, stop: Tensor) -> Tensor:
        """Apply eq. 7, 9 and 10 to simultaneous visits, keep the last state of each stop and area, return the cards."""
        area = self.city.stop_area[stop]
        visited = self.updates.stop(self.stops(stop), card)
        changed = self.updates.area(self.area_table[area], visited)
        card = self.visit(card, origin, stop)
        for table, index, rows in ((self.stop_table, stop, visited), (self.area_table, area, changed)):
            order = torch.arange(len(index), device=index.device)
            table[index] = rows[index.new_zeros(len(table)).scatter_reduce(0, index, order, "amax")[index]]
        return card

    def observe(self, batch: Batch) -> None:
        """Let the graph take in each observation's last visit. The cards in play stand for all cards."""
        stops = batch["stops"][:, -MEMORY:].long()
        for column in reversed(range(MEMORY - 1)):  # a short history starts by repeating its first visit
            stops[:, column] = torch.where(stops[:, column] < self.city.n_stops, stops[:, column], stops[:, column + 1])
        card = self.stops(stops[:, 0])
        for column in range(1, MEMORY - 1):
            card = self.visit(card, stops[:, column - 1], stops[:, column])
        card = self.record(card, stops[:, -2], stops[:, -1])
        self.state = torch.cat([card.mean(0), self.stop_table.mean(0)])
