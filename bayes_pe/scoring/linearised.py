"""Metrics that are not a mean of the examples' credit, scored as if they were.

An example's credit is taken to be the metric plus its own influence on it. Their mean is then the
metric, and their spread gives its variance by the delta method.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.rule import Rule
from bayes_pe.metrics.confusion import ConfusionMetric
from bayes_pe.metrics.metric import Metric
from bayes_pe.metrics.probability import ProbabilityMetric
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.scoring.estimate import DRAWS, Estimate
from bayes_pe.scoring.scorer import Credit, Scorer
from bayes_pe.votes.mistakes import chance_of_another_class
from bayes_pe.votes.observed import mistakes_of
from bayes_pe.votes.soft import SoftBallots
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

_NUDGE = 1e-8


def scorer_of(
    votes: Votes | Tally,
    metric: Metric,
    soft: SoftBallots | None,
    seed: int,
    draws: int = DRAWS,
    confusion: NDArray[Any] | None = None,
) -> Scorer:
    """The scorer that suits a metric. `seed` sets its draws, and is `salted` by the caller."""
    if isinstance(metric, ConfusionMetric):
        return ConfusionScorer(votes, metric, seed, draws, confusion)
    if soft is not None and isinstance(metric, ProbabilityMetric):
        return ProbabilityScorer(votes, metric, soft, seed, draws)
    return Scorer(votes, metric, seed, draws)


class ConfusionScorer(Scorer):
    """A `ConfusionMetric`.

    If it `needs_answers`, an example's outcome is each class's chance of being elected, on a last
    axis. Where only its credit is known, its errors go as its true class's row of `confusion` says:
    by default, as single votes' do.
    """

    is_linear = False

    def __init__(
        self,
        votes: Votes | Tally,
        metric: Metric,
        seed: int,
        draws: int,
        confusion: NDArray[Any] | None,
    ) -> None:
        super().__init__(votes, Accuracy(), seed, draws)
        self.metric, self._classes = metric, votes.classes
        self.bottom = metric.lowest
        share = metric.effective_share(votes.classes, self.class_shares)
        self.effective_share = max(share, 1 / self.n_examples)
        self.needs_answers = metric.needs_answers(votes.classes)
        self._is_truth = self.truth[:, None] == np.arange(len(votes.classes))
        if not self.needs_answers:
            confusion = 1 - np.eye(2)
        elif confusion is None:
            tally = votes if isinstance(votes, Tally) else votes.tally()
            confusion = mistakes_of(tally, Rule(), np.array([1])).matrix(len(votes.classes))
        self._confusion = confusion
        self._another_class = 0.0
        if self.needs_answers and not votes.all_classes:
            self._another_class = chance_of_another_class(self.n_examples * self.class_shares)

    def credit(self, outcomes: NDArray[Any]) -> NDArray[np.float64]:
        result = np.empty(outcomes.shape[:2])
        for row, outcome in zip(result, outcomes, strict=True):
            right, mistaken = self._split(outcome)
            totals = self._totals(right, mistaken)
            of_right, of_wrong, of_mistaken = self._slopes(totals)
            moves = right * of_right[self.truth] + (1 - right) * of_wrong[self.truth]
            moves += mistaken @ of_mistaken
            row[:] = self._of(totals) + moves - self.weights @ moves
        return (result - self.bottom) / (1 - self.bottom)

    def search_weights(self, outcome: NDArray[Any]) -> NDArray[np.float64]:
        of_right, of_wrong, of_mistaken = self._slopes(self._totals(*self._split(outcome)))
        gain = of_right - of_wrong - self._confusion @ of_mistaken
        return np.asarray(self.weights * np.maximum(gain, 0)[self.truth])

    def _posterior(self, credit: Credit) -> tuple[Estimate, NDArray[np.float64], float]:
        """New examples have classes that these lack, as in `Mistakes.score`.

        Those scale a mean over classes by a factor that is independent of the rest, so the
        moments multiply. They leave any other score as it is.
        """
        estimate, moves, of_prior = super()._posterior(credit)
        if not (self.needs_answers and self.metric.weighs_every_class):
            return estimate, moves, of_prior
        factors = np.count_nonzero(self.class_shares) / (len(self._classes) + np.arange(2))
        chances = np.array([1 - self._another_class, self._another_class])
        mean, square = chances @ factors, chances @ factors**2
        variance = square * estimate.variance + (square - mean**2) * estimate.centre**2
        scaled = replace(
            estimate, mean=mean * estimate.mean, centre=mean * estimate.centre, variance=variance
        )
        return scaled, moves, of_prior

    def _split(self, outcome: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each example's credit, and its chance of being wrongly given each class."""
        if outcome.ndim == 1:
            return outcome, (1 - outcome[:, None]) * self._confusion[self.truth]
        return outcome[self._is_truth], np.where(self._is_truth, 0, outcome)

    def _totals(self, right: NDArray[Any], mistaken: NDArray[Any]) -> NDArray[np.float64]:
        """The weight of each class that is voted right, voted wrong, and wrongly given."""
        voted_right = np.bincount(self.truth, self.weights * right, len(self._classes))
        voted_wrong = np.maximum(self.class_shares - voted_right, 0)
        return np.array([voted_right, voted_wrong, self.weights @ mistaken])

    def _of(self, totals: NDArray[Any]) -> NDArray[np.float64]:
        right, wrong, mistaken = np.moveaxis(totals, -2, 0)
        shares = right + wrong
        return self.metric.of(self._classes, shares, right / (shares + 1e-300), mistaken)

    def _slopes(self, totals: NDArray[Any]) -> NDArray[np.float64]:
        """What more weight in each of the `_totals` would do."""
        # A quarter of an example in each keeps the slopes finite where a score is undefined.
        totals = totals + 0.25 / self.n_examples
        nudges = _NUDGE * np.eye(totals.size).reshape(-1, *totals.shape)
        moved = self._of(totals + nudges) - self._of(totals)
        return np.asarray(moved.reshape(totals.shape) / _NUDGE)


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
        self.effective_share = metric.effective_share(votes.classes, self.class_shares)
        if metric.bad_miss is not None:
            self.prices = np.array([metric.bad_miss / self.top])

    def credit(self, outcomes: NDArray[Any]) -> NDArray[np.float64]:
        return self.credit_of_values(self._soft.values(outcomes))

    def credit_of_values(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return values if self.metric.sign > 0 else 1 - values / self.top

    def search_weights(self, outcome: NDArray[Any]) -> NDArray[np.float64]:
        balanced = self.metric.ranks_examples
        return np.asarray(self.weights / (self.class_shares[self.truth] if balanced else 1))
