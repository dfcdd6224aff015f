"""The variance of a score from chosen labels, or from random ones beside unlabelled votes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import bayes_pe as bpe
from bayes_pe.votes.calibration import Chosen
from bayes_pe.votes.design import Design
from tests import made_up

SEEDS = st.integers(0, 1000)


@given(SEEDS)
def test_strata_give_the_variance_of_double_sampling(seed):
    """Cochran (1977), chapter 12: within the strata from the labels, between them from all."""
    rng, sizes = np.random.default_rng(seed), np.array([50, 300, 2000])
    labels = rng.integers(2, 20, 3)
    parts = [rng.random(n) + at for at, n in enumerate(labels)]
    chance = np.repeat(labels / sizes + 1e-9 * np.arange(3), labels)
    design = Design.of_examples(1 / chance, None).stratified(
        Chosen(np.arange(len(chance)), 1 / chance, chance)
    )
    shares, means = sizes / sizes.sum(), np.array([part.mean() for part in parts])
    within = shares**2 @ [part.var(ddof=1) / len(part) for part in parts]
    between = shares @ (means - shares @ means) ** 2 / sizes.sum()
    found = design.means(np.concatenate(parts)[None])
    assert (found.mean[0], found.variance[0]) == pytest.approx(
        (shares @ means, within + between), rel=1e-4
    )


@given(SEEDS)
def test_a_regression_leaves_the_residuals_variance_and_the_populations(seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, 200))
    y = 2 * x + noise
    design = Design.of_examples(np.ones(200), None).regressed(x, x.mean(), 5000)
    explained = stats.linregress(x, y).rvalue ** 2
    expected = y.var() * ((1 - explained) / 200 + explained / 5000)
    assert design.means(y[None]).variance[0] == pytest.approx(expected)
    assert np.sum(design.moves(y - y.mean()) ** 2) == pytest.approx(expected * 200**2)
    of_sparse = design.means(y, sparse.csr_array(np.ones((1, 200)))).variance[0]
    assert of_sparse == pytest.approx(expected)
    shifted = Design.of_examples(np.ones(200), None).regressed(x, x.mean() + 0.1, 5000)
    assert shifted.means(x[None]).mean[0] == pytest.approx(x.mean() + 0.1)


def test_unlabelled_votes_narrow_a_score_that_they_explain_and_it_still_holds():
    # Two examples in five are guessed among many classes, which their votes give away.
    chances = np.where(np.arange(1500)[:, None] % 5 < 3, np.eye(20)[0], 0.05)
    truth, held, widths = 0.6 + 0.4 * 0.05, [], []
    for seed in range(120):
        rows = np.random.default_rng(seed).integers(1500, size=1500)
        answers = made_up.answers(chances[rows], 9, seed)
        votes = made_up.partly_labelled(answers, np.zeros(1500, int), np.arange(100))
        found = [
            bpe.weigh(own, np.ones(9)).summary().loc["equal"]
            for own in (votes, votes.take(slice(None)))
        ]
        held.append(found[0]["lower"] <= truth <= found[0]["upper"])
        widths.append([own["upper"] - own["lower"] for own in found])
    assert np.mean(held) > 0.78
    assert np.divide(*np.mean(widths, axis=0)) < 0.6
