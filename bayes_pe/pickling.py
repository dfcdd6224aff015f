"""How public objects are pickled: by their public name, as plain values.

`pickle` asks each class how to store it, and only `storage` knows. So this is the one place that
calls up the layers, and it does so only while something is being pickled or opened.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import fields, is_dataclass
from functools import partial
from importlib import import_module
from typing import Any, Self, SupportsIndex

from bayes_pe.errors import InputError

#: The version of the saved forms, in netCDF files and in pickles.
FORMAT = 7

#: What a pickle calls each class, and where that lives. The names never change; the places may.
_KINDS = {
    "note": "notes.Note",
    "rule": "answers.rule.Rule",
    "pass@n": "answers.rule.AnyRight",
    "pass^n": "answers.rule.AllRight",
    "stability": "answers.rule.Settled",
    "metric": "metrics.metric.Metric",
    "point estimate": "votes.point.PointEstimate",
    "votes": "votes.table.Votes",
    "tally": "votes.tally.Tally",
    "table": "display.page.TextTable",
    "page": "display.page.Page",
    "fit": "api.fit_result.Fit",
    "check": "api.forecast.Check",
    "size": "api.forecast.SizeRecommendation",
    "comparison": "api.comparison.Comparison",
    "candidate": "decisions.prune.candidates.Candidate",
    "pruning": "api.pruning.PruneResult",
    "weighing": "api.weighing.WeighResult",
    "mix": "api.mixing.MixResult",
    "best mix": "api.mixing.BestMix",
    "label plan": "api.labelling.LabelPlan",
    "escalation": "api.escalation.EscalateResult",
    "cascade": "api.cascading.CascadeResult",
    "policy": "api.policy.Policy",
    "stopping rule": "api.stopping.StoppingRule",
    "replay": "api.replay.Replay",
    "classifier": "api.vote_classifier.VoteClassifier",
    "sized classifier": "api.classifiers.SizedVotingClassifier",
}
_KIND_AT = {f"bayes_pe.{place}": kind for kind, place in _KINDS.items()}


class Stored:
    """One of `_KINDS`. A user's subclass is pickled in the ordinary way."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if (kind := self._kind()) is None:
            return super().__reduce_ex__(protocol)
        form = _storage("pickles").pack(kind, self._state())
        return import_module("bayes_pe")._unpickle, (kind, FORMAT, form)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Only the first two releases pickled an object's attributes."""
        if (kind := self._kind()) is not None:
            state = _storage("upgrade.pickles").upgraded(kind, type(self), state)
        self._set_state(state)

    def __copy__(self) -> Self:
        return _with_state(type(self), self._state())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return _with_state(type(self), deepcopy(self._state(), memo))

    def _kind(self) -> str | None:
        return _KIND_AT.get(f"{type(self).__module__}.{type(self).__name__}")

    def _state(self) -> dict[str, Any]:
        """The attributes, less those that are only cached."""
        if is_dataclass(self):
            return {field.name: getattr(self, field.name) for field in fields(self)}
        return dict(vars(self))

    def _set_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


def restore(kind: str, version: int, form: Any) -> Any:
    """The object that `Stored` pickled."""
    if version > FORMAT:
        raise InputError(
            f"This pickle of a {kind} has format version {version}, and this bayes-pe reads up to "
            f"{FORMAT}. Upgrade bayes-pe to open it."
        )
    module, _, name = _KINDS[kind].rpartition(".")
    cls = getattr(import_module(f"bayes_pe.{module}"), name)
    return _with_state(cls, _storage("pickles").unpack(kind, form))


def former_names(module: str) -> Callable[[str], Any]:
    """The ``__getattr__`` of a module that has lost a class which earlier pickles name."""
    return partial(_storage("upgrade.names").find, module)


def _with_state(cls: Any, state: dict[str, Any]) -> Any:
    made = object.__new__(cls)
    made._set_state(state)
    return made


def _storage(module: str) -> Any:
    return import_module(f"bayes_pe.storage.{module}")
