"""The shapes that an example's wrong answers can take, and how many votes their leader gets.

A shape has two coordinates. The leading wrong answer takes a `lead` share of the wrong votes. Of
what is left, a `packing` gives some to equal runners-up, and spreads the rest evenly.
That covers even spread, a few equal rivals, one strong rival, and the top of a skewed tail, which
is all of it that can win.

Probabilities come from generating functions: w votes leave every answer under a limit with
w! times the coefficient of xʷ in the product of the answers' truncated exponentials.
"""

from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import binom, gammaln, ndtr, pdtr, xlogy

from bayes_pe.pickling import former_names

#: Up to this many wrong votes everything is exact; past it, the leader's count is taken as normal.
EXACT = 32
#: The wrong answers that an open question is taken to have.
OPEN = 1_000_000
#: Equal rivals have leads of ½, ⅓, ¼ and so on, which must be among these exactly.
LEADS = (
    *(0.0004, 0.002, 0.006, 0.015, 0.03, 0.05, 0.075, 1 / 10, 1 / 8, 1 / 7, 1 / 6, 0.183, 1 / 5),
    *(0.225, 1 / 4, 0.275, 0.305, 1 / 3, 0.365, 0.4, 0.433, 0.467, 1 / 2, 0.54, 0.585, 0.63, 0.68),
    *(0.73, 0.79, 0.85, 0.9, 0.95, 0.98, 1.0),
)
#: The share of the rest that the runners-up take, and the most that each has, beside the leader.
PACKINGS = ((0, 1), (1, 0.25), (0.3, 1), (1, 0.5), (0.65, 1), (1, 0.72), (1, 1))

_VOTES = np.arange(EXACT + 1)
_LAGS = _VOTES - _VOTES[:, None]
_FACTORIAL = np.exp(gammaln(_VOTES + 1))


class RivalShapes:
    """Every shape for a number of wrong answers; `rivals_among` keeps them.

    Attributes
    ----------
    shape : (int, int)
        The numbers of leads and of packings. Shapes are listed lead by lead.
    answers, shares : ndarray, (3, shape)
        The leader, the runners-up and the tail: how many, and the share of each.
    """

    def __init__(self, wrong: int) -> None:
        self.wrong = wrong
        leads = np.array([1 / wrong, *(lead for lead in LEADS if lead * wrong > 1.08)])
        packings = np.array(PACKINGS if wrong > 2 else PACKINGS[:1])
        self.shape = len(leads), len(packings)
        lead, (packed, height) = np.repeat(leads, len(packings)), np.tile(packings.T, len(leads))
        even = (1 - lead) / (wrong - 1)
        most = np.maximum(height * lead, even)
        wanted = packed * (1 - lead) / most
        runners = np.clip(np.round(wanted), 1, wrong - 1)
        # Runners-up are at their full height, unless there is far too little for one.
        runner = np.where(wanted > 0.55, most, packed * (1 - lead) + (1 - packed) * even)
        runner = np.minimum(np.minimum(runner, most), (1 - lead) / runners)
        rest = wrong - 1 - runners
        tail = np.maximum(1 - lead - runners * runner, 0) / np.maximum(rest, 1)
        runner = np.where(rest > 0, runner, even)
        self.answers = np.array([np.ones_like(rest), runners, rest], int)
        self.shares = np.array([lead, runner, tail])

    @property
    def agreement(self) -> NDArray[np.float64]:
        """The chance that two wrong votes are the same answer."""
        return np.asarray(np.sum(self.answers * self.shares**2, axis=0))

    def top_two(self, wrong: Any, first: Any, second: Any) -> NDArray[np.float64]:
        """P(the two leading answers get `first` and `second` of `wrong` votes): (row, shape)."""
        all_under, rest_under = self._under_limits
        one = self.answers[..., None] * self.shares[..., None] ** first / _FACTORIAL[first]

        def led(limit: Any) -> Any:
            """One answer has `first` votes, and every other has fewer than `limit`."""
            return np.sum(one * rest_under[:, :, limit, wrong - first], axis=0)

        most = all_under[:, first + 1, wrong] - all_under[:, first, wrong]
        chance = np.where(second < first, led(np.minimum(second + 1, first)), most) - led(second)
        return np.asarray(np.maximum(chance * _FACTORIAL[wrong], 0).T)

    def credit(self, right: NDArray[Any], wrong: NDArray[Any], split: bool) -> NDArray[np.float64]:
        """The expected credit of `right` votes against `wrong` ones, as (row, shape)."""
        credit, few = np.zeros((len(right), self.shares.shape[1])), wrong <= EXACT
        exact = self._tie_splitting if split else self._under_limits[0]
        at = np.minimum(right[few], EXACT + 1), wrong[few]
        credit[few] = exact[:, at[0], at[1]].T * _FACTORIAL[at[1], None]
        if not few.all():
            mean, variance = self.leader(wrong[~few])
            ahead = right[~few, None] + 0.5 * split - mean
            credit[~few] = ndtr(ahead / np.sqrt(variance + split / 12))
        return np.asarray(np.clip(credit, 0, 1) * (right > 0)[:, None])

    def leader(self, wrong: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The mean and variance of the leading count among many wrong votes, as (row, shape).

        Each count has a uniform fraction added, which breaks ties at random.
        """
        doublings = np.log2(np.maximum(wrong / EXACT, 1))
        below, part = (2 * doublings).astype(int), (2 * doublings % 1)[:, None]
        steps, place = np.unique([below, below + 1], return_inverse=True)
        known = np.array([_leader(self, EXACT * 2 ** (step / 2)) for step in steps])
        low, high = known[place.reshape(2, -1)].transpose(0, 2, 1, 3)
        excess, variance = low + part * (high - low)
        votes = wrong[:, None]
        return self.shares[0] * votes + 0.5 + excess * np.sqrt(votes), variance * votes + 1 / 12

    @cached_property
    def _under_limits(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Coefficients for every answer to stay under a limit, as (shape, limit, votes).

        The second array is the same with one answer of each of the three kinds left out.
        """
        series = (np.arange(EXACT + 2)[:, None] > _VOTES) / _FACTORIAL
        whole = self._kinds(series, self.answers)
        # Only the second-largest count is a limit for the rest.
        half = EXACT // 2 + 2
        less = self._kinds(series[:half], np.maximum(self.answers - 1, 0))
        a, b, c = whole[:, :, :half]
        rest = [_product(less[0], b, c), _product(a, less[1], c), _product(a, b, less[2])]
        return _product(*whole), np.array(rest)

    @cached_property
    def _tie_splitting(self) -> NDArray[np.float64]:
        """The same where a tie with t answers earns 1/(1 + t) = ∫₀¹ yᵗ dy."""
        nodes, weights = np.polynomial.legendre.leggauss(4)
        lead = np.arange(EXACT + 2)[:, None] - _VOTES
        series = [np.where(lead == 0, y, lead > 0) / _FACTORIAL for y in (nodes + 1) / 2]
        products = [_product(*self._kinds(own, self.answers)) for own in series]
        splitting = np.tensordot(weights / 2, products, 1)
        # One right vote can tie with more answers than the nodes can count, but only singles.
        splitting[:, 1] = self._under_limits[0][:, 2] / (1 + _VOTES)
        return np.asarray(splitting)

    def _kinds(self, series: NDArray[Any], answers: NDArray[Any]) -> NDArray[np.float64]:
        """Each kind's series to the power of its answers, as (kind, shape, limit, votes)."""
        counts, place = np.unique(answers, return_inverse=True)
        # (c + g)ᵐ = Σ C(m, j) cᵐ⁻ʲ gʲ, where g has no constant term. No term cancels another.
        constant, rest = series[:, :1], series * (_VOTES > 0)
        times_rest = rest[:, _LAGS] * (_LAGS >= 0)
        of_rest = [np.ones_like(rest) * (_VOTES == 0)]
        for _ in range(EXACT):
            of_rest.append(np.einsum("ls,lsw->lw", of_rest[-1], times_rest))
        times = counts[:, None, None]
        terms = binom(times, _VOTES) * constant ** np.maximum(times - _VOTES, 0)
        powers = np.transpose(of_rest, (1, 2, 0)) @ terms.transpose(1, 2, 0)
        # The votes vary slowest in memory, which is how `_product` reads them.
        kinds = powers.swapaxes(0, 1).take(place.reshape(answers.shape), axis=2)
        kinds *= (self.shares ** _VOTES[:, None, None])[:, None]
        return np.asarray(kinds.transpose(2, 3, 1, 0))


@cache
def rivals_among(wrong: int) -> RivalShapes:
    return RivalShapes(wrong)


def leaders(wrong: NDArray[Any]) -> NDArray[np.int64]:
    """The wrong votes and the two largest counts, in a random `EXACT` of each row's votes."""
    wrong = np.pad(wrong, ((0, 0), (0, 1)))
    left = wrong.sum(axis=1)
    many = np.flatnonzero(left > EXACT)
    rng, left, wanted = np.random.default_rng(0), left[many], np.full(len(many), EXACT)
    for column in wrong.T[: np.count_nonzero(wrong[many].any(axis=0))]:
        left = left - column[many]
        column[many] = rng.hypergeometric(column[many], left, wanted)
        wanted = wanted - column[many]
    return np.column_stack([wrong.sum(axis=1), -np.sort(-wrong, axis=1)[:, :2]])


def _product(first: NDArray[Any], *others: NDArray[Any]) -> NDArray[np.float64]:
    """Multiply power series along the last axis. Unlike an FFT, this keeps tiny terms exact."""
    product = first.T
    for other in others:
        terms = [np.einsum("s...,s...->...", product[: w + 1], other.T[w::-1]) for w in _VOTES]
        product = np.array(terms)
    return product.T


@cache
def _leader(rivals: RivalShapes, votes: float) -> NDArray[np.float64]:
    """The leading count's excess over the leader's mean, over √votes; its variance, over votes.

    With a Poisson number of votes the counts are independent. That number's own part of the
    variance is then taken out.
    """
    means, lead = votes * rivals.shares[..., None], rivals.shares[0]
    spread = np.sqrt(means[0])
    low, high = np.maximum(means[0] - 6 * spread, 0), means[0] + 8 * spread + 6
    x = low + (high - low) * np.linspace(0, 1, 65)
    count, part = np.divmod(x, 1)
    # Far above its mean, a count is certain to be under.
    count, part, each = np.broadcast_arrays(count, part, means)
    under, near = np.ones_like(each), count < means + 12 * np.sqrt(means) + 12
    count, part, each = count[near], part[near], each[near]
    at_count = np.exp(xlogy(count, each) - each - gammaln(count + 1))
    under[near] = np.clip(pdtr(count, each) - (1 - part) * at_count, 0, 1)
    mass = np.diff(np.prod(under ** rivals.answers[..., None], axis=0), axis=1)
    middle, step = (x[:, 1:] + x[:, :-1]) / 2, x[:, 1] - x[:, 0]
    mean = np.sum(mass * middle, axis=1)
    variance = np.sum(mass * (middle - mean[:, None]) ** 2, axis=1) - (step**2 + 1) / 12
    excess = mean - 0.5 - lead * votes
    variance -= (lead + excess / (2 * votes)) ** 2 * votes
    return np.array([excess / np.sqrt(votes), np.maximum(variance, 0) / votes])


__getattr__ = former_names(__name__)
