import numpy as np
import pytest
from matplotlib import pyplot
from scipy import stats

import bayes_pe as bpe
from bayes_pe.compat import heavy
from tests import made_up

az = heavy("arviz")
NEW = not az.__version__.startswith("0.")


def figures(loo):
    return (loo.elpd, loo.p, loo.se) if NEW else (loo.elpd_loo, loo.p_loo, loo.se)


@pytest.mark.parametrize("model", ["pe", "auto"])
def test_arviz_takes_it_as_it_is(model):
    fit = bpe.fit(made_up.two_class_votes(examples=150), model)
    idata = fit.idata
    assert {"p", "psi"} <= set(az.summary(idata).index)
    assert idata["posterior"]["p"].dims == ("chain", "draw")
    assert idata["posterior"].attrs["engine"] == fit.engine
    np.testing.assert_array_equal(idata["observed_data"]["k"], fit._study.votes.right().sum(axis=1))
    np.testing.assert_array_equal(idata["predictions"]["accuracy"], fit.accuracy())
    replicated = idata["posterior_predictive"]["k"]
    assert float(replicated.mean()) == pytest.approx(
        float(idata["observed_data"]["k"].mean()), abs=0.2
    )
    pooled = bpe.fit(fit._study.votes, model, by="none")
    np.testing.assert_allclose(
        figures(pooled.loo()), figures(az.loo(pooled.idata, pointwise=True)), rtol=0.01
    )
    az.plot_trace(idata, var_names=["p", "psi"])
    az.plot_pair(idata, var_names=["p", "psi"])
    az.plot_ppc_dist(idata, num_samples=5) if NEW else az.plot_ppc(idata, num_pp_samples=5)
    assert set(idata["prior"].data_vars) == set(idata["posterior"].data_vars)
    assert idata["prior"]["p"].std() > 3 * idata["posterior"]["p"].std()
    if NEW:
        az.plot_prior_posterior(idata, var_names=["p", "psi"])
        assert (az.psense_summary(idata, var_names=["p"])["likelihood"] > 0.01).all()
    else:
        az.plot_dist_comparison(idata, var_names=["p", "psi"])
        assert az.psens(idata, component="likelihood", var_names=["p"]) > 0.01
    pyplot.close("all")


@pytest.mark.parametrize("times", [1, 100])
def test_loo_counts_examples_and_not_histogram_cells(times):
    counts = np.repeat(np.arange(4), times * np.array([27, 189, 441, 343]))
    loo = bpe.fit(bpe.Votes.from_counts(counts, 3), "binomial").loo()
    elpd, p_loo, _ = figures(loo)
    assert loo.n_data_points == 1000 * times
    assert p_loo == pytest.approx(1, abs=0.15)
    assert elpd == pytest.approx(stats.binom.logpmf(counts, 3, 0.7).sum() - 1, abs=0.3)


@pytest.mark.compiles
def test_compare_ranks_the_built_in_models_beside_a_row_wise_one():
    votes = made_up.mixture_votes(500)
    fits = {model: bpe.fit(votes, model) for model in ("binomial", "pe", "flexible")}
    entries = {model: fit.idata for model, fit in fits.items()}

    pm = heavy("pymc")
    with pm.Model() as own:
        bpe.PolyaEggenberger(
            "k", 25, pm.Uniform("p"), pm.HalfNormal("psi"), observed=votes.right().sum(axis=1)
        )
    draws = bpe.fit(votes, "pe", seed=1).idata.copy()
    del draws["log_likelihood"]
    entries["own"] = pm.compute_log_likelihood(draws, model=own, progressbar=False)

    ranked = az.compare(entries)
    assert (ranked.index[0], ranked.index[-1]) == ("flexible", "binomial")
    elpd = ranked["elpd" if NEW else "elpd_loo"]
    assert elpd["own"] == pytest.approx(elpd["pe"], abs=1)
    assert az.compare({model: fit.loo() for model, fit in fits.items()}).index[0] == "flexible"


def compared(votes, models):
    table = az.compare({model: bpe.fit(votes, model).loo() for model in models})
    elpd = table["elpd" if NEW else "elpd_loo"]
    return elpd[models[0]] - elpd[models[1]], table["dse"].max(), table["weight"][models[0]]


def test_one_more_example_past_the_listing_limit_changes_no_comparison():
    votes = made_up.mixture_votes(10_001)
    listed, past = (compared(votes.take(slice(m)), ("flexible", "pe")) for m in (10_000, 10_001))
    assert past == pytest.approx(listed, rel=0.05)
    assert past[0] > 5 * past[1]


def test_a_capped_likelihood_is_not_charged_for_the_examples_that_it_did_not_count():
    counts = bpe.polya_eggenberger(15, 0.7, 0.2).rvs(60_000, random_state=0)
    fit = bpe.fit(bpe.Votes.from_counts(counts, 15))
    elpd, p_loo, _ = figures(fit.loo())
    assert p_loo < 15
    assert elpd == pytest.approx(stats.betabinom.logpmf(counts, 15, 3.5, 1.5).sum(), abs=20)


def test_knowing_the_true_class_gives_no_lead():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=1500)
    counts = stats.betabinom.rvs(15, 3 + 2 * truth, 2 - truth / 2, random_state=rng)
    votes = bpe.Votes.from_counts(counts, 15, truth=truth)
    knowing = az.loo(bpe.fit(votes).idata)
    blind = (stats.betabinom.pmf(counts, 15, 3, 2) + stats.betabinom.pmf(counts, 15, 5, 1.5)) / 2
    assert figures(knowing)[0] > np.log(blind).sum() + 60
    assert figures(bpe.fit(votes).loo())[0] == pytest.approx(np.log(blind).sum(), abs=8)
    assert abs(compared(votes, ("flexible", "pe"))[0]) < 15
