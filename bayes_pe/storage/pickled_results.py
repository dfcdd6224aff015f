"""The pickled forms of votes and results: what a file holds, and what only a pickle can.

That is the rows, a stopping rule's draws, and the user's own model, priors and estimators.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from bayes_pe.answers.matching import Matching
from bayes_pe.answers.probabilities import Probabilities
from bayes_pe.build.estimators import Ensemble, Preprocessing
from bayes_pe.decisions.compare import Contestants
from bayes_pe.decisions.mix.forecast import Forecast, Mixing
from bayes_pe.decisions.mix.search import Choice
from bayes_pe.decisions.prune.crossfit import Picks
from bayes_pe.decisions.stop.choose import StopChoice
from bayes_pe.decisions.stop.outlook import Forecasts
from bayes_pe.decisions.stop.plan import StopPlan
from bayes_pe.engines.sample import Sample
from bayes_pe.forecast.checks.counts import CountCheck
from bayes_pe.forecast.checks.exact import ExactCheck
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.forecast.verdict import Backtest
from bayes_pe.policy.record import from_record
from bayes_pe.scoring import Estimate
from bayes_pe.storage import fits, mixes, prunings, rules, tallies, weighings
from bayes_pe.storage.models import SavedUrn
from bayes_pe.storage.pickles import Form, of_matching, of_procedure, of_terms
from bayes_pe.storage.saved import Saved
from bayes_pe.votes.tally import Tally

#: From a value to its form, and back.
Coder = tuple[Callable[[Any], Any], Callable[[Any], Any]]


def _attributes(**coders: Coder) -> Coder:
    """For a mapping of attributes, of which the named ones are neither plain nor public."""

    def coded(values: Form, way: int) -> Form:
        given = {name: own for name in coders if (own := values[name]) is not None}
        return values | {name: coders[name][way](own) for name, own in given.items()}

    return lambda state: coded(state, 0), lambda form: coded(form, 1)


def _record(kind: Any, **coders: Coder) -> Coder:
    """For a dataclass."""
    pack, unpack = _attributes(**coders)
    return (
        lambda value: pack({field.name: getattr(value, field.name) for field in fields(kind)}),
        lambda form: kind(**unpack(form)),
    )


def _listed(coder: Coder) -> Coder:
    return lambda values: list(map(coder[0], values)), lambda forms: list(map(coder[1], forms))


def _by_name(coder: Coder) -> Coder:
    return (
        lambda values: {name: coder[0](value) for name, value in values.items()},
        lambda forms: {name: coder[1](form) for name, form in forms.items()},
    )


def _dataset(form: Form) -> Any:
    import xarray as xr

    return xr.Dataset.from_dict(form)


_SAVED = _record(
    Saved,
    sample=_record(Sample),
    earlier=_by_name((lambda group: group.to_dict("array"), _dataset)),
)


def _with_rows(module: Any) -> Coder:
    """For a result that its module packs, and that has a ``problem`` with the votes."""
    return (
        lambda result: {"saved": _SAVED[0](module.pack(result)), "votes": result.problem.votes},
        lambda form: module.unpack(_SAVED[1](form["saved"]), form["votes"]),
    )


def _pack_tally(state: Form) -> Form:
    arrays, facts = tallies.pack(Tally(**state))
    return {"arrays": arrays, "facts": _with_function(facts, state["matching"])}


def _unpack_tally(form: Form) -> Form:
    return vars(tallies.unpack(form["arrays"], form["facts"]))


def _with_function(facts: Form, matching: Matching | None) -> Form:
    return facts if matching is None else facts | {"matching": of_matching(matching)}


def _pack_study(study: Study) -> Form:
    saved, recipe = fits.pack(study), study.recipe
    saved.record["tally"] = _with_function(saved.record["tally"], study.tally.matching)
    return {
        "saved": _SAVED[0](saved),
        "votes": study.votes,
        "model": None if isinstance(recipe.model, SavedUrn) else recipe.model,
        "priors": recipe.priors,
    }


def _unpack_study(form: Form) -> Study:
    model = form["model"]
    own = None if isinstance(model, str) else model
    study = fits.unpack(_SAVED[1](form["saved"]), own, form["priors"] or None, form["votes"])
    return study if model is None else replace(study, recipe=replace(study.recipe, model=model))


def _pack_mixing(mixing: Mixing) -> Form:
    saved = mixes.pack(mixing)
    for family, tally in zip(saved.record["families"], mixing.joint.tallies.values(), strict=True):
        family["tally"] = _with_function(family["tally"], tally.matching)
    return dict(_SAVED[0](saved))


def _pack_rule(state: Form) -> Form:
    choice = state["choice"]
    draws = {"found": vars(choice.found), "plurality": choice.plan.plurality}
    fitted = {"fit": _STUDY[0](choice.study), "target": _TARGET[0](choice.target)}
    return {"terms": of_terms(state["terms"]), "choice": draws | fitted}


def _unpack_rule(form: Form) -> Form:
    terms, saved = rules.unpack(form["terms"]), form["choice"]
    study, target = _STUDY[1](saved["fit"]), _TARGET[1](saved["target"])
    size, batch = terms.boundary.max_size, terms.procedure.batch
    plan = StopPlan(size, batch, target.rule, terms.boundary.layout, saved["plurality"])
    choice = StopChoice(study, target, plan, terms, Forecasts(**saved["found"]))
    return {"terms": terms, "choice": choice}


_STUDY: Coder = _pack_study, _unpack_study
_MIXING: Coder = _pack_mixing, lambda form: mixes.unpack(_SAVED[1](form))
_TARGET = _record(Target)
_FORECAST = _record(Forecast, estimate=_record(Estimate))
#: A pickle does not drag along the estimator and the examples that would give them.
_SCORES: Coder = (
    lambda scores: {"scores": scores.read() if scores.known else None, "labels": scores.labels},
    lambda form: Probabilities(**form),
)
FORMS: dict[str, Coder] = {
    "votes": _attributes(scores=_SCORES, matching=(of_matching, Matching.from_dict)),
    "tally": (_pack_tally, _unpack_tally),
    "fit": _attributes(study=_STUDY),
    "check": _attributes(
        counts=_record(CountCheck), backtest=_record(Backtest), exact=_record(ExactCheck)
    ),
    "size": _attributes(target=_TARGET, procedure=(of_procedure, from_record)),
    "comparison": _attributes(
        contestants=_record(Contestants, studies=_by_name(_STUDY), targets=_listed(_TARGET))
    ),
    "candidate": _attributes(estimate=_record(Estimate), picks=_record(Picks)),
    "pruning": _attributes(pruning=_with_rows(prunings)),
    "weighing": _attributes(weighing=_with_rows(weighings)),
    "mix": _attributes(mixing=_MIXING),
    "best mix": _attributes(
        choice=_record(Choice, mixing=_MIXING, best=_FORECAST, alone=_listed(_FORECAST))
    ),
    "stopping rule": (_pack_rule, _unpack_rule),
    "replay": _attributes(terms=(of_terms, rules.unpack), score=_record(Estimate)),
    "classifier": _attributes(ensemble=_record(Ensemble, transform=_record(Preprocessing))),
}
