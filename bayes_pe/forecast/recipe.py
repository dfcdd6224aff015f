"""How to fit: the arguments of `bayes_pe.fit`, and the run that follows from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bayes_pe.answers.rule import Rule
from bayes_pe.arguments import check_probability, check_whole
from bayes_pe.errors import InputError
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.sampling import Engine, one_thread, run_engine
from bayes_pe.metrics.metric import Metric
from bayes_pe.models.choice import Grouping, ModelName, grouped, make_model
from bayes_pe.models.contract import Model
from bayes_pe.models.soft.curves import Curves
from bayes_pe.models.soft.model import SoftModel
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

    def run(self, tally: Tally, need_classes: bool) -> Posterior:
        tally = grouped(tally, self.by, self.model, need_classes)
        with one_thread():
            model = make_model(self.model, self.priors, tally, self.member_uncertainty)
        return self._sample(model, tally)

    def run_soft(self, votes: Votes, tally: Tally, metric: Metric, rule: Rule) -> Posterior:
        """The curve of a soft vote in each group of `tally`."""
        if self.model != "auto" or self.priors is not None:
            raise InputError(
                "A soft vote has a model of its own, and model= and priors= are for counts of hard "
                "votes. Leave them out."
            )
        with one_thread():
            curves = Curves.of(votes, tally, metric, rule)
        model = SoftModel(curves, metric, rule, draws_members=self.member_uncertainty is not False)
        return self._sample(model, tally)

    def _sample(self, model: Model, tally: Tally) -> Posterior:
        names = ("seed", "chains", "draws", "tune", "target_accept", "progress")
        return run_engine(model, tally, self.engine, **{n: getattr(self, n) for n in names})
