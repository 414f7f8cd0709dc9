"""The stop embeddings, and the loss of their own that teaches them from moves."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

SAMPLED_STOPS = 256
"""In a larger city, this many random stops stand for all in each call of `move_loss`."""
IMPOSSIBLE = -1e9


@torch.no_grad()
def leave_out(logits: Tensor, columns: Tensor, n_stops: int, row: Tensor, stop: Tensor) -> None:
    """Make each `stop` impossible in its `row` of the logits, if it is among the stops in `columns`."""
    column_of = columns.new_full((n_stops,), -1)
    column_of[columns] = torch.arange(len(columns), device=columns.device)
    column = column_of.index_select(0, stop)
    places = (row * len(columns) + column)[column >= 0]
    logits.view(-1).index_fill_(0, places, IMPOSSIBLE)


class StopEmbeddings(nn.Module):
    """A vector and a popularity for each stop: `p(j | query) = softmax(popularity_j + query . vector_j)`.

    The query of a move without a card is its origin's vector. That of a card comes from `h_con`.
    """

    def __init__(self, n_stops: int, dimensions: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(functional.normalize(torch.randn(n_stops, dimensions)))
        self.popularity = nn.Parameter(torch.zeros(n_stops))

    def forward(self, stop: Tensor) -> Tensor:
        return self.vectors.index_select(0, stop)

    def move_loss(self, query: Tensor, origin: Tensor, destination: Tensor, weight: Tensor) -> Tensor:
        """The weighted sum of `-log p(destination | query)` over moves. A move never ends at its origin."""
        n_stops = len(self.vectors)
        stops = torch.randperm(n_stops, device=origin.device)[:SAMPLED_STOPS]
        logits = torch.addmm(self.popularity[stops], query, self(stops).T)
        leave_out(logits, stops, n_stops, torch.arange(len(origin), device=origin.device), origin)
        log_total = logits.logsumexp(1) + math.log(n_stops / len(stops))
        matched = (query * self(destination)).sum(1) + self.popularity[destination]
        return weight @ (log_total - matched)

    def flow_loss(self, origin: Tensor, flows: Tensor) -> Tensor:
        """`move_loss` for moves without a card, as a matrix with a row for each origin and a column for each stop.

        This form is exact in a city of any size, and far quicker when each origin has many destinations.
        """
        return -torch.dot(flows.ravel(), self.log_chances(origin).ravel())

    def log_chances(self, origin: Tensor) -> Tensor:
        """`log p(j | origin)`, with a row for each origin and a column for each stop."""
        logits = torch.addmm(self.popularity, self(origin), self.vectors.T)
        with torch.no_grad():  # no move has this end, so no gradient reaches it
            logits[torch.arange(len(origin)), origin] = IMPOSSIBLE
        return logits.log_softmax(1)
