"""Each model is run as a script once, since compiling it is slow, and that one fit is examined."""

import runpy
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit

import bayes_pe as bpe

GALLERY = Path(__file__).parents[2] / "models"
pytestmark = pytest.mark.compiles


def run(name):
    script = runpy.run_path(str(GALLERY / f"{name}.py"), run_name="__main__")
    assert [note.code for note in script["fit"].notes if note.kind == "convergence"] == []
    fit, options = script["fit"], {"compile_kwargs": {"mode": "FAST_COMPILE"}, "progressbar": False}
    few = fit.idata.isel(draw=slice(10))
    each = pm.compute_log_likelihood(few, model=fit.model, extend_inferencedata=False, **options)
    np.testing.assert_allclose(each["k"], few["log_likelihood"]["k"], rtol=1e-6)
    drawn = pm.sample_posterior_predictive(few, fit.model, random_seed=0, **options)
    observed = float(fit.idata["observed_data"]["k"].mean())
    assert drawn["posterior_predictive"]["k"].mean() == pytest.approx(observed, rel=0.05)
    assert fit.prior_accuracy(1).std() > fit.accuracy(1).std()
    return script, fit, fit.idata["posterior"]


def assert_recovered(draws, truth, within):
    """The truth is within three standard deviations, and those are smaller than `within`."""
    mean, spread = draws.mean(("chain", "draw")).to_numpy(), draws.std(("chain", "draw")).to_numpy()
    assert np.all(np.abs(mean - truth) < 3 * spread)
    assert np.all(spread < within)


def beta_binomial_vote(size, p, psi):
    return stats.betabinom.sf(size // 2, size, p / psi, (1 - p) / psi)


def test_the_papers_model_recovers_the_urn_and_forecasts_from_it():
    _, fit, posterior = run("paper")
    assert_recovered(posterior["p"], 0.7, within=0.01)
    assert_recovered(posterior["psi"], 0.25, within=0.02)
    assert_recovered(fit.accuracy([501]), beta_binomial_vote(501, 0.7, 0.25), within=0.02)
    assert fit.loo().n_data_points == 1000


def test_an_earlier_ensemble_narrows_the_posterior_around_the_truth():
    script, _, posterior = run("informed")
    flat = bpe.fit(script["votes"], model="pe").idata["posterior"]
    assert_recovered(posterior["p"], 0.72, within=0.8 * float(flat["p"].std()))
    assert_recovered(posterior["psi"], 0.25, within=0.6 * float(flat["psi"].std()))


def test_the_hierarchy_recovers_each_group_and_their_population():
    script, fit, posterior = run("hierarchy")
    assert_recovered(posterior["p"], script["p"], within=0.06)
    assert_recovered(posterior["psi"], script["psi"], within=0.1)
    assert_recovered(posterior["logit_p_centre"], 0.8, within=0.2)
    assert_recovered(posterior["logit_p_spread"], 0.3, within=0.2)
    rng = np.random.default_rng(0)
    p, psi = expit(rng.normal(0.8, 0.3, 500)), rng.lognormal(-1.5, 0.3, 500)
    lower, upper = np.quantile(script["new_group_accuracy"](fit, 15, 101), [0.05, 0.95])
    truth = beta_binomial_vote(101, p, psi)
    assert 0.7 < np.mean((lower < truth) & (truth < upper)) < 0.99


def test_the_regression_recovers_its_terms_and_the_best_setting_though_untried():
    script, fit, posterior = run("regression")
    assert_recovered(posterior["logit_p_terms"], [0.9, 0.5, -0.2], within=0.05)
    assert_recovered(posterior["log_psi_terms"], [-2.2, 2.2, 0.5], within=0.15)
    settings = np.array([2, 8, 64])
    x = np.log(settings / 16) / np.log(8)
    p, psi = expit(0.9 + 0.5 * x - 0.2 * x**2), np.exp(-2.2 + 2.2 * x + 0.5 * x**2)
    truth, table = beta_binomial_vote(101, p, psi), script["model"].choose(fit, settings, 101)
    assert table["mean"].to_numpy() == pytest.approx(truth, abs=0.04)
    assert table["best"].to_numpy()[truth.argmax()] > 0.95
