"""Where the first two releases' pickles find the classes that have moved or gone."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

#: Modules that no longer exist.
_GONE = (
    "api.stopping_classifier",
    "decisions.prune.scoring",
    "inference.checks.verdict",
    "inference.forecasts.forecaster",
    "inference.forecasts.influence",
    "inference.forecasts.row_noise",
    "inference.forecasts.target",
    "inference.models.contest",
    "inference.models.plurality",
    "votes.boundary",
)
#: Each class's place today. None marks one whose objects are only read, or worked out again.
_MOVED = {
    "api.stopping_classifier.StoppingClassifier": "api.vote_classifier.VoteClassifier",
    "decisions.prune.scoring.Estimate": "scoring.estimate.Estimate",
    "display.page.Table": "display.page.TextTable",
    "inference.checks.verdict.Backtest": "inference.verdict.Backtest",
    "inference.forecasts.forecaster.Forecaster": None,
    "inference.forecasts.influence.MemberNoise": None,
    "inference.forecasts.row_noise.RowNoise": None,
    "inference.forecasts.target.Target": "inference.predictors.target.Target",
    "inference.models.contest.Contest": None,
    "inference.models.plurality.PluralityModel": "inference.models.flexible.PluralityModel",
    "inference.models.rivals.Rivals": None,
    "votes.boundary.Boundary": None,
    "votes.boundary.BoundaryLayout": None,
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


def register_gone_modules() -> None:
    for name in _GONE:
        module = ModuleType(f"bayes_pe.{name}")
        vars(module)["__getattr__"] = partial(find, module.__name__)
        sys.modules.setdefault(module.__name__, module)
