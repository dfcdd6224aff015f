"""Vote splitting: what a vote loses where its right votes divide among several answers.

The models count the votes for any right answer, as if they pooled. In the election only their
leader stands against the wrong answers. Right votes take the same shapes as wrong ones do.

The likelihood has two factors: the main model's, and that of the right votes' two leading counts
given their number. The second is a mixture of shapes at each knot, in each group. Its weights are
drawn by the weighted likelihood bootstrap, about a prior of a few examples like all the others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from bayes_pe.answers.keyed import distinct
from bayes_pe.answers.rule import Rule
from bayes_pe.models.hit_rates import HitRates, hats
from bayes_pe.models.rivals import EXACT, RivalShapes, leaders, rivals_among
from bayes_pe.votes.subsample import log_choose
from bayes_pe.votes.tally import Tally

#: The shares of right votes at which the mix of shapes is free; it is interpolated between them.
KNOTS = np.array([0.2, 0.5, 0.75, 1.0])
#: Up to this many votes, the right ones are summed over; past it, their number is taken as normal.
_SUMMED = 128
#: The most leads that are told apart.
_LEADS = 13
#: The examples that the prior is worth at each knot.
_PRIOR = 3
#: The distinct draws, and the steps of EM that each takes.
_DRAWS, _STEPS = 250, 40
#: Shares of right votes are rounded to this many steps, and examples' leads to this many.
_SHARE_STEPS, _LEAD_STEPS = 16, 5


class RightShapes:
    """Some of the shapes that this many right answers can take. In the last, one has every vote.

    Attributes
    ----------
    answers, shares : ndarray, (3, shape)
        As in `RivalShapes`.
    """

    def __init__(self, answers: int) -> None:
        self._all = rivals_among(answers)
        leads, packings = self._all.shape
        kept = np.linspace(0, leads - 1, min(leads, _LEADS)).round().astype(int)
        both_ends = np.add.outer(kept[:-1] * packings, np.unique([0, packings - 1]))
        self._kept = np.append(both_ends, leads * packings - 1)
        self.answers, self.shares = (
            self._all.answers[:, self._kept],
            self._all.shares[:, self._kept],
        )
        self.lead, self._second = self.shares[:2]

    def by_answer(self) -> NDArray[np.float64]:
        """Each answer's share of the right votes, as (shape, answer)."""
        return np.array(list(map(np.repeat, self.shares.T, self.answers.T)))

    def likelihood(self, right: Any, first: Any, second: Any) -> NDArray[np.float64]:
        """P(the two leading answers get `first` and `second` of `right` votes): (row, shape)."""
        return self._all.top_two(right, first, second)[:, self._kept]

    def lost(
        self, rule: Rule, right: NDArray[Any], wrong: NDArray[Any], against: "WrongVotes"
    ) -> NDArray[np.float64]:
        """Credit less than if the votes pooled, as (row, shape of right votes, shape of wrong)."""
        few = right <= EXACT
        credit = np.empty((len(right), len(self.lead), against.shapes))
        credit[few] = self._summed(right[few], wrong[few], against)
        if not few.all():
            credit[~few] = self.normal(rule, right[~few], wrong[~few], against)
        return np.asarray(credit[:, -1:] - credit)

    def normal(
        self, rule: Rule, right: Any, wrong: Any, against: "WrongVotes", variance: Any = 0.0
    ) -> NDArray[np.float64]:
        """The credit of many votes, where `variance` is that of the number that are right."""
        mean, own = (part[:, self._kept, None] for part in self._all.leader(right))
        bar, of_bar, slope = against.bar(right, wrong)
        ahead = mean - 0.5 + rule.tie_credit - bar[:, None]
        variance = np.reshape(variance, (-1, 1, 1)) * (self.lead[:, None] + slope) ** 2
        credit = ndtr(ahead / np.sqrt(own + of_bar[:, None] + variance))
        if rule.ties == "wrong" and not rule.by_share:
            # The two leading right answers may be level.
            spread = (right[:, None] + 1) * (self.lead + self._second)
            gap = right[:, None] * (self.lead - self._second)
            level = np.exp(-(gap**2) / spread / 2) / np.sqrt(2 * np.pi * spread)
            credit *= 1 - (level * (self._second > 0))[..., None]
        return np.asarray(credit)

    def _summed(self, right: Any, wrong: Any, against: "WrongVotes") -> NDArray[np.float64]:
        """The credit of few right votes, over every number that their leader can have."""
        chances = self._leading[right]
        row, first, shared = np.nonzero(chances.any(axis=-1))
        # More than two answers seldom share a lead of more than one vote.
        sharing = np.where(shared, np.where(first == 1, right[row], 2), 1)
        earned = against.credit(first, right[row], wrong[row], sharing)
        table = np.zeros((len(right), 2 * (EXACT + 1), earned.shape[1]))
        table[row, 2 * first + shared] = earned
        return np.asarray(chances.reshape(*table.shape[:2], len(self.lead)).mT @ table)

    @cached_property
    def _leading(self) -> NDArray[np.float64]:
        """By (right votes, their leader's, whether it shares the lead, shape)."""
        right, first, second = np.indices([EXACT + 1] * 3).reshape(3, -1)
        possible = (first > 0) & (second <= first) & (first + second <= right)
        right, first, second = right[possible], first[possible], second[possible]
        chances = np.zeros((EXACT + 1, EXACT + 1, 2, len(self.lead)))
        place = right, first, (second == first).astype(int)
        np.add.at(chances, place, self.likelihood(right, first, second))
        return chances


@cache
def right_shapes(answers: int) -> RightShapes:
    return RightShapes(answers)


@dataclass(frozen=True)
class WrongVotes:
    """The wrong votes: in every shape of `rivals`, or else one answer with a `lead` share."""

    rule: Rule
    cut: Any = 0.5
    rivals: RivalShapes | None = None
    lead: float = 1.0

    @property
    def shapes(self) -> int:
        return 1 if self.rivals is None else self.rivals.shares.shape[1]

    def credit(self, first: Any, right: Any, wrong: Any, sharing: Any) -> NDArray[np.float64]:
        """What `sharing` right answers with `first` votes each earn, as (row, shape)."""
        rule, rivals = self.rule, self.rivals
        if rivals is None:
            others, rival = right + wrong - first, np.ceil(self.lead * wrong)
            return rule.credit(first, others, 0, rival, 1, self.cut, sharing)[:, None]
        ahead, sharing = rivals.credit(first, wrong, False), sharing[:, None]
        if rule.ties == "wrong":
            return np.asarray(ahead * (sharing == 1))
        level = np.maximum(rivals.credit(first + 1, wrong, False) - ahead, 1e-300)
        # A tie with t wrong answers earns 1/(1 + t) for one right answer, and s/(s + t) for s.
        alone = np.clip((rivals.credit(first, wrong, True) - ahead) / level, 0, 1)
        return np.asarray(ahead + level * sharing * alone / (1 + (sharing - 1) * alone))

    def bar(self, right: Any, wrong: Any) -> tuple[NDArray[Any], NDArray[Any], Any]:
        """As `RivalShapes.leader`, for the count to beat; and its fall with each right vote."""
        if self.rivals is not None:
            return *self.rivals.leader(wrong), self.rivals.shares[0]
        fixed = np.zeros((len(wrong), 1))
        if self.rule.by_share:
            return fixed + self.cut * (right + wrong)[:, None] + 0.5, fixed, 0
        return fixed + self.lead * wrong[:, None] + 0.5, fixed, self.lead


@dataclass(frozen=True)
class SplitRule(Rule):
    """A rule whose `credit` is the expected one, when the right votes divide.

    Attributes
    ----------
    weights : tuple of float
        The chance of each of the shapes of this many right `answers`, knot by knot.
    """

    answers: int = 2
    weights: tuple[float, ...] = ()

    @property
    def pooled(self) -> Rule:
        return Rule(self.vote, self.ties, self.abstain, self.threshold, self.positive)

    def credit(
        self,
        right: Any,
        wrong: Any,
        abstained: Any,
        rival: Any,
        tied: Any,
        cut: Any = 0.5,
        sharing: Any = 1,
    ) -> NDArray[np.float64]:
        """For the counts that a model gives: all the votes are cast, and one answer is wrong."""
        pooled, shares = self.pooled, (right + 0.5) / (right + wrong + 1)
        lost = right_shapes(self.answers).lost(pooled, right, wrong, WrongVotes(pooled, cut))
        credit = pooled.credit(right, wrong, abstained, rival, tied, cut)
        return np.asarray(np.clip(credit - self._mean(lost, shares)[:, 0], 0, 1))

    def lost(
        self,
        grid: HitRates,
        group: int,
        rivals: RivalShapes | None,
        size: int,
        cut: float,
        cast: float,
    ) -> NDArray[np.float64]:
        """What `size` votes earn less than if they pooled, as (hit rate, shape of rivals)."""
        pooled, shapes = self.pooled, right_shapes(self.answers)
        against = WrongVotes(pooled, cut, rivals)
        if size <= _SUMMED:
            right = np.arange(size + 1)
            by_knot = np.tensordot(
                self._weights, shapes.lost(pooled, right, size - right, against), (1, 1)
            )
            lost = grid.pmf(group, size, right[:, None], cast).T @ by_knot
            return np.asarray(np.einsum("nk,knw->nw", hats(grid.rates, KNOTS), lost))
        mean, variance = size * grid.rates * cast, grid.variance(group, size, cast)
        credit = shapes.normal(pooled, mean, size - mean, against, variance)
        return np.asarray(self._mean(credit[:, -1:] - credit, grid.rates) * (mean > 0)[:, None])

    @property
    def _weights(self) -> NDArray[np.float64]:
        return np.reshape(self.weights, (len(KNOTS), -1))

    def _mean(self, table: NDArray[Any], shares: NDArray[Any]) -> NDArray[np.float64]:
        """Over the shapes of right votes, which are the second axis."""
        weights = hats(shares, KNOTS) @ self._weights
        return np.asarray((weights[:, None] @ table)[:, 0])


class VoteSplitting:
    """Draws of the mix of shapes, and what they make of a model's forecasts.

    Attributes
    ----------
    weights : ndarray, (draw, group, knot, shape)
        They are a few draws, which `picks` spreads over the main model's.
    """

    def __init__(self, tally: Tally, draws: int, rng: np.random.Generator) -> None:
        patterns, right = tally.patterns, tally.right_votes
        self._answers, self._effective = right.shape[1], tally.effective_patterns
        self.shapes, self._group = right_shapes(self._answers), tally.group[patterns.cell]
        cast = tally.n[patterns.cell] - patterns.abstained
        self._shares = (right.sum(axis=1) + 0.5) / (cast + 1)
        rounded = np.round(self._shares * _SHARE_STEPS).astype(int)
        rows, place = distinct(np.column_stack([self._group, rounded, leaders(right)]))
        likelihood = self.shapes.likelihood(*rows[:, 2:].T) + 1e-200
        likelihood[rows[:, 2] < 2] = 1
        self._likelihood = likelihood[place]
        # Under two right votes show no shape.
        effective = np.bincount(place, self._effective) * (rows[:, 2] > 1)

        # Before any votes, half of the examples have all their right votes on one answer.
        shapes = len(self.shapes.lead)
        vague = np.append(np.full(shapes - 1, 0.5 / (shapes - 1)), 0.5)
        overall = _mixture(likelihood, np.ones((len(rows), 1)), effective[None], vague[None, None])
        each = []
        for group in range(tally.n_groups):
            own = rows[:, 0] == group
            knots = hats(rows[own, 1] / _SHARE_STEPS, KNOTS)
            counts = rng.standard_gamma(effective[own], (_DRAWS, own.sum()))
            prior = rng.standard_gamma(_PRIOR * overall[0], (_DRAWS, len(KNOTS), shapes)) + 1e-9
            each.append(_mixture(likelihood[own], knots, counts, prior))
        self.weights, self.picks = np.stack(each, axis=1), rng.integers(_DRAWS, size=draws)
        totals = tally.by_group(tally.weight)
        self._mean = np.average(self.weights.mean(axis=0), axis=0, weights=totals)
        wrong = self._effective @ patterns.wrong
        self._lead = wrong[0] / wrong.sum() if wrong.any() else 1.0
        self._relative_loss = cache(self._relative_loss_at)

    def accuracy(
        self, modelled: Callable[[Rule], NDArray[Any]], sizes: NDArray[Any], rule: Rule
    ) -> NDArray[np.float64]:
        """As (draw, group, size), from what the main model gives under a rule.

        The loss is linear in the weights, and in the main model's. So it is worked out at the mean
        weights in each of that model's draws, and scaled by what a draw of the weights does to it.
        """
        pooled = modelled(rule)
        lost = pooled - modelled(self._rule(rule, self._mean))
        relative = np.stack([self._relative_loss(rule, min(n, EXACT)) for n in sizes], axis=-1)
        return np.asarray(np.clip(pooled - lost * relative[np.resize(self.picks, len(lost))], 0, 1))

    def of_patterns(self, modelled: Callable[[Rule], NDArray[Any]], rule: Rule) -> NDArray[Any]:
        """As (pattern, size). Patterns whose own votes point to a like lead share their shapes."""
        prior = hats(self._shares, KNOTS)[:, None] @ self.weights.mean(axis=0)[self._group]
        chances = prior[:, 0] * self._likelihood
        chances /= chances.sum(axis=1, keepdims=True)
        steps = np.round(chances @ self.shapes.lead * 2 * _LEAD_STEPS)
        result = modelled(rule).copy()
        for step in np.unique(steps):
            own = steps == step
            weights = np.average(chances[own], axis=0, weights=self._effective[own] + 1e-300)
            result[own] = modelled(self._rule(rule, np.tile(weights, len(KNOTS))))[own]
        return np.asarray(result.clip(0, 1))

    def draw_shapes(
        self, group: int, shares: NDArray[Any], rng: np.random.Generator
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """A shape for each share of right votes, and each draw's weight of it over their mean."""
        knots, weights = hats(shares, KNOTS), self.weights[:, group]
        mean = knots @ weights.mean(axis=0)
        # Evenly spaced, so that neighbouring types cover the shapes between them.
        spaced = (rng.random() + np.arange(len(shares)) * (np.sqrt(5) - 1) / 2) % 1
        shapes = np.sum(mean.cumsum(axis=1)[:, :-1] < spaced[:, None], axis=1)
        drawn = np.einsum("tk,dkt->dt", knots, weights[..., shapes])
        return shapes, (drawn / drawn.mean(axis=0))[self.picks]

    def _rule(self, rule: Rule, weights: NDArray[Any]) -> SplitRule:
        return SplitRule(**vars(rule), answers=self._answers, weights=tuple(weights.ravel()))

    def _relative_loss_at(self, rule: Rule, size: int) -> NDArray[np.float64]:
        """Each (draw, group)'s loss over that of the mean weights, on examples like the pilot's."""
        right, shares = np.arange(size + 1), self._shares[:, None]
        log_order = right * np.log(shares) + (size - right) * np.log1p(-shares)
        chances = np.exp(log_choose(size, right) + log_order) * self._effective[:, None]
        mass = np.zeros((self.weights.shape[1], size + 1))
        np.add.at(mass, self._group, chances)
        against = WrongVotes(rule, lead=self._lead)
        lost = self.shapes.lost(rule, right, size - right, against)[..., 0].clip(min=0)
        stakes = np.einsum("gr,rk,rs->gks", mass, hats(right / size, KNOTS), lost) + 1e-200
        drawn = np.sum(self.weights * stakes, axis=(2, 3))
        return np.asarray(drawn / np.sum(self._mean * stakes, axis=(1, 2)))


def _mixture(
    likelihood: NDArray[Any], knots: NDArray[Any], counts: NDArray[Any], prior: NDArray[Any]
) -> NDArray[np.float64]:
    """Weights as (draw, knot, shape) by EM, from each draw's counts of the rows and its prior's."""
    joint = (knots[..., None] * likelihood[:, None]).reshape(len(knots), -1)
    weights = prior + prior.mean(axis=0)
    for _ in range(_STEPS):
        weights = weights / weights.sum(axis=2, keepdims=True)
        chances = weights.reshape(len(weights), -1) @ joint.T
        weights = prior + weights * ((counts / chances) @ joint).reshape(weights.shape)
    return np.asarray(weights / weights.sum(axis=2, keepdims=True))
