"""How the weights of the Q network are updated."""

import torch

from umsd.agents.dqn.policy import GraphQNetwork
from umsd.agents.settings import AgentSettings

WEIGHT_DECAY = 0.1


def make_optimizers(network: GraphQNetwork, settings: AgentSettings) -> list[torch.optim.Optimizer]:
    """Muon for the small matrices, which it fits in fewer updates than Adam, and AdamW for the rest."""
    slow = network.embedding_parameters()
    fast = [weight for weight in network.parameters() if not any(weight is other for other in slow)]
    matrices = [weight for weight in fast if weight.squeeze().ndim == 2]
    groups = [
        {"params": [weight for weight in fast if weight.squeeze().ndim < 2], "lr": 0.3 * settings.learning_rate},
        {"params": slow, "lr": settings.embedding_learning_rate},
    ]
    return [
        torch.optim.Muon(matrices, settings.learning_rate, WEIGHT_DECAY, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=WEIGHT_DECAY, fused=True),
    ]
