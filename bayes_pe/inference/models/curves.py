"""What a pilot shows of a soft vote: its score at each size up to the pilot's, and their noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.inference.models.means import Examples, Link
from bayes_pe.votes import Metric, Rule, Tally, Votes
from bayes_pe.votes.soft import LEAST, SoftBallots

#: The part of one example by which the score at any one size may be off, however alike all are.
_GRAIN = 0.3
#: In the curve of log loss, what an example costs when every member gives the truth 0. That is near
#: what it will cost once a member in dozens gives it a little. The rest is forecast apart.
ZERO_LOSS = 5.0
#: The variance from the higher orders of an ensemble's luck, as a share of the whole.
_HIGHER_ORDERS = 0.5


@dataclass(frozen=True, eq=False)
class Curves:
    """The soft vote's scores at some sizes, from subsets of the pilot's members.

    Attributes
    ----------
    values : ndarray, (example, size)
        Each example's mean value over the subsets.
    means : ndarray, (group, size)
    from_examples : ndarray, (group, size, size)
        The covariance of `observed` from the draw of examples.
    spread : float
        How widely the examples' standardised margins are spread.
    by_subset : ndarray, (size, subset, group)
        Each subset's own scores.
    held : ndarray of bool, (size, subset, member)
    by_chance : ndarray, (size, group)
        The variance that `by_subset` would have if members differed on each example independently.
    """

    examples: Examples
    link: Link
    sizes: NDArray[np.int64]
    values: NDArray[np.float64]
    means: NDArray[np.float64]
    from_examples: NDArray[np.float64]
    spread: float
    by_subset: NDArray[np.float64]
    held: NDArray[np.bool_]
    by_chance: NDArray[np.float64]

    @classmethod
    def of(cls, votes: Votes, tally: Tally, metric: Metric, rule: Rule) -> Self:
        examples, link, most = Examples.of(votes, tally, metric), Link.of(metric), tally.usual_votes
        wanted = [1, 2, 3, 4, 5, most // 2, *np.geomspace(min(6, most), most, 6).round()]
        sizes = np.unique(np.clip(wanted, 1, most)).astype(np.int64)
        sums = np.zeros((2, len(sizes), len(votes)))
        scores, held = ([[] for _ in sizes] for _ in range(2))  # type: ignore[var-annotated]
        for at, batch, who in SoftBallots(votes, metric, rule).subsets(sizes):
            if metric.name == "log_loss":
                batch = np.where(batch < -np.log(LEAST), batch, ZERO_LOSS)
            sums[:, at] += batch.sum(axis=0), (batch**2).sum(axis=0)
            scores[at].append(examples.means(batch.T).T)
            held[at].append(who)
        by_subset = np.array([np.vstack(own) for own in scores])
        values, squares = sums.mT / by_subset.shape[1]
        by_chance = examples.means((squares - values**2) * examples.within[:, None]).T
        means, noise = examples.scores(values, link)
        grain = _GRAIN * link.slope(means) / examples.effective[:, None]
        noise += grain[..., None] ** 2 * np.eye(len(sizes))
        who = np.array([np.vstack(own) for own in held])
        return cls(
            examples, link, sizes, values, means, noise, _spread(tally), by_subset, who, by_chance
        )

    @property
    def observed(self) -> NDArray[np.float64]:
        """`means` on the link's scale."""
        return self.link(self.means)

    @cached_property
    def movement(self) -> NDArray[np.float64]:
        """How far an example's value typically moves between one member and all, by group."""
        moved = np.abs(self.values[:, :1] - self.values[:, -1:])
        # One member shows nothing of that, and may be far from the vote of many.
        moved = self.examples.means(moved)[:, 0] if len(self.sizes) > 1 else 0.5 * self.means[:, 0]
        slope = self.link.slope(self.means.mean(axis=1))
        return np.asarray((moved + 0.5 / self.examples.effective) * slope)

    @cached_property
    def noise(self) -> NDArray[np.float64]:
        """The covariance of `observed` about the pilot's own smooth curve: (group, size, size).

        A subset of n of the N members keeps about (n/N)^(k − 1) of their luck of order k. So the
        higher orders bend the last of the curve, and must not be taken for its trend.
        """
        at, part = self.measured - 1, self.sizes / self.sizes[-1]
        weights = self.examples.shares / self.link.slope(self.means[:, at])
        luck = np.sum((weights @ self.member_root(at)) ** 2) / (weights @ weights) / self.members
        bends = part[:, None] ** [1, 2, 6]
        return np.asarray(self.from_examples + _HIGHER_ORDERS * luck * bends @ bends.T / 3)

    @property
    def members(self) -> int:
        return int(self.held.shape[2])

    @property
    def measured(self) -> int:
        """How many of the sizes are small enough for subsets to show how ensembles differ."""
        return max(int(np.sum(2 * self.sizes <= self.sizes[-1])), 1)

    def member_root(self, at: int) -> NDArray[np.float64]:
        """A root of S, as (group, group), from the subsets of one size.

        Subsets of m of N members have the covariance S·(1/m − 1/N) on the link's scale, once the
        part that independent examples would give is taken off.
        """
        varies = 1 / self.held[at, 0].sum() - 1 / self.members
        found = np.atleast_2d(np.cov(self.by_subset[at].T, bias=True))
        slope = self.link.slope(self.means[:, at])
        shared = (found - np.diag(self.by_chance[at])) * np.outer(slope, slope)
        return matrix_power(shared / varies if varies > 0 else 0 * shared, 0.5)


def matrix_power(matrix: NDArray[Any], power: float) -> NDArray[np.float64]:
    """Of a symmetric matrix's positive part."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-10 * max(values.max(), 1e-200)
    return np.asarray(vectors[:, kept] * values[kept] ** power @ vectors[:, kept].T)


def _spread(tally: Tally) -> float:
    """If margins are Normal(0, s), two hard votes differ with chance arccos(s²/(1 + s²))/π."""
    pairs = tally.weight @ (tally.n * (tally.n - 1.0))
    differ = tally.weight @ (2.0 * tally.k * (tally.n - tally.k)) / pairs if pairs else 1 / 3
    ratio = np.clip(np.cos(np.pi * differ), 0.04, 0.9)
    return float(np.sqrt(ratio / (1 - ratio)))
