"""Choosing and running an engine, which turns a model and a tally into draws."""

from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np

from bayes_pe.arguments import check_choice
from bayes_pe.compat import one_thread
from bayes_pe.engines.hmc import run_hmc
from bayes_pe.engines.importance import MarginalDensity, run_importance
from bayes_pe.engines.nuts import Reuse, sample_graph
from bayes_pe.engines.quadrature import GridDensity, run_quadrature
from bayes_pe.engines.sample import Sample
from bayes_pe.errors import InputError
from bayes_pe.forecast.corrections import untempered
from bayes_pe.forecast.posterior import CountPosterior
from bayes_pe.models.contract import GraphModel, InternalModel, Model, for_engine, internal
from bayes_pe.seeds import salted, stream
from bayes_pe.votes.tally import Tally

Engine = Literal["auto", "quadrature", "hmc", "nutpie", "pymc"]


def run_engine(
    model: Model, tally: Tally, engine: Engine = "auto", *, seed: int, **options: Any
) -> CountPosterior:
    """The posterior of a model of counts. The options are `sample_model`'s."""
    seed = salted(seed, tally)
    sample = sample_model(model, tally, engine, seed, **options)
    with one_thread():
        return untempered(CountPosterior(model, tally, sample, seed))


def sample_model(
    model: GraphModel,
    tally: Tally,
    engine: Engine,
    seed: int,
    chains: int = 4,
    draws: int = 500,
    tune: int = 1000,
    target_accept: float = 0.9,
    progress: bool = False,
) -> Sample:
    """Choose an engine and run it. ``"auto"`` tries the model's fast engine, and then NUTS."""
    check_choice(engine, "engine", get_args(Engine))
    fast_engine, latent = internal(model).fast_engine, internal(model).latent
    if engine not in ("auto", "nutpie", "pymc", fast_engine):
        usable = ", ".join(repr(name) for name in (fast_engine, "nutpie", "pymc") if name)
        raise InputError(
            f"engine {engine!r} cannot run model {model.name!r} with these priors. Use {usable}."
        )
    rejected = {}
    if fast_engine and engine in ("auto", fast_engine):
        with one_thread():
            sample = _run_fast(internal(model), tally, chains, draws, stream(seed, "engine"))
        if engine != "auto" or not sample.could_be_better:
            return sample
        rejected = {"fell_back_from": sample.engine}
    graph, key = model.build(for_engine(tally)), model.graph_key(tally)
    sample = sample_graph(
        "pymc" if engine == "pymc" else "nutpie",
        graph,
        model.name,
        latent,
        seed=seed,
        progress=progress,
        reuse=None if key is None else Reuse((type(model), key), model.data(tally)),
        chains=chains,
        draws=draws,
        tune=tune,
        target_accept=target_accept,
    )
    return replace(sample, diagnostics=sample.diagnostics | rejected)


def _run_fast(
    model: InternalModel, tally: Tally, chains: int, draws: int, rng: np.random.Generator
) -> Sample:
    density = model.fast_density(tally)
    if isinstance(density, GridDensity):
        return run_quadrature(density, chains, draws, rng)
    if isinstance(density, MarginalDensity):
        return run_importance(density, chains, draws, rng)
    assert density is not None
    return run_hmc(density, chains, draws, rng, model.latent)
