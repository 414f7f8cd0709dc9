"""What a head is, and the paper's own."""

import numpy as np
import torch
from stable_baselines3.common.torch_layers import create_mlp
from torch import Tensor, nn

from umsd.agents.extractor import GraphExtractor, State
from umsd.agents.parts import Part


class Head(nn.Module, Part):
    """Gives `Q(s, a)` for every stop. A subclass needs only `forward`, and learns with the `huber` loss."""

    def __init__(self, extractor: GraphExtractor) -> None:
        super().__init__()
        self.city = extractor.city

    def forward(self, state: State) -> Tensor:
        """Shaped (rows, stops)."""
        raise NotImplementedError

    def probabilities(self, state: State) -> Tensor:
        """How likely each stop is to be the next one."""
        return self.forward(state).softmax(1)

    def best(self, state: State) -> Tensor:
        """Each row's most valuable stop."""
        return self.forward(state).argmax(1)

    def explore(self, state: State, rate: float, rng: np.random.Generator) -> Tensor:
        """ε-greedy, with a coin for each row. Only draws from `rng` repeat under a seed."""
        best = self.best(state)
        explores, stops = rng.random(len(best)) < rate, rng.integers(self.city.n_stops, size=len(best))
        return torch.from_numpy(stops).to(best).where(torch.from_numpy(explores).to(best.device), best)

    def calibrate(self, state: State, weight: float) -> None:
        """Sees the batches of the first few updates, each with its weight in a running mean of them."""

    def embedding_parameters(self) -> list[nn.Parameter]:
        """The weights that can tell one stop from another, and so learn at the embeddings' rate."""
        return []


class DenseHead(Head):
    """The fully connected network of section 3.2.3, with one output for each stop."""

    name = "dense"

    def __init__(self, extractor: GraphExtractor) -> None:
        super().__init__(extractor)
        self.layers = nn.Sequential(*create_mlp(extractor.features_dim, self.city.n_stops, [64, 64]))

    def forward(self, state: State) -> Tensor:
        values: Tensor = self.layers(state.h_con)
        return values
