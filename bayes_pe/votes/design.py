"""How the examples were drawn: their weights and clusters, and the variance that these give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.answers.keyed import sum_by
from bayes_pe.votes.calibration import Calibration, Chosen, tilted
from bayes_pe.votes.columns import VoteColumns

#: Values whose root mean square departure is under the root of this do not vary.
_CONSTANT = 1e-20
#: The most pairs of a pattern and a cluster that are kept, so that a stream's memory is bounded.
MOST_PAIRS = 500_000


class Means(NamedTuple):
    """Weighted means, and what the design says of each. Every field is (mean,).

    Attributes
    ----------
    mean : ndarray
        NaN where the rows have no weight.
    variance : ndarray
        Of the mean, over samples of the same design.
    effective : ndarray
        How many equal and independent examples it rests on: Kish's number of them, less what
        the clusters take, and at least Kish's number of clusters.
    freedom : ndarray
        The degrees of freedom of `variance`, which are finite if it rests on clusters.
    """

    mean: NDArray[np.float64]
    variance: NDArray[np.float64]
    effective: NDArray[np.float64]
    freedom: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Design:
    """Rows of examples, of which a row may stand for many that have the same values.

    A *unit* is what was drawn independently: a cluster, or without clusters a row.

    Attributes
    ----------
    weights, squares : ndarray, (row,)
        The total weight of a row's examples, and their total squared weight.
    clusters : sparse array, (row, cluster), or None
        The weight that each row has in each cluster.
    calibration : Calibration or None
        What the unlabelled examples add, where there are no clusters.

    Examples
    --------
    >>> design = Design.of_examples(np.ones(6), np.array(list("aabbcc")))
    >>> design.means(np.array([[1, 1, 0, 0, 1, 1]])).effective.round(2)
    array([3.])
    """

    weights: NDArray[np.float64]
    squares: NDArray[np.float64]
    clusters: sparse.csr_array | None = None
    calibration: Calibration | None = None

    @classmethod
    def of(cls, votes: VoteColumns) -> Self:
        """By their weights and clusters alone. `Votes.design` adds the unlabelled examples."""
        weights = np.ones(len(votes)) if votes.weights is None else votes.weights
        return cls.of_examples(weights / weights.max(), votes.clusters)

    @classmethod
    def of_examples(cls, weights: NDArray[np.float64], labels: NDArray[Any] | None) -> Self:
        """A row for each example. `labels` names their clusters."""
        if labels is None:
            return cls(weights, weights**2)
        codes = pd.factorize(labels, use_na_sentinel=False)[0]
        return cls(
            weights, weights**2, sparse.csr_array((weights, codes, np.arange(len(codes) + 1)))
        )

    def stratified(self, chosen: Chosen) -> Self:
        scaled = chosen._replace(weight=chosen.weight * self.weights.sum() / chosen.weight.sum())
        return replace(self, calibration=Calibration.of_strata(scaled, len(self.weights)))

    def regressed(self, values: NDArray[Any], mean: float, examples: float) -> Self:
        """Given a value for each row, whose `mean` is known from so many `examples`."""
        if np.ptp(values) < 1e-9:
            return self
        weights = tilted(self.weights, values, mean)
        squares = self.squares * (weights / self.weights) ** 2
        centred = values - np.average(values, weights=weights)
        calibration = Calibration.of_regression(weights, squares, centred, examples)
        return replace(self, weights=weights, squares=squares, calibration=calibration)

    @cached_property
    def unit(self) -> NDArray[np.intp]:
        """Each row's unit, where a row is one example."""
        if self.clusters is None:
            return np.arange(len(self.weights))
        return np.asarray(self.clusters.indices, np.intp)

    def by_unit(self, residuals: Any) -> Any:
        """How far each unit moves the weighted sum of the residuals: (..., row) to (..., unit)."""
        if self.clusters is None:
            return residuals * np.sqrt(self.squares)
        return residuals @ self.clusters

    def moves(self, residuals: NDArray[Any]) -> NDArray[np.float64]:
        """`by_unit`, less what is known without labels. Their squares sum to the variance."""
        return np.asarray((self.calibration.moves if self.calibration else self.by_unit)(residuals))

    def equivalent(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """The random examples that would tell as much of each mean of values between 0 and 1.

        Each variance gets half of an example that is unlike the rest, since strata can look pure.
        """
        means, shares = self.means(values), self.weights / self.weights.sum()
        kish = means.effective
        spread = (values - means.mean[:, None]) ** 2 @ shares + 0.5 / kish
        return np.asarray(spread / (means.variance + 0.5 / kish**2))

    def n_units(self, domains: Any) -> NDArray[np.intp]:
        """The units with weight in each domain. A domain is 1 on its rows and 0 on the others."""
        return np.asarray((self.by_unit(domains) > 0).sum(axis=-1))

    def means(self, values: Any, domains: Any = None) -> Means:
        """The mean of each row of `values` over that row of `domains`, which is by default all.

        Both are (mean, row), dense or sparse, and `values` may be one (row,) for every domain.
        """
        if domains is None:
            domains = np.ones(values.shape)
        totals = domains @ self.weights
        divisor = np.where(totals > 0, totals, np.nan)
        inside = domains * values
        mean = inside @ self.weights / divisor
        residuals = inside - domains * np.nan_to_num(mean)[:, None]
        squares = domains @ self.squares + 1e-300
        apart = (residuals * residuals) @ self.squares
        examples = totals**2 / squares
        if self.calibration is not None:
            apart = self.calibration.variance(residuals)
        if self.clusters is None:
            return Means(mean, apart / divisor**2, examples, np.full(len(mean), np.inf))

        units, fewest = self.n_units(domains), self._equal_clusters(domains)
        together = _sum_of_squares(self.by_unit(residuals))
        # Values that do not vary say nothing of the clusters, so each is taken as one example.
        known = (apart > _CONSTANT * squares) & (units > 1)
        effect = np.where(
            known, cluster_effect(apart, together, fewest), examples / (fewest + 1e-300)
        )
        effective = known * examples * apart / np.maximum(together, apart + 1e-300)
        effective = np.maximum(effective, fewest)
        return Means(mean, apart * effect / divisor**2, effective, np.maximum(units - 1.0, 1))

    def correction(self, domains: Any) -> Any:
        """What the squares of `by_unit` are multiplied by in each domain, if clusters are few."""
        return 1.0 if self.clusters is None else _few(self._equal_clusters(domains))

    def _equal_clusters(self, domains: Any) -> NDArray[np.float64]:
        """Kish's number of them."""
        squares = _sum_of_squares(self.by_unit(domains))
        return np.asarray((domains @ self.weights) ** 2 / (squares + 1e-300))


def cluster_effect(apart: Any, together: Any, clusters: Any) -> NDArray[np.float64]:
    """How many times clusters multiply the variance of a sum of residuals.

    `apart` is the sum of the weighted residuals' squares, and `together` that of their totals by
    cluster. This is the sandwich estimator with its usual correction for few clusters. Like Korn
    and Graubard's, it never lets related examples count for more than independent ones.
    """
    return np.asarray(np.maximum(together * _few(clusters) / (apart + 1e-300), 1))


def _few(clusters: Any) -> Any:
    return clusters / np.maximum(clusters - 1, 1)


def _sum_of_squares(table: Any) -> NDArray[np.float64]:
    return np.asarray((table * table).sum(axis=-1))


@dataclass(frozen=True, eq=False)
class Clusters:
    """The clusters of a tally's examples.

    Attributes
    ----------
    sums : ndarray, (cluster, 3)
        Each one's weight, and its weighted sums of k/n and of majority credit.
    patterns : sparse array, (pattern, cluster), or None
        The weight that each pattern has in each cluster. It is None past `MOST_PAIRS`, and in what
        earlier releases stored.
    """

    names: NDArray[np.str_]
    sums: NDArray[np.float64]
    patterns: sparse.csr_array | None = None

    @classmethod
    def of(
        cls,
        names: NDArray[np.str_],
        sums: NDArray[np.float64],
        pairs: NDArray[Any],
        weights: NDArray[np.float64],
    ) -> Self:
        """From (pattern, cluster) `pairs` as two rows, which may repeat and have every pattern."""
        table = sparse.csr_array((weights, tuple(pairs)), (pairs[0].max() + 1, len(names)))
        return cls(names, sums, table if table.nnz <= MOST_PAIRS else None)

    def pairs(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The pairs and weights that `of` takes."""
        assert self.patterns is not None
        table = self.patterns.tocoo()
        return np.array([table.row, table.col], np.int64), table.data


def merge_clusters(parts: Sequence[Clusters], patterns: NDArray[np.intp]) -> Clusters | None:
    """`patterns` is where the parts' patterns, laid end to end, stand among the merged ones."""
    if not parts:
        return None
    names, place = np.unique(np.concatenate([part.names for part in parts]), return_inverse=True)
    sums = sum_by(place, np.vstack([part.sums for part in parts]), len(names))
    tables = [part.patterns for part in parts]
    if any(table is None for table in tables):
        return Clusters(names, sums)
    joined = sparse.block_diag(tables, format="coo")
    return Clusters.of(
        names, sums, np.array([patterns[joined.row], place[joined.col]]), joined.data
    )
