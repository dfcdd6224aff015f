import mpmath
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pymc.distributions.distribution import support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.utils import ParameterValueError
from scipy import stats

from bayes_pe import PolyaEggenberger, polya_eggenberger, psi_lower_bound
from bayes_pe.urn import is_valid, log_pmf

pytestmark = [pytest.mark.compiles, pytest.mark.filterwarnings("ignore:Numba will use object mode")]

#: Compiles nothing, which suits a graph that is run once.
INTERPRETED = pytensor.compile.mode.Mode(linker="py", optimizer=None)


def interpret(tensor):
    with np.errstate(all="ignore"), pytensor.config.change_flags(cxx=""):
        return tensor.eval(mode=INTERPRETED)


@pytest.fixture(scope="module")
def compiled():
    """logp and its gradient as the samplers compile them; arguments broadcast."""
    k, n, p, psi = inputs = pt.dvectors("k", "n", "p", "psi")
    logp = pm.logp(PolyaEggenberger.dist(n, p, psi), k)
    function = pm.compile(inputs, [logp, *pt.grad(logp.sum(), [p, psi])])
    return lambda *values: function(*np.array(np.broadcast_arrays(*values, [0]), float)[:-1])


def exact_log_pmf(k, n, p, psi):
    def product(share, m):
        return mpmath.fprod(share + i * psi for i in range(m))

    return mpmath.log(mpmath.binomial(n, k) * product(p, k) * product(1 - p, n - k) / product(1, n))


@pytest.mark.parametrize("n", [1, 2, 25, 1000, 10_000])
@pytest.mark.parametrize("p", [1e-12, 0.3, 0.5, 1 - 1e-9])
def test_logp_is_within_1e_9_of_the_urn_layer(compiled, n, p):
    k = np.unique(np.linspace(0, n, 30).round())
    negative = psi_lower_bound(p, n) * np.array([1e-12, 0.01, 0.09, 0.11, 0.5, 0.999])
    for psi in [0, *np.geomspace(1e-19, 1e3, 67), *negative]:
        found = compiled(k, n, p, psi)[0]
        assert_allclose(found, log_pmf(k, n, p, psi), atol=1e-9, rtol=1e-14, err_msg=f"{psi=}")


def test_a_vanishing_psi_gives_the_binomial_value(compiled):
    assert compiled(500, 1000, 0.5, 1e-19)[0] == pytest.approx(-3.679919, abs=1e-6)


@pytest.mark.parametrize("psi", [0, 1e-19, -1e-19, 1e-8, -1e-8, 2e-3, -2e-3, -0.012, 0.3, 500])
@pytest.mark.parametrize(("k", "n"), [(0, 1), (0, 25), (1, 25), (16, 25), (25, 25)])
def test_the_gradient_is_exact_through_zero(compiled, k, n, psi):
    with mpmath.workdps(50):
        expected = [
            float(mpmath.diff(lambda *urn: exact_log_pmf(k, n, *urn), (0.7, psi), order))
            for order in [(0, 0), (1, 0), (0, 1)]
        ]
    assert_allclose(np.ravel(compiled(k, n, 0.7, psi)), expected, rtol=1e-8, atol=1e-10)


@given(st.integers(1, 500), st.floats(0, 1), st.floats(0, 1))
def test_logp_is_hypergeometric_on_the_lattice(compiled, total, right, drawn):
    right, n = round(right * total), round(drawn * total)
    k = np.arange(n + 1)
    expected = stats.hypergeom.logpmf(k, total, right, n)
    assert_allclose(compiled(k, n, right / total, -1 / total)[0], expected, atol=1e-8)


def test_certain_and_identical_members_put_all_mass_at_the_ends(compiled):
    for p, psi in (0, 0.2), (1, 0), (0.7, np.inf):
        assert_allclose(np.exp(compiled(range(4), 3, p, psi)[0]), [1 - p, 0, 0, p], atol=1e-12)


def test_an_impossible_count_has_no_mass_and_spoils_no_gradient(compiled):
    logp, *gradients = compiled([-1, 6, 2.5], 5, 0.7, 0.1)
    assert_array_equal(logp, -np.inf)
    assert_array_equal(gradients, 0)


@given(st.integers(-1, 12), st.integers(-2, 22), st.integers(-45, 5))
def test_the_valid_parameters_are_those_of_the_urn_layer(compiled, n, twentieths, fortieths):
    p, psi = twentieths / 20, fortieths / 40
    total = np.exp(compiled(np.arange(13), n, p, psi)[0]).sum()
    assert total == pytest.approx(float(is_valid(n, p, psi)))


def test_invalid_parameters_raise_outside_a_model():
    invalid = PolyaEggenberger.dist(3, 0.9, -0.2)
    for method in pm.logp, pm.logcdf, pm.logccdf, pm.icdf:
        with pytest.raises(ParameterValueError, match="lattice"):
            interpret(method(invalid, 1))
    with pytest.raises(ValueError, match="describe no distribution"):
        interpret(invalid)


def test_logcdf_broadcasts_and_matches_scipy():
    k, n = np.arange(-2, 13)[:, None], np.array([4, 10, 7])
    urn = PolyaEggenberger.dist(n, [0.7, 0.6, 0.2], [0.25, -0.05, 0])
    expected = [
        stats.betabinom.cdf(k, 4, 2.8, 1.2),
        stats.hypergeom.cdf(k, 20, 12, 10),
        stats.binom.cdf(k, 7, 0.2),
    ]
    assert_allclose(np.exp(interpret(pm.logcdf(urn, k))), np.hstack(expected), atol=1e-12)


@pytest.mark.parametrize(("p", "psi"), [(0.15, 0.001), (0.85, 0.001), (0.6, 0.5)])
def test_both_tails_keep_their_digits_however_far_out(p, psi):
    with mpmath.workdps(90):
        mass = [
            mpmath.exp(exact_log_pmf(k, 101, mpmath.mpf(p), mpmath.mpf(psi))) for k in range(102)
        ]
        below = [float(mpmath.log(mpmath.fsum(mass[: k + 1]))) for k in range(101)]
        above = [float(mpmath.log(mpmath.fsum(mass[k + 1 :]))) for k in range(101)]
    urn, k = PolyaEggenberger.dist(101, p, psi), np.arange(-1, 103)
    assert_allclose(interpret(pm.logcdf(urn, k)), [-np.inf, *below, 0, 0], rtol=1e-7)
    assert_allclose(interpret(pm.logccdf(urn, k)), [0, *above, -np.inf, -np.inf], rtol=1e-7)


def test_icdf_broadcasts_and_matches_scipy():
    q = np.array([1e-12, 0.013, 0.3, 0.52, 0.9, 1 - 1e-9])[:, None]
    urn = PolyaEggenberger.dist(np.array([40, 10, 70]), [0.7, 0.6, 0.2], [0.25, -0.05, 0])
    laws = stats.betabinom(40, 2.8, 1.2), stats.hypergeom(20, 12, 10), stats.binom(70, 0.2)
    assert_array_equal(interpret(pm.icdf(urn, q)), np.hstack([law.ppf(q) for law in laws]))
    ends = interpret(pm.icdf(urn, np.c_[[0, 1, 1.1]]))
    assert_array_equal(ends, [[0, 2, 0], [40, 10, 70], [np.nan] * 3])


def test_icdf_undoes_the_cdf_at_its_steps():
    urn, k = PolyaEggenberger.dist(12, 0.6, 0.2), np.arange(13)
    assert_array_equal(interpret(pm.icdf(urn, stats.betabinom.cdf(k, 12, 3, 2))), k)


@pytest.mark.parametrize(("lower", "upper"), [(51, None), (70, 72), (None, 2), (12, 18)])
def test_a_truncated_urn_has_the_right_mass_and_draws_even_in_a_far_tail(lower, upper):
    k = np.arange(lower or 0, (upper or 101) + 1)
    mass = stats.betabinom.pmf(k, 101, 150, 850)
    mass /= mass.sum()
    urn = pm.Truncated.dist(PolyaEggenberger.dist(101, 0.15, 0.001), lower=lower, upper=upper)
    assert_allclose(interpret(pm.logp(urn, k)), np.log(mass), rtol=1e-7)
    with pytensor.config.change_flags(cxx=""), np.errstate(all="ignore"):
        draws = pm.draw(change_dist_size(urn, 4000), 2, random_seed=0, mode=INTERPRETED)
    assert np.isin(draws, k).all()
    assert not np.array_equal(*draws)
    assert_allclose(np.mean(draws.reshape(-1, 1) == k, axis=0), mass, atol=0.025)


def test_a_truncated_urn_broadcasts_in_a_model_and_has_a_gradient():
    n, seen = np.array([101, 61]), np.array([51, 33])
    with pm.Model() as model:
        p = pm.Uniform("p", 0.1, 0.2, default_transform=None)
        urn = PolyaEggenberger.dist(n, p, 0.001)
        k = pm.Truncated("k", urn, lower=n // 2 + 1, observed=seen)

    def expected(p):
        law = stats.betabinom(n[:, None], 1000 * p, 1000 * (1 - p))
        mass = law.pmf(np.arange(102)) * (np.arange(102) > n[:, None] // 2)
        return np.log(mass[[0, 1], seen] / mass.sum(axis=1)).sum()

    with pytensor.config.change_flags(cxx=""), np.errstate(all="ignore"):
        slope = model.compile_dlogp(mode=INTERPRETED)({"p": 0.15})
        draws = pm.draw(k, 20, random_seed=0, mode=INTERPRETED)
    assert slope == pytest.approx((expected(0.15001) - expected(0.14999)) / 2e-5, rel=1e-5)
    assert np.all((draws > n // 2) & (draws < n // 2 + 12))


@pytest.mark.parametrize(
    ("urn", "size", "expected"),
    [
        ((10, 0.72, 0.1), None, 7),
        ((10, 0.72, [0.1, 0.2]), None, [7, 7]),
        (([10, 20], 0.7, -0.01), (3, 2), [[7, 14]] * 3),
    ],
)
def test_the_support_point_is_the_rounded_mean(urn, size, expected):
    found = interpret(support_point(PolyaEggenberger.dist(*urn, size=size)))
    assert_array_equal(found, expected, strict=True)


def test_an_observed_variable_takes_n_by_row_and_dims():
    n, psi = np.array([3, 8, 5]), np.array([0.5, -0.04, 0])
    with pm.Model(coords={"example": list("abc")}) as model:
        p = pm.Uniform("p", default_transform=None)
        k = PolyaEggenberger("k", n=n, p=p, psi=psi, observed=[1, 6, 5], dims="example")
        posterior = xr.Dataset({"p": (("chain", "draw"), np.full((1, 2000), 0.7))})
        predicted = pm.sample_posterior_predictive(posterior, random_seed=0, progressbar=False)
    (logp,) = model.logp(k, sum=False)
    logp = pytensor.graph.clone_replace(logp, {model.rvs_to_values[p]: pt.constant(0.7)})
    assert_allclose(interpret(logp), log_pmf([1, 6, 5], n, 0.7, psi))

    draws = predicted["posterior_predictive"]["k"]
    assert draws.dims == ("chain", "draw", "example")
    for row, counts in enumerate(draws.to_numpy()[0].T):
        expected = 2000 * polya_eggenberger.pmf(np.arange(n[row] + 1), n[row], 0.7, psi[row])
        common = expected > 5
        seen = np.bincount(counts, minlength=n[row] + 1)
        statistic = np.sum((seen - expected)[common] ** 2 / expected[common])
        assert stats.chi2.sf(statistic, common.sum()) > 0.001


def test_prior_predictive_counts_are_uniform_when_p_is_and_psi_is_zero():
    with pm.Model():
        PolyaEggenberger("k", n=4, p=pm.Uniform("p"), psi=0, observed=3)
        prior = pm.sample_prior_predictive(
            500, random_seed=0, compile_kwargs={"mode": "FAST_COMPILE"}
        )
    assert stats.chisquare(np.bincount(np.ravel(prior["prior_predictive"]["k"]))).pvalue > 0.01
