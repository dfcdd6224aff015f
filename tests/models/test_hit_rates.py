import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayes_pe as bpe
from bayes_pe.models.flexible.likelihood import TiltedBeta
from bayes_pe.models.flexible.model import FlexibleModel
from bayes_pe.models.hit_rates import HitRates, Moments
from bayes_pe.models.wins import wins

EDGES = tuple(np.linspace(0, np.pi / 2, 65))
GRID = HitRates(EDGES, (0, 24), 15)


@given(st.integers(1, 40), st.floats(0.2, 8), st.floats(0.2, 8))
def test_with_no_tilt_the_mix_is_the_beta_binomial(n, a, b):
    urn = TiltedBeta(GRID.beta_terms[None, :, :2], GRID.beta_terms[:, 2:], np.zeros((1, 1)))
    w, k = urn.weights(np.log([[[a / b], [1 / (a + b)]]]))[0][0, :, 0], np.arange(n + 1)
    found = GRID.pmf(0, n, k[:, None]) @ w
    np.testing.assert_allclose(found.cumsum(), stats.betabinom.cdf(k, n, a, b), atol=0.006)


def test_a_run_gives_the_hypergeometric_on_either_side_of_each_hit_rate():
    k, (right, part) = np.arange(16)[:, None], np.divmod(24 * GRID.rates[1:-1], 1)
    below, above = (stats.hypergeom.pmf(k, 24, t, 15) for t in (right, right + 1))
    expected = (1 - part) * below + part * above
    np.testing.assert_allclose(GRID.pmf(1, 15, k)[:, 1:-1], expected, atol=1e-12)


@pytest.mark.parametrize("size", [51, 256, 257, 1000, 5001])
@pytest.mark.parametrize(("ties", "cut"), [("split", 0.5), ("wrong", 0.5), ("split", 0.25)])
def test_wins_are_each_nodes_beta_binomial_tail(size, ties, cut):
    rates, psi = GRID.rates[1:-1], GRID.psi[1:-1]
    node = stats.betabinom(size, rates / psi, (1 - rates) / psi)
    expected = node.sf(np.floor(size * cut)) + (ties == "split") * node.pmf(size * cut) / 2
    found = wins(GRID, 0, None, np.zeros(1), size, bpe.Rule("majority", ties), cut)[:, 0, 0]
    np.testing.assert_allclose(found, [0, *expected, 1], atol=1e-7 if size <= 256 else 0.008)


def test_negative_psi_comes_in_with_no_jump():
    def psi(estimate):
        moments = Moments(*np.array([[0.6], [estimate], [0.01], [0.002]]))
        run = HitRates.around(moments, 15, 64, 3.0).runs[0]
        return run and -1 / run

    found = np.array([psi(estimate) for estimate in np.linspace(0, -0.04, 401)])
    assert not found[:61].any()
    assert np.abs(np.diff(found)).max() < 0.002
    assert found[-1] == pytest.approx(-0.04, abs=0.002)


def test_the_tilt_leaves_the_urns_mean_and_variance_alone():
    counts = stats.betabinom.rvs(25, 4, 2, size=50_000, random_state=0)
    support = FlexibleModel(bpe.Votes.from_counts(counts, 25).tally()).support
    x = np.zeros((1, 18, 17))
    x[:, :2], x[0, 2:, 1:] = np.log([[2], [1 / 6]]), 0.3 * np.eye(16)
    w = support.hit_rates.weights(x)[0][0]
    assert np.abs(w[:, 1:] - w[:, :1]).sum(axis=0).max() > 0.05
    for power in (1, 2):
        assert np.ptp(support.grid.rates**power @ w) < 0.002
