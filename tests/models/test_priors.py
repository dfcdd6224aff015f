import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from bayes_pe import InputError, psi_prior
from bayes_pe.models.priors import psi_at_rank
from bayes_pe.urn import is_valid


def draw(variable, draws=None):
    return pm.draw(variable, draws or 1, random_seed=0, mode="FAST_COMPILE")


@given(st.floats(0, 1, exclude_max=True), st.floats(1e-9, 1 - 1e-9), st.integers(2, 10_000))
def test_every_rank_gives_a_valid_psi_above_the_papers_bound(rank, p, n):
    psi = psi_at_rank(np.float64(min(rank, 1 - 1e-12)), p, n)
    assert is_valid(n, p, psi)
    assert psi >= -1 / n


@pytest.mark.parametrize(("n", "negative"), [(1, 0.2), (25, 0.2), (1000, 0.4)])
def test_the_stated_share_of_the_prior_is_negative(n, negative):
    with pm.Model():
        psi = psi_prior("psi", np.full(20_000, 0.5), n, negative=negative)
    assert np.mean(draw(psi) < 0) == pytest.approx(negative, abs=0.01)


def test_the_correlation_is_a_stretched_beta():
    with pm.Model():
        psi = draw(psi_prior("psi", np.full(5000, 0.75), 11))
    rho, least = psi / (1 + psi), -0.025 / 0.975
    expected = stats.beta(np.log(0.2) / np.log(1 / 20), 1, loc=least, scale=1 - least)
    assert stats.kstest(rho, expected.cdf).pvalue > 0.01


def test_each_psi_keeps_to_its_own_n_and_a_single_psi_to_the_largest():
    with pm.Model(coords={"fold": ["a", "b"]}) as model:
        each = psi_prior("each", 0.6, [3, 41], dims="fold")
        single = psi_prior("single", 0.6, [3, 41])
    lowest = {"each_rank": np.zeros(2), "single_rank": 0.0}
    for psi, bound in (each, [-0.2, -0.01]), (single, -0.01):
        rank = f"{psi.name}_rank"
        assert_allclose(psi.eval({model[rank]: lowest[rank]}, mode="FAST_COMPILE"), bound)
    assert tuple(model.named_vars_to_dims["each"]) == ("fold",)


@pytest.mark.parametrize(
    ("p", "n", "negative", "name"),
    [(1.5, 5, 0.2, "p"), ("x", 5, 0.2, "p"), (0.5, 0, 0.2, "n"), (0.5, 5, 1, "negative")],
)
def test_bad_arguments_are_named(p, n, negative, name):
    with pm.Model(), pytest.raises(InputError, match=f"^{name} must"):
        psi_prior("psi", p, n, negative=negative)
