"""What the mean of some members' probabilities earns on each example."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT
from bayes_pe.answers.election import elect
from bayes_pe.answers.keyed import sum_by
from bayes_pe.answers.labels import find_label
from bayes_pe.answers.rule import Rule
from bayes_pe.errors import InputError
from bayes_pe.metrics.metric import Metric
from bayes_pe.metrics.probability import LEAST, ProbabilityMetric
from bayes_pe.votes.columns import VoteColumns
from bayes_pe.votes.mistakes import Mistakes

#: The most and the fewest subsets of a size, and the cells that they may hold between those.
_MOST_SUBSETS, _FEWEST_SUBSETS, _CELLS = 200, 24, 2_000_000
#: The pairs of examples on which members' rankings are compared.
_PAIRS = 2000


class Subsets(NamedTuple):
    """Some subsets of one size.

    Attributes
    ----------
    at : int
        The size's position among those asked for.
    values : ndarray, (subset, example)
    cast : ndarray of bool, (subset, example)
        Whether any of its members cast a vote.
    held : ndarray of bool, (subset, member)
    sums : ndarray, (class, subset, example)
    """

    at: int
    values: NDArray[np.float64]
    cast: NDArray[np.bool_]
    held: NDArray[np.bool_]
    sums: NDArray[np.float64]


class SoftBallots:
    """A table's probabilities, and how their sums are scored.

    An example's *value* is its credit, or its value under a `ProbabilityMetric`.

    Attributes
    ----------
    table : ndarray, (class, member, example)
        Each example's true class comes first.
    asked, cast : ndarray of bool, (member, example)
        A member that was asked and failed casts no vote.
    least : float
        See `least_probability`.
    """

    def __init__(self, votes: VoteColumns, metric: Metric, rule: Rule) -> None:
        table = (_as_given(votes) if metric.ranks_examples else votes.probabilities).T
        assert votes.truth is not None
        assert votes.answers is not None
        self.metric, self.rule, self.truth = metric, rule, votes.truth.astype(np.intp)
        self.least = least_probability(votes)
        order = (self.truth + np.arange(len(table))[:, None, None]) % len(table)
        self.table = np.ascontiguousarray(np.take_along_axis(table, order, axis=0))
        self.asked = np.ascontiguousarray(votes.answers.T != ABSENT)
        self.cast = np.ascontiguousarray(votes.answers.T >= 0)
        weights = np.ones(len(votes)) if votes.weights is None else votes.weights
        self.weights = weights / weights.sum()
        self.cut = None if rule.threshold is None else rule.cuts(votes.classes)[self.truth]
        if metric.ranks_examples:
            metric.positive(votes.classes)
            if len(np.unique(self.truth)) < 2:
                raise InputError("ROC AUC needs examples of both classes. Label some of the other.")

    def lead(self, sums: NDArray[Any]) -> NDArray[Any]:
        """How far the true class is ahead, from sums as (class, ..., example)."""
        if self.cut is not None:
            return np.asarray(2 * (sums[0] - self.cut.astype(sums.dtype) * (sums[0] + sums[1])))
        return np.asarray(sums[0] - sums[1:].max(axis=0, initial=0))

    def credit(self, sums: NDArray[Any]) -> NDArray[np.float64]:
        """What the vote earns, as (..., example). With no vote cast, that is nothing."""
        cuts = None
        if self.cut is not None:
            cuts = np.array([self.cut, 1 - self.cut], sums.dtype)
            cuts = cuts.reshape(2, *[1] * (sums.ndim - 2), -1)
        return elect(sums, self.rule, cuts).credit(0)

    def elected(self, sums: NDArray[Any]) -> NDArray[np.float64]:
        """The chance that each class is the answer, as (..., example, class)."""
        leads, chance = elect(sums, self.rule)
        order = (np.arange(len(sums)) - self.truth[:, None]) % len(sums)
        chances = np.moveaxis(leads * chance, 0, -1)
        return np.take_along_axis(chances, np.broadcast_to(order, chances.shape), axis=-1)

    def outcome(self, sums: NDArray[Any]) -> NDArray[np.float64]:
        """All that `values` needs of each example: for AUC the second class's mean probability."""
        if not isinstance(self.metric, ProbabilityMetric):
            return self.credit(sums)
        total = sums.sum(axis=0)
        # With no vote cast, the classes are equally likely.
        means = np.where(total > 0.5, sums / np.maximum(total, 0.5), 1 / len(sums))
        return self.metric.outcome(means, self.truth, self.least)

    def values(self, outcome: NDArray[Any]) -> NDArray[np.float64]:
        """Each example's value, from outcomes as (subset, example)."""
        if not isinstance(self.metric, ProbabilityMetric):
            return outcome
        return self.metric.values(outcome, self.truth, self.weights)

    def as_cast(self) -> NDArray[np.float64]:
        """The outcomes of all the members' vote, as (1, example)."""
        return self.outcome(self.table.sum(axis=1, keepdims=True))

    def disagreement(self) -> float:
        """How often two members that vote differ: on being right, or for AUC on a pair's order."""
        right, cast, weights = self.credit(self.table), self.cast, self.weights
        if self.metric.ranks_examples:
            rng = np.random.default_rng(0)
            shares = [self.weights * (self.truth == label) for label in (0, 1)]
            first, second = (rng.choice(len(own), _PAIRS, p=own / own.sum()) for own in shares)
            right = (np.sign(self.table[0][:, second] - self.table[1][:, first]) + 1) / 2
            cast, weights = cast[:, first] & cast[:, second], np.ones(_PAIRS)
        k, n = np.sum(right * cast, axis=0), cast.sum(axis=0)
        pairs = weights @ (n * (n - 1.0))
        return float(weights @ (2 * k * (n - k)) / pairs) if pairs else 1 / 3

    def subsets(self, sizes: NDArray[Any]) -> Iterator[Subsets]:
        """Batches of random subsets of each size.

        The members are shuffled into rings, and a subset is a stretch of one, so that all are used
        alike and a running sum serves every size. An example takes the next votes that it has, and
        all of them if it has too few. The rings do not depend on the sizes.
        """
        classes, members, examples = self.table.shape
        wanted = int(np.clip(_CELLS // (classes * examples), _FEWEST_SUBSETS, _MOST_SUBSETS))
        starts = np.arange(min(members, wanted)) * members // min(members, wanted)
        counts, rng = self.asked.sum(axis=0), np.random.default_rng(0)
        for _ in range(-(-wanted // members)):
            ring = rng.permutation(members)
            asked, table = self.asked[ring], self.table[:, ring]
            first = (asked.cumsum(axis=0) - asked)[starts]
            if counts.min() < members:
                table = np.take_along_axis(table, np.argsort(~asked, 0, kind="stable")[None], 1)
            running = np.zeros((classes, members + 1, examples))
            np.cumsum(table, axis=1, out=running[:, 1:])
            whole, running = running[:, -1:], running.reshape(classes, -1)
            before = running.take(first * examples + np.arange(examples), axis=1)
            for at, size in enumerate(sizes):
                stretch = round(size * members / counts.mean())
                held = (np.argsort(ring) - starts[:, None]) % members < stretch
                if self.metric.ranks_examples and counts.min() == members:
                    # A difference of running sums loses the tiny probabilities that AUC ranks.
                    sums = held.astype(float) @ self.table
                else:
                    last = first + np.minimum(size, counts)
                    wraps = last > counts
                    ends = (last - wraps * counts) * examples + np.arange(examples)
                    sums = running.take(ends, axis=1) - before + wraps * whole
                values = self.values(self.outcome(sums))
                yield Subsets(at, values, sums.sum(axis=0) > 0.5, held, sums)

    def means(self, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """Each example's mean value over `subsets`, as (example, size)."""
        totals, subsets = np.zeros((len(sizes), len(self.truth))), np.zeros((len(sizes), 1))
        for at, values, *_ in self.subsets(sizes):
            totals[at] += values.sum(axis=0)
            subsets[at] += len(values)
        return np.asarray(totals / subsets).T

    def mean_elected(self, sizes: NDArray[Any] | None) -> NDArray[np.float64]:
        """`elected` over `subsets`, or as cast, as (size, example, class)."""
        if sizes is None:
            return self.elected(self.table.sum(axis=1, keepdims=True))
        totals = np.zeros((len(sizes), len(self.truth), len(self.table)))
        subsets = np.zeros((len(sizes), 1, 1))
        for batch in self.subsets(sizes):
            totals[batch.at] += self.elected(batch.sums).sum(axis=0)
            subsets[batch.at] += len(batch.values)
        return totals / subsets

    def mistakes(self, sizes: NDArray[Any] | None) -> Mistakes:
        """Where the vote's errors go."""
        classes = len(self.table)
        chances = self.mean_elected(sizes).transpose(1, 2, 0).reshape(len(self.truth), -1)
        confusion = sum_by(self.truth, chances, classes, self.weights).reshape(classes, classes, -1)
        right = confusion[np.arange(classes), np.arange(classes)]
        errors = np.bincount(self.truth, self.weights, classes)[:, None] - right
        pairs = np.argwhere(~np.eye(classes, dtype=bool))
        return Mistakes.of(pairs, confusion[*pairs.T], errors, float(self.weights @ self.weights))


def least_probability(votes: VoteColumns) -> float:
    """What log loss raises a 0 to. As in scikit-learn, it is more if they were given as float32."""
    assert votes.soft_votes is not None
    narrow = votes.soft_votes.read().dtype == np.float32
    return float(np.finfo(np.float32).eps) if narrow else LEAST


def _as_given(votes: VoteColumns) -> NDArray[np.float64]:
    """Probabilities in which the second class's is not rescaled for a sum that is all but 1.

    That would reorder the examples on which a member is sure, and so move the AUC.
    """
    table, scores = votes.probabilities, votes.soft_votes
    assert scores is not None
    if table.shape[2] != 2 or len(scores.labels) != 2:
        return table
    given = np.ma.getdata(scores.read())[..., find_label(votes.labels[1], scores.labels, "scores")]
    close = (np.abs(given - table[..., 1]) < 1e-6) & table.any(axis=2)
    second = given.astype(float).clip(0, 1)
    return np.where(close[..., None], np.stack([1 - second, second], axis=2), table)


def soft_score(
    votes: VoteColumns, metric: Metric, rule: Rule, sizes: NDArray[Any] | None
) -> NDArray[np.float64]:
    """The metric of the soft vote at each size, or as cast."""
    ballots = SoftBallots(votes, metric, rule)
    values = ballots.values(ballots.as_cast()).T if sizes is None else ballots.means(sizes)
    truth, classes = ballots.truth, len(votes.classes)
    shares = np.bincount(truth, ballots.weights, classes)
    means = sum_by(truth, values, classes, ballots.weights).T / np.maximum(shares, 1e-300)
    if not metric.needs_answers(votes.classes):
        return metric.of(votes.classes, shares, means)
    return ballots.mistakes(sizes).score(metric, votes.classes, shares, means)
