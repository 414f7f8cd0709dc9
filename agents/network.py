"""The Q network, which is an extractor and a head, and the SB3 policy that holds two of them."""

from typing import Any

from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor

from umsd.agents.extractor import GraphExtractor
from umsd.agents.extractor.subgraph import Batch
from umsd.agents.heads import Head


class GraphQNetwork(BasePolicy):
    """`Q(s, a)` for every stop, from a batch of observations."""

    features_extractor: GraphExtractor

    def __init__(self, observation_space: Any, action_space: Any, extractor: GraphExtractor, head: Head) -> None:
        super().__init__(observation_space, action_space, features_extractor=extractor)
        self.head = head

    def forward(self, batch: Batch) -> Tensor:
        values: Tensor = self.head(self.features_extractor.state(batch))
        return values

    def _predict(self, observation: Any, deterministic: bool = True) -> Tensor:
        return self.head.best(self.features_extractor.state(observation))


class GraphPolicy(DQNPolicy):
    """SB3's DQN policy with `GraphQNetwork` as the online and the target network."""

    def __init__(self, *arguments: Any, head_class: type[Head], **named: Any) -> None:
        self.head_class = head_class
        super().__init__(*arguments, **named)

    def _build(self, lr_schedule: Any) -> None:
        """As in SB3, but with no optimiser until there is an environment. Making one imports for a second."""
        self.q_net, self.q_net_target = self.make_q_net().eval(), self.make_q_net().eval()
        self.q_net_target.load_state_dict(self.q_net.state_dict())

    def set_training_mode(self, mode: bool) -> None:
        """The updates set the mode themselves, since they run while SB3 collects steps."""

    def make_q_net(self) -> Any:
        extractor: Any = self.make_features_extractor()
        return GraphQNetwork(self.observation_space, self.action_space, extractor, self.head_class(extractor))
