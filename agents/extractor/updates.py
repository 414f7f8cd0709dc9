"""The card, stop and area updates of eq. 4-7, 9 and 10."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from umsd.agents.city import City
from umsd.agents.extractor.diffusion import Diffusion
from umsd.agents.extractor.layers import linear, unit_length
from umsd.agents.parts import Part

DIFFUSION_RATE = 0.5
"""λ of eq. 4."""
PULL_STRENGTH = 4.0
"""The same between neighbouring stops, in moves."""
CONDUCTANCE_SCALE = 2.0
"""k of eq. 6: the squared distance between unrelated unit vectors."""


class UpdateRule(nn.Module, Part):
    """Each update merges a change into a state. A rule says how, and may add diffusion. Vectors are (rows, d)."""

    def __init__(self, city: City, dimensions: int) -> None:
        super().__init__()
        self.city = city
        self.w_u = nn.Linear(dimensions, dimensions, bias=False)
        self.w_p = nn.Linear(dimensions, dimensions, bias=False)
        self.h_b = nn.Parameter(torch.zeros(dimensions))

    def merge(self, kind: str, state: Tensor, change: Tensor) -> Tensor:
        """The new vector of a `card`, `stop` or `area`."""
        raise NotImplementedError

    def diffusion(self, card: Tensor, vectors: Tensor, origin: Tensor, stop: Tensor) -> Tensor | float:
        """The last term of eq. 7, given every stop's vector."""
        return 0.0

    def roughness(self, vectors: Tensor) -> Tensor | float:
        """An energy that pulls the vectors of neighbouring stops together while they learn from moves."""
        return 0.0

    def card(self, card: Tensor, vectors: Tensor, origin: Tensor, stop: Tensor) -> Tensor:
        """Eq. 7: the card after it has moved from `origin` to `stop`."""
        change = linear(self.w_u, vectors.index_select(0, stop)) + self.diffusion(card, vectors, origin, stop)
        return self.merge("card", card, change)

    def stop(self, stop: Tensor, card: Tensor) -> Tensor:
        """Eq. 9: the stop after the card visits it."""
        return self.merge("stop", stop, linear(self.w_p, card))

    def area(self, area: Tensor, stop: Tensor) -> Tensor:
        """Eq. 10: the area after its stop has changed. `h_b` is the start's vector for "belongs to"."""
        return self.merge("area", area, stop + self.h_b)

    def gradients(self, card: Tensor, vectors: Tensor, stop: Tensor) -> Tensor:
        """Eq. 5, shaped (rows, 4, d): the mean vector of the stop's neighbours in each direction, less the card's.

        The neighbours pull the card, and learn nothing from it.
        """
        around = torch.from_numpy(self.city.neighbours[stop.cpu().numpy()]).to(card.device)
        return functional.embedding(around, vectors.detach()).mean(2) - card.unsqueeze(1)


class IsotropicUpdates(UpdateRule):
    """A learned gate scales the change, and the sum is normalised. The paper's sigmoid pulls all to one point."""

    name = "isotropic"

    def __init__(self, city: City, dimensions: int) -> None:
        super().__init__(city, dimensions)
        self.gates = nn.ModuleDict({kind: nn.Linear(dimensions, 1) for kind in ("card", "stop", "area")})
        nn.init.eye_(self.w_u.weight)
        nn.init.eye_(self.w_p.weight)

    def merge(self, kind: str, state: Tensor, change: Tensor) -> Tensor:
        return unit_length(torch.addcmul(state, linear(self.gates[kind], state * change).sigmoid(), change))


class GatedUpdates(IsotropicUpdates):
    """The same with diffusion. The paper replaces conductance by attraction; this multiplies the two."""

    name = "gated"

    def __init__(self, city: City, dimensions: int) -> None:
        super().__init__(city, dimensions)
        self.pull = Diffusion(city.xy, PULL_STRENGTH, CONDUCTANCE_SCALE)

    def diffusion(self, card: Tensor, vectors: Tensor, origin: Tensor, stop: Tensor) -> Tensor:
        gradients = self.gradients(card, vectors, stop)
        conductance = torch.exp((gradients * gradients).sum(2) / -CONDUCTANCE_SCALE)  # eq. 6
        attraction = DIFFUSION_RATE * self.city.attraction(origin.cpu().numpy(), stop.cpu().numpy())
        return ((conductance * torch.from_numpy(attraction).to(card)).unsqueeze(2) * gradients).sum(1)  # eq. 4

    def roughness(self, vectors: Tensor) -> Tensor:
        energy: Tensor = self.pull(vectors)
        return energy


class IsotropicSigmoidUpdates(UpdateRule):
    """The paper's merge."""

    name = "isotropic_sigmoid"

    def merge(self, kind: str, state: Tensor, change: Tensor) -> Tensor:
        return torch.sigmoid(state + change)


class SigmoidUpdates(IsotropicSigmoidUpdates):
    """Eq. 7-10 to the letter."""

    name = "sigmoid"

    def diffusion(self, card: Tensor, vectors: Tensor, origin: Tensor, stop: Tensor) -> Tensor:
        attraction = card.new_tensor(self.city.attraction_as_written(origin.cpu().numpy(), stop.cpu().numpy()))
        return (attraction[..., None] * self.gradients(card, vectors, stop)).sum(1)
