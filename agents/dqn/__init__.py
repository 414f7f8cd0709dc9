"""umsd's own agent: the algorithm, its policy, losses and replay, and its files."""

from umsd.agents.dqn.algorithm import GraphDQN, load_agent

__all__ = ["GraphDQN", "load_agent"]
