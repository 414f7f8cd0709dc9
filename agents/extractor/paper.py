"""The paper's state, to the letter."""

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from umsd.agents.city import City
from umsd.agents.extractor.pooling import GraphExtractor, State
from umsd.agents.extractor.subgraph import Batch
from umsd.agents.settings import AgentSettings

MEMORY = 8
"""A sigmoid shrinks differences at least fourfold per visit, so earlier visits leave no trace in a card."""


class WholeGraphExtractor(GraphExtractor):
    """Average pooling over all cards and all stops, which visits update in place and outside the loss.

    Replay stores the pooled states, as in section 3.2.3. A state is the same for every card at one moment, so it does
    not say who is travelling.
    """

    name = "whole_graph"
    h_con: Tensor

    def __init__(self, observation_space: spaces.Dict, city: City, settings: AgentSettings) -> None:
        super().__init__(observation_space, city, settings)
        del self.query
        self._features_dim = 2 * settings.dimensions
        self.register_buffer("h_con", torch.zeros(self.features_dim))
        self.requires_grad_(False)

    @property
    def replay_space(self) -> spaces.Dict:
        return spaces.Dict({"h_con": spaces.Box(-np.inf, np.inf, (self.features_dim,))})

    def take_in(self, observations: Batch) -> Batch:
        """Let the graph take in each observation's last visit. The cards in play stand for all cards."""
        stops = torch.tensor(observations["stops"][:, -MEMORY:], device=self.h_con.device).long()
        for column in reversed(range(MEMORY - 1)):  # a short history starts by repeating its first visit
            stops[:, column] = torch.where(stops[:, column] < self.city.n_stops, stops[:, column], stops[:, column + 1])
        card = self.stops(stops[:, 0])
        for column in range(1, MEMORY - 1):
            card = self.updates.card(card, self.stops.vectors, stops[:, column - 1], stops[:, column])
        card = self._record(card, stops[:, -2], stops[:, -1])
        self.h_con.copy_(torch.cat([card.mean(0), self.stops.vectors.mean(0)]))
        return {"h_con": self.h_con.repeat(len(stops), 1).cpu().numpy()}

    def read_ahead(self, observations: Batch) -> Batch:
        return observations

    def state(self, batch: Batch) -> State:
        """The state that replay stored, or the graph's present one for an observation."""
        if "h_con" in batch:
            return State(torch.as_tensor(batch["h_con"], device=self.h_con.device), self.stops)
        return State(self.h_con.expand(len(batch["stops"]), -1), self.stops)

    def _record(self, card: Tensor, origin: Tensor, stop: Tensor) -> Tensor:
        """Apply eq. 7, 9 and 10 to simultaneous visits, keep the last state of each stop and area, return the cards."""
        area = self.stop_area[stop]
        visited = self.updates.stop(self.stops(stop), card)
        changed = self.updates.area(self.areas[area], visited)
        card = self.updates.card(card, self.stops.vectors, origin, stop)
        for table, index, rows in ((self.stops.vectors, stop, visited), (self.areas, area, changed)):
            order = torch.arange(len(index), device=index.device)
            table[index] = rows[index.new_zeros(len(table)).scatter_reduce(0, index, order, "amax")[index]]
        return card
