"""Settings that suit Stable-Baselines3's and sb3-contrib's algorithms to this task, tuned on validation splits."""

from dataclasses import dataclass
from typing import Any

# An action never changes the next state, so a discount of 0 loses nothing and removes noise.
VALUE_BASED = {
    "gamma": 0.0,
    "learning_rate": 1e-3,
    "buffer_size": 200_000,
    "batch_size": 512,
    "train_freq": 1,
    "exploration_fraction": 0.5,
    "exploration_final_eps": 0.1,
    "policy_kwargs": {"net_arch": [256]},
}
# Without the entropy bonus, a policy can settle on the first candidate before it has learned when to leave it.
ACTOR_CRITIC = {"gamma": 0.0, "learning_rate": 2e-3, "ent_coef": 0.15}
PROXIMAL = ACTOR_CRITIC | {"n_steps": 16, "batch_size": 1024, "n_epochs": 2}


@dataclass(frozen=True)
class Stock:
    """An algorithm, the view it acts on and its arguments."""

    algorithm: str
    view: str
    arguments: dict[str, Any]
    policy: str = "MlpPolicy"
    num_envs: int = 256


STOCK = {
    "dqn": Stock("DQN", "flat", VALUE_BASED),
    "qrdqn": Stock("QRDQN", "candidates", VALUE_BASED | {"policy_kwargs": {"net_arch": [128], "n_quantiles": 8}}),
    "a2c": Stock("A2C", "candidates", ACTOR_CRITIC | {"n_steps": 4, "normalize_advantage": True}),
    "ppo": Stock("PPO", "candidates", PROXIMAL),
    "maskable_ppo": Stock("MaskablePPO", "candidates", PROXIMAL),
    "recurrent_ppo": Stock(
        "RecurrentPPO",
        "candidates",
        PROXIMAL | {"policy_kwargs": {"lstm_hidden_size": 64, "enable_critic_lstm": False}},
        "MlpLstmPolicy",
    ),
}
