"""Hierarchical pooling of a card's subgraph into the paper's `h_con`."""

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn
from torch.nn import functional

from umsd.agents.city import City
from umsd.agents.extractor.features import CONTEXT_FEATURES, context_features
from umsd.agents.extractor.subgraph import Batch, Subgraph, read_subgraph
from umsd.agents.extractor.updates import Updates, diffusion
from umsd.agents.settings import DIMENSIONS


class GraphExtractor(BaseFeaturesExtractor):
    """The card, its last stop and that stop's area as of the last visit, and the time, in one vector.

    It suits any SB3 algorithm on the default observations:

        policy_kwargs={"features_extractor_class": GraphExtractor, "features_extractor_kwargs": {"city": City.of(data)}}
    """

    area_table: Tensor

    def __init__(
        self, observation_space: spaces.Dict, city: City, anisotropy: bool = True, literal: bool = False
    ) -> None:
        super().__init__(observation_space, 3 * DIMENSIONS + CONTEXT_FEATURES)
        self.city = city
        self.anisotropy = anisotropy
        self.stop_table = nn.Parameter(functional.normalize(torch.randn(city.n_stops, DIMENSIONS)))
        self.register_buffer("area_table", functional.normalize(torch.randn(city.n_areas, DIMENSIONS)))
        self.updates = Updates(literal)

    def start_from(self, stops: Tensor, areas: Tensor, belongs_to: Tensor) -> None:
        """Take TransD's embeddings."""
        with torch.no_grad():
            self.stop_table.copy_(stops)
            self.area_table.copy_(areas)
            self.updates.h_b.copy_(belongs_to)

    def forward(self, batch: Batch) -> Tensor:
        return self.encode(read_subgraph(batch, self.city), context_features(batch))

    def encode(self, graph: Subgraph, context: Tensor) -> Tensor:
        """`h_con`, after eq. 7, 9 and 10 for the move just made."""
        own = graph.visits > 0
        last, previous = graph.anchors[:, 0], graph.anchors[:, 1]
        card = self.visit(self.pool(graph.row[own], graph.stop[own], graph.visits[own]), previous, last)
        stop = self.updates.stop(self.stops(last), card)
        area = self.updates.area(self.area_table[self.city.stop_area[last]], stop)
        return torch.cat([card, stop, area, context], 1)

    def stops(self, stop: Tensor) -> Tensor:
        """Rows of the learned stop table."""
        return functional.embedding(stop, self.stop_table)

    def pool(self, card: Tensor, stop: Tensor, visits: Tensor) -> Tensor:
        """Pool edges to stops, stops to areas and areas to one unit vector per card.

        An area is the mean of its stops by visits. It weighs `log(1 + visits)`, so that home does not drown the rest.

        Args:
            card, stop, visits: Each card's distinct stops and visit counts, sorted by card and `city.area_rank`.
        """
        pairs = card * self.city.n_areas + self.city.stop_area[stop]
        area = torch.unique_consecutive(pairs, return_inverse=True)[1]
        area_visits = torch.zeros_like(visits).index_add_(0, area, visits)[area]
        sizes = torch.unique_consecutive(card, return_counts=True)[1]
        weights = visits / area_visits * area_visits.log1p()
        pooled = functional.embedding_bag(
            stop, self.stop_table, sizes.cumsum(0) - sizes, mode="sum", per_sample_weights=weights
        )
        return functional.normalize(pooled)

    def visit(self, card: Tensor, origin: Tensor, stop: Tensor) -> Tensor:
        """Eq. 7: the cards' vectors after each has moved from `origin` to `stop`."""
        if not self.anisotropy:
            return self.updates.card(card, self.stops(stop))
        literal = self.updates.literal
        around = self.city.neighbours[stop].flatten(0, 1)
        neighbours = functional.embedding_bag(around, self.stop_table, mode="mean").unflatten(0, (-1, 4))
        diffused = diffusion(card, neighbours, self.city.attraction(origin, stop, literal), literal)
        return self.updates.card(card, self.stops(stop), diffused)
