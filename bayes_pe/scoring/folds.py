"""Folds of the examples, so that a choice can be scored on those that had no part in it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.errors import InputError
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.scoring.scorer import MOST_REPEATS, Scorer
from bayes_pe.votes.table import Votes

#: Folds and repeats. With many examples, losing a fifth of them hardly weakens the search.
_THOROUGH, _QUICK, _MANY_EXAMPLES = (10, MOST_REPEATS), (5, 2), 2000
#: The weight that plain accuracy keeps in the search, to settle what a recall leaves tied.
_TIE_BREAK = 1e-4


def fold_weightings(
    votes: Votes, scorer: Scorer, weights: NDArray[np.float64], seed: int, task: str = "Pruning"
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The examples' weights as (weighting, example), and `deal_folds`.

    Weighting 0 leaves nothing out, and weighting f leaves out fold f.
    """
    if scorer.metric != Accuracy():
        given = np.ones(len(weights)) if votes.weights is None else votes.weights
        weights = weights + _TIE_BREAK * given / given.sum()
    fold = deal_folds(scorer, weights > 0, np.random.default_rng([seed, 0]), task)
    return kept_in(fold) * weights, fold


def kept_in(fold: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether each weighting keeps each example."""
    kept = np.ones((fold.max() + 1, fold.shape[1]), bool)
    kept[fold, np.arange(fold.shape[1])] = False
    return kept


def deal_folds(
    scorer: Scorer, counts: NDArray[np.bool_], rng: np.random.Generator, task: str = "Pruning"
) -> NDArray[Any]:
    """Each example's fold as (repeat, example), numbered from 1 across all the repeats.

    Clusters stay whole. Units are dealt class by class, so that a rare class reaches every fold,
    and those that have no weight (`counts` is False) come last.
    """
    weighty = np.bincount(scorer.unit, counts) > 0
    if weighty.sum() < 2:
        what = "clusters" if scorer.clustered else "examples"
        raise InputError(
            f"{task} needs at least 2 {what} with weight, one to choose members on and one to "
            f"score them on; votes has {weighty.sum()}. Give more {what}."
        )
    folds, repeats = _THOROUGH if len(counts) <= _MANY_EXAMPLES else _QUICK
    folds = min(folds, int(weighty.sum()))
    truth = np.zeros(len(weighty), np.intp)
    np.maximum.at(truth, scorer.unit, scorer.truth)
    dealt = np.empty((repeats, len(weighty)), np.intp)
    for repeat, row in enumerate(dealt):
        order = np.lexsort([rng.random(len(row)), truth, ~weighty])
        row[order] = 1 + repeat * folds + np.arange(len(row)) % folds
    return dealt.take(scorer.unit, axis=1)
