"""Training on a GPU, where there is one."""

import numpy as np
import pytest
import torch

import umsd
from umsd.evaluation.prediction import score
from umsd.training.card_embeddings import card_embeddings
from umsd.training.train import train_agent
from umsd_env.data import DEFAULT_PERIODS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize(("name", "least"), [("umsd", 0.75), ("supervised", 0.75), ("paper", 0.01)])
def test_an_agent_learns_on_a_gpu_and_predicts_the_same_on_the_cpu(city, observations, tmp_path, name, least):
    agent = train_agent(city, name, max_steps=16_384, device="cuda")
    assert all(weight.is_cuda for weight in agent.q_net.parameters())
    assert score(agent, city).precision > least
    assert agent.predict(observations)[0].shape == (300,)
    assert np.isfinite(card_embeddings(agent, city, DEFAULT_PERIODS[0])).all()
    agent.save(tmp_path)
    for device in ("cpu", "cuda"):
        loaded = umsd.load_agent(tmp_path, device)
        np.testing.assert_allclose(loaded.q_values(observations), agent.q_values(observations), atol=1e-4)
