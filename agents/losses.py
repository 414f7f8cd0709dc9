"""What teaches the action values, and what else teaches the embeddings."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from umsd.agents.extractor import GraphExtractor, State
from umsd.agents.extractor.subgraph import read_context
from umsd.agents.heads import DuelingHead, Head
from umsd.agents.heads.dueling import subgraph_of
from umsd.agents.network import GraphQNetwork
from umsd.agents.parts import Part
from umsd.agents.replay import Transitions
from umsd_env._shared.errors import UmsdError

REVERSE_WEIGHT = 0.25
STOPS_PER_PULL = 1000


class Loss(Part):
    """Gives each transition's loss, and its error for eq. 3. `state` is the online network's, of the observations."""

    reveal: ClassVar[bool] = False
    """Whether it reads the true stop. If so, choosing well would teach nothing, and the agent acts at random."""

    def __init__(self, online: GraphQNetwork, target: GraphQNetwork, gamma: float) -> None:
        self.online, self.target, self.gamma = online, target, gamma

    def __call__(self, state: State, batch: Transitions) -> tuple[Tensor, Tensor]:
        raise NotImplementedError


class HuberLoss(Loss):
    """Plain DQN, for any head: the Huber loss of the action taken."""

    name = "huber"

    def __call__(self, state: State, batch: Transitions) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            wanted = batch.rewards + self.gamma * (1 - batch.dones) * self.target(batch.next_observations).amax(1)
        q = self.online.head(state).gather(1, batch.actions[:, None])[:, 0]
        return functional.smooth_l1_loss(q, wanted, reduction="none"), wanted - q


class RewardLoss(Loss):
    """Fits `Q(s, a)` of the action taken to `r + gamma * max Q_target(s')`, in the two parts of a `DuelingHead`.

    The expected reward fits `r` by cross-entropy, which has the same minimum as squared error. `V` fits what is left.
    """

    name = "reward"

    def __init__(self, online: GraphQNetwork, target: GraphQNetwork, gamma: float) -> None:
        super().__init__(online, target, gamma)
        self.head, self.target_head = _dueling(online.head), _dueling(target.head)

    def __call__(self, state: State, batch: Transitions) -> tuple[Tensor, Tensor]:
        odds = self.head.odds(state, batch.actions)
        self.head.fit_spread(odds.chosen, batch.scaled_rewards, batch.weights)
        taken, best = odds.chosen + self.head.spread, odds.best + self.head.spread
        fit = functional.binary_cross_entropy_with_logits(taken, batch.scaled_rewards, reduction="none")
        error = self.td_error(state, batch, best.sigmoid() - taken.sigmoid())
        return fit + error.square(), error

    def td_error(self, state: State, batch: Transitions, regret: Tensor) -> Tensor:
        """Eq. 3 in units of the rewards' range, given how far the action's scaled reward lies below the best."""
        reward_range = self.head.reward_range.fill_(batch.reward_range)
        with torch.no_grad():
            next_value = self.target_head.state_value(read_context(batch.next_observations, regret.device))
        q = self.head.state_value(subgraph_of(state).context) - reward_range * regret.detach()
        return (batch.rewards + self.gamma * (1 - batch.dones) * next_value - q) / reward_range


class RevealedStopLoss(RewardLoss):
    """Fits the stops' probabilities to the true stop, whatever the reward. `V` learns as before."""

    name = "revealed_stop"
    reveal = True

    def __call__(self, state: State, batch: Transitions) -> tuple[Tensor, Tensor]:
        true, best = self.head.odds(state, batch.next_stops)
        error = self.td_error(state, batch, best.sigmoid() - batch.scaled_rewards)
        # The error of V is mostly noise here, so the priority is the true stop's own.
        return functional.softplus(-true) + error.square(), (-true).sigmoid()


class EmbeddingLoss(Part):
    """A loss for the extractor alone, as a mean over the batch."""

    def __init__(self, extractor: GraphExtractor) -> None:
        self.extractor = extractor

    def __call__(self, state: State, batch: Transitions) -> Tensor:
        raise NotImplementedError


class NoEmbeddingLoss(EmbeddingLoss):
    name = "none"

    def __call__(self, state: State, batch: Transitions) -> Tensor:
        return batch.rewards.new_zeros(())


class MoveLoss(EmbeddingLoss):
    """Predicts the move from one observation to the next by matching embeddings, with no stop's counts or distances.

    A move to a stop that the card has visited n times weighs `1 / (1 + n)²`, so that heavy users do not decide the
    result. The move back, as by an unknown card, counts too, and the update rule's diffusion helps quiet stops.
    """

    name = "moves"

    def __init__(self, extractor: GraphExtractor) -> None:
        super().__init__(extractor)
        self._updates = 0

    def __call__(self, state: State, batch: Transitions) -> Tensor:
        graph, destination, stops = subgraph_of(state), batch.next_stops, state.stops
        assert state.query is not None
        origin = graph.anchors[:, 0]
        at_destination = graph.visits * (graph.stop == destination.index_select(0, graph.row))
        visits = torch.zeros_like(batch.weights).index_add_(0, graph.row, at_destination)
        weights = batch.weights * (destination != origin) / (1 + visits).square()
        fit = stops.move_loss(
            query=torch.cat([state.query, stops(destination)]),
            origin=torch.cat([origin, destination]),
            destination=torch.cat([destination, origin]),
            weight=torch.cat([weights, REVERSE_WEIGHT * weights]),
        )
        return fit / weights.sum().clamp(min=1) + self._pull()

    def _pull(self) -> Tensor | float:
        """The diffusion's energy per move. It covers all stops, so a large city gets it less often and stronger."""
        self._updates += 1
        city = self.extractor.city
        every = city.n_stops // STOPS_PER_PULL + 1
        if self._updates % every:
            return 0.0
        return self.extractor.updates.roughness(self.extractor.stops.vectors) * every / city.n_moves


def _dueling(head: Head) -> DuelingHead:
    if not isinstance(head, DuelingHead):
        raise UmsdError(f"The head {head.name} is no DuelingHead, so it learns only with loss='huber' or your own.")
    return head
