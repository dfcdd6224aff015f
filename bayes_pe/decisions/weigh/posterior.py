"""The weights' posterior. The scores do not wait for it, so it is sampled on first use."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_pe.compat import one_thread
from bayes_pe.decisions.weigh.learn import Learned
from bayes_pe.decisions.weigh.problem import WeighProblem
from bayes_pe.engines.hmc import EFFORTS, run_hmc
from bayes_pe.engines.nuts import sample_graph
from bayes_pe.engines.sample import Sample
from bayes_pe.errors import InputError
from bayes_pe.scoring import CHAINS, DRAWS
from bayes_pe.seeds import stream

if TYPE_CHECKING:
    import pymc as pm

#: The chains are judged on the weights, and not on the gamma factors behind them.
_LATENT = ("own",)
#: No other engine takes over, and the weights beside a dominant member have long tails.
_EFFORTS = (*EFFORTS, 13, 21, 34)


def graph(problem: WeighProblem, learned: Learned) -> "pm.Model":
    if problem.given is not None:
        raise InputError("These weights were given, so there is no model. Leave weights= out.")
    if problem.anonymous:
        raise InputError("Samples have no weights of their own, so there is no model of those.")
    mode = learned.mode(problem)
    return mode.model.build(mode.likeness, problem.names)


def sample(problem: WeighProblem, learned: Learned) -> Sample:
    """Draws of the weights of all the members; given weights are the same in every draw."""
    draws = DRAWS // CHAINS
    if not problem.by_member:
        weights = np.tile(learned.weights[0], (CHAINS, draws, 1))
        return Sample("none", {"weight": weights}, {}, dims={"weight": ("member",)})
    if problem.engine != "hmc":
        options: Any = {"seed": problem.draws_seed, "chains": CHAINS, "draws": draws}
        return sample_graph(problem.engine, graph(problem, learned), "weights", _LATENT, **options)
    with one_thread():
        density = learned.mode(problem).density()
        return run_hmc(
            density, CHAINS, draws, stream(problem.draws_seed, "engine"), _LATENT, _EFFORTS
        )
