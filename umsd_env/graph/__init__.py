"""The visit knowledge graph: each card's visits, its tallies, and the counts across cards."""

from umsd_env.graph.visit_graph import WINDOW, Observation, Position, VisitGraph, observation_space

__all__ = ["WINDOW", "Observation", "Position", "VisitGraph", "observation_space"]
