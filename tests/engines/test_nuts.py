import pickle

import numpy as np
import nutpie
import pymc as pm
import pytest
from numpy.testing import assert_array_equal

from bayes_pe import InputError, UrnModel, Votes, polya_eggenberger, psi_prior
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.models.urn.model import PEModel

pytestmark = pytest.mark.compiles


def simulated(examples, n, p, psi, **extras):
    counts = polya_eggenberger.rvs(n, p, psi, size=examples, random_state=0)
    return Votes.from_counts(counts, n, **extras).tally()


def assert_same_posterior(found, exact, weights=None):
    assert not found.sample.problems
    for name in "p", "psi":
        mean = np.average(exact[name], 0, weights)
        spread = np.sqrt(np.average((exact[name] - mean) ** 2, 0, weights))
        standardised = (found.draws[name] - mean) / spread
        assert standardised.mean(axis=0) == pytest.approx(0, abs=0.15)
        assert standardised.std(axis=0) == pytest.approx(1, abs=0.12)


def quadrature(tally):
    return Recipe(engine="quadrature", seed=0, draws=10_000).fit(PEModel(), tally).draws


@pytest.fixture
def no_more_compiling(monkeypatch):
    Recipe(engine="nutpie", seed=0, draws=20, tune=10).fit(PEModel(), simulated(10, 3, 0.7, 0.1))
    monkeypatch.delattr(nutpie, "compile_pymc_model")


@pytest.mark.usefixtures("no_more_compiling")
@pytest.mark.parametrize(
    "urn",
    [
        (1000, 25, 0.7, 0.2),
        (500, 10, 0.65, -0.03),
        (2000, 101, 0.8, 0),
        (100_000, 150, 0.6, 0.5),
        (300, np.tile([1, 4, 9], 100), 0.7, 0.3),
    ],
)
def test_nutpie_agrees_with_quadrature_on_new_votes_without_compiling_again(urn):
    tally = simulated(*urn)
    found = Recipe(engine="nutpie", seed=0, draws=1500).fit(PEModel(), tally)
    assert_same_posterior(found, quadrature(tally))


@pytest.mark.usefixtures("no_more_compiling")
def test_other_fits_leave_no_trace_in_the_compiled_code():
    first, _, again = (
        Recipe(engine="nutpie", seed=3).fit(PEModel(), simulated(50, n, 0.7, 0.1)).draws["psi"]
        for n in (9, 1, 9)
    )
    assert_array_equal(first, again)


def test_pymc_with_groups_and_own_priors_agrees_with_reweighted_quadrature(capfd):
    tally = simulated(60, 9, np.repeat([0.6, 0.8], 30), 0.2, groups=np.repeat(["a", "b"], 30))
    model = PEModel(priors={"p": pm.Beta.dist(24, 6), "psi": psi_prior})
    found = Recipe(engine="pymc", seed=0, chains=2, tune=400, draws=1500).fit(model, tally)
    exact = quadrature(tally)
    assert_same_posterior(found, exact, exact["p"] ** 23 * (1 - exact["p"]) ** 5)
    assert found.sample.dims["psi"] == ("stratum",)
    assert model.settings()["priors"] == {"p": "beta(24, 6)", "psi": "function psi_prior"}
    assert "NUTS" not in capfd.readouterr().err


class Given(UrnModel):
    def __init__(self, make):
        self.make = make

    def build(self, tally):
        with pm.Model() as graph:
            return graph if self.make() is not None else None


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: None, "must return a pm.Model"),
        (lambda: pm.Data("x", 1.0), "a variable to sample"),
        (lambda: pm.Bernoulli("z", 0.5), "Use engine='pymc'"),
    ],
)
def test_a_graph_that_cannot_be_sampled_is_explained(make, message):
    with pytest.raises(InputError, match=message):
        Recipe(seed=0).fit(Given(make), simulated(5, 3, 0.7, 0))


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (pickle.UnpicklingError("pickle data was truncated"), "Delete that folder"),
        (RuntimeError("All initialization points failed"), "where sampling starts"),
    ],
)
def test_a_damaged_cache_and_an_impossible_start_are_explained(monkeypatch, error, message):
    def fail(graph):
        raise error

    monkeypatch.setattr(nutpie, "compile_pymc_model", fail)
    with pytest.raises(InputError, match=message):
        Recipe(seed=0).fit(Given(lambda: pm.Uniform("p")), simulated(5, 3, 0.7, 0))
