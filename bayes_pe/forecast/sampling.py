"""Choosing and running an engine, which turns a model and a tally into draws."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from typing import Any, Literal, get_args

import numpy as np
from threadpoolctl import ThreadpoolController

from bayes_pe.arguments import check_choice
from bayes_pe.engines.hmc import run_hmc
from bayes_pe.engines.nuts import run_nuts
from bayes_pe.engines.quadrature import run_quadrature
from bayes_pe.engines.sample import GridDensity, Sample
from bayes_pe.errors import InputError
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.untempering import untempered
from bayes_pe.models.contract import Model
from bayes_pe.seeds import salted, stream
from bayes_pe.votes.tally import Tally

Engine = Literal["auto", "quadrature", "hmc", "nutpie", "pymc"]


@cache
def _threads() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """The fast engines multiply small matrices, for which BLAS threads cost more than they give."""
    return _threads().limit(limits=1, user_api="blas")


def run_engine(
    model: Model,
    tally: Tally,
    engine: Engine = "auto",
    *,
    seed: int,
    chains: int = 4,
    draws: int = 500,
    tune: int = 1000,
    target_accept: float = 0.9,
    progress: bool = False,
) -> Posterior:
    """Draw from the posterior. ``"auto"`` tries the model's fast engine, and then NUTS."""
    check_choice(engine, "engine", get_args(Engine))
    if engine not in ("auto", "nutpie", "pymc", model.fast_engine):
        usable = ", ".join(repr(e) for e in (model.fast_engine, "nutpie", "pymc") if e)
        raise InputError.about(
            "engine", f"{engine!r} cannot run model {model.name!r} with these priors. Use {usable}."
        )
    seed = salted(seed, tally)
    rejected = {}
    if model.fast_engine and engine in ("auto", model.fast_engine):
        with one_thread():
            sample = _run_fast(model, tally, chains, draws, stream(seed, "engine"))
        if engine != "auto" or not sample.could_be_better:
            with one_thread():
                return untempered(Posterior(model, tally, sample, seed))
        rejected = {"fell_back_from": sample.engine}
    sample = run_nuts(
        "pymc" if engine == "pymc" else "nutpie",
        model,
        tally,
        seed=seed,
        progress=progress,
        chains=chains,
        draws=draws,
        tune=tune,
        target_accept=target_accept,
    )
    sample = replace(sample, diagnostics=sample.diagnostics | rejected)
    with one_thread():
        return untempered(Posterior(model, tally, sample, seed))


def _run_fast(
    model: Model, tally: Tally, chains: int, draws: int, rng: np.random.Generator
) -> Sample:
    density = model.fast_density(tally)
    if density is None:
        return model.sample(tally, chains, draws, rng)
    if isinstance(density, GridDensity):
        return run_quadrature(density, chains, draws, rng)
    return run_hmc(density, chains, draws, rng, model.latent)
