"""From an observation to the paper's state: the card's subgraph, its pooling and the updates."""

from umsd.agents.extractor.pooling import GraphExtractor

__all__ = ["GraphExtractor"]
