"""From each example's credit to a score on new examples, with its uncertainty."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.scoring.estimate import DRAWS, Estimate
from bayes_pe.scoring.row_noise import RowNoise
from bayes_pe.seeds import stream
from bayes_pe.votes import Metric, Votes

_BUCKETS = 384
#: The most times that the folds are dealt.
MOST_REPEATS = 5


@dataclass(frozen=True, eq=False)
class Credit:
    """What a subset earned on each example.

    Attributes
    ----------
    seen : ndarray, (example,)
        The subset's own credit, which is optimistic if these examples chose it.
    unseen : ndarray, (repeat, example), or None
        The credit of the subsets that were chosen in the same way without that example. None when
        the examples chose nothing.
    """

    seen: NDArray[np.float64]
    unseen: NDArray[np.float64] | None = None

    @cached_property
    def fair(self) -> NDArray[np.float64]:
        """Each example's credit, free of selection."""
        return self.seen if self.unseen is None else self.unseen.mean(axis=0)


class Scorer:
    """A metric as a weighted mean of the examples' losses, which lie between 0 and 1.

    Examples fall into strata whose weight the metric fixes: one per class for recall and balanced
    accuracy, and otherwise a single one. Each stratum's prior is worth one example. For plain
    accuracy this gives Jeffreys's interval.

    Attributes
    ----------
    weights : ndarray, (example,)
        How much of the metric rides on each example's credit.
    unit : ndarray of int, (example,)
        Its cluster, or its own position. Units are independent.
    bottom, telling : float
        The lowest score, and the share of the examples that the prior's one is set against.
    """

    bottom, telling = 0.0, 1.0

    def __init__(self, votes: Votes, metric: Metric, seed: int = 0) -> None:
        self.metric, self.clustered, self.seed = metric, votes.clusters is not None, seed
        given = np.ones(len(votes)) if votes.weights is None else votes.weights
        given = given / given.sum()
        self.truth = np.asarray(votes.truth if votes.classes else np.zeros(len(votes)), np.intp)
        self.class_shares = np.bincount(self.truth, given, max(len(votes.classes), 1))
        class_weights = metric.weights(votes.classes, self.class_shares)
        present = self.class_shares > 0
        per_share = class_weights / np.where(present, self.class_shares, 1)

        if metric.name in ("recall", "balanced_accuracy"):
            self.stratum, self.stratum_weights = self.truth, class_weights
            self.top, prices = 1.0, np.ones(len(present))
        else:
            self.stratum, self.stratum_weights = 0 * self.truth, np.ones(1)
            self.top = float(per_share.max())
            prices = per_share / self.top if self.top else np.ones(len(present))
        self.price, self.prices = prices[self.truth], prices[present]
        totals = np.bincount(self.stratum, given, len(self.stratum_weights))
        self.within = given / np.where(totals > 0, totals, 1)[self.stratum]
        self.share = self.within * self.stratum_weights[self.stratum]
        self.weights = self.share * self.price

        self.unit = np.arange(len(votes))
        if votes.clusters is not None:
            self.unit = pd.factorize(votes.clusters, use_na_sentinel=False)[0]
        self.n_units = len(np.unique(self.unit[self.share > 0]))
        strata = len(self.stratum_weights)
        pairs, place = np.unique(self.unit * strata + self.stratum, return_inverse=True)
        self.units = self._kish(pairs % strata, np.bincount(place, self.within))
        self.examples = self._kish(self.stratum, self.within)

    def credit(self, outcomes: NDArray[Any]) -> NDArray[np.float64]:
        """Each example's credit, from what the votes came to there: (subset, example)."""
        return outcomes

    def search_weights(self, outcome: NDArray[Any]) -> NDArray[np.float64]:
        """How much each example's outcome counts, for votes near those with this `outcome`."""
        return np.asarray(self.weights)

    def score(self, credit: NDArray[Any]) -> float:
        """The metric of each example's credit."""
        return self.bottom + (self.top - self.bottom) * self._from_loss(self.weights @ (1 - credit))

    def forecast(self, credit: Credit, name: str) -> tuple[Estimate, NDArray[np.float64]]:
        """The metric on new examples, and its draws.

        All credits' draws are joint: a Gaussian copula, made from one noise for each unit. The
        prior's one example is the credit's own, by `name`, so that two subsets that have never
        disagreed are not certain to be alike.
        """
        loss = self.price * (1 - credit.fair)
        means, counted = self._means(loss), self.stratum_weights > 0
        # A class with few examples borrows its prior from the other classes.
        errors = (means[counted].sum() - means + 1) / (counted.sum() + 1)
        prior, square = errors * self.prices.mean(), errors * (self.prices**2).mean()
        centre, moves, unmet = self._moments(loss, credit, prior, square - prior**2)
        freedom = max(self.n_units - 1, 1) if self.clustered else np.inf
        variance, mean = float(np.vdot(moves, moves) + unmet), self.score(credit.fair)
        estimate = Estimate(mean, self._from_loss(centre), variance, self.top, freedom, self.bottom)

        # Each draw of the noise is used twice, the second time mirrored, to save time.
        noise = np.outer([1, -1], self._noise(moves.ravel())).ravel()
        noise += np.sqrt(unmet) * stream(self.seed, name).standard_normal(DRAWS)
        draws = np.empty(DRAWS)
        draws[np.argsort(-self.metric.sign * noise)] = estimate.quantiles
        return estimate, draws

    def chance_ahead(self, draws: NDArray[Any], other: NDArray[Any], slack: float = 0.0) -> float:
        """The share of draws that score better than `other` less `slack`; a tie counts half."""
        return float(np.mean(np.sign(self.metric.sign * (draws - other) + slack) + 1) / 2)

    @cached_property
    def _noise(self) -> RowNoise:
        rows = np.zeros((1 + 2 * MOST_REPEATS) * (self.unit.max() + 1), int)
        return RowNoise(rows, 1, DRAWS // 2, _BUCKETS, stream(self.seed, "examples"))

    def _from_loss(self, loss: Any) -> float:
        return float(np.clip(loss if self.metric.sign < 0 else 1 - loss, 0, 1))

    def _kish(self, stratum: NDArray[Any], shares: NDArray[Any]) -> NDArray[np.float64]:
        """How many equal parts the shares of each stratum are worth."""
        squares = np.bincount(stratum, shares**2, len(self.stratum_weights))
        return np.asarray(1 / np.where(squares > 0, squares, 1))

    def _means(self, values: NDArray[Any]) -> NDArray[Any]:
        if len(self.stratum_weights) == 1:
            return np.array([self.within @ values])
        return np.bincount(self.stratum, self.within * values, len(self.stratum_weights))

    def _residuals(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self.within * (values - self._means(values)[self.stratum]))

    def _moments(
        self, loss: NDArray[Any], credit: Credit, prior: Any, prior_variance: Any
    ) -> tuple[float, NDArray[np.float64], float]:
        """The weighted mean loss, under a Dirichlet process with the data summed by cluster.

        Returns its posterior mean; how far each unit moves it, as (source, unit); and the variance
        from the prior. The rest of the variance is the sum of the squared moves.
        """
        means, moves = self._means(loss), [self._residuals(loss)]
        n = self._effective(moves[0]) * self.telling
        few = self.units / np.maximum(self.units - 1, 1) if self.clustered else 1
        scale = (self.stratum_weights * np.sqrt(few * n**2 / ((n + 1) * (n + 2))))[self.stratum]
        if (unseen := credit.unseen) is not None:
            # Folds train on one another's examples, so an unstable search makes them err together.
            repeats = self.price * (unseen - credit.fair) / np.sqrt(len(unseen) - 1)
            # The chosen subset is one outcome of the search, and not its mean. A difference of two
            # outcomes has twice the variance of one.
            departures = self.price * (unseen - credit.seen) / np.sqrt(2 * len(unseen))
            moves += map(self._residuals, (*repeats, *departures))
        moves = [np.bincount(self.unit, scale * m) if self.clustered else scale * m for m in moves]
        pull = 1 / (n + 1)
        unmet = pull * (prior_variance + (1 - pull) * (means - prior) ** 2) / (n + 2)
        centre = self.stratum_weights @ (means + pull * (prior - means))
        return float(centre), np.array(moves), float(self.stratum_weights**2 @ unmet)

    def _effective(self, residuals: NDArray[Any]) -> NDArray[np.float64]:
        """Each stratum's worth in independent examples, between its clusters and its examples."""
        if not self.clustered:
            return self.examples
        between = (np.bincount(self.unit, residuals) ** 2).sum()
        apart = (residuals**2).sum()
        if between < 1e-20:
            return self.units
        return np.asarray(np.clip(self.examples * apart / between, self.units, self.examples))
