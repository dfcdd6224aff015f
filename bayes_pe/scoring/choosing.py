"""What any choice among named members needs of the votes, and what limits it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT
from bayes_pe.answers.labels import quoted, spell
from bayes_pe.build.extras import check_extras
from bayes_pe.errors import InputError
from bayes_pe.metrics.metric import Metric
from bayes_pe.metrics.recalls import FEW_EXAMPLES, rare_class_notes
from bayes_pe.notes import Note
from bayes_pe.scoring.scorer import Scorer
from bayes_pe.votes.columns import no_truth
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally


def check_named(votes: Any, task: str) -> None:
    """Refuse votes that do not say what each named member answered."""
    need = f"{task} needs each member's vote on each example"
    if isinstance(votes, Tally):
        raise InputError(
            f"{need}, and votes is a Tally, which keeps only totals. Read the table with "
            "read_votes, or build it with Votes.from_predictions."
        )
    if not isinstance(votes, Votes):
        raise InputError(
            f"votes must be Votes; got {type(votes).__name__}. Build them with "
            "Votes.from_estimator, Votes.from_predictions or read_votes."
        )
    if votes.answers is None:
        raise InputError(
            f"{need}, and these votes are counts. Give a table with a column per member; from "
            "counts, a forecast can say how many members to keep but not which."
        )
    if votes.members is None:
        raise InputError(
            f"{task} needs to know which member cast each vote, and these votes are anonymous "
            "samples. If each column is one member, name the columns or pass anonymous=False; "
            "otherwise use a forecast to choose how many samples to draw, or mix."
        )
    if not votes.has_truth:
        raise no_truth(f"{task.lower()} has nothing to go by")


def check_needs_truth(metric: Metric, task: str) -> None:
    if not metric.needs_truth:
        raise InputError.of(
            "metric",
            f"{metric.name!r} is for forecasts, sizes and stopping rules. {task} by it would "
            "reward members for agreeing, and not for being right. Use a score of the truth.",
        )


def member_prices(votes: Votes, costs: Any, needed: bool) -> tuple[Any, list[Note]]:
    """Each member's mean cost over the examples that it was asked about."""
    assert votes.answers is not None
    assert votes.members is not None
    given = check_extras(len(votes), votes.n_members, votes.members, {"costs": costs})
    prices = given.get("costs", votes.costs)
    if prices is None:
        if needed:
            raise InputError.of(
                "budget", "needs the members' costs. Give costs=, or costs=1 to count members."
            )
        return None, []
    if prices.ndim == 2:
        weights = np.ones(len(votes)) if votes.weights is None else votes.weights
        known = (votes.answers != ABSENT) & ~np.isnan(prices)
        priced = weights @ known
        prices = weights @ np.where(known, prices, 0) / np.where(priced > 0, priced, np.nan)
    unknown = [votes.members[j] for j in np.flatnonzero(np.isnan(prices))]
    if not unknown:
        return prices, []
    message = f"costs has no price for member {quoted(unknown)}"
    if needed or costs is not None:
        raise InputError(f"{message}. Give every member one.")
    return None, [Note("unknown_costs", f"{message}, so costs play no part in the choice.")]


def given_weights(weights: Any, names: tuple[str, ...]) -> NDArray[np.float64]:
    """The user's own, by member. They sum to 1."""
    if isinstance(weights, pd.Series):
        by_position = isinstance(weights.index, pd.RangeIndex) and "0" not in names
        weights = weights.to_numpy() if by_position else weights.to_dict()
    if isinstance(weights, Mapping):
        named = {spell(name): weight for name, weight in weights.items()}
        if unknown := sorted(named.keys() - set(names)):
            raise InputError.of(
                "weights",
                f"names {quoted(unknown)}, and the members are {quoted(names)}. Use theirs.",
            )
        if lacking := [name for name in names if name not in named]:
            raise InputError.of(
                "weights", f"lacks {quoted(lacking)}. Give 0 to leave a member out."
            )
        weights = [named[name] for name in names]
    try:
        values = np.array(weights, dtype=float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (len(names),):
        raise InputError.of(
            "weights",
            f"must be a number for each of the {len(names):,} members, or a fitted "
            "VotingClassifier. Weights of examples go to Votes, or in --weight.",
        )
    if not (np.isfinite(values).all() and values.min() >= 0 and values.max() > 0):
        raise InputError.of("weights", "must be finite numbers from 0 up, and not all 0.")
    values /= values.max()
    return np.asarray(values / values.sum())


def affordable(cost: NDArray[np.float64] | float, budget: float) -> NDArray[np.bool_]:
    """Whether a cost is within the budget; three prices of 0.1 fit in 0.3."""
    return np.asarray(cost <= budget * (1 + 1e-9))


def label_notes(tally: Tally) -> list[Note]:
    if not tally.labels_differ:
        return []
    message = (
        "The members agree more, or less, on the labelled examples than on the rest, so the labels "
        "are not a random sample, and scores may not hold for the rest. `bayes-pe label` "
        "(choose_labels) picks examples whose scores do."
    )
    return [Note("labels_not_random", message, "decision")]


def metric_notes(votes: Votes, scorer: Scorer) -> list[Note]:
    """What limits any choice of members, or of their weights, by this metric."""
    metric, classes = scorer.metric, votes.classes
    notes = label_notes(votes.tally()) if votes.unlabelled else []
    if classes:
        notes += rare_class_notes(classes, np.bincount(scorer.truth, minlength=len(classes)))
    unseen = [c for c, share in zip(classes, scorer.class_shares, strict=False) if not share]
    if unseen and metric.weighs_every_class:
        message = (
            f"No example has the truth {quoted(unseen)}, so the {metric} leaves that out "
            "and may be worse on new examples that do. Label some of them."
        )
        notes.append(Note("class_not_seen", message, "decision"))
    if scorer.n_units < FEW_EXAMPLES and not metric.ignores_other_classes:
        what = "clusters" if scorer.clustered else "examples"
        message = (
            f"Members were chosen and scored on only {scorer.n_units} {what}, so the choice is "
            f"mostly chance and the intervals are rough. Label more {what}."
        )
        notes.append(Note("few_examples", message, "decision"))
    if metric.caution is not None:
        notes.append(metric.caution)
    if votes.kind == "graded" and metric.rule is None:
        message = (
            "These votes say only right or wrong, so the figures are for a strict majority. With "
            "more than two answers, a plurality would score at least as well."
        )
        notes.append(Note("strict_majority", message, "info"))
    return notes
