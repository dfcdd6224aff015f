"""Weights and their votes as plain arrays and JSON, and back with no fit."""

from dataclasses import fields

from bayes_pe.answers.rule import Rule
from bayes_pe.decisions.weigh import Weighing, WeighProblem
from bayes_pe.decisions.weigh.learn import Learned
from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import Note
from bayes_pe.storage import tables
from bayes_pe.storage.saved import Saved
from bayes_pe.votes.table import Votes

_SETTINGS = ("budget", "within", "prob", "engine", "seed", "pooled")
_BY_MEMBER = ("given", "prices")


def pack(weighing: Weighing) -> Saved:
    """The posterior is kept if it has been sampled."""
    problem, votes = weighing.problem, weighing.problem.votes
    arrays, table = tables.pack(votes, problem.rule.soft)
    arrays |= {f"learned_{name}": values for name, values in vars(weighing.learned).items()}
    arrays |= {name: v for name in _BY_MEMBER if (v := getattr(problem, name)) is not None}
    record = {
        **table,
        "result": "weighing",
        "settings": {name: getattr(problem, name) for name in _SETTINGS},
        "metric": problem.metric.spec,
        "rule": problem.rule.to_dict(),
        "notes": [[note.to_dict() for note in part.notes] for part in (votes, problem)],
    }
    return Saved(arrays, record, vars(weighing).get("sample"))


def unpack(saved: Saved, votes: Votes | None = None) -> Weighing:
    """`votes` are the rows as they were, of which a file keeps what the result needs."""
    arrays, record = saved.arrays, saved.record
    of_votes, of_problem = (tuple(Note(**n) for n in part) for part in record["notes"])
    votes = tables.unpack(arrays, record, of_votes) if votes is None else votes
    problem = WeighProblem(
        votes=votes,
        given=arrays.get("given"),
        metric=Metric.parse(record["metric"]).with_class(votes.classes),
        rule=Rule(**record["rule"]).with_class(votes.classes),
        prices=arrays.get("prices"),
        notes=of_problem,
        **record["settings"],
    )
    learned = Learned(*(arrays[f"learned_{field.name}"] for field in fields(Learned)))
    weighing = Weighing(problem, learned)
    if saved.sample is not None:
        vars(weighing)["sample"] = saved.sample
    return weighing
