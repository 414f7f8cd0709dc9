"""The Q network: a state value, plus each stop's expected reward."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor, nn
from torch.nn import functional

from umsd.agents.extractor import GraphExtractor
from umsd.agents.extractor.features import (
    CONTEXT_FEATURES,
    EDGE_FEATURES,
    STOP_FEATURES,
    context_features,
    distance_features,
    edge_features,
    stop_features,
)
from umsd.agents.extractor.subgraph import ANCHORS, Batch, Subgraph, read_subgraph
from umsd.agents.settings import DIMENSIONS

EDGE_HIDDEN, EDGE_HEADS, STOP_HIDDEN, STATE_HIDDEN, KEY_SIZE = 32, 8, 64, 64, 32
DROPOUT = 0.3
MAX_LOGIT = 30.0
UNVISITED_WEIGHT = 0.02


@dataclass(frozen=True)
class Preferences:
    """What a batch of states says about where each card goes next, as weights that do not yet add up to 1."""

    graph: Subgraph
    value: Tensor
    listed: Tensor
    """The weight of each stop in `graph`. The other fields weigh the stops outside it."""
    query: Tensor
    keys: Tensor
    """(stops, KEY_SIZE): every stop's embedding, projected to be matched with each row's query."""
    distance_weights: Tensor
    """(rows, 2 * ANCHORS)."""


class GraphQNetwork(BasePolicy):
    """`Q(s, a) = V(s) + mass * (p(a | s) - max p(. | s))`.

    Actions do not change the next state, so they differ only by their expected reward, `mass * p`, and `V` carries
    the bootstrapped part. `p` weighs a stop that is new to the card by its embedding, and the stops in the card's
    subgraph by the edges that lead to them.
    """

    features_extractor: GraphExtractor
    reward_mass: Tensor
    """What the rewards of all actions add up to, above the lowest reward."""

    def __init__(self, observation_space: Any, action_space: Any, features_extractor: GraphExtractor) -> None:
        super().__init__(observation_space, action_space, features_extractor=features_extractor)
        self.city = features_extractor.city
        self.register_buffer("reward_mass", torch.ones(()))
        self.query = _mlp(features_extractor.features_dim, STATE_HIDDEN, KEY_SIZE, nn.Dropout(DROPOUT))
        self.key = nn.Linear(DIMENSIONS, KEY_SIZE, bias=False)
        nn.init.orthogonal_(self.key.weight, gain=2)
        self.value = _mlp(CONTEXT_FEATURES, 32, 1)
        self.situation = _mlp(CONTEXT_FEATURES, 64, 2 * ANCHORS + EDGE_HIDDEN + STOP_HIDDEN)
        self.edge_in = nn.Linear(EDGE_FEATURES, EDGE_HIDDEN, bias=False)
        self.edge_out = nn.Linear(EDGE_HIDDEN, EDGE_HEADS)
        self.stop_in = nn.Linear(STOP_FEATURES, STOP_HIDDEN, bias=False)
        self.pooled_in = nn.Linear(2 * EDGE_HEADS, STOP_HIDDEN, bias=False)
        self.stop_out = _mlp(STOP_HIDDEN, STOP_HIDDEN // 2, 1)

    def embedding_parameters(self) -> list[nn.Parameter]:
        """The weights that can tell one stop from another, and so can memorise a card's training targets."""
        return [weight for part in (self.features_extractor, self.query, self.key) for weight in part.parameters()]

    def preferences(self, batch: Batch) -> Preferences:
        """Weigh the stops of each row's subgraph, and prepare to weigh any other."""
        graph, context = read_subgraph(batch, self.city), context_features(batch)
        distance_weights, edge_bias, stop_bias = self.situation(context).split(
            [2 * ANCHORS, EDGE_HIDDEN, STOP_HIDDEN], 1
        )

        # Each head weighs the card's edges in its own way, and pools them into their stops.
        edges, follows = edge_features(batch, self.city)
        hidden = edge_bias.index_select(0, graph.row.take(graph.edge_stop)).addmm_(edges, self.edge_in.weight.T)
        weights = _exp(self.edge_out(hidden.relu_()))  # (edges, heads)
        pooled = weights.new_zeros(len(graph.stop), EDGE_HEADS).index_add_(0, graph.edge_stop, weights)
        totals = weights.new_zeros(len(context), EDGE_HEADS).index_add_(0, graph.row, pooled)
        shares = pooled / (1 + totals).index_select(0, graph.row)  # (stops, heads)

        hidden = stop_bias.index_select(0, graph.row)
        hidden.addmm_(stop_features(graph, self.city, follows), self.stop_in.weight.T)
        hidden.addmm_(torch.cat([(1 + pooled).log(), 3 * shares], 1), self.pooled_in.weight.T)
        logits = self.stop_out(hidden.relu_())[:, 0]

        # Matching the stops that the card already knows would teach the embeddings to recognise cards.
        query, keys = (
            self.query(self.features_extractor.encode(graph, context)),
            self.key(self.features_extractor.stop_table),
        )
        new = (graph.visits == 0).nonzero()[:, 0]
        match = (query.index_select(0, graph.row[new]) * keys.index_select(0, graph.stop[new])).sum(1)
        listed = _exp(logits.index_add(0, new, match)) * (UNVISITED_WEIGHT + shares[:, 0])
        return Preferences(graph, self.state_value(context), listed, query, keys, distance_weights)

    def unlisted(self, preferences: Preferences, stops: Tensor) -> Tensor:
        """The weights that `stops` have outside a subgraph. They are shaped (k,) for all rows, or (rows, k)."""
        anchors, keys = preferences.graph.anchors, functional.embedding(stops, preferences.keys)
        if stops.ndim == 1:  # rows share most of their anchors, so each distinct one is measured once
            distinct, anchor = anchors.unique(return_inverse=True)
            logits, km = preferences.query @ keys.T, self.city.km(distinct[:, None], stops)  # (distinct, k)
        else:
            anchor = torch.arange(anchors.numel(), device=anchors.device).view_as(anchors)
            logits = (preferences.query[:, None] * keys).sum(2)
            km = self.city.km(anchors[..., None], stops[:, None]).flatten(0, 1)  # (rows * anchors, k)
        for feature, weights in zip(distance_features(km), preferences.distance_weights.chunk(2, 1), strict=True):
            logits += functional.embedding_bag(anchor, feature, mode="sum", per_sample_weights=weights)
        return _exp(logits.sub_(math.log(self.city.n_stops) + 1))

    def state_value(self, context: Tensor) -> Tensor:
        """`V(s)`, the best action's value. What is left of a day's chain depends mostly on the time."""
        value: Tensor = self.value(context)[:, 0]
        return value

    def forward(self, batch: Batch) -> Tensor:
        preferences = self.preferences(batch)
        weights = self.unlisted(preferences, torch.arange(self.city.n_stops, device=self.device))
        weights = weights.index_put((preferences.graph.row, preferences.graph.stop), preferences.listed)
        below_best = weights - weights.amax(1, keepdim=True)
        return below_best.mul_(self.reward_mass / weights.sum(1, keepdim=True)).add_(preferences.value[:, None])

    def _predict(self, observation: Any, deterministic: bool = True) -> Tensor:
        return self(observation).argmax(1)


class GraphPolicy(DQNPolicy):
    """SB3's DQN policy with `GraphQNetwork` as the online and the target network."""

    def make_q_net(self) -> Any:
        return GraphQNetwork(self.observation_space, self.action_space, self.make_features_extractor())  # type: ignore[arg-type]


def _mlp(inputs: int, hidden: int, outputs: int, *between: nn.Module) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), *between, nn.Linear(hidden, outputs))


def _exp(logits: Tensor) -> Tensor:
    return logits.clamp(-MAX_LOGIT, MAX_LOGIT).exp_()
