"""A vector for each card: the agent's own, after the card's last visit in a period."""

import numpy as np
import torch
from sklearn.utils import gen_batches

from umsd.agents.dqn import GraphDQN
from umsd.agents.extractor.subgraph import read_subgraph
from umsd_env._shared.arrays import Array
from umsd_env.data import Dataset, Period
from umsd_env.graph import VisitGraph

CARDS_AT_ONCE = 2048


def card_embeddings(agent: GraphDQN, dataset: Dataset, period: Period) -> Array:
    """A row for each card that travelled in the period: its visits there, pooled and then updated by eq. 7."""
    trips, dimensions = dataset.trips, agent.stop_embeddings().shape[1]
    inside = period.contains(dataset, trips.board_time) & trips.has_card
    if not inside.any():
        return np.zeros((0, dimensions), np.float32)
    graph = VisitGraph(dataset.with_trips(trips[inside]), target_time=agent.target_time)
    last_visits = graph.card_offsets[1:] - 1
    embeddings = np.empty((len(last_visits), dimensions), np.float32)
    for rows in gen_batches(len(last_visits), CARDS_AT_ONCE):
        seen = read_subgraph(graph.observe(last_visits[rows]), agent.city, agent.device)
        with torch.no_grad():
            embeddings[rows] = agent.extractor.card_vectors(seen).cpu()
    return embeddings
