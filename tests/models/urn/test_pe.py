import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import softmax

from bayes_pe import InputError, Votes, polya_eggenberger
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.models.urn.model import PEModel
from bayes_pe.urn import is_valid, log_pmf
from benchmarks import sbc


def tally_of(histogram):
    """The tally of ``histogram[k]`` examples with k right votes, without making the rows."""
    histogram = np.asarray(histogram, dtype=float)
    k = np.flatnonzero(histogram)
    tally = Votes.from_counts(k, len(histogram) - 1).tally()
    return replace(tally, mass=np.repeat(histogram[k, None], 3, axis=1))


def simulated(examples, n, p, psi):
    mass = polya_eggenberger.pmf(np.arange(n + 1), n, p, psi)
    return np.random.default_rng(0).multinomial(examples, mass / mass.sum())


def posterior(tally, model=None, draws=25_000):
    sample = Recipe(engine="quadrature", seed=0, draws=draws).fit(model or PEModel(), tally).sample
    assert not sample.problems
    return {name: v.reshape(-1, *v.shape[2:]) for name, v in sample.variables.items()}


def distance(draws, values, weights):
    """The Kolmogorov distance of the draws from weighted values."""
    order = np.argsort(values)
    below = np.searchsorted(np.sort(draws), values[order]) / len(draws)
    return np.abs(below - np.cumsum(weights[order])).max()


@pytest.mark.parametrize(
    "histogram",
    [
        [0, 1],
        [0, 0, 0, 1, 0, 0],
        np.eye(101)[70],
        [0, 0, 0, 0, 0, 8],
        [3, 0, 0, 0, 0, 7],
        [0, 0, 0, 20, 0, 0],
        simulated(40, 10, 0.7, -0.03),
        simulated(30, 25, 0.6, 0.3),
    ],
)
def test_quadrature_agrees_with_weighting_draws_from_the_prior(histogram):
    k, n = np.flatnonzero(histogram), len(histogram) - 1
    p, psi = sbc.draw_prior(np.random.default_rng(0), n, 200_000)
    weights = softmax(log_pmf(k, n, p[:, None], psi[:, None]) @ np.asarray(histogram)[k])
    allowed = 2 * np.sqrt(weights @ weights + 1e-4)
    found = posterior(tally_of(histogram))
    assert distance(found["p"], p, weights) < allowed < 0.06
    assert distance(found["psi"], psi, weights) < allowed


@pytest.mark.parametrize(
    ("examples", "n", "p", "psi"),
    [(10**7, 100, 0.7, 0.2), (10**7, 10, 0.6, -0.03), (10**7, 3, 0.999, 5), (10**4, 10**4, 0.6, 1)],
)
def test_many_examples_give_the_normal_posterior_of_large_samples(examples, n, p, psi):
    def log_mass(p, psi):
        return log_pmf(np.arange(n + 1), n, p, psi)

    expected = examples * np.exp(log_mass(p, psi))
    scores = np.array([log_mass(p + 1e-7, psi), log_mass(p, psi + 1e-7)]) - log_mass(p, psi)
    spread = np.sqrt(np.diag(np.linalg.inv(scores * expected @ scores.T / 1e-14)))
    found = posterior(tally_of(expected))
    standardised = (np.column_stack([found["p"], found["psi"]]) - [p, psi]) / spread
    assert_allclose(standardised.mean(axis=0), 0, atol=0.08)
    assert_allclose(standardised.std(axis=0), 1, atol=0.04)


# With 100 examples the beta is itself about 0.02 away, which leaves little room for noise.
@pytest.mark.parametrize(("examples", "draws"), [(100, 100_000), (10**7, 25_000)])
def test_identical_members_are_worth_one_vote_an_example(examples, draws):
    found = posterior(tally_of(examples * np.array([0.3, *[0] * 7, 0.7])), draws=draws)
    one_vote = stats.beta(1 + 0.7 * examples, 1 + 0.3 * examples)
    assert stats.kstest(found["p"], one_vote.cdf).statistic < 0.025
    assert np.median(found["psi"]) > examples / 10


@given(
    st.lists(st.sampled_from([0, 0, 1, 30, 10**4, 10**7]), min_size=2, max_size=12).filter(any),
)
def test_any_histogram_gives_valid_draws_on_a_fine_grid(histogram):
    found = posterior(tally_of(histogram), draws=100)
    assert is_valid(len(histogram) - 1, found["p"], found["psi"]).all()
    assert np.isfinite(found["psi"]).all()


@pytest.mark.parametrize("histogram", [[1, 0], [27, 189, 441, 343], [0, 0, 10**7]])
def test_the_binomial_posterior_is_the_conjugate_beta(histogram):
    right, wrong = (np.dot(h, range(len(h))) for h in (histogram, histogram[::-1]))
    found = posterior(tally_of(histogram), PEModel(dispersed=False))
    assert stats.kstest(found["p"], stats.beta(1 + right, 1 + wrong).cdf).statistic < 0.02
    assert_array_equal(found["psi"], 0)


def test_groups_are_fitted_apart_with_n_by_row():
    n, groups = np.tile([4, 9, 15], 2000), np.repeat(["a", "b"], 3000)
    p, psi = np.repeat([[0.8, 0.55], [0.4, -0.02]], 3000, axis=1)
    counts = polya_eggenberger.rvs(n, p, psi, random_state=0)
    found = posterior(Votes.from_counts(counts, n, groups=groups).tally())
    for name, truth in {"p": [0.8, 0.55], "psi": [0.4, -0.02]}.items():
        assert np.all(np.abs(found[name].mean(axis=0) - truth) < 3 * found[name].std(axis=0))
    assert np.all(found["p"].std(axis=0) < 0.01)


def test_the_seed_fixes_the_draws():
    first, again, other = (
        Recipe(seed=seed).fit(PEModel(), tally_of([2, 5, 9])).draws["psi"] for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_quadrature_imports_no_sampler():
    script = (
        "import sys; from bayes_pe import Votes; from bayes_pe.models.urn import model as pe;"
        "from bayes_pe.forecast.recipe import Recipe;"
        "Recipe(seed=0).fit(pe.PEModel(), Votes.from_counts([1, 3], 3).tally());"
        "sys.exit(any(name in sys.modules for name in ('pymc', 'pytensor', 'nutpie', 'arviz')))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "options",
    [
        {"priors": {"rho": print}},
        {"priors": {"p": 0.7}},
        {"priors": "p"},
        {"priors": {"psi": print}, "dispersed": False},
    ],
)
def test_bad_priors_are_refused_before_anything_is_built(options):
    with pytest.raises(InputError, match=r"^priors"):
        PEModel(**options)


def test_calibration_passes_and_fails_when_the_examples_are_repeated():
    assert min(sbc.p_values(sbc.simulate(20, 5, runs=150)[0]).values()) > 0.005
    assert min(sbc.p_values(sbc.simulate(20, 5, runs=150, copies=3)[0]).values()) < 1e-4
