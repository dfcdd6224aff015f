"""Fitting an answer's chance, to votes that are cast as the policy will cast them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.errors import InputError
from bayes_pe.models.chance import CLASS_SCALES, ChanceModel
from bayes_pe.notes import Note
from bayes_pe.policy.chance import evidence_of
from bayes_pe.policy.counting import count
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.scores import ScoreScale
from bayes_pe.policy.steps import TERMS, Evidence, Step
from bayes_pe.policy.tables import TableBallots, read_ballots
from bayes_pe.votes.design import Design
from bayes_pe.votes.table import Votes

#: More labels would pin the coefficients more finely than the model's form deserves.
MOST_EXAMPLES = 10_000
#: With more classes, none has terms of its own.
_MOST_CLASSES = 30
#: The log of the Bayes factor by which scores must improve the chance, if that is all they do.
_SCORES_HELP = 2.0
#: The examples up to which two dealings of the folds are used, and the bins of like margins.
_FEW_EXAMPLES, _BINS = 2000, 5
_OF_SCORES = [at for at, name in enumerate(TERMS) if "score" in name]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Labelled examples, each under weights that it had no part in. One may come more than once.

    Attributes
    ----------
    example : ndarray of int, (row,)
    right : ndarray, (row,)
    counts : ndarray, (row,)
        What each row is worth, in independent examples.
    """

    evidence: Evidence
    example: NDArray[np.intp]
    right: NDArray[np.float64]
    counts: NDArray[np.float64]


def shows_agreement(votes: Votes) -> bool:
    """Whether the votes say which of them agree, with no help from the truth."""
    return votes.answers is not None and (votes.kind != "graded" or len(votes.classes) == 2)


def check_answers(votes: Any, task: str) -> None:
    """Refuse what is not a table that `shows_agreement`."""
    if not isinstance(votes, Votes):
        raise InputError(
            f"{task} needs Votes, with a row for each example; got {type(votes).__name__}. Build "
            "them with read_votes or Votes.from_predictions."
        )
    if not shows_agreement(votes):
        raise InputError(
            f"{task} goes by how far the votes agree, and these say only how many are right. Give "
            "each vote's answer."
        )


def unhelpful_scores(procedure: Procedure) -> list[Note]:
    if procedure.scale is None or procedure.needs_scores:
        return []
    message = "The labels do not show that the votes' scores help, so they count for nothing."
    return [Note("scores_do_not_help", message, "decision")]


def ballots_of(procedure: Procedure, votes: Votes) -> TableBallots:
    """A pilot's, whose answers have been compared already."""
    as_read = replace(procedure.matching, normalise=False, extract=None, classes=None, sets=False)
    return read_ballots(replace(procedure, matching=as_read), votes)


def shown_by(procedure: Procedure, table: TableBallots) -> Evidence:
    return evidence_of(procedure, count(procedure, table.ballots), table.keys)


def held_out(procedure: Procedure, votes: Votes, weights: Any = None, fold: Any = None) -> HeldOut:
    """`weights` of the procedure's members are (weighting, member), as `fold` numbers them."""
    rows = np.arange(len(votes))
    if len(votes) > MOST_EXAMPLES:
        rows = np.sort(np.random.default_rng(0).choice(rows, MOST_EXAMPLES, replace=False))
        votes = votes.take(rows)
    table = ballots_of(procedure, votes)
    tables = [table]
    if weights is not None:
        ratios = np.where(weights > 0, weights / weights[0], 1)
        deployed = 1.0 if table.ballots.weights is None else table.ballots.weights
        tables = []
        for own in fold[: 1 + (len(rows) <= _FEW_EXAMPLES), rows]:
            unseen = deployed * ratios[own[:, None], table.members]
            tables.append(replace(table, ballots=replace(table.ballots, weights=unseen)))
    parts = [shown_by(procedure, own) for own in tables]
    evidence = Evidence(*map(np.concatenate, zip(*parts, strict=True)))
    assert table.truth is not None
    example = np.tile(np.arange(len(votes)), len(tables))
    right = 1.0 * (evidence.decided & (evidence.leader == table.truth[example].T).any(axis=0))
    counts = effective_counts(votes, parts[0], right[: len(votes)])
    return HeldOut(evidence, rows[example], right, counts[example] / len(tables))


def effective_counts(votes: Votes, evidence: Evidence, right: NDArray[Any]) -> NDArray[np.float64]:
    """Each example's power in the likelihood.

    The model is of the truth given the votes, so weights matter only among examples whose votes are
    alike. Those are worth Kish's number of equal ones, which keeps what chosen labels tell of the
    close votes. Clusters take their design effect from all.
    """
    design = Design.of(votes)
    margin = evidence.terms[:, TERMS.index("margin")].round(9)
    alike = np.searchsorted(np.quantile(margin, np.arange(1, _BINS) / _BINS), margin, "right")
    total, squares = (np.bincount(alike, own)[alike] for own in (design.weights, design.squares))
    kish = design.weights.sum() ** 2 / design.squares.sum()
    independent = design.means(right[None]).effective[0] / kish
    return np.asarray(design.weights * total / squares * min(independent, 1))


def classes_with_terms(procedure: Procedure) -> tuple[str, ...]:
    return procedure.classes if len(procedure.classes) <= _MOST_CLASSES else ()


def model_of(
    procedure: Procedure, held: HeldOut, scored: bool, scales: Any = CLASS_SCALES
) -> ChanceModel:
    """Where the rule gives no answer, there is none to be right. `right` may be a probability."""
    classes, decided = len(classes_with_terms(procedure)), held.evidence.decided
    unused = _OF_SCORES * (not scored) + [TERMS.index("certainty")] * (not procedure.rule.soft)
    columns = np.delete(np.arange(len(TERMS) + 2 * classes), unused)
    design = held.evidence.design(classes)[decided][:, columns]
    # Rows that differ have different sums under weights that are unrelated to one another.
    row = pd.factorize((design @ np.sqrt(np.arange(2, len(columns) + 2) + np.pi)).round(10))[0]
    distinct = np.empty((row.max(initial=-1) + 1, len(columns)))
    distinct[row] = design
    right, whole = (np.bincount(row, (held.counts * own)[decided]) for own in (held.right, 1))
    tried = list(scales) if classes else list(scales)[:1]
    models = [ChanceModel(distinct, columns, right, whole - right, scale) for scale in tried]
    return max(models, key=lambda model: model.log_evidence) if len(models) > 1 else models[0]


def calibrated(procedure: Procedure, held: HeldOut) -> tuple[Procedure, ChanceModel]:
    """The procedure with one step, which answers everything. It keeps only scores that help."""
    model = model_of(procedure, held, procedure.needs_scores)
    if procedure.scale and procedure.needs_scores and not procedure.scale.slope:
        without = model_of(procedure, held, scored=False)
        if model.log_evidence < without.log_evidence + _SCORES_HELP:
            procedure, model = replace(procedure, scale=ScoreScale(())), without
    return replace(procedure, steps=(step_of(procedure, model),)), model


def step_of(procedure: Procedure, model: ChanceModel) -> Step:
    return Step(model.coefficients(len(TERMS) + 2 * len(classes_with_terms(procedure))))


def expected_of(draws: Mapping[str, Any], design: Design, chance: NDArray[Any]) -> tuple[Any, ...]:
    """`Procedure.expected`, from the figures' draws and each example's chance."""
    means = design.means(chance[None])
    figures = [(name, own.mean(), own.std()) for name, own in draws.items()]
    figures.append(("chance", means.mean[0], np.sqrt(means.variance[0])))
    return tuple((name, float(mean), float(sd)) for name, mean, sd in figures if np.isfinite(mean))
