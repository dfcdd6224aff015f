"""The fast engine against the graph that defines the model."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logit

import bayes_pe as bpe
from bayes_pe.compat import heavy
from bayes_pe.forecast import recipe as run
from bayes_pe.models.flexible.model import FlexibleModel, PluralityModel
from bayes_pe.models.flexible.simple_cases import PLACES, rank_between
from tests import made_up


def votes(members, seed):
    """Two groups, several answers and failures: every part of the graph is in use."""
    chances = made_up.answer_chances(300, 4, seed)
    return made_up.plurality_votes(chances, members, 0.1, seed, groups=np.arange(300) % 2)


@pytest.mark.parametrize(
    ("model", "given"),
    [
        (FlexibleModel, made_up.urn_votes(200)),
        (FlexibleModel, made_up.two_class_votes(examples=200)),
        (PluralityModel, made_up.plurality_votes(made_up.answer_chances(200, 3), 40)),
        (FlexibleModel, bpe.Votes.from_counts([9, 8, 3] * 9, 9, weights=np.arange(1, 28))),
        (PluralityModel, votes(9, 0)),
    ],
)
def test_the_fast_engines_density_gradient_and_variables_are_the_graphs(model, given):
    tally = given.tally().regroup(groups=True, classes=len(given.classes) == 2)
    model, rng = model(tally), np.random.default_rng(0)
    density, graph = model.fast_density(tally), model.build(tally)
    z = graph.rvs_to_values[graph["z"]]
    logp = graph.logp()
    outputs = [logp, heavy("pytensor").grad(logp, z)]
    outputs += graph.replace_rvs_by_values(graph.deterministics)
    evaluate = graph.compile_fn(
        outputs, inputs=graph.value_vars, on_unused_input="ignore", mode="FAST_COMPILE"
    )

    arrays, size, simple = model.arrays(tally), len(density.mode), model.simple_posterior
    root = arrays["root"][:size, :size]
    points = density.mode[:, None] + root @ rng.normal(size=(size, 4))
    # Each component is chosen in turn, however unlikely it is.
    shares = simple.cases.prior_shares
    ranks = shares.cumsum() - shares / 2
    drawn = np.vstack([points, simple.draw(4, rng)[0]])
    variables = model.completed({"z": drawn.T, "component_rank": ranks}, tally, rng)
    values, gradients = density.evaluate(points)
    for name, sample in simple.samples.items():
        values += sample.log_density(drawn[size:][simple.cases.part(name)])
    for name in PLACES.keys() - simple.samples.keys():
        values -= np.sum(drawn[size:][simple.cases.part(name)] ** 2, axis=0) / 2

    for at in range(4):
        uniform = {f"{n}_interval__": variables[n][at] for n in variables if n.endswith("r_rank")}
        if tally.n_groups > 1:
            uniform["share_rank_interval__"] = variables["share_rank"][at]
        uniform["component_rank_evidence__"] = rank_between(ranks[at], shares, simple.shares)
        point = {name: logit(rank) for name, rank in uniform.items()}
        logistic = sum(stats.logistic.logpdf(own).sum() for own in point.values())
        point[z.name] = arrays["inverse_root"] @ (drawn[:, at] - arrays["mode"])
        value, gradient, *rest = evaluate(point)
        value += len(drawn) * np.log(2 * np.pi) / 2 - logistic
        assert value == pytest.approx(values[at], abs=1e-6)
        np.testing.assert_allclose(root.T @ gradients[:, at], gradient[:size], rtol=1e-6, atol=1e-6)
        for variable, expected in zip(graph.deterministics, rest, strict=True):
            np.testing.assert_allclose(
                variables[variable.name][at], expected, rtol=1e-7, atol=1e-12
            )


@pytest.mark.compiles
def test_the_fast_engine_and_nuts_agree_and_nuts_is_the_fall_back(monkeypatch):
    fast = bpe.fit(votes(9, 0), draws=400)
    nuts = bpe.fit(votes(9, 0), engine="nutpie", draws=600, chains=2, tune=400)
    assert (fast.engine, nuts.engine) == ("hmc", "nutpie")
    pairs = [
        (f._study.posterior.draws[name] for f in (fast, nuts))
        for name in ("p", "psi", "group_p", "wrong_agreement", "abstention")
    ]
    pairs.append(f.accuracy([9, 200]).to_numpy().reshape(-1, 2) for f in (fast, nuts))
    for ours, theirs in pairs:
        assert np.all(np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 0.2 * theirs.std(axis=0))
        np.testing.assert_allclose(ours.std(axis=0), theirs.std(axis=0), rtol=0.15)
    assert {v.name for v in fast.model.free_RVs} <= fast._study.posterior.draws.keys()

    sample = run.run_hmc

    def stuck(*args):
        return replace(sample(*args), diagnostics={"r_hat": 1.5, "ess": 10.0})

    monkeypatch.setattr(run, "run_hmc", stuck)
    monkeypatch.setattr(heavy("nutpie"), "compile_pymc_model", None)
    again = bpe.fit(votes(6, 1), chains=2, tune=300)
    assert (again.engine, again.diagnostics["fell_back_from"]) == ("nutpie", "hmc")
    with pytest.warns(bpe.ConvergenceWarning, match="Try more draws"):
        assert not bpe.fit(votes(6, 1), engine="hmc").check().passed
