"""Scoring a card's own stops by the visits that lead to them, and the stops that are new to it by their embeddings."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from umsd.agents.city.distances import distance_table
from umsd.agents.extractor import GraphExtractor, State
from umsd.agents.extractor.features import ANCHORS, STOP_FEATURES
from umsd.agents.extractor.layers import Scaler, TwoLayers, add_linear, bounded_exp, linear
from umsd.agents.extractor.subgraph import feature_counts
from umsd.agents.heads.dueling import DuelingHead, subgraph_of

EDGE_HIDDEN, EDGE_HEADS, STOP_HIDDEN, STATE_HIDDEN, KEY_SIZE = 32, 8, 64, 64, 32
DROPOUT = 0.3
UNVISITED_WEIGHT = 0.02
AVERAGED_STOPS = 128
OWN_MATCH = 0.25
"""Scales the head's own match. At full strength it learns the training targets by heart."""


class HistoryHead(DuelingHead):
    """Scores the subgraph's stops by their edges, counts and distances, and the others by distance alone."""

    name = "history"

    def __init__(self, extractor: GraphExtractor) -> None:
        super().__init__(extractor)
        context_size, edge_size = feature_counts(extractor.target_time)
        self.edge_scaler, self.stop_scaler = Scaler(edge_size), Scaler(len(STOP_FEATURES))
        self.situation = TwoLayers(context_size, 64, 2 * ANCHORS + EDGE_HIDDEN + STOP_HIDDEN)
        self.edge_in = nn.Linear(edge_size, EDGE_HIDDEN, bias=False)
        self.edge_out = nn.Linear(EDGE_HIDDEN, EDGE_HEADS)
        self.stop_in = nn.Linear(len(STOP_FEATURES), STOP_HIDDEN, bias=False)
        self.pooled_in = nn.Linear(2 * EDGE_HEADS, STOP_HIDDEN, bias=False)
        self.stop_out = TwoLayers(STOP_HIDDEN, STOP_HIDDEN // 2, 1)

    def calibrate(self, state: State, weight: float) -> None:
        self.edge_scaler.calibrate(subgraph_of(state).edge_features, weight)
        self.stop_scaler.calibrate(subgraph_of(state).stop_features, weight)

    def scores(self, state: State, stops: Tensor) -> tuple[Tensor, Tensor]:
        graph, sizes = subgraph_of(state), [2 * ANCHORS, EDGE_HIDDEN, STOP_HIDDEN]
        distance_weights, edge_bias, stop_bias = self.situation(graph.context).split_with_sizes(sizes, 1)

        # Each of several heads weighs the card's edges in its own way, and pools them into their stops.
        edge_features, stop_features = self.edge_scaler(graph.edge_features), self.stop_scaler(graph.stop_features)
        hidden = add_linear(edge_bias.index_select(0, graph.edge_row), self.edge_in, edge_features)
        weights = bounded_exp(linear(self.edge_out, hidden.relu_()))  # (edges, heads)
        pooled = weights.new_zeros(graph.stop.shape[0], EDGE_HEADS).index_add_(0, graph.edge_stop, weights)
        totals = weights.new_ones(graph.context.shape[0], EDGE_HEADS).index_add_(0, graph.row, pooled)
        shares = pooled / totals.index_select(0, graph.row)  # (stops, heads)

        hidden = add_linear(stop_bias.index_select(0, graph.row), self.stop_in, stop_features)
        hidden = add_linear(hidden, self.pooled_in, torch.cat([pooled.log1p(), 3 * shares], 1))
        inside = self.stop_out(hidden.relu_()).view(-1) + (UNVISITED_WEIGHT + shares[:, 0]).log()
        return inside, self._distance_scores(graph.anchors, stops, distance_weights)

    def _distance_scores(self, anchors: Tensor, stops: Tensor, weights: Tensor) -> Tensor:
        """Closeness on a walking scale and distance on a city scale, from each anchor, as in `STOP_FEATURES`."""
        arrays = distance_table(self.city.for_features.xy, anchors.cpu().numpy(), stops.cpu().numpy())
        table, rows = (torch.from_numpy(array).to(weights.device) for array in arrays)
        table[table.shape[0] // 2 :].log_()  # torch's logarithm takes many numbers at once, and numba's does not
        scores = functional.embedding_bag(rows, table, mode="sum", per_sample_weights=weights)
        return scores.sub_(math.log(self.city.n_stops) + 1)


class SubgraphHead(HistoryHead):
    """The same, and a stop that is new to the card also scores by matching its embedding with `h_con`.

    The match has two parts: how well the embeddings expect the move, and a query of the head's own, through which the
    reward reaches them. Matching the card's known stops too would teach the embeddings to recognise cards.
    """

    name = "subgraph"

    def __init__(self, extractor: GraphExtractor) -> None:
        super().__init__(extractor)
        self.query = TwoLayers(extractor.features_dim, STATE_HIDDEN, KEY_SIZE, DROPOUT)
        self.key = nn.Linear(extractor.stops.vectors.shape[1], KEY_SIZE, bias=False)
        self.trust = nn.Parameter(torch.full((2,), 0.7))
        """How much the expected move counts, inside the subgraph and outside it."""

    def embedding_parameters(self) -> list[nn.Parameter]:
        return [*self.query.parameters(), *self.key.parameters()]

    def scores(self, state: State, stops: Tensor) -> tuple[Tensor, Tensor]:
        inside, outside = super().scores(state, stops)
        graph, (trust_inside, trust_outside) = subgraph_of(state), self.trust.unbind()
        assert state.query is not None
        vectors, popularity, move = state.stops.vectors, state.stops.popularity.detach(), state.query.detach()
        # The expected move is measured against that to an average stop.
        spaced = slice(None, None, self.city.n_stops // AVERAGED_STOPS + 1)
        some = torch.addmm(popularity[spaced], move, vectors.detach()[spaced].T)
        average = some.logsumexp(1) - math.log(some.shape[1])
        own = OWN_MATCH * self.query(state.h_con) @ self.key.weight

        new = graph.visits.logical_not().nonzero().view(-1)
        row, stop = graph.row.index_select(0, new), graph.stop.index_select(0, new)
        match = torch.linalg.vecdot(own.addcmul(trust_inside, move).index_select(0, row), vectors.index_select(0, stop))
        above_average = popularity.index_select(0, stop) - average.index_select(0, row)
        inside = inside.index_add(0, new, match.addcmul(trust_inside, above_average))

        outside.addmm_(own.addcmul(trust_outside, move), vectors.index_select(0, stops).T)
        outside.add_(trust_outside * popularity.index_select(0, stops))
        return inside, outside.sub_(trust_outside * average.unsqueeze(1))
