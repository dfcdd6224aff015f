"""How to fit: the arguments of `bayes_pe.fit`, and the model and engine that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from bayes_pe.answers.rule import Rule
from bayes_pe.arguments import check_choice, check_probability, check_whole
from bayes_pe.compat import one_thread
from bayes_pe.engines.hmc import run_hmc
from bayes_pe.engines.importance import MarginalDensity, run_importance
from bayes_pe.engines.nuts import Reuse, sample_graph
from bayes_pe.engines.quadrature import GridDensity, run_quadrature
from bayes_pe.engines.sample import Sample
from bayes_pe.errors import InputError
from bayes_pe.forecast.corrections import untempered
from bayes_pe.forecast.posterior import CountPosterior, SoftPosterior
from bayes_pe.metrics.metric import Metric
from bayes_pe.models.choice import Grouping, ModelName, grouped, make_model
from bayes_pe.models.contract import GraphModel, InternalModel, Model, for_engine, internal
from bayes_pe.models.soft.curves import ObservedCurves
from bayes_pe.models.soft.model import SoftModel
from bayes_pe.seeds import salted, stream
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

Engine = Literal["auto", "quadrature", "hmc", "nutpie", "pymc"]


@dataclass(frozen=True)
class Recipe:
    model: ModelName | Model = "auto"
    priors: Mapping[str, Any] | None = None
    by: Grouping = "auto"
    engine: Engine = "auto"
    member_uncertainty: bool | None = None
    seed: int = 0
    chains: int = 4
    draws: int = 500
    tune: int = 1000
    target_accept: float = 0.9
    progress: bool = False

    def __post_init__(self) -> None:
        for name, least in (("chains", 1), ("draws", 20), ("tune", 1)):
            object.__setattr__(self, name, check_whole(getattr(self, name), name, least))
        check_probability(self.target_accept, "target_accept")

    def run(self, tally: Tally, need_classes: bool) -> CountPosterior:
        tally = grouped(tally, self.by, self.model, need_classes)
        with one_thread():
            model = make_model(self.model, self.priors, tally, self.member_uncertainty)
        return run_engine(model, tally, self.engine, seed=self.seed, **self._options)

    def run_soft(self, votes: Votes, tally: Tally, metric: Metric, rule: Rule) -> SoftPosterior:
        """The curve of a soft vote in each group of `tally`."""
        if self.model != "auto" or self.priors is not None:
            raise InputError(
                "A soft vote has a model of its own, and model= and priors= are for counts of hard "
                "votes. Leave them out."
            )
        with one_thread():
            curves = ObservedCurves.of(votes, tally, metric, rule)
        model = SoftModel(curves, metric, rule, draws_members=self.member_uncertainty is not False)
        seed = salted(self.seed, tally)
        sample = sample_model(model, tally, self.engine, seed, **self._options)
        return SoftPosterior(model, tally, sample, seed)

    @property
    def _options(self) -> dict[str, Any]:
        names = ("chains", "draws", "tune", "target_accept", "progress")
        return {name: getattr(self, name) for name in names}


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
