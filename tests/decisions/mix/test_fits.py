import numpy as np
import pytest

from bayes_pe.decisions.mix.fits import conditioned

HALVES = np.array([0.5, 0.5])


def test_a_mix_follows_the_fits_as_the_conditional_normal_does():
    rng = np.random.default_rng(0)
    covariance = 1e-4 * np.array([[2.0, 1.0, 0.4], [1.0, 2.0, 0.5], [0.4, 0.5, 1.5]])
    mixed, *alone = rng.multivariate_normal([0.55, 0.5, 0.45], covariance, 100_000).T
    fitted = rng.normal([0.52, 0.44], [0.02, 0.005], (100_000, 2)).T
    slopes = np.linalg.solve(covariance[1:, 1:], covariance[1:, 0])
    variance = covariance[0, 0] - slopes @ covariance[1:, 0] + slopes**2 @ fitted.var(axis=1)

    found = conditioned(mixed, np.array(alone), fitted, HALVES)
    assert found.mean() == pytest.approx(0.55 + slopes @ [0.02, -0.01], abs=6e-4)
    assert found.var() == pytest.approx(variance, rel=0.04)


def test_families_that_the_joint_model_cannot_tell_apart_count_by_their_votes():
    rng = np.random.default_rng(0)
    mixed, *alone = rng.normal(0.5, 0.02, 20_000) + rng.normal(0, 0.001, (3, 20_000))
    fitted = np.repeat([[0.53], [0.47]], 20_000, axis=1)
    found = conditioned(mixed, np.array(alone), fitted, np.array([0.9, 0.1]))
    assert found.mean() == pytest.approx(0.524, abs=0.002)


def test_certain_scores_stay_in_range():
    ones = np.ones((2, 50))
    assert conditioned(ones[0], ones, ones, HALVES) == pytest.approx(1)
    assert conditioned(ones[0] * 0.01, ones, 0 * ones, HALVES) == pytest.approx(0)
