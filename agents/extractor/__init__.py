"""From an observation to the paper's state: the card's subgraph, its pooling and the updates."""

from umsd.agents.extractor.paper import WholeGraphExtractor
from umsd.agents.extractor.pooling import GraphExtractor, Pooling, State
from umsd.agents.extractor.subgraph import CardStops
from umsd.agents.extractor.updates import UpdateRule

__all__ = ["CardStops", "GraphExtractor", "Pooling", "State", "UpdateRule", "WholeGraphExtractor"]
