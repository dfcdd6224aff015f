"""A soft fit's graph, its fast engine and its forecasts are one posterior."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax

import bayes_pe as bpe
from bayes_pe.compat import heavy
from bayes_pe.models.soft.means import Link
from tests import made_up

SCALES = ("amplitude", "reach", "roughness")


def uneven_members(failing=0.0, zeros=0.0):
    p, truth = made_up.soft_members(made_up.margins(400), 8, lean=0.4)
    rng = np.random.default_rng(0)
    p = np.where(rng.random(p.shape) < zeros, 1 - truth[:, None], p)
    return bpe.Votes.from_probabilities(np.where(rng.random(p.shape) < failing, np.nan, p), truth)


@pytest.mark.parametrize(
    ("faults", "asked"),
    [
        ({}, {"rule": "soft"}),
        ({}, {"rule": "soft", "threshold": 0.48}),
        ({}, {"rule": "soft", "member_uncertainty": False}),
        ({}, {"metric": "auc"}),
        ({"failing": 0.2}, {"metric": "brier"}),
        ({"zeros": 0.02}, {"metric": "log_loss"}),
    ],
)
def test_p_and_limit_are_the_forecasts_of_one_member_and_of_endless_ones(faults, asked):
    fit = bpe.fit(uneven_members(**faults), draws=150, **asked)
    drawn, forecast = fit.idata["posterior"], fit.accuracy([1, 10**6]).to_numpy()
    np.testing.assert_allclose(drawn["p"], forecast[..., 0], atol=1e-7)
    if "zeros" in faults:
        assert "limit" not in drawn
    else:
        np.testing.assert_allclose(drawn["limit"], forecast[..., 1], atol=1e-4)
    assert set(fit.idata["prior"].data_vars) == set(drawn.data_vars)


@pytest.mark.parametrize("asked", [{"rule": "soft"}, {"metric": "log_loss"}])
def test_the_graph_has_the_fast_engines_variables_and_densities(asked):
    fit = bpe.fit(uneven_members(failing=0.2), draws=150, **asked)
    posterior = fit._study.posterior
    graph = heavy("pymc.model.transform.conditioning").remove_value_transforms(fit.model)
    draws, free = posterior.draws, [variable.name for variable in graph.free_RVs]
    point = {name: draws[name][3] for name in free}

    outputs = graph.replace_rvs_by_values(graph.deterministics)
    values = graph.compile_fn(outputs, inputs=graph.value_vars, mode="FAST_COMPILE")(point)
    assert {*free, *(variable.name for variable in graph.deterministics)} == set(draws)
    for variable, value in zip(graph.deterministics, values, strict=True):
        np.testing.assert_allclose(value, draws[variable.name][3], atol=1e-7)

    *priors, likelihood = graph.compile_logp(sum=False, mode="FAST_COMPILE")(point)
    log_prior = posterior.model.log_prior(draws, posterior.tally)
    for name, density in zip(free, priors, strict=True):
        np.testing.assert_allclose(log_prior[name][3], density, atol=1e-6)
    np.testing.assert_allclose(posterior.model.log_likelihood(draws)[3], likelihood, atol=1e-5)


def test_the_fast_engine_draws_from_that_posterior():
    """Against a grid over the scales, on which the rest is a Gaussian process."""
    fit = bpe.fit(made_up.soft_votes(), rule="soft", by="none", draws=1000)
    model, draws = fit._study.posterior.model, fit._study.posterior.draws
    medians, widths = np.array([getattr(model.constants, name) for name in SCALES]).T
    grid = np.array(list(product(np.linspace(-3.5, 3.5, 9), repeat=3)))
    logs, sizes = np.log(medians) + widths * grid, np.append(model.curves.sizes, 60)
    design = model.terms.design(dict(zip(SCALES, np.exp(logs.T), strict=True)), sizes)[:, 0]
    joint = design @ design.mT + model.constants.level**2
    seen, scores = joint[:, :-1, :-1] + model.curves.noise[0], model.curves.observed[0]
    log_w = [stats.multivariate_normal(cov=own).logpdf(scores) for own in seen]
    weights = softmax(log_w + stats.norm.logpdf(grid).sum(axis=1))
    slopes = np.linalg.solve(seen, joint[:, :-1, -1:])[..., 0]
    means, variances = slopes @ scores, joint[:, -1, -1] - np.sum(slopes * joint[:, :-1, -1], 1)
    sd = np.sqrt(weights @ (variances + means**2) - (weights @ means) ** 2)

    found = model.linked(draws, sizes[-1:])
    assert found.mean() == pytest.approx(weights @ means, abs=0.1 * sd)
    assert found.std() == pytest.approx(sd, rel=0.07)
    for name, expected, width in zip(SCALES, weights @ logs, widths, strict=True):
        assert np.log(draws[name]).mean() == pytest.approx(expected, abs=0.2 * width)


def test_arviz_plots_the_prior_beside_the_posterior_and_finds_little_sensitivity():
    az, idata = heavy("arviz"), bpe.fit(uneven_members(), rule="soft").idata
    if not hasattr(az, "psense_summary"):
        az.plot_dist_comparison(idata, var_names=["p"])
        assert idata["log_prior"]["level"].shape == idata["log_likelihood"]["score"].shape
        return
    az.plot_prior_posterior(idata, var_names=["p"])
    assert az.psense_summary(idata, var_names=["p"])["prior"].max() < 0.05


@given(st.sampled_from(["arcsine", "log", "identity"]), st.floats(0.3, 0.8), st.floats(0, 0.05))
def test_noise_on_a_link_leaves_the_mean_score_as_it_was(name, score, sd):
    link, (nodes, weights) = Link(name), np.polynomial.hermite_e.hermegauss(9)
    noisy = link.with_noise(link(np.array(score)), sd * nodes, sd**2)
    assert np.average(noisy, weights=weights) == pytest.approx(score, abs=1e-8)
