import math

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.preprocessing import normalize

from umsd.agents.extractor.diffusion import Diffusion, neighbour_pairs
from umsd.agents.extractor.stops import StopEmbeddings
from umsd.evaluation.structure.scores import membership
from umsd.training import embeddings
from umsd.training.card_embeddings import card_embeddings
from umsd.training.embeddings import SharedEmbeddings, expected_flows
from umsd.training.train import start_agent
from umsd_env.data import DEFAULT_PERIODS
from umsd_env.graph import VisitGraph

ROAD = np.column_stack([np.arange(40.0), np.zeros(40)])
SIDE = np.arange(40) // 20


def moves_within(groups, rate=1.0):
    rates = np.where(groups[:, None] == groups, rate, rate / 20)
    return np.triu(np.random.default_rng(0).poisson(rates), 1).astype(np.float32)


def directions(model):
    return normalize(model.vectors.detach().numpy())


@pytest.mark.parametrize("length", [1, 10])
def test_the_maps_loss_is_the_agents(length):
    model, flows = StopEmbeddings(40, 8), torch.as_tensor(moves_within(SIDE))
    model.vectors.data *= length
    origins, (row, destination) = torch.arange(40), flows.nonzero().T
    losses = (
        model.flow_loss(origins, flows),
        model.move_loss(model(row), row, destination, flows[row, destination]),
    )
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, model.vectors) for loss in losses), atol=1e-4, rtol=1e-4)


def test_a_gradient_step_on_the_energy_is_the_diffusion_equation():
    vectors = torch.randn(40, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    Diffusion(ROAD, strength=0.5, edge=4)(vectors).backward()
    expected, values = np.zeros((40, 3)), vectors.detach().numpy()
    for pair in neighbour_pairs(ROAD).T:
        for stop, other in (pair, pair[::-1]):
            gap = values[other] - values[stop]
            expected[stop] += np.exp(-gap @ gap / 4) * gap
    np.testing.assert_allclose(-vectors.grad, expected, atol=1e-5)


def test_stops_without_a_position_have_no_neighbours():
    assert neighbour_pairs(np.full((5, 2), np.nan)).shape == (2, 0)


def test_diffusion_gives_a_stop_without_moves_its_districts_vector():
    moves = moves_within(SIDE)
    moves[10], moves[:, 10] = 0, 0
    pulled, alone = (SharedEmbeddings(sparse.csr_array(moves), Diffusion(ROAD, pull), None, 0).model for pull in (1, 0))
    assert directions(pulled)[10] @ directions(pulled)[9] > 0.8
    assert alone.vectors[10].norm() < pulled.vectors[10].norm() / 5


def test_diffusion_stops_at_a_districts_edge_and_plain_smoothing_does_not():
    moves = sparse.csr_array(moves_within(SIDE))
    kept, blurred = (SharedEmbeddings(moves, Diffusion(ROAD, 2, edge), None, 0).model for edge in (0.3, math.inf))
    assert (kept.vectors[19] - kept.vectors[20]).norm() > 2 * (blurred.vectors[19] - blurred.vectors[20]).norm()


def test_a_quiet_period_borrows_from_the_others_and_a_busy_one_goes_its_own_way():
    shared = SharedEmbeddings(sparse.csr_array(moves_within(SIDE, 5)), Diffusion(ROAD), None, 0)
    quiet, busy = (shared.during(sparse.csr_array(moves_within(np.arange(40) % 2, rate))) for rate in (0.1, 5))
    drift = [(model.vectors - shared.model.vectors).norm() for model in (quiet, busy)]
    assert drift[0] < drift[1] / 2


@pytest.mark.parametrize("origins_per_step", [512, 16])
@pytest.mark.parametrize("dimensions", [4, 128])
def test_the_expected_flows_are_those_that_were_learned(monkeypatch, origins_per_step, dimensions):
    monkeypatch.setattr(embeddings, "ORIGINS_PER_STEP", origins_per_step)
    moves, start = moves_within(SIDE, 3), np.random.default_rng(0).normal(size=(40, dimensions))
    model = SharedEmbeddings(sparse.csr_array(moves), Diffusion(ROAD), start, 0).model
    flows, sides = moves + moves.T, membership(SIDE)
    expected = expected_flows(model, flows.sum(axis=1), sides)
    np.testing.assert_allclose(expected / flows.sum(), sides @ flows @ sides.T / flows.sum(), atol=0.04)


def test_a_cards_embedding_is_the_agents_own_after_its_last_visit(city, areas):
    agent, graph = start_agent(city, "no_transd", areas=areas), VisitGraph(city)
    with torch.no_grad():
        expected = agent.extractor(graph.observe(graph.card_offsets[1:] - 1))[:, :32].numpy()
    np.testing.assert_allclose(card_embeddings(agent, city, DEFAULT_PERIODS[0]), expected, atol=1e-5)
    assert card_embeddings(agent, city, DEFAULT_PERIODS[1]).shape == (0, 32)
