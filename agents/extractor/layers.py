"""Small pieces of network that the extractor and the heads share.

For one observation, calling a torch module takes longer than its arithmetic, so these make few such calls.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

MAX_SCORE = 30.0


class TwoLayers(nn.Sequential):
    """A network with one hidden layer."""

    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float = 0) -> None:
        between = [nn.ReLU(), nn.Dropout(dropout)] if dropout else [nn.ReLU()]
        super().__init__(nn.Linear(inputs, hidden), *between, nn.Linear(hidden, outputs))
        self.dropout = dropout

    def forward(self, inputs: Tensor) -> Tensor:
        first, *between, last = self
        hidden = linear(first, inputs).relu_()
        return linear(last, between[-1](hidden) if self.dropout and self.training else hidden)


class Scaler(nn.Module):
    """Centres and scales each feature by the first batches of training, which halves the steps that a head needs."""

    SPREAD, LEAST_SPREAD = 2.0, 0.1
    """A feature gets a standard deviation of almost `SPREAD`, unless its own is near `LEAST_SPREAD` or below."""

    shift: Tensor
    scale: Tensor

    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.register_buffer("shift", torch.zeros(n_features))
        self.register_buffer("scale", torch.ones(n_features))

    def calibrate(self, features: Tensor, weight: float) -> None:
        """Move this share of the way to what suits these features."""
        scale = self.SPREAD / (features.std(0, correction=0) + self.LEAST_SPREAD)
        self.scale.lerp_(scale, weight)
        self.shift.lerp_(-scale * features.mean(0), weight)

    def forward(self, features: Tensor) -> Tensor:
        return torch.addcmul(self.shift, features, self.scale)


def linear(layer: Any, inputs: Tensor) -> Tensor:
    """`layer(inputs)`, for an `nn.Linear`."""
    return functional.linear(inputs, layer.weight, layer.bias)


def add_linear(total: Tensor, layer: nn.Linear, inputs: Tensor) -> Tensor:
    """`total += layer(inputs)`, without a bias. For so tall and thin a product, a contiguous matrix halves the time."""
    return total.addmm_(inputs, layer.weight.t().contiguous())


def unit_length(vectors: Tensor) -> Tensor:
    """As `functional.normalize`."""
    lengths: Tensor = torch.linalg.vector_norm(vectors, 2, 1, keepdim=True)
    return vectors / lengths.clamp_min(1e-12)


def bounded_exp(scores: Tensor) -> Tensor:
    """The exponentials of logits, which can be summed without overflow."""
    return functional.hardtanh(scores, -MAX_SCORE, MAX_SCORE).exp_()
