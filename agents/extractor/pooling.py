"""Hierarchical pooling of a card's subgraph into the paper's `h_con`."""

from typing import NamedTuple

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn
from torch.nn import functional

from umsd.agents.city import City
from umsd.agents.extractor.layers import TwoLayers, unit_length
from umsd.agents.extractor.stops import StopEmbeddings
from umsd.agents.extractor.subgraph import Batch, CardStops, ReadBatch, Subgraph, feature_counts, read_subgraph
from umsd.agents.extractor.updates import UpdateRule
from umsd.agents.parts import Part, find_part
from umsd.agents.settings import AGENTS, AgentSettings
from umsd_env.views import has_target_time

QUERY_HIDDEN = 64
CARD_WEIGHT = 2.0


class Pooling(nn.Module, Part):
    """Turns the stops that each card has visited into one vector."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()

    def forward(self, vectors: Tensor, visited: CardStops, n_cards: int) -> Tensor:
        """Shaped (cards, d), from every stop's vector."""
        raise NotImplementedError


class HierarchicalPooling(Pooling):
    """Visits to stops, stops to areas, and areas to one unit vector.

    An area is the mean of its stops by visits. It weighs `log(1 + visits)`, so that home does not drown the rest.
    """

    name = "hierarchical"

    def forward(self, vectors: Tensor, visited: CardStops, n_cards: int) -> Tensor:
        weights = visited.visits / visited.area_visits * visited.area_visits.log1p()
        offsets = torch.searchsorted(visited.card, torch.arange(n_cards, device=vectors.device))
        pooled = functional.embedding_bag(visited.stop, vectors, offsets, mode="sum", per_sample_weights=weights)
        return unit_length(pooled)


class NoPooling(Pooling):
    """Zeros, so that the embeddings know a card by its last move alone."""

    name = "none"

    def forward(self, vectors: Tensor, visited: CardStops, n_cards: int) -> Tensor:
        return vectors.new_zeros(n_cards, vectors.shape[1])


class State(NamedTuple):
    """What a head is given for a batch of observations."""

    h_con: Tensor
    stops: StopEmbeddings
    graph: Subgraph | None = None
    query: Tensor | None = None
    """(rows, d): matched with the stops' vectors, it predicts the next move."""


class GraphExtractor(BaseFeaturesExtractor, Part):
    """The card, its last stop and that stop's area as of the last visit, and the time, in one vector.

    It suits any SB3 algorithm on the default observations:

        policy_kwargs={"features_extractor_class": GraphExtractor, "features_extractor_kwargs": {"city": City.of(data)}}
    """

    name = "card"
    areas: Tensor
    stop_area: Tensor

    def __init__(self, observation_space: spaces.Dict, city: City, settings: AgentSettings = AGENTS["umsd"]) -> None:
        size = settings.dimensions
        self.target_time = has_target_time(observation_space)
        super().__init__(observation_space, 3 * size + feature_counts(self.target_time)[0])
        self.city = city
        self.stops = StopEmbeddings(city.n_stops, size)
        self.register_buffer("areas", functional.normalize(torch.randn(city.n_areas, size)))
        self.register_buffer("stop_area", torch.tensor(city.stop_area), persistent=False)
        self.pooling = find_part(Pooling, settings.pooling)(size)
        self.updates = find_part(UpdateRule, settings.update)(city, size)
        self.query = TwoLayers(self.features_dim, QUERY_HIDDEN, size)

    @property
    def replay_space(self) -> spaces.Dict:
        """The space of what `take_in` returns."""
        assert isinstance(self._observation_space, spaces.Dict)
        return self._observation_space

    def take_in(self, observations: Batch) -> Batch:
        """Called once for each batch that the environment shows in training. Replay stores the result."""
        return observations

    def read_ahead(self, observations: Batch) -> Batch:
        """Do the part of `state` that needs no weights, while the last updates are still running."""
        batch = ReadBatch(observations)
        batch.subgraph = read_subgraph(observations, self.city, self.areas.device)
        return batch

    def start_from(self, stops: Tensor, areas: Tensor, belongs_to: Tensor) -> None:
        """Take the start's embeddings."""
        with torch.no_grad():
            self.stops.vectors.copy_(stops)
            self.areas.copy_(areas)
            self.updates.h_b.copy_(belongs_to)

    def forward(self, batch: Batch) -> Tensor:
        return self.state(batch).h_con

    def state(self, batch: Batch) -> State:
        """`h_con` after eq. 7, 9 and 10 for the move just made, with the subgraph that it pools."""
        stops, updates, areas = self.stops, self.updates, self.areas
        graph = read_subgraph(batch, self.city, areas.device)
        last = graph.anchors[:, 0]
        card, here = self.card_vectors(graph), stops(last)
        stop = updates.stop(here, card)
        area = updates.area(areas.index_select(0, self.stop_area.index_select(0, last)), stop)
        h_con = torch.cat([card, stop, area, graph.context], 1)
        return State(h_con, stops, graph, self.query(h_con) + here.add(card, alpha=CARD_WEIGHT))

    def card_vectors(self, graph: Subgraph) -> Tensor:
        """Each card's pooled vector, after eq. 7 for its last move."""
        vectors, (last, previous, *_) = self.stops.vectors, graph.anchors.unbind(1)
        return self.updates.card(self.pooling(vectors, graph.visited(), last.shape[0]), vectors, previous, last)
