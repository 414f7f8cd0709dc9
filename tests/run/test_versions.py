"""What users stored with each format version still opens whole. The samples are synthetic, and are never remade."""

import shutil
from pathlib import Path

import pytest

import umsd
from umsd.evaluation.prediction import score

SAMPLES = sorted(Path(__file__).parent.glob("version_*"))


@pytest.fixture(params=SAMPLES, ids=lambda sample: sample.name)
def sample(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "sample")


def test_the_dataset_opens(sample):
    dataset = umsd.load_dataset(sample / "dataset")
    assert (len(dataset.trips), dataset.n_cards, len(dataset.stops)) == (1200, 120, 24)
    assert (dataset.synthetic, [str(day) for day in dataset.holidays]) == (True, ["2024-03-06"])


def test_the_agent_predicts_as_it_did(sample):
    stored = umsd.load_run(sample / "run").metrics["prediction"]["umsd"]
    summary = score(umsd.load_agent(sample / "run"), sample / "dataset").summary()
    assert (summary["precision"], summary["mrr"]) == pytest.approx((stored["precision"], stored["mrr"]), abs=1e-3)


def test_the_run_opens_and_carries_on_without_training(sample):
    run, agent = umsd.load_run(sample / "run"), (sample / "run" / "agent.npz").read_bytes()
    assert len(run.structure["weekday"].types.numbers) == 3
    assert umsd.report(sample / "dataset", sample / "run").report.exists()
    assert (sample / "run" / "agent.npz").read_bytes() == agent
