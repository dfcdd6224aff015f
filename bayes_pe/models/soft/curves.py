"""What subsets of a pilot show of a soft vote: its score at each size, and how ensembles differ."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from bayes_pe.answers.rule import Rule
from bayes_pe.metrics.metric import Metric
from bayes_pe.models.hit_rates import hats
from bayes_pe.models.soft.means import Examples, Failures, Link
from bayes_pe.votes.soft import SoftBallots
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

#: The part of one example by which the score at any one size may be off, however alike all are.
_GRAIN = 0.3
#: In the curve of log loss past one member, what an example costs if every vote gives the truth 0.
#: That is near what it will cost once one in dozens gives it a little. The rest is forecast apart.
ZERO_LOSS = 5.0
#: The variance from the higher orders of an ensemble's luck, as a share of the whole.
_HIGHER_ORDERS = 0.5
#: A mean of up to 200 subsets shows the members' spread no better than this many members would.
_MOST_FREEDOM = 100
#: The least ratio of T to D that is believed, where fewer members than groups make it 0.
_LEAST_RATIO = 0.05
#: A steeper slope of the zeros on the curve comes from a handful of them.
_MOST_SLOPE = 10


@dataclass(frozen=True, eq=False)
class ObservedCurves:
    """The soft vote's scores at some sizes, from subsets of the pilot's members.

    Attributes
    ----------
    values : ndarray, (example, size)
        Each example's mean value over the subsets.
    means : ndarray, (group, size)
        Of `values`, with the prior's examples.
    exact : ndarray, (group, size)
        The subsets' mean score, as the user would work it out.
    zeros : ndarray, (group,)
        On the link's scale, what one member's log loss has beyond `ZERO_LOSS` for each zero.
    movement : ndarray, (group,)
        On that scale, how far an example's value typically moves between one vote and all.
    slope : ndarray, (group,)
        The link's, at the curve's usual score.
    from_examples : ndarray, (group, size, size)
        The covariance of `observed` from the draw of examples.
    spread : float
        How widely the examples' standardised margins are spread.
    by_subset : ndarray, (size, subset, group)
        Each subset's own scores.
    zeros_by_subset : ndarray, (size, subset, group)
        For log loss, the share of examples on which each gives the truth 0.
    held : ndarray of bool, (size, subset, member)
    by_chance : ndarray, (size, group)
        The variance that `by_subset` would have if members differed on each example independently.
    named : bool
        Whether the same members vote on each example, so that they have a luck of their own.
    """

    examples: Examples
    link: Link
    sizes: NDArray[np.int64]
    values: NDArray[np.float64]
    means: NDArray[np.float64]
    exact: NDArray[np.float64]
    zeros: NDArray[np.float64]
    movement: NDArray[np.float64]
    slope: NDArray[np.float64]
    failures: Failures
    from_examples: NDArray[np.float64]
    spread: float
    by_subset: NDArray[np.float64]
    zeros_by_subset: NDArray[np.float64]
    held: NDArray[np.bool_]
    by_chance: NDArray[np.float64]
    named: bool

    @classmethod
    def of(cls, votes: Votes, tally: Tally, metric: Metric, rule: Rule) -> Self:
        examples, link, most = Examples.of(votes, tally, metric), Link.of(metric), tally.usual_votes
        wanted = [1, 2, 3, 4, 5, most // 2, *np.geomspace(min(6, most), most, 6).round()]
        sizes = np.unique(np.clip(wanted, 1, most)).astype(np.int64)
        ballots = SoftBallots(votes, metric, rule)
        moments, by_subset, held = _over_subsets(ballots, examples, sizes)
        exact, capped, squares, cast, when_cast = moments
        values = np.column_stack([exact[:, 0], capped[:, 1:]])
        means, noise = examples.scores(values, link)
        grain = _GRAIN * link.slope(means) / examples.effective[:, None] / examples.effective_share
        noise += grain[..., None] ** 2 * np.eye(len(sizes))
        without_zeros = examples.scores(capped, link)[0]
        has_zeros = examples.means(exact[:, :1] - capped[:, :1])[:, 0] > 0

        # What failures do has terms of its own, so the rest is measured where a vote was cast.
        given_a_vote, voted = when_cast / np.maximum(cast, 1e-300), cast[:, [0]] > 0
        moved = examples.means(np.abs(given_a_vote[:, [0]] - given_a_vote[:, [-1]]) * voted)
        # One member shows nothing of that, and may be far from the vote of many.
        moved = moved[:, 0] if len(sizes) > 1 else 0.5 * without_zeros[:, 0]
        slope = link.slope(without_zeros.mean(axis=1))
        failed = np.where(voted[:, 0] & (cast[:, 0] < 1), 1 - cast[:, 0], np.nan)
        gaps = (capped - given_a_vote)[:, 0] / failed
        failures = Failures.of(ballots.cast.sum(axis=0), ballots.asked.sum(axis=0), gaps, examples)
        return cls(
            examples=examples,
            link=link,
            sizes=sizes,
            values=values,
            means=means,
            exact=examples.means(exact),
            zeros=(link(means) - link(without_zeros))[:, 0] * has_zeros,
            movement=(moved + 0.5 / examples.effective) * slope,
            slope=slope,
            failures=failures,
            from_examples=noise,
            spread=_spread(ballots.disagreement()),
            by_subset=by_subset[0],
            zeros_by_subset=by_subset[1],
            held=held,
            by_chance=examples.means((squares - values**2) * examples.within[:, None]).T,
            named=tally.members is not None,
        )

    @property
    def observed(self) -> NDArray[np.float64]:
        """`means` on the link's scale."""
        return self.link(self.means)

    @cached_property
    def noise(self) -> NDArray[np.float64]:
        """The covariance of `observed` about the pilot's own smooth curve: (group, size, size).

        A subset of n of the N members keeps about (n/N)^(k − 1) of their luck of order k. So the
        higher orders bend the last of the curve, and must not be taken for its trend.
        """
        at, part = self.measured - 1, self.sizes / self.sizes[-1]
        weights = self.examples.shares / self.link.slope(self.means[:, at])
        variance = (
            np.sum((weights @ self.member_root(at)) ** 2) / (weights @ weights) / self.members
        )
        bends = part[:, None] ** [1, 2, 6]
        return np.asarray(self.from_examples + _HIGHER_ORDERS * variance * bends @ bends.T / 3)

    @property
    def members(self) -> int:
        return int(self.held.shape[2])

    @property
    def measured(self) -> int:
        """How many of the sizes are small enough for subsets to show how ensembles differ."""
        return max(int(np.sum(2 * self.sizes <= self.sizes[-1])), 1)

    def member_covariance(self, at: int) -> NDArray[np.float64]:
        """T and D, as (2, group, group), from the subsets of one size.

        Subsets of m of N members have the covariance T·(1/m − 1/N) on the link's scale. D is the
        part of T that independent examples would give, which a whole population would not.
        """
        varies = 1 / self.held[at, 0].sum() - 1 / self.members
        observed = np.atleast_2d(np.cov(self.by_subset[at].T, bias=True))
        slope = self.link.slope(self.means[:, at])
        both = np.array([observed, np.diag(self.by_chance[at].clip(0))]) * np.outer(slope, slope)
        return np.asarray(both / varies if varies > 0 else np.zeros_like(both))

    def member_root(self, at: int) -> NDArray[np.float64]:
        """A root of S = T − D, the covariance between members on a whole population."""
        total, by_chance = self.member_covariance(at)
        return matrix_power(total - by_chance, 0.5)


def _over_subsets(
    ballots: SoftBallots, examples: Examples, sizes: NDArray[np.int64]
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
    """Five means over subsets, each as (example, size); then both tables by subset, and `held`.

    The means are of an example's value; of that with zeros at `ZERO_LOSS`; of the square of the one
    that is fitted; of whether a vote was cast; and of the second times that.
    """
    sums = np.zeros((5, len(sizes), len(examples.group)))
    scores: list[list[NDArray[Any]]] = [[] for _ in sizes]
    held: list[list[NDArray[Any]]] = [[] for _ in sizes]
    for at, values, cast, who, _ in ballots.subsets(sizes):
        capped = values
        if ballots.metric.jumps_at_zero:
            capped = np.where(values < -np.log(ballots.least), values, ZERO_LOSS)
        fitted = capped if at else values
        sums[:, at] += [
            part.sum(axis=0) for part in (values, capped, fitted**2, cast, capped * cast)
        ]
        scores[at].append(
            np.array([examples.means(part.T).T for part in (fitted, values > capped)])
        )
        held[at].append(who)
    by_subset = np.stack([np.hstack(own) for own in scores], axis=1)
    return sums.mT / by_subset.shape[2], by_subset, np.array([np.vstack(own) for own in held])


def _spread(disagreement: float) -> float:
    """If margins are Normal(0, s), two votes differ with chance arccos(s²/(1 + s²))/π."""
    ratio = np.clip(np.cos(np.pi * disagreement), 0.04, 0.9)
    return float(np.sqrt(ratio / (1 - ratio)))


@dataclass(frozen=True, eq=False)
class MemberVariance:
    """Noise on the link's scale and its variance, each as (..., group).

    With S from `member_root`, the mean of the pilot's N members is off by S/N, and one new
    ensemble of n by S/n. Few members say little about S, so both have Student's tails. The first
    of the standard normals, which may be draws or a graph's tensor, gives their scale.
    """

    curves: ObservedCurves

    @property
    def normals(self) -> int:
        return int(1 + self._pulls.shape[2])

    def of_pilot(self, size: float, normal: Any) -> tuple[Any, Any]:
        """Past the last size that is measured, it goes on changing as it had, in 1/n."""
        pulls = np.tensordot(self._near(size), self._pulls, 1)
        if 1 < (last := self.curves.sizes[self.curves.measured - 1]) < size:
            pulls += (pulls - self._pulls[0]) * (1 / last - 1 / size) / (1 - 1 / last)
        variance = self._variance_scale(normal[..., 0])[..., None]
        noise = (normal[..., None, 1:] * pulls).sum(axis=-1)
        return np.sqrt(variance) * noise, variance * np.sum(pulls**2, axis=1)

    def of_one(self, size: int, rank: Any, rng: np.random.Generator) -> tuple[Any, Any]:
        """`rank` is that first normal's, as (draw, 1).

        Where members differ about as much as chance would have them, T − D is often 0 though S is
        not. So along each of their common axes, T is drawn given that it is at least D.
        """
        total, by_chance = np.tensordot(self._near(size), self._covariances, 1)
        unit = np.sqrt(np.diag(by_chance) + 1e-12 * np.diag(total) + 1e-100)
        ratios, axes = np.linalg.eigh(total / np.outer(unit, unit))
        ratios, axes = np.maximum(ratios, _LEAST_RATIO), unit[:, None] * axes
        possible = ndtr((np.cbrt(ratios) - 1 + self._spread) / np.sqrt(self._spread))
        variances = np.maximum(ratios * self._variance_scale(ndtri(rank * possible)) - 1, 0) / size
        noise = np.sqrt(variances) * rng.standard_normal(variances.shape)
        return noise @ axes.T, variances @ axes.T**2

    def on_zeros(self, size: int) -> NDArray[np.float64]:
        """How far the log of each group's share of zeros moves with the log of its curve.

        It is the slope across subsets: the members that cost more also give the truth 0 more often.
        """
        scores, zeros = self.curves.by_subset, self.curves.zeros_by_subset
        scores, zeros = (
            own / (own.mean(axis=1, keepdims=True) + 1e-300) for own in (scores, zeros)
        )
        slopes = np.mean((scores - 1) * zeros, axis=1) / (scores.var(axis=1) + 1e-12)
        return np.asarray(self._near(size) @ slopes[: self.curves.measured].clip(0, _MOST_SLOPE))

    def _variance_scale(self, normal: Any) -> Any:
        """ν/χ², by Wilson and Hilferty's cube of a normal."""
        return (1 - self._spread + np.sqrt(self._spread) * normal).clip(0.1, 10) ** -3

    @property
    def _spread(self) -> float:
        """That normal's variance."""
        return 2 / (9 * min(max(self.curves.members - 1, 2), _MOST_FREEDOM))

    @cached_property
    def _covariances(self) -> NDArray[np.float64]:
        return np.array([self.curves.member_covariance(at) for at in range(self.curves.measured)])

    @cached_property
    def _pulls(self) -> NDArray[np.float64]:
        """(measured size, group, normal). A member keeps its pull at every size."""
        curves, each = self.curves, []
        for at in range(curves.measured):
            held, scores = curves.held[at], curves.by_subset[at]
            pulls = (held - held.mean(axis=0)).T @ (scores - scores.mean(axis=0))
            each.append(pulls @ matrix_power(pulls.T @ pulls, -0.5) @ curves.member_root(at))
        pulls = np.hstack(each).T / np.sqrt(curves.members)
        if len(pulls) < curves.members:
            # Fewer normals give the same covariance.
            pulls = matrix_power(pulls @ pulls.T, 0.5)
        return pulls.reshape(curves.measured, -1, pulls.shape[1])

    def _near(self, size: float) -> NDArray[np.float64]:
        """Each measured size's share in this one."""
        return hats(size, self.curves.sizes[: self.curves.measured])


def matrix_power(matrix: NDArray[Any], power: float) -> NDArray[np.float64]:
    """Of a symmetric matrix's positive part."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-10 * max(values.max(), 1e-200)
    return np.asarray(vectors[:, kept] * values[kept] ** power @ vectors[:, kept].T)
