import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse.linalg import splu
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_mutual_info_score as ami
from sklearn.utils.estimator_checks import parametrize_with_checks

from umsd.evaluation import RCC


@pytest.fixture(scope="module")
def blobs():
    return make_blobs(400, n_features=12, centers=5, random_state=0)


@parametrize_with_checks([RCC()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_both_levels_find_the_blobs(blobs):
    points, truth = blobs
    model = RCC().fit(points)
    assert ami(truth, model.labels_) > 0.85
    assert ami(truth, model.types_) == pytest.approx(1)


def test_the_number_of_types_can_be_set_or_chosen_by_a_criterion(blobs):
    assert RCC(n_types=2).fit(blobs[0]).types_.max() == 1
    assert RCC().fit(blobs[0], criterion=lambda types: -abs(types.max() - 6)).types_.max() == 6


@pytest.mark.parametrize("factor", [1e-200, 0.1, 100, 1e200])
def test_scale_does_not_matter(blobs, factor):
    assert np.array_equal(RCC().fit_predict(blobs[0] * factor), RCC().fit_predict(blobs[0]))


def test_repeating_a_row_is_the_same_as_weighting_it(blobs):
    counts = np.random.default_rng(0).integers(0, 4, 400)
    repeated, weighted = RCC().fit(blobs[0].repeat(counts, axis=0)), RCC().fit(blobs[0], sample_weight=counts)
    assert ami(repeated.labels_, weighted.labels_.repeat(counts)) == pytest.approx(1)
    assert ami(blobs[1], weighted.types_) == pytest.approx(1)  # the rows of weight zero too


def test_a_heavy_row_moves_less(blobs):
    start = blobs[0][0] / np.linalg.norm(blobs[0][0]) * np.sqrt(12)
    weights = np.ones(400), np.append(1000, np.ones(399))
    plain, heavy = (np.linalg.norm(RCC().fit(blobs[0], sample_weight=w).representatives_[0] - start) for w in weights)
    assert heavy < plain / 2


def test_the_iterative_solve_matches_an_exact_one(blobs):
    class Exact(RCC):
        @staticmethod
        def _solve(matrix, target, _guess):
            return splu(matrix.tocsc()).solve(target)

    fast, exact = RCC().fit(blobs[0]), Exact().fit(blobs[0])
    assert np.abs(fast.representatives_ - exact.representatives_).mean() < 0.01
    assert ami(fast.labels_, exact.labels_) > 0.97


@given(arrays(float, st.tuples(st.integers(1, 14), st.integers(1, 4)), elements=st.integers(-2, 2)))
def test_few_or_repeated_or_zero_rows_get_consecutive_labels(points):
    model = RCC().fit(points)
    same = (points[:, None] == points).all(axis=2)
    for labels in (model.labels_, model.types_):
        assert set(labels) == set(range(labels.max() + 1))
        assert (labels[:, None] == labels)[same].all()


def test_pendigits(real_data):
    table = pd.read_csv(real_data / "clustering/pendigits.csv.gz")
    truth = table.pop("label")
    assert ami(truth, RCC().fit_predict(table), average_method="geometric") >= 0.84


def test_importing_it_loads_no_torch():
    code = "import sys; from umsd.evaluation import RCC; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
