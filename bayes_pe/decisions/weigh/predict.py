"""The weighted vote on new examples, which have no truth."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.decisions.weigh.problem import WeighProblem
from bayes_pe.errors import InputError
from bayes_pe.notes import Note, warn
from bayes_pe.votes import ABSENT, Votes
from bayes_pe.votes.arrays import as_pandas, split_columns, unwrap
from bayes_pe.votes.codes import places
from bayes_pe.votes.coding import Coded, objects
from bayes_pe.votes.extras import member_names
from bayes_pe.votes.from_probabilities import as_numbers, by_member
from bayes_pe.votes.labels import quoted
from bayes_pe.votes.matching import Matching
from bayes_pe.votes.probabilities import Probabilities
from bayes_pe.votes.ties import elect

_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")


def predict(problem: WeighProblem, weights: NDArray[np.float64], answers: Any) -> NDArray[Any]:
    """See `WeighResult.predict`."""
    if isinstance(answers, Votes):
        raise InputError("answers is a Votes. Give the table of answers itself, with no truth.")
    table = as_pandas(answers)
    if problem.rule.soft:
        totals, labels, rows = _soft_totals(problem, weights, table)
    else:
        totals, labels, rows = _hard_totals(problem, weights, table)
    totals = totals.round(12)
    top = totals.max(axis=1, keepdims=True)
    winner = elect((totals == top) & (top > 0), rows, problem.seed)[0]
    elected = labels[np.arange(len(winner)), winner]
    elected[top[:, 0] == 0] = None
    return _typed(elected)


def _hard_totals(problem: WeighProblem, weights: NDArray[Any], table: Any) -> tuple[Any, Any, Any]:
    """Each example's answers and their totals, as (example, place), and its votes' keys."""
    given, votes = unwrap(split_columns(table, {}, "answers")[0], "answers"), problem.votes
    if not isinstance(given.table, Coded) or given.ragged:
        raise InputError(
            "answers must be a table of examples × members, with one answer in each cell and None "
            "for no vote. For one example, give a list of one row."
        )
    coded = given.table
    weights = _by_column(problem, weights, given.names, coded.codes.shape[1])
    matching = votes.matching or Matching.usual(votes.classes)
    # Only the columns that count are read. Negative codes index the padding from the end.
    codes, weights = coded.codes[:, weights > 0], weights[weights > 0]
    texts = objects([*coded.texts, "", ""])
    if matching.normalise == "math":
        keys = np.array([matching.keys(row) for row in texts[codes]], object).reshape(codes.shape)
    else:
        keys = objects(matching.keys(texts))[codes]
    numbers, distinct = pd.factorize(keys.ravel(), sort=True)
    place = places(numbers.reshape(codes.shape))
    cells = np.arange(len(codes))[:, None], place

    shown = objects([matching.final(text) for text in texts])[codes]
    tilt = np.ones(codes.shape)
    for key, at in zip(distinct, matching.positions(distinct, votes.classes), strict=True):
        if at is not None:
            shown[keys == key], tilt[keys == key] = votes.classes[at], _tilts(problem)[at]
    totals = np.zeros((len(codes), place.max(initial=0) + 1))
    labels = np.empty(totals.shape, object)
    np.add.at(totals, cells, weights * tilt * (place > 0))
    labels[cells] = shown
    return totals, labels, keys


def _soft_totals(problem: WeighProblem, weights: NDArray[Any], table: Any) -> tuple[Any, Any, Any]:
    """As `_hard_totals`, from what `Votes.from_probabilities` takes."""
    votes, names = problem.votes, None
    assert votes.scores is not None
    if isinstance(table, Mapping):
        table, names = by_member(table, votes.labels)[0], list(table)
    elif isinstance(table, pd.DataFrame):
        names = table.columns
    else:
        table = as_numbers(table)
    scores: Any = np.empty(0)
    if table.ndim in (2, 3):
        weights = _by_column(problem, weights, names, table.shape[1])
        scores = as_numbers(getattr(table, "loc", table)[:, weights > 0])
    scores = np.stack([1 - scores, scores], axis=2) if scores.ndim == 2 else scores
    if scores.ndim != 3 or scores.shape[2] != len(votes.scores.labels):
        raise InputError(
            "These weights are for a soft vote, so answers must be probabilities, as (example, "
            f"member, class) with the classes {quoted(votes.scores.labels)} in that order."
        )
    cast = np.ones(scores.shape[:2], bool)
    scores = Probabilities(scores, votes.scores.labels).table(votes.labels, cast)
    totals = weights[weights > 0] @ scores * _tilts(problem)
    return totals, np.broadcast_to(objects(votes.labels), totals.shape), scores


def _tilts(problem: WeighProblem) -> NDArray[np.float64]:
    """What each class's total is multiplied by, so that two are level at a threshold."""
    return 2 * (1 - problem.rule.cuts(problem.votes.classes))


def _by_column(
    problem: WeighProblem, weights: NDArray[Any], names: Any, width: int
) -> NDArray[Any]:
    """The weight of each column of the answers: by name if they have the members' names."""
    members, votes = problem.names, problem.votes
    names = () if names is None else member_names(names, width)
    numbered = [names == tuple(map(str, range(len(names)))) for names in (names, members)]
    if not names or (any(numbered) and set(names).isdisjoint(members)):
        if width != len(members):
            raise InputError(
                f"answers has {width:,} columns, and there are {len(members):,} members. Give a "
                "column for each, in order, or a data frame with their names."
            )
        return weights
    known = dict(zip(members, weights, strict=True))
    crowd = votes.voters is not None or 2 * np.count_nonzero(votes.answers == ABSENT) > len(
        votes
    ) * len(members)
    lacking = [name for name in members if known[name] > 0 and name not in names]
    if len(lacking) > (np.count_nonzero(weights) - 1 if crowd else 0):
        raise InputError(
            f"answers has no column for member {quoted(lacking)}. Add it, with None where it "
            "gave no vote."
        )
    new = [name for name in names if name not in known]
    if new and crowd:
        message = (
            f"The weights do not know {quoted(new)}, so each votes with the median weight. Leave "
            "out any column that is not a member."
        )
        warn([Note("new_members", message, "member")])
    return np.array([known.get(name, np.median(weights) * crowd) for name in names])


def _typed(labels: NDArray[Any]) -> NDArray[Any]:
    """Texts as whole numbers or truth values, if that is what they all are."""
    texts = set(labels) - {None}
    if texts <= {"True", "False"}:
        values: dict[Any, Any] = {text: text == "True" for text in texts}
    elif all(map(_WHOLE.fullmatch, texts)):
        values = {text: int(text) for text in texts}
    else:
        return labels
    return np.array([values.get(text) for text in labels])
