"""How to fit: the arguments of `bayes_pe.fit`, and the model and engine that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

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
from bayes_pe.progress import showing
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
        of_peers = tally.peer_truth
        tally = grouped(tally, self.by, self.model, need_classes)
        with one_thread():
            model = make_model(self.model, self.priors, tally, self.member_uncertainty, of_peers)
        return self.fit(model, tally)

    def fit(self, model: Model, tally: Tally) -> CountPosterior:
        """The posterior of this model of counts, on a tally that is already grouped."""
        sample = self.sample(model, tally)
        with one_thread():
            return untempered(CountPosterior(model, tally, sample, salted(self.seed, tally)))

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
        return SoftPosterior(model, tally, self.sample(model, tally), salted(self.seed, tally))

    def sample(self, model: GraphModel, tally: Tally) -> Sample:
        """Choose an engine and run it. ``"auto"`` tries the model's fast engine, and then NUTS."""
        engine, fast_engine = self.engine, internal(model).fast_engine
        check_choice(engine, "engine", get_args(Engine))
        if engine not in ("auto", "nutpie", "pymc", fast_engine):
            usable = ", ".join(repr(name) for name in (fast_engine, "nutpie", "pymc") if name)
            raise InputError.of(
                "engine",
                f"{engine!r} cannot run model {model.name!r} with these priors. Use {usable}.",
            )
        if not fast_engine or engine not in ("auto", fast_engine):
            return self._run_nuts(model, tally)
        with one_thread(), showing(self.progress):
            fast = self._run_fast(internal(model), tally)
        if engine != "auto" or not fast.could_be_better:
            return fast
        sample = self._run_nuts(model, tally)
        return replace(sample, diagnostics=sample.diagnostics | {"fell_back_from": fast.engine})

    def _run_fast(self, model: InternalModel, tally: Tally) -> Sample:
        density, rng = model.fast_density(tally), stream(salted(self.seed, tally), "engine")
        if isinstance(density, GridDensity):
            return run_quadrature(density, self.chains, self.draws, rng)
        if isinstance(density, MarginalDensity):
            return run_importance(density, self.chains, self.draws, rng)
        assert density is not None
        return run_hmc(density, self.chains, self.draws, rng, model.latent)

    def _run_nuts(self, model: GraphModel, tally: Tally) -> Sample:
        graph, key = model.build(for_engine(tally)), model.graph_key(tally)
        options = ("chains", "draws", "tune", "target_accept", "progress")
        return sample_graph(
            "pymc" if self.engine == "pymc" else "nutpie",
            graph,
            model.name,
            internal(model).latent,
            seed=salted(self.seed, tally),
            reuse=None if key is None else Reuse((type(model), key), model.data(tally)),
            **{name: getattr(self, name) for name in options},
        )
