"""The card, stop and area updates of eq. 4-7, 9 and 10."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from umsd.agents.settings import DIMENSIONS

DIFFUSION_RATE = 0.5
"""λ of eq. 4."""
CONDUCTANCE_SCALE = 2.0
"""k of eq. 6: the squared distance between unrelated unit vectors."""


def diffusion(card: Tensor, neighbours: Tensor, attraction: Tensor, literal: bool = False) -> Tensor:
    """Eq. 4-6, as the last term of eq. 7. The paper replaces conductance by attraction; we multiply the two.

    Args:
        card: (n, d).
        neighbours: (n, 4, d), the mean embedding of the neighbouring stops in each direction.
        attraction: (n, 4), `c_p`.
    """
    gradient = neighbours - card[:, None]  # eq. 5
    conductance = torch.exp(-gradient.square().sum(-1) / CONDUCTANCE_SCALE)  # eq. 6
    weight = attraction if literal else DIFFUSION_RATE * conductance * attraction
    return (weight[..., None] * gradient).sum(1)  # eq. 4


class Updates(nn.Module):
    """Each update merges a change into a state.

    The paper's merge is `sigmoid(state + change)`, which pulls every embedding to one point. Unless `literal`, a
    learned gate scales the change and the sum is normalised.
    """

    def __init__(self, literal: bool = False, dimensions: int = DIMENSIONS) -> None:
        super().__init__()
        self.literal = literal
        self.w_u = nn.Linear(dimensions, dimensions, bias=False)
        self.w_p = nn.Linear(dimensions, dimensions, bias=False)
        self.h_b = nn.Parameter(torch.zeros(dimensions))
        if not literal:
            self.gates = nn.ModuleDict({name: nn.Linear(dimensions, 1) for name in ("card", "stop", "area")})
            nn.init.eye_(self.w_u.weight)
            nn.init.eye_(self.w_p.weight)

    def card(self, card: Tensor, stop: Tensor, diffused: Tensor | float = 0.0) -> Tensor:
        """Eq. 7: the card after it visits the stop."""
        return self._merge("card", card, self.w_u(stop) + diffused)

    def stop(self, stop: Tensor, card: Tensor) -> Tensor:
        """Eq. 9: the stop after the card visits it."""
        return self._merge("stop", stop, self.w_p(card))

    def area(self, area: Tensor, stop: Tensor) -> Tensor:
        """Eq. 10: the area after its stop has changed. `h_b` is TransD's vector for "belongs to"."""
        return self._merge("area", area, stop + self.h_b)

    def _merge(self, name: str, state: Tensor, change: Tensor) -> Tensor:
        if self.literal:
            return torch.sigmoid(state + change)
        return functional.normalize(state + torch.sigmoid(self.gates[name](state * change)) * change, dim=-1)
