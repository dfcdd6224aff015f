"""Scores of the members' mean probabilities.

An example's *value* is its loss or, for AUC, the AUC plus its own influence on that. The weighted
mean of the values is the score.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bayes_pe.metrics.metric import Metric

#: scikit-learn's log loss raises a probability of 0 to this, so one example costs at most 36.04.
LEAST = float(np.finfo(float).eps)
#: Means tie within the rounding of a sum: these shares of their distances from 0 and from 1.
_TIED_FROM_0, _TIED_FROM_1 = 1e-15, 1e-6


class ProbabilityMetric(Metric):
    needs_classes = False
    needs_probabilities = True
    is_linear = False
    #: The value of a bad miss, where the worst one is so rare that a prior should not assume it.
    bad_miss: ClassVar[float | None] = None

    def outcome(self, means: NDArray[Any], truth: NDArray[Any], least: float) -> NDArray[Any]:
        """All that `values` needs of each example.

        `means` is (class, ..., example), starting from each example's true class. A probability
        under `least` is one of 0.
        """
        raise NotImplementedError

    def values(
        self, outcomes: NDArray[Any], truth: NDArray[Any], weights: NDArray[Any]
    ) -> NDArray[np.float64]:
        """Each example's value, from outcomes as (subset, example)."""
        return outcomes

    def top(self, classes: Sequence[str]) -> float:
        """The highest score with these classes."""
        return self.highest


class LogLoss(ProbabilityMetric):
    name = "log_loss"
    words = "log loss"
    aliases = ("logloss", "neg_log_loss")
    greater_is_better = False
    highest = float(-np.log(LEAST))
    link = "log"
    jumps_at_zero = True
    # Under 1% for the truth.
    bad_miss = 5.0

    def outcome(self, means: NDArray[Any], truth: NDArray[Any], least: float) -> NDArray[Any]:
        return np.asarray(-np.log(np.maximum(means[0], least)))

    def baseline(self, classes: Sequence[str], shares: NDArray[Any]) -> float:
        return float(-shares[shares > 0] @ np.log(shares[shares > 0]))


class Brier(ProbabilityMetric):
    """As in scikit-learn, it is halved for two classes."""

    name = "brier"
    words = "Brier score"
    aliases = ("brier_score", "brier_score_loss", "neg_brier_score")
    greater_is_better = False
    highest = 2.0
    link = "identity"
    is_quadratic = True

    def outcome(self, means: NDArray[Any], truth: NDArray[Any], least: float) -> NDArray[Any]:
        squares = (means**2).sum(axis=0) - 2 * means[0] + 1
        return np.asarray(np.maximum(squares, 0) / (2 if len(means) == 2 else 1))

    def top(self, classes: Sequence[str]) -> float:
        return 2.0 if len(classes) > 2 else 1.0

    def baseline(self, classes: Sequence[str], shares: NDArray[Any]) -> float:
        return float((1 - shares @ shares) / (2 if len(classes) == 2 else 1))


class AUC(ProbabilityMetric):
    name = "auc"
    words = "ROC AUC"
    aliases = ("roc_auc",)
    ranks_examples = True

    def outcome(self, means: NDArray[Any], truth: NDArray[Any], least: float) -> NDArray[Any]:
        """The second class's probability."""
        return np.where(truth == 1, means[0], means[1])

    def values(
        self, outcomes: NDArray[Any], truth: NDArray[Any], weights: NDArray[Any]
    ) -> NDArray[np.float64]:
        return np.array([_auc_values(scores, truth, weights) for scores in outcomes])

    def baseline(self, classes: Sequence[str], shares: NDArray[Any]) -> float:
        return 0.5

    def effective_share(self, classes: Sequence[str], shares: NDArray[Any]) -> float:
        return float(shares.prod())


def _auc_values(scores: NDArray[Any], truth: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """From the share of the other class that each example outranks (DeLong et al., 1988)."""
    levels, place = np.unique(scores, return_inverse=True)
    rounding = np.minimum(_TIED_FROM_0 * levels, _TIED_FROM_1 * (1 - levels))
    apart = np.diff(levels) > rounding[:-1]
    place = np.append(0, apart.cumsum())[place]
    mass = np.bincount(2 * place + truth, weights, 2 * len(levels)).reshape(-1, 2)
    shares = mass.sum(axis=0)
    below = ((mass.cumsum(axis=0) - mass / 2) / shares)[place, 1 - truth]
    outranked = np.where(truth == 1, below, 1 - below)
    auc = (weights * truth) @ outranked / shares[1]
    return np.asarray(auc + (outranked - auc) / shares[truth])
