"""The pickled forms of votes and results: what a file holds, and what only a pickle can.

That is the rows, a stopping rule's draws, and the user's own model, priors and estimators.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from bayes_pe.answers.matching import Matching
from bayes_pe.answers.probabilities import Probabilities
from bayes_pe.build.estimators import Ensemble, Preprocessing
from bayes_pe.decisions.compare import JointScores
from bayes_pe.decisions.label import Labelling
from bayes_pe.decisions.label.question import Question
from bayes_pe.decisions.mix.forecast import MixForecast, MixPosterior
from bayes_pe.decisions.mix.search import MixChoice
from bayes_pe.decisions.prune.crossfit import Picks
from bayes_pe.decisions.stop.choose import StopChoice
from bayes_pe.decisions.stop.plan import StopPlan
from bayes_pe.decisions.stop.replay import ReplayOutcome
from bayes_pe.decisions.stop.rule import RuleDraws
from bayes_pe.engines.sample import Sample
from bayes_pe.forecast.checks.counts import CountCheck
from bayes_pe.forecast.checks.exact import ExactCheck
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.forecast.verdict import Backtest
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.record import from_record
from bayes_pe.scoring import Estimate
from bayes_pe.storage import fits, results, steps, tallies
from bayes_pe.storage.models import SavedUrn
from bayes_pe.storage.policies import pickled_matching, pickled_policy, pickled_rule, unpack_rule
from bayes_pe.storage.saved import Saved
from bayes_pe.votes.tally import Tally

Form = dict[str, Any]
#: From a value to its form, and back.
Coder = tuple[Callable[[Any], Any], Callable[[Any], Any]]


def _attributes(**coders: Coder) -> Coder:
    """For a mapping of attributes, of which the named ones are neither plain nor public."""

    def coded(values: Form, way: int) -> Form:
        given = {name: value for name in coders if (value := values.get(name)) is not None}
        return values | {name: coders[name][way](value) for name, value in given.items()}

    return lambda state: coded(state, 0), lambda form: coded(form, 1)


def _record(kind: Any, **coders: Coder) -> Coder:
    """For a dataclass."""
    pack, unpack = _attributes(**coders)
    return (
        lambda value: pack({field.name: getattr(value, field.name) for field in fields(kind)}),
        lambda form: kind(**unpack(form)),
    )


def _renamed(coder: Coder, **stored: str) -> Coder:
    """For attributes that a form has under other names."""
    own = {name: attribute for attribute, name in stored.items()}
    return (
        lambda state: {stored.get(name, name): v for name, v in coder[0](state).items()},
        lambda form: coder[1]({own.get(name, name): v for name, v in form.items()}),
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


def _result(coder: Coder, attribute: str = "_decision") -> Coder:
    """For a result that holds one thing. Its form does not say under what name."""
    return lambda state: coder[0](state[attribute]), lambda form: {attribute: coder[1](form)}


def _with_rows(kind: str) -> Coder:
    """For a decision that a file can hold, and that has a ``problem`` with the votes."""
    pack, unpack = results.FORMS[kind]
    return (
        lambda decision: {"saved": _SAVED[0](pack(decision)), "votes": decision.problem.votes},
        lambda form: unpack(_SAVED[1](form["saved"]), form["votes"]),
    )


def _pack_tally(state: Form) -> Form:
    arrays, facts = tallies.pack(Tally(**state))
    return {"arrays": arrays, "facts": _with_function(facts, state["matching"])}


def _unpack_tally(form: Form) -> Form:
    return vars(tallies.unpack(form["arrays"], form["facts"]))


def _with_function(facts: Form, matching: Matching | None) -> Form:
    return facts if matching is None else facts | {"matching": pickled_matching(matching)}


def _pack_study(study: Study) -> Form:
    saved, recipe = fits.pack(study), study.recipe
    saved.record["tally"] = _with_function(saved.record["tally"], study.tally.matching)
    return {
        "saved": _SAVED[0](saved),
        "votes": study.votes,
        "model": None if isinstance(recipe.model, SavedUrn) else recipe.model,
        "priors": recipe.priors,
        "labelled": study.labelled,
    }


def _unpack_study(form: Form) -> Study:
    model = form["model"]
    own_model = None if isinstance(model, str) else model
    study = fits.unpack(_SAVED[1](form["saved"]), own_model, form["priors"] or None, form["votes"])
    study = replace(study, labelled=form.get("labelled"))
    return study if model is None else replace(study, recipe=replace(study.recipe, model=model))


def _pack_mix(posterior: MixPosterior) -> Form:
    saved = results.pack_mix(posterior)
    for family in saved.record["families"]:
        tally = posterior.pilots.tallies[family["name"]]
        family["tally"] = _with_function(family["tally"], tally.matching)
    return dict(_SAVED[0](saved))


def _pack_rule(state: Form) -> Form:
    choice = state["_choice"]
    draws = {"draws": vars(choice.draws), "plurality": choice.plan.plurality}
    fitted = {"fit": _STUDY[0](choice.study), "target": _TARGET[0](choice.target)}
    return {"rule": pickled_rule(state["_decision"]), "choice": draws | fitted}


def _unpack_rule(form: Form) -> Form:
    rule, saved = unpack_rule(form["rule"]), form["choice"]
    study, target = _STUDY[1](saved["fit"]), _TARGET[1](saved["target"])
    size, batch = rule.boundary.max_size, rule.procedure.batch
    plan = StopPlan(size, batch, target.rule, rule.boundary.layout, saved["plurality"])
    choice = StopChoice(study, target, plan, rule, RuleDraws(**saved["draws"]))
    return {"_decision": rule, "_choice": choice}


_STUDY: Coder = _pack_study, _unpack_study
_MIX: Coder = _pack_mix, lambda form: results.unpack_mix(_SAVED[1](form))
_TARGET = _record(Target)
_FORECAST = _record(MixForecast, estimate=_record(Estimate))
#: A pickle does not drag along the estimator and the examples that would give them.
_SOFT_VOTES: Coder = (
    lambda scores: {"scores": scores.read() if scores.known else None, "labels": scores.labels},
    lambda form: Probabilities(**form),
)
_ESCALATION: Coder = (
    lambda own: {
        "saved": _SAVED[0](steps.pack_escalation(own, pickled_policy)),
        "votes": own.votes,
    },
    lambda form: steps.unpack_escalation(_SAVED[1](form["saved"]), form["votes"]),
)
_CASCADE: Coder = (
    lambda own: _SAVED[0](steps.pack_cascade(own, pickled_policy)),
    lambda form: steps.unpack_cascade(_SAVED[1](form)),
)
_REPLAYED: Coder = (
    lambda rule: pickled_policy(rule) if isinstance(rule, Procedure) else pickled_rule(rule),
    lambda form: unpack_rule(form) if "forecast" in form else from_record(form),
)
_BY_EXAMPLE = _renamed(_attributes(soft_votes=_SOFT_VOTES), soft_votes="scores", scores="by_vote")
_OF_VOTES = _attributes(matching=(pickled_matching, Matching.from_dict), without_truth=_BY_EXAMPLE)
FORMS: dict[str, Coder] = {
    "votes": (
        lambda state: _OF_VOTES[0](_BY_EXAMPLE[0](state)),
        lambda form: _BY_EXAMPLE[1](_OF_VOTES[1](form)),
    ),
    "tally": (_pack_tally, _unpack_tally),
    "fit": _result(_STUDY, "_study"),
    "check": _attributes(
        counts=_record(CountCheck), backtest=_record(Backtest), exact=_record(ExactCheck)
    ),
    "size": _attributes(target=_TARGET, _procedure=(pickled_policy, from_record)),
    "comparison": _result(_record(JointScores, studies=_by_name(_STUDY), targets=_listed(_TARGET))),
    "candidate": _attributes(estimate=_record(Estimate), picks=_record(Picks)),
    "pruning": _result(_with_rows("pruning")),
    "weighing": _result(_with_rows("weighing")),
    "mix": _result(_MIX),
    "best mix": _result(_record(MixChoice, posterior=_MIX, forecasts=_listed(_FORECAST))),
    "escalation": _result(_ESCALATION),
    "cascade": _result(_CASCADE),
    "label plan": _result(_record(Labelling, question=_record(Question))),
    "stopping rule": (_pack_rule, _unpack_rule),
    "replay": _result(_record(ReplayOutcome, rule=_REPLAYED, score=_record(Estimate))),
    "classifier": _attributes(ensemble=_record(Ensemble, transform=_record(Preprocessing))),
}
