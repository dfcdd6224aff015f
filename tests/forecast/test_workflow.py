"""`fit.model` and `fit.idata` in PyMC's and ArviZ's own functions."""

from functools import cache

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import bayes_pe as bpe
from bayes_pe.compat import heavy
from tests import made_up

az, pm = heavy("arviz"), heavy("pymc")
NEW = not az.__version__.startswith("0.")
UNCOMPILED = {"compile_kwargs": {"mode": "FAST_COMPILE"}}
pytestmark = pytest.mark.filterwarnings("ignore:The effect of Potentials")


def uneven_counts():
    n = np.tile([3, 9, 20], 40)
    counts = bpe.polya_eggenberger(n, 0.7, 0.2).rvs(random_state=0)
    return bpe.Votes.from_counts(counts, n, groups=np.arange(120) % 2, weights=1 + np.arange(120))


CASES = {
    "by class": lambda: (made_up.two_class_votes(examples=120), "auto"),
    "negative": lambda: (bpe.Votes.from_counts([5, 6, 6, 7] * 30, 9), "auto"),
    "many groups": lambda: (
        bpe.Votes.from_counts([9, 8, 7, 3, 6] * 24, 9, groups=np.arange(120) // 12),
        "auto",
    ),
    "plurality": lambda: (made_up.plurality_votes(made_up.answer_chances(120, 3), 7, 0.2), "auto"),
    "pe": lambda: (uneven_counts(), "pe"),
    "binomial": lambda: (made_up.urn_votes(120), "binomial"),
}


@cache
def fitted(name):
    # Where the prior has many variables, the sensitivity to it is mostly noise in fewer draws.
    draws = 1000 if name in ("by class", "many groups", "plurality") else 400
    return bpe.fit(*CASES[name](), chains=2, draws=draws)


def first_draws(fit, count):
    """The graph is slow without compiling, so it is asked about only some draws."""
    return fit.idata.isel(draw=slice(count))


@pytest.mark.parametrize("name", CASES)
def test_the_graph_gives_the_fits_log_likelihood_and_a_prior_that_can_be_scaled(name):
    fit = fitted(name)
    idata, options = fit.idata.copy(), {"model": fit.model, "progressbar": False, **UNCOMPILED}
    few = first_draws(fit, 50)
    each = pm.compute_log_likelihood(few, extend_inferencedata=False, **options)
    np.testing.assert_allclose(each["k"], few["log_likelihood"]["k"])
    theirs = pm.stats.compute_log_prior(few, extend_inferencedata=False, **options)
    assert set(theirs.data_vars) == set(few["log_prior"].data_vars)
    for variable, values in theirs.data_vars.items():
        np.testing.assert_allclose(few["log_prior"][variable], values, atol=1e-9)
    if "z" in idata["posterior"]:
        expected = stats.norm.logpdf(idata["posterior"]["z"])
        np.testing.assert_allclose(idata["log_prior"]["z"], expected)
    scaled = az.psense(idata, group="prior") if NEW else az.psens(idata, component="prior")
    assert not (scaled["p"] > 0.3).any()
    assert "z" not in idata["posterior"] or scaled["limit"] > 0
    assert float(az.bfmi(idata)["energy"].min() if NEW else az.bfmi(idata).min()) > 0.3
    az.plot_energy(idata)
    pyplot.close("all")


@pytest.mark.parametrize("name", CASES)
def test_the_graph_replicates_each_example_as_the_fit_does(name):
    fit = fitted(name)
    drawn = pm.sample_posterior_predictive(
        first_draws(fit, 150), fit.model, random_seed=0, progressbar=False, **UNCOMPILED
    )
    ours, theirs = fit.idata["posterior_predictive"]["k"], drawn["posterior_predictive"]["k"]
    np.testing.assert_array_equal(drawn["observed_data"]["k"], fit.idata["observed_data"]["k"])
    assert theirs.dims == ours.dims
    assert (theirs <= fit.idata["constant_data"]["n"]).all()
    draws = ("chain", "draw")
    gap = (theirs.mean(draws) - ours.mean(draws)) / ours.std(draws)
    assert abs(gap).max() < 0.45
    assert theirs.std() == pytest.approx(float(ours.std()), rel=0.03)


@pytest.mark.parametrize("name", ["by class", "negative", "pe"])
def test_prior_accuracy_is_the_graphs_prior_predictive(name):
    fit = fitted(name)
    prior = pm.sample_prior_predictive(300, fit.model, random_seed=0, **UNCOMPILED)
    share = (prior["prior_predictive"]["k"] / fit.idata["constant_data"]["n"]).mean("example")
    ours = fit.prior_accuracy([1])
    assert stats.ks_2samp(ours.to_numpy().ravel(), share.to_numpy().ravel()).pvalue > 0.001
    assert ours.std() > 3 * fit.accuracy([1]).std()


@pytest.mark.compiles
def test_a_users_own_run_of_the_graph_agrees_with_the_fit_and_has_loo():
    fit = bpe.fit(made_up.leaning_votes(120, 9))
    with fit.model:
        trace = pm.sample(400, tune=300, chains=2, cores=1, random_seed=0, progressbar=False)
        pm.compute_log_likelihood(trace, progressbar=False)
    for name in ("p", "psi", "limit"):
        ours, theirs = fit.idata["posterior"][name], trace["posterior"][name]
        spreads = [np.ptp(np.quantile(own, [0.1, 0.9])) for own in (ours, theirs)]
        assert spreads[1] == pytest.approx(spreads[0], rel=0.25)
        assert theirs.mean() == pytest.approx(float(ours.mean()), abs=0.25 * float(ours.std()))
    ours, theirs = (loo.elpd if NEW else loo.elpd_loo for loo in map(az.loo, (fit.idata, trace)))
    assert theirs == pytest.approx(ours, abs=1)


@pytest.mark.parametrize(("times", "dim", "length"), [(1, "example", 4), (3000, "cell", 3)])
def test_the_likelihood_is_every_examples_however_they_are_listed(times, dim, length):
    counts = np.tile([1, 4, 4, 5], times)
    with pm.Model() as graph:
        tally = bpe.Votes.from_counts(counts, 5).tally()
        bpe.observe_counts(tally, pm.Binomial.dist, p=pm.Uniform("p", transform=None))
    assert (graph.named_vars_to_dims["k"], len(graph.coords[dim])) == ((dim,), length)
    logp = graph.compile_logp(mode="FAST_COMPILE")({"p": 0.6})
    assert logp == pytest.approx(stats.binom.logpmf(counts, 5, 0.6).sum())


def test_the_class_and_the_group_are_there_whether_or_not_the_fit_told_them_apart(tmp_path):
    truth, groups = np.array(["b", "a", "a"] * 10), np.array(["x", "é"] * 15)
    votes = bpe.Votes.from_counts(np.arange(30) % 6, 5, truth=truth, groups=groups)
    fit = bpe.fit(votes, "pe", by="none")
    fit.save(tmp_path / "fit.nc")
    for opened in (fit, bpe.load(tmp_path / "fit.nc")):
        np.testing.assert_array_equal(opened.idata["constant_data"]["class"], truth)
        np.testing.assert_array_equal(opened.idata["constant_data"]["group"], groups)
