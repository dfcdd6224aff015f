"""How to fit: the arguments of `bayes_pe.fit`, and the run that follows from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bayes_pe.answers.rule import Rule
from bayes_pe.arguments import check_probability, check_whole
from bayes_pe.compat import one_thread
from bayes_pe.errors import InputError
from bayes_pe.forecast.posterior import CountPosterior, SoftPosterior
from bayes_pe.forecast.sampling import Engine, run_engine, sample_model
from bayes_pe.metrics.metric import Metric
from bayes_pe.models.choice import Grouping, ModelName, grouped, make_model
from bayes_pe.models.contract import Model
from bayes_pe.models.soft.curves import ObservedCurves
from bayes_pe.models.soft.model import SoftModel
from bayes_pe.seeds import salted
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally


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
