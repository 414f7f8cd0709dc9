"""How the weights of the Q network are updated."""

import math

import torch
from torch import Tensor

from umsd.agents.network import GraphQNetwork
from umsd.agents.settings import AgentSettings

WEIGHT_DECAY = 0.1
READER_RATE = 0.01
"""For the weights that read the embeddings, which overfit first."""
STEADY_UPDATES = 25
MOMENTUM = 0.9
NEWTON_SCHULZ_STEPS, NEWTON_SCHULZ_WEIGHTS = 3, (3.4445, -4.775, 2.0315)


class Muon(torch.optim.Optimizer):
    """Steps along the momentum with its singular values made about equal (Jordan et al. 2024).

    `torch.optim.Muon` takes the same steps, but in bfloat16, which for such small matrices is far slower on a CPU.
    """

    def __init__(self, matrices: list[torch.nn.Parameter], learning_rate: float) -> None:
        super().__init__(matrices, {"lr": learning_rate})
        self._momenta = [torch.zeros_like(matrix) for matrix in matrices]

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix, momentum in zip(group["params"], self._momenta, strict=True):
            if matrix.grad is not None:
                direction = _orthogonalised(matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM))
                length = 0.2 * math.sqrt(max(matrix.shape))  # about that of AdamW's steps
                matrix.mul_(1 - group["lr"] * WEIGHT_DECAY).sub_(direction, alpha=group["lr"] * length)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ_WEIGHTS
    matrix = matrix / torch.linalg.vector_norm(matrix).clamp_min(1e-7)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


def make_optimizers(network: GraphQNetwork, settings: AgentSettings) -> list[torch.optim.Optimizer]:
    """AdamW, and for the head's small matrices Muon, which fits them in fewer updates."""
    extractor, muon = network.features_extractor, settings.optimizer == "muon"
    tables = list(extractor.stops.parameters())
    readers = _without([*extractor.parameters(), *network.head.embedding_parameters()], tables)
    head = _without(list(network.parameters()), tables + readers)
    matrices = [weight for weight in head if muon and weight.ndim == weight.squeeze().ndim == 2]
    groups = [
        {"params": _without(head, matrices), "lr": settings.learning_rate * (0.3 if muon else 1)},
        {"params": tables, "lr": settings.embedding_learning_rate},
        {"params": readers, "lr": READER_RATE},
    ]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=WEIGHT_DECAY, fused=True)
    if not matrices:
        return [adam]
    return [adam, Muon(matrices, settings.learning_rate)]


def slow_down(optimizer: torch.optim.Optimizer, updates: int) -> None:
    """Let the rates fall with the root of the updates made, which needs no knowledge of when training will end."""
    for group in optimizer.param_groups:
        group["lr"] = group.setdefault("initial_lr", group["lr"]) / (1 + updates / STEADY_UPDATES) ** 0.5


def _without(weights: list[torch.nn.Parameter], others: list[torch.nn.Parameter]) -> list[torch.nn.Parameter]:
    return [weight for weight in weights if not any(weight is other for other in others)]
