"""Action values as a state's value plus each stop's expected reward."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from umsd.agents.extractor import GraphExtractor, State
from umsd.agents.extractor.layers import TwoLayers, bounded_exp
from umsd.agents.extractor.stops import leave_out
from umsd.agents.extractor.subgraph import Subgraph, feature_counts
from umsd.agents.heads.dense import Head
from umsd_env._shared.arrays import Array
from umsd_env._shared.errors import UmsdError
from umsd_env.graph.history import compiled

SAMPLED_STOPS = 128
"""In training, this many random stops stand for all those outside a card's subgraph."""
SPREAD_RATE = 0.3


class Odds(NamedTuple):
    """The log-odds of one stop per row against all other stops, and those of the row's best stop."""

    chosen: Tensor
    best: Tensor


class DuelingHead(Head):
    """`Q(s, a) = V(s) + reward_range * (m(a) - max m)`, where `m(a) = sigmoid(logit p(a) + spread)`.

    Actions do not change the next state, so they differ only by their expected reward `m`, on a scale from the lowest
    reward to the highest, and `V` carries the bootstrapped part. `p` is the softmax of the stops' scores, so what one
    stop's reward shows also moves the others. Where one stop earns the reward, `spread` stays near 0 and `m` is the
    chance of a hit. It grows where many stops earn some, as with a reward for distance.

    A subclass needs only `all_scores`.
    """

    spread: Tensor
    reward_range: Tensor

    def __init__(self, extractor: GraphExtractor) -> None:
        super().__init__(extractor)
        self.value = TwoLayers(feature_counts(extractor.target_time)[0], 32, 1)
        self.register_buffer("spread", torch.zeros(()))
        self.register_buffer("reward_range", torch.ones(()))

    def all_scores(self, state: State) -> Tensor:
        """A logit for each stop, shaped (rows, stops)."""
        raise NotImplementedError

    def scores(self, state: State, stops: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the subgraph's stops, and each row's for `stops`, which count only outside its subgraph.

        Override this in place of `all_scores` to keep training cheap in a large city.
        """
        graph, scores = subgraph_of(state), self.all_scores(state)
        return scores[graph.row, graph.stop], scores[:, stops]

    def state_value(self, context: Tensor) -> Tensor:
        """`V(s)`, the best action's value. What is left of a day's chain depends mostly on the time."""
        value: Tensor = self.value(context)[:, 0]
        return value

    @torch.no_grad()
    def fit_spread(self, odds: Tensor, rewards: Tensor, weights: Tensor) -> None:
        """A Newton step towards the `spread` at which `m` has the mean of these scaled rewards.

        Learned as slowly as the weights, it would let every stop that is tried early look better than the untried.
        """
        expected = (odds + self.spread).sigmoid()
        step = weights @ (rewards - expected) / (weights @ (expected * (1 - expected)) + 1)
        self.spread.add_((SPREAD_RATE * step).clamp(-2, 2)).clamp_(min=0)

    def forward(self, state: State) -> Tensor:
        p, boost = self.probabilities(state), self.spread.exp()
        expected = p / (p * (1 - 1 / boost) + 1 / boost)  # m, without a logarithm for every stop
        below_best = expected - expected.amax(1, keepdim=True)
        return torch.addcmul(self.state_value(subgraph_of(state).context)[:, None], below_best, self.reward_range)

    def probabilities(self, state: State) -> Tensor:
        return self._joined_scores(state).softmax(1)

    def best(self, state: State) -> Tensor:
        return self._joined_scores(state).argmax(1)

    def explore(self, state: State, rate: float, rng: np.random.Generator) -> Tensor:
        """A row that explores draws its stop from `p`. A uniform draw would nearly always miss, and teach little."""
        graph, n_stops, device = subgraph_of(state), self.city.n_stops, state.h_con.device
        sample = torch.from_numpy(rng.choice(n_stops, min(n_stops, SAMPLED_STOPS), replace=False)).to(device)
        inside, outside = self._weights(state, sample)
        arrays = [tensor.detach().cpu().numpy() for tensor in (graph.row, graph.stop, inside, sample, outside)]
        explores, dice = rng.random(len(outside)) < rate, rng.random(len(outside))
        return torch.from_numpy(_choose(*arrays, n_stops / len(sample), explores, dice)).to(device)

    def odds(self, state: State, chosen: Tensor) -> Odds:
        """Exact over each row's subgraph and chosen stop, and estimated from a sample for the other stops."""
        graph, n_stops = subgraph_of(state), self.city.n_stops
        sample = torch.randperm(n_stops, device=chosen.device)[:SAMPLED_STOPS]
        is_chosen = graph.stop == chosen.index_select(0, graph.row)
        missing = chosen.new_zeros(n_stops + 1, dtype=torch.bool)
        missing[chosen.index_fill(0, graph.row[is_chosen], n_stops)] = True
        missing[sample] = False
        stops = torch.cat([sample, missing[:-1].nonzero()[:, 0]])
        inside, outside = self._weights(state, stops)

        is_column = (stops == chosen[:, None]).to(outside)
        stands_for = outside.new_zeros(len(stops))
        stands_for[: len(sample)] = n_stops / len(sample)
        chosen_inside, chosen_outside = inside * is_chosen, outside * is_column
        weight = chosen_outside.sum(1).index_add(0, graph.row, chosen_inside)
        rest = ((outside - chosen_outside) @ stands_for).index_add(0, graph.row, inside - chosen_inside)
        with torch.no_grad():
            best = outside.amax(1).scatter_reduce(0, graph.row, inside, "amax")
            best_odds = (best / (weight + rest)).logit(1e-6)
        return Odds(weight.log() - (rest + 1e-20).log(), best_odds)

    def _joined_scores(self, state: State) -> Tensor:
        graph = subgraph_of(state)
        inside, outside = self.scores(state, torch.arange(self.city.n_stops, device=state.h_con.device))
        return outside.index_put_((graph.row, graph.stop), inside)

    def _weights(self, state: State, stops: Tensor) -> tuple[Tensor, Tensor]:
        """The exponentials of `scores`. Outside, the stops that are inside weigh nothing."""
        graph = subgraph_of(state)
        inside, outside = self.scores(state, stops)
        outside = outside.contiguous()
        leave_out(outside, stops, self.city.n_stops, graph.row, graph.stop)
        return bounded_exp(inside), bounded_exp(outside)


@compiled
def _choose(
    row_of: Array,
    stops: Array,
    inside: Array,
    sample: Array,
    outside: Array,
    stands_for: float,
    explores: Array,
    dice: Array,
) -> Array:
    """Each row's heaviest stop, or if it explores, the one at which its running weight passes its die's share."""
    chosen, end = np.zeros(len(outside), np.int64), 0
    for row in range(len(outside)):
        start = end
        while end < len(row_of) and row_of[end] == row:
            end += 1
        left = dice[row] * (inside[start:end].sum() + stands_for * outside[row].sum())
        heaviest = 0.0
        for i in range(start, end + len(sample)):
            stop, weight = (stops[i], inside[i]) if i < end else (sample[i - end], outside[row, i - end])
            left -= weight if i < end else weight * stands_for
            if explores[row] and left < 0:
                chosen[row] = stop
                break
            if weight > heaviest:
                chosen[row], heaviest = stop, weight
    return chosen


def subgraph_of(state: State) -> Subgraph:
    if state.graph is None:
        raise UmsdError("This head or loss reads the card's subgraph, so it needs extractor='card'.")
    return state.graph
