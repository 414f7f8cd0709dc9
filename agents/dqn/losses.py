"""The TD losses. Each returns the loss and the TD error (eq. 3) of every transition."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from umsd.agents.dqn.policy import GraphQNetwork, Preferences
from umsd.agents.dqn.replay import Transitions
from umsd.agents.extractor.features import context_features
from umsd_env.reward import RewardFunction

SAMPLED_STOPS = 96
"""In each update, this many random stops stand for all those outside a card's subgraph."""
TRUE, TAKEN = 0, 1
"""The first two of the actions that an update scores."""


class DenseLoss:
    """Plain DQN: the Huber loss of the action taken."""

    def __init__(self, online: nn.Module, target: nn.Module, gamma: float) -> None:
        self.online, self.target, self.gamma = online, target, gamma

    def __call__(self, batch: Transitions) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            wanted = batch.rewards + self.gamma * (1 - batch.dones) * self.target(batch.next_observations).amax(1)
        observations = {key: batch.observations[key] for key in batch.next_observations}  # without the circumstances
        q = self.online(observations).gather(1, batch.actions[:, None])[:, 0]
        return functional.smooth_l1_loss(q, wanted, reduction="none"), wanted - q


class DuelingLoss:
    """Fits `Q(s, a)` to `r(a) + gamma * V_target(s')`: for all actions if `reveal`, else for the one taken.

    `mass * p` fits the reward by cross-entropy, which has the same minimum as squared error. `V` fits what is left.
    """

    def __init__(
        self, online: GraphQNetwork, target: GraphQNetwork, gamma: float, reward: RewardFunction, reveal: bool
    ) -> None:
        self.online, self.target, self.gamma, self.reward, self.reveal = online, target, gamma, reward, reveal
        stops = torch.arange(online.city.n_stops, device=online.device)
        rewards = self._rewards(stops, stops[:: len(stops) // 64 + 1, None])
        self.lowest = rewards.min()
        self.mass = (rewards - self.lowest).sum(1).mean().clamp(min=1e-12)
        for network in (online, target):
            network.reward_mass.copy_(self.mass)

    def __call__(self, batch: Transitions) -> tuple[Tensor, Tensor]:
        true = batch.true_stops[:, None]
        pair = torch.cat([true, batch.actions[:, None]], 1)
        sample = torch.randperm(self.online.city.n_stops, device=true.device)[:SAMPLED_STOPS]
        preferences = self.online.preferences(batch.observations)
        p, stands_for, best = self._probabilities(preferences, pair, sample)

        with torch.no_grad():
            future = self.gamma * (1 - batch.dones) * self.target.state_value(context_features(batch.next_observations))
        q = preferences.value + self.mass * (p[:, TAKEN] - best).detach()
        td_error = batch.rewards + future - q
        if not self.reveal:
            share = ((batch.rewards - self.lowest) / self.mass).clamp(0, 1)
            fit = functional.binary_cross_entropy(p[:, TAKEN].clamp(max=1 - 1e-6), share, reduction="none")
            return batch.weights * (fit + td_error.square()), td_error
        rewards = (torch.cat([self._rewards(pair, true), self._rewards(sample, true)], 1) - self.lowest).relu()
        fit = -(stands_for * rewards / self.mass * p.log()).sum(1)
        # The error of V is the same for all actions and is mostly noise, so the priority leaves it out.
        return batch.weights * (fit + td_error.square()), rewards[:, TRUE] - self.mass * p[:, TRUE]

    def _probabilities(self, preferences: Preferences, pair: Tensor, sample: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`p` of each row's pair and of the sample; how many actions each of those stands for; and the highest `p`."""
        online, true = self.online, pair[:, TRUE, None]
        row, stop, listed = preferences.graph.row, preferences.graph.stop, preferences.listed
        others = (sample != true) * (online.city.n_stops - 1) / (sample != true).sum(1, keepdim=True).clamp(min=1)
        stands_for = torch.cat([torch.ones_like(true), torch.zeros_like(true), others], 1)  # (rows, actions)
        weights = torch.cat([online.unlisted(preferences, pair), online.unlisted(preferences, sample)], 1)

        # Find the cells of `weights` whose stop is in the row's subgraph, which weighs it instead.
        in_sample = stop.new_full((online.city.n_stops,), -1)
        in_sample[sample] = torch.arange(2, weights.shape[1], device=stop.device)
        in_pair = torch.where(stop[:, None] == pair[row], stop.new_tensor([TRUE, TAKEN]), -1)
        columns = torch.cat([in_pair, in_sample[stop, None]], 1)
        item, which = (columns >= 0).nonzero(as_tuple=True)
        cells = (row[item], columns[item, which])

        total = (stands_for.index_put(cells, listed.new_zeros(())) * weights).sum(1).index_add(0, row, listed)
        p = weights.index_put(cells, listed[item]) / total[:, None]
        with torch.no_grad():
            best = p.amax(1).scatter_reduce(0, row, listed / total[row], "amax")
        return p, stands_for, best

    def _rewards(self, actions: Tensor, true: Tensor) -> Tensor:
        km = self.online.city.km(actions, true)
        return km.new_tensor(np.asarray(self.reward((actions == true).cpu().numpy(), km.cpu().numpy())))
