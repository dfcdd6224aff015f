"""Weights and their votes as plain arrays and JSON, and back with no fit."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any

from numpy.typing import NDArray

from bayes_pe.decisions.weigh import Weighing, WeighProblem
from bayes_pe.decisions.weigh.learn import Learned
from bayes_pe.inference.sample import Sample
from bayes_pe.notes import Note
from bayes_pe.storage import tables
from bayes_pe.votes import Metric, Rule
from bayes_pe.votes.matching import Matching

_SETTINGS, _BY_MEMBER = ("budget", "within", "prob", "engine", "seed"), ("given", "prices")


def pack(weighing: Weighing) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    problem, votes, sample = weighing.problem, weighing.problem.votes, weighing.sample
    arrays, table = tables.pack(votes, problem.rule.soft)
    arrays |= {f"learned_{name}": values for name, values in vars(weighing.learned).items()}
    arrays |= {name: v for name in _BY_MEMBER if (v := getattr(problem, name)) is not None}
    record = {
        **table,
        "result": "weighing",
        "settings": {name: getattr(problem, name) for name in _SETTINGS},
        "metric": problem.metric.spec,
        "rule": problem.rule.to_dict(),
        "matching": votes.matching and votes.matching.to_dict(),
        "sample": {"engine": sample.engine, "diagnostics": sample.diagnostics},
        "notes": [[note.to_dict() for note in part.notes] for part in (votes, problem)],
    }
    return arrays, record


def unpack(
    arrays: Mapping[str, NDArray[Any]], record: Mapping[str, Any], sample: Sample
) -> Weighing:
    of_votes, of_problem = (tuple(Note(**n) for n in part) for part in record["notes"])
    matching = record["matching"] and Matching.from_dict(record["matching"])
    problem = WeighProblem(
        votes=replace(tables.unpack(arrays, record, of_votes), matching=matching),
        given=arrays.get("given"),
        metric=Metric.parse(record["metric"]),
        rule=Rule(**record["rule"]),
        prices=arrays.get("prices"),
        notes=of_problem,
        **record["settings"],
    )
    learned = Learned(*(arrays[f"learned_{field.name}"] for field in fields(Learned)))
    return _sampled(problem, learned, sample)


def with_normalise(weighing: Weighing, normalise: Callable[[str], Any]) -> Weighing:
    """A loaded result, with the user's function that could not be saved."""
    votes = weighing.problem.votes
    matching = replace(votes.matching or Matching(), normalise=normalise)
    problem = replace(weighing.problem, votes=replace(votes, matching=matching))
    return _sampled(problem, weighing.learned, weighing.sample)


def _sampled(problem: WeighProblem, learned: Learned, sample: Sample) -> Weighing:
    weighing = Weighing(problem, learned)
    vars(weighing)["sample"] = sample
    return weighing
