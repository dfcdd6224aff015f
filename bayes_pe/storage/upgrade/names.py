"""Where the first two releases' pickles find the classes that have moved or gone."""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

#: Each class's place today. None marks one whose objects are only read, or worked out again.
_MOVED = {
    "api.replay.Replay": "api.replay.Replay",
    "api.results.Check": "api.forecast.Check",
    "api.results.SizeRecommendation": "api.forecast.SizeRecommendation",
    "api.stopping_classifier.StoppingClassifier": "api.vote_classifier.VoteClassifier",
    "decisions.compare.Contestants": None,
    "decisions.mix.forecast.Forecast": "decisions.mix.forecast.MixForecast",
    "decisions.mix.forecast.Mixing": None,
    "decisions.mix.joint.Joint": None,
    "decisions.mix.search.Choice": None,
    "decisions.prune.scoring.Estimate": "scoring.estimate.Estimate",
    "decisions.size.Curve": None,
    "decisions.stop.goal.Goal": "decisions.stop.rule.Goal",
    "decisions.stop.outlook.Forecasts": "decisions.stop.rule.RuleDraws",
    "decisions.stop.terms.Figure": "decisions.stop.rule.Figure",
    "decisions.stop.terms.Promise": "decisions.stop.rule.RuleForecast",
    "decisions.stop.terms.Terms": None,
    "display.page.Table": "display.page.TextTable",
    "inference.checks.counts.CountCheck": "forecast.checks.counts.CountCheck",
    "inference.checks.exact.ExactCheck": "forecast.checks.exact.ExactCheck",
    "inference.checks.verdict.Backtest": "forecast.verdict.Backtest",
    "inference.forecasts.forecaster.Forecaster": None,
    "inference.forecasts.influence.MemberNoise": None,
    "inference.forecasts.row_noise.RowNoise": None,
    "inference.forecasts.target.Target": "forecast.target.Target",
    "inference.models.constants.Constants": "models.flexible.constants.Constants",
    "inference.models.contest.Contest": None,
    "inference.models.curves.Curves": None,
    "inference.models.families.Slots": "models.families.model.AnswerCounts",
    "inference.models.flexible.FlexibleModel": "models.flexible.model.FlexibleModel",
    "inference.models.flexible.PluralityModel": "models.flexible.model.PluralityModel",
    "inference.models.hit_rates.HitRates": None,
    "inference.models.hit_rates.Moments": None,
    "inference.models.likelihood.Factor": None,
    "inference.models.likelihood.Likelihood": None,
    "inference.models.means.Examples": None,
    "inference.models.means.Link": None,
    "inference.models.mixes.Mixes": None,
    "inference.models.observations.Observations": None,
    "inference.models.pe.PEModel": "models.urn.model.PEModel",
    "inference.models.plurality.PluralityModel": "models.flexible.model.PluralityModel",
    "inference.models.population.Ladder": None,
    "inference.models.population.TiltedBeta": None,
    "inference.models.rivals.Rivals": None,
    "inference.models.rivals.rivals_among": "models.rivals.rivals_among",
    "inference.models.soft.SoftConstants": None,
    "inference.models.soft.SoftModel": None,
    "inference.models.space.Space": None,
    "inference.models.tuning.Mode": None,
    "inference.models.unsolved.Unsolved": None,
    "inference.pilot.Pilot": "forecast.pilot.Pilot",
    "inference.posterior.Posterior": None,
    "inference.posterior.Sample": "engines.sample.Sample",
    "inference.predictors.target.Target": "forecast.target.Target",
    "inference.recipe.Recipe": "forecast.recipe.Recipe",
    "inference.sample.Sample": "engines.sample.Sample",
    "inference.study.Recipe": "forecast.recipe.Recipe",
    "inference.study.Study": "forecast.study.Study",
    "inference.verdict.Backtest": "forecast.verdict.Backtest",
    "votes.boundary.Boundary": None,
    "votes.boundary.BoundaryLayout": None,
    "votes.counting.Counted": "votes.counting.Counted",
    "votes.estimators.Ensemble": "build.estimators.Ensemble",
    "votes.estimators.Preprocessing": "build.estimators.Preprocessing",
    "votes.matching.Matching": "answers.matching.Matching",
    "votes.metric.Metric": "metrics.metric.Metric",
    "votes.point.PointEstimate": "votes.point.PointEstimate",
    "votes.probabilities.Probabilities": "answers.probabilities.Probabilities",
    "votes.probabilities._left_behind": "answers.probabilities._left_behind",
    "votes.rule.AnyRight": "answers.rule.AnyRight",
    "votes.rule.Rule": "answers.rule.Rule",
    "votes.table.Votes": "votes.table.Votes",
    "votes.tally.Clusters": "votes.design.Clusters",
    "votes.tally.MemberTable": "votes.tally.MemberTable",
    "votes.tally.Patterns": "votes.tally.Patterns",
    "votes.tally.Tally": "votes.tally.Tally",
}


class Attributes:
    """Stands for an object of a class that has gone, and holds what that held."""


def find(module: str, name: str) -> Any:
    """A class by the name that it had."""
    former = f"{module.removeprefix('bayes_pe.')}.{name}"
    if former not in _MOVED:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    if (place := _MOVED[former]) is None:
        return Attributes
    home, _, name = place.rpartition(".")
    return getattr(import_module(f"bayes_pe.{home}"), name)


class FormerModules:
    """An importer of the modules that have gone. It is asked last, so it hides none that exists."""

    @classmethod
    def install(cls) -> None:
        sys.meta_path.append(cls())

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if any(f"bayes_pe.{former}".startswith(f"{name}.") for former in _MOVED):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(find, module.__name__)
