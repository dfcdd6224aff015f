"""Metrics that are not a mean of the examples' credit, scored as if they were.

An example's credit is taken to be the metric plus its own influence on it. Their mean is then the
metric, and their spread gives its variance by the delta method.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.metrics.confusion import ConfusionMetric
from bayes_pe.metrics.metric import Metric
from bayes_pe.metrics.probability import ProbabilityMetric
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.scoring.estimate import DRAWS
from bayes_pe.scoring.scorer import Scorer
from bayes_pe.votes.soft import SoftBallots
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

_NUDGE = 1e-8


def scorer_of(
    votes: Votes | Tally, metric: Metric, soft: SoftBallots | None, seed: int, draws: int = DRAWS
) -> Scorer:
    """The scorer that suits a metric. `seed` sets its draws, and is `salted` by the caller."""
    if isinstance(metric, ConfusionMetric):
        return ConfusionScorer(votes, metric, seed, draws)
    if soft is not None and isinstance(metric, ProbabilityMetric):
        return ProbabilityScorer(votes, metric, soft, seed, draws)
    return Scorer(votes, metric, seed, draws)


class ConfusionScorer(Scorer):
    """F1, precision or MCC."""

    is_linear = False

    def __init__(self, votes: Votes | Tally, metric: Metric, seed: int, draws: int) -> None:
        super().__init__(votes, Accuracy(), seed, draws)
        self.metric, self._classes = metric, votes.classes
        self.bottom = metric.lowest
        share = metric.effective_share(votes.classes, self.class_shares)
        self.telling = max(share, 1 / self.n_examples)

    def credit(self, outcomes: NDArray[Any]) -> NDArray[np.float64]:
        result = np.empty(outcomes.shape)
        for row, outcome in zip(result, outcomes, strict=True):
            right, wrong = self._slopes(outcome)
            moves = outcome * right + (1 - outcome) * wrong
            row[:] = self._of(self._confusion(outcome)) + moves - self.weights @ moves
        return (result - self.bottom) / (1 - self.bottom)

    def search_weights(self, outcome: NDArray[Any]) -> NDArray[np.float64]:
        right, wrong = self._slopes(outcome)
        return np.asarray(self.weights * np.maximum(right - wrong, 0))

    def _confusion(self, outcome: NDArray[Any]) -> NDArray[np.float64]:
        """The weight that is voted right, and wrong, in each class."""
        right = np.bincount(self.truth, self.weights * outcome, 2)
        return np.array([right, np.maximum(self.class_shares - right, 0)])

    def _of(self, confusion: NDArray[Any]) -> NDArray[np.float64]:
        shares = confusion.sum(axis=-2)
        return self.metric.of(self._classes, shares, confusion[..., 0, :] / (shares + 1e-300))

    def _slopes(self, outcome: NDArray[Any]) -> NDArray[np.float64]:
        """What more weight on each example would do, were it right or wrong: (2, example)."""
        # A quarter of an example in each cell keeps the slopes finite where a score is undefined.
        confusion = self._confusion(outcome) + 0.25 / self.n_examples
        moved = self._of(confusion + _NUDGE * np.eye(4).reshape(4, 2, 2)) - self._of(confusion)
        return np.asarray(moved.reshape(2, 2)[:, self.truth] / _NUDGE)


class ProbabilityScorer(Scorer):
    """Log loss, the Brier score or AUC."""

    is_linear = False

    def __init__(
        self,
        votes: Votes | Tally,
        metric: ProbabilityMetric,
        soft: SoftBallots,
        seed: int,
        draws: int,
    ) -> None:
        super().__init__(votes, Accuracy(), seed, draws)
        self.metric, self._soft = metric, soft
        self.top = metric.top(votes.classes)
        self.telling = metric.effective_share(votes.classes, self.class_shares)
        if metric.bad_miss is not None:
            self.prices = np.array([metric.bad_miss / self.top])

    def credit(self, outcomes: NDArray[Any]) -> NDArray[np.float64]:
        return self.credit_of_values(self._soft.values(outcomes))

    def credit_of_values(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return values if self.metric.sign > 0 else 1 - values / self.top

    def search_weights(self, outcome: NDArray[Any]) -> NDArray[np.float64]:
        balanced = self.metric.ranks_examples
        return np.asarray(self.weights / (self.class_shares[self.truth] if balanced else 1))
