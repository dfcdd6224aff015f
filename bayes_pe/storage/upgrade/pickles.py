"""The attributes that the first two releases pickled, as today's.

The objects among them may have today's classes, but they have the attributes that they had then.
Whatever they had cached is dropped.
"""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

from bayes_pe.answers.codes import GIVEN
from bayes_pe.answers.labels import spell, text_order
from bayes_pe.decisions.compare import JointScores
from bayes_pe.decisions.mix.forecast import MixPosterior
from bayes_pe.decisions.mix.pilots import AlignedPilots
from bayes_pe.decisions.mix.search import MixChoice
from bayes_pe.decisions.prune import solve
from bayes_pe.decisions.stop.choose import StopChoice
from bayes_pe.decisions.stop.plan import StopPlan
from bayes_pe.decisions.stop.replay import ReplayOutcome
from bayes_pe.decisions.stop.rule import PlannedRule
from bayes_pe.forecast.idata import dataset
from bayes_pe.forecast.posterior import CountPosterior, Posterior
from bayes_pe.forecast.sizes import procedure_of
from bayes_pe.forecast.study import Study
from bayes_pe.models.contract import Model
from bayes_pe.models.flexible.constants import Constants
from bayes_pe.models.flexible.model import FlexibleModel
from bayes_pe.models.urn.model import PEModel
from bayes_pe.notes import Note
from bayes_pe.pickling import FORMAT, restore
from bayes_pe.policy import from_pilot
from bayes_pe.policy.boundary import Boundary, BoundaryLayout
from bayes_pe.policy.procedure import Procedure
from bayes_pe.storage.earlier import unit_in, with_others
from bayes_pe.storage.policies import pickled_policy, pickled_rule, unpack_rule
from bayes_pe.storage.upgrade.files import by_stratum, completed, constants_of, refitted
from bayes_pe.votes.tally import Tally

State = dict[str, Any]


def upgraded(kind: str, cls: Any, state: State) -> State:
    """A field that a release lacked takes its default."""
    state = _UPGRADES[kind](state) if kind in _UPGRADES else state
    if kind == "metric":
        # Its name, which is no field, says which class it is now.
        return state
    if not is_dataclass(cls):
        return {name: value for name, value in state.items() if name != "_sklearn_version"}
    return {field.name: state.get(field.name, field.default) for field in fields(cls)}


def _study(old: Any) -> Study:
    """The first release's flexible models and the second's soft one are fitted again."""
    was, model = old.posterior, old.posterior.model
    posterior: Posterior = CountPosterior(model, was.tally, was.sample, was.seed)
    built_in = isinstance(old.recipe.model, str) and not old.recipe.priors
    recounted = built_in and old.tally.patterns.also_right is not None
    first_flexible = isinstance(model, FlexibleModel) and "space" not in vars(model)
    if recounted or first_flexible or not isinstance(model, Model):
        earlier = {"posterior": dataset(was.sample.variables, posterior)}
        # The rows know which example each right answer belongs to.
        tally = old.votes.tally() if recounted and old.votes else old.tally
        fitted = tally.regroup(groups=was.tally.split_by[0], classes=was.tally.split_by[1])
        return refitted(tally, old.votes, fitted, old.recipe, old.target, old.saved, earlier)
    if isinstance(model, FlexibleModel):
        constants = Constants(**constants_of(vars(model.constants)))
        model = type(model)(was.tally, constants, model.scales, model.priors, draws_members=False)
        posterior = completed(replace(posterior, model=model))
    if isinstance(model, PEModel):
        posterior = replace(posterior, sample=by_stratum(was.sample))
    return Study(old.tally, old.votes, old.recipe, old.target, posterior, old.saved)


def _tally(state: State) -> State:
    state = state | {"cost_unit": unit_in(state["source"])}
    if state.get("others") is None:
        return state
    return vars(with_others(Tally(**upgraded("", Tally, state)), state["others"]))


def _votes(state: State) -> State:
    """Only the line on what was read says that the rows came from a histogram."""
    state = state | {"notes": tuple(n for n in state["notes"] if n.code != "several_right")}
    return state | {
        "scores": None,
        "soft_votes": state.get("scores"),
        "from_histogram": ": histogram," in state["source"],
        "cost_unit": unit_in(state["source"]),
    }


def _comparison(state: State) -> State:
    was: State = {"unit": GIVEN} | vars(state["contestants"])
    studies = {name: _study(study) for name, study in was["studies"].items()}
    # Its own seed was not kept, and is that of any fit that it made.
    was |= {"studies": studies, "seed": next(iter(studies.values())).recipe.seed}
    return {"_decision": JointScores(**{f.name: was[f.name] for f in fields(JointScores)})}


def _pruning(state: State) -> State:
    """The first release kept no draws, so its search is run again. Its recommendation stays."""
    old = state["pruning"]
    if "near_best" in vars(old):
        return {"_decision": old}
    again, before = solve(old.problem), old.recommended
    kept = next(c for c in again.near_best if (c.name, c.size) == (before.name, before.size))
    if kept is again.recommended:
        return {"_decision": again}
    message = (
        "This result was saved by a release that set each candidate against all the members. Set "
        f"against the best candidate, the advice is to keep {again.recommended.size:,}."
    )
    notes = (*old.notes, Note("earlier_advice", message, "info"))
    return {"_decision": replace(again, recommended=kept, reason="saved", notes=notes)}


def _candidate(state: State) -> State:
    """The first release's had no draws, and nothing of the search."""
    return {"draws": state["estimate"].quantiles, "picks": None, "seed": 0} | state


def _size(state: State) -> State:
    """Neither release kept anything of the pilot."""
    size, rule = state["size"], state["target"].rule
    if size is None or not rule.elects:
        return state
    return state | {"_procedure": Procedure(from_pilot.counted_by("classes", rule), max_size=size)}


def _mix(old: Any) -> MixPosterior:
    """The second release fitted no family alone."""
    tallies = {name: pilot.tally for name, pilot in old.joint.pilots.items()}
    pilots = AlignedPilots(tallies, old.joint.examples, old.joint.slots, old.joint.marks)
    return MixPosterior(pilots, old.target, old.seed, old.chances, old.notes)


def _best_mix(state: State) -> State:
    old = state["choice"]
    forecasts = [old.best, *(mix for mix in old.alone if mix.counts != old.best.counts)]
    listed = _mix(old.mixing), forecasts, old.each, state.get("unit", GIVEN)
    return {"_decision": MixChoice(*listed, old.uncorrected, old.budget, old.size, old.tried)}


def _boundary(old: Any) -> Boundary:
    return Boundary(old.needed, BoundaryLayout(**vars(old.layout)))


def _planned_rule(old: Any) -> PlannedRule:
    """By way of the file that the second release would have written."""
    was = vars(old)
    boundary = _boundary(was["boundary"])
    rule = from_pilot.counted_by("classes", was["rule"])
    procedure = Procedure(rule, was["matching"], was["classes"], max_size=boundary.max_size)
    procedure = replace(procedure, boundary=boundary, batch=was["batch"])
    planned = PlannedRule(procedure, old.metric, old.promise)
    return unpack_rule(pickled_rule(planned) | {"version": 1})


def _stopping_rule(state: State) -> State:
    rule, old = _planned_rule(state["terms"]), state["choice"]
    if old is None:
        return {"_decision": rule, "_choice": None}
    # The fit says who the members were, which the rule did not.
    study, boundary, batch = _study(old.study), rule.boundary, rule.procedure.batch
    procedure = procedure_of(study, old.plan.rule, old.plan.size)
    rule = replace(rule, procedure=replace(procedure, boundary=boundary, batch=batch))
    plan = StopPlan(old.plan.size, batch, old.plan.rule, boundary.layout, old.plan.plurality)
    return {"_decision": rule, "_choice": StopChoice(study, old.target, plan, rule, old.found)}


def _replay(state: State) -> State:
    state = state | {"rule": _planned_rule(state["terms"])}
    return {"_decision": ReplayOutcome(**upgraded("", ReplayOutcome, state))}


def _classifier(state: State) -> State:
    """One that stopped early asked its members in their stored order, and still does."""
    ensemble = replace(state["ensemble"])
    classes = tuple(map(spell, ensemble.classes[list(state.get("columns", ()))]))
    # Those releases sorted the classes as they were spelt, and the second was the positive one.
    classes = classes or tuple(sorted(map(spell, ensemble.classes), key=text_order))
    rule = state["rule"].with_class(classes)
    procedure = from_pilot.of_ensemble(ensemble, rule, state.get("weights"), state["seed"])
    procedure = replace(procedure, classes=classes)
    if "boundary" in state:
        boundary = _boundary(state["boundary"])
        procedure = replace(procedure, max_size=boundary.max_size, boundary=boundary)
    return {"ensemble": ensemble, "policy": restore("policy", FORMAT, pickled_policy(procedure))}


_UPGRADES: dict[str, Callable[[State], State]] = {
    "fit": lambda state: {"_study": _study(state["study"])},
    "votes": _votes,
    "size": _size,
    "tally": _tally,
    "comparison": _comparison,
    "candidate": _candidate,
    "pruning": _pruning,
    "weighing": lambda state: {"_decision": state["weighing"]},
    "mix": lambda state: {"_decision": _mix(state["mixing"])},
    "best mix": _best_mix,
    "stopping rule": _stopping_rule,
    "replay": _replay,
    "classifier": _classifier,
}
