"""A pruning result as plain arrays and JSON, and back with no search."""

from dataclasses import replace

import numpy as np

from bayes_pe.answers.rule import Rule
from bayes_pe.decisions.prune import Problem, Pruning
from bayes_pe.decisions.prune.candidates import Judge
from bayes_pe.decisions.prune.outcome import decide
from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import Note
from bayes_pe.storage import tables
from bayes_pe.storage.saved import Saved
from bayes_pe.votes.observed import agreed
from bayes_pe.votes.table import Votes

_SETTINGS = ("method", "budget", "within", "prob", "seed", "pooled")


def pack(pruning: Pruning) -> Saved:
    problem, votes = pruning.problem, pruning.problem.votes
    arrays, table = tables.pack(votes, problem.rule.soft)
    arrays |= {} if problem.prices is None else {"prices": problem.prices}
    paths = {c.name: c for c in (*pruning.path, *pruning.yardsticks)}
    for at, method in enumerate(paths):
        # A method's subsets of every size, side by side.
        picks = [c.picks for c in pruning.candidates if c.name == method and c.picks]
        arrays[f"picks_{at}"] = np.hstack([pick.members for pick in picks])
        arrays["fold"] = picks[0].fold
    record = {
        **table,
        "settings": {name: getattr(problem, name) for name in _SETTINGS},
        "sizes": problem.sizes,
        "subsets": problem.subsets,
        "metric": problem.metric.spec,
        "rule": problem.rule.to_dict(),
        "paths": list(paths),
        "recommended": pruning.candidates.index(pruning.recommended),
        "reason": pruning.reason,
        "notes": [[note.to_dict() for note in part.notes] for part in (votes, problem, pruning)],
    }
    return Saved(arrays, record)


def unpack(saved: Saved, votes: Votes | None = None) -> Pruning:
    """`votes` are the rows as they were, of which a file keeps what the result needs."""
    arrays, record = saved.arrays, saved.record
    of_votes, of_problem, notes = (tuple(Note(**n) for n in part) for part in record["notes"])
    votes = tables.unpack(arrays, record, of_votes) if votes is None else votes
    metric, rule = Metric.parse(record["metric"]), Rule(**record["rule"])
    metric, rule = agreed(metric, rule, classes=votes.classes)
    problem = Problem(
        votes=votes,
        sizes=tuple(record["sizes"]),
        subsets={name: tuple(members) for name, members in record["subsets"].items()},
        metric=metric,
        rule=rule,
        prices=arrays.get("prices"),
        notes=of_problem,
        **record["settings"],
    )
    judge, ends = Judge(problem), np.cumsum(problem.sizes)[:-1]
    path, *others = (
        judge.scored(method, np.split(arrays[f"picks_{at}"], ends, axis=1), arrays["fold"])
        for at, method in enumerate(record["paths"])
    )
    yardsticks, pruning = tuple(c for other in others for c in other), decide(judge, path)
    kept = (*pruning.path, *yardsticks, *pruning.named, pruning.full)[record["recommended"]]
    pruning = replace(pruning, recommended=kept, reason=record["reason"], notes=notes)
    vars(pruning)["yardsticks"] = yardsticks
    return pruning
