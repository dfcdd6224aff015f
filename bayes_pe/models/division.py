"""The posterior of how right votes divide, where examples have several right answers.

The likelihood has two factors: the main model's, and that of the right votes' two leading counts
given their number. The second is a mixture of shapes at each knot, in each group. Its weights are
drawn by the weighted likelihood bootstrap, about a prior of a few examples like all the others.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.keyed import distinct
from bayes_pe.answers.rule import Rule
from bayes_pe.models.divided import KNOTS, Divided, Opposition, hats, right_shapes
from bayes_pe.models.flexible.observations import leaders
from bayes_pe.models.rivals import EXACT
from bayes_pe.votes.subsample import log_choose
from bayes_pe.votes.tally import Tally

#: The examples that the prior is worth at each knot.
_PRIOR = 3
#: The distinct draws, and the steps of EM that each takes.
_DRAWS, _STEPS = 250, 40
#: Shares of right votes are rounded to this many steps, and examples' leads to this many.
_SHARES, _LEADS = 16, 5


class Division:
    """Draws of the mix of shapes, and what they make of a model's forecasts.

    Attributes
    ----------
    weights : ndarray, (draw, group, knot, shape)
        They are a few draws, which `picks` spreads over the main model's.
    """

    def __init__(self, tally: Tally, draws: int, rng: np.random.Generator) -> None:
        patterns, right = tally.patterns, tally.right_votes
        self._answers, self._worth = right.shape[1], tally.effective_patterns
        self.shapes, self._group = right_shapes(self._answers), tally.group[patterns.cell]
        cast = tally.n[patterns.cell] - patterns.abstained
        self._shares = (right.sum(axis=1) + 0.5) / (cast + 1)
        rounded = np.round(self._shares * _SHARES).astype(int)
        rows, place = distinct(np.column_stack([self._group, rounded, leaders(right)]))
        likelihood = self.shapes.likelihood(*rows[:, 2:].T) + 1e-200
        likelihood[rows[:, 2] < 2] = 1
        self._likelihood = likelihood[place]
        # Under two right votes show no shape.
        worth = np.bincount(place, self._worth) * (rows[:, 2] > 1)

        # Before any votes, half of the examples have all their right votes on one answer.
        shapes = len(self.shapes.lead)
        vague = np.append(np.full(shapes - 1, 0.5 / (shapes - 1)), 0.5)
        overall = _mixture(likelihood, np.ones((len(rows), 1)), worth[None], vague[None, None])
        each = []
        for group in range(tally.n_groups):
            own = rows[:, 0] == group
            counts = rng.standard_gamma(worth[own], (_DRAWS, own.sum()))
            prior = rng.standard_gamma(_PRIOR * overall[0], (_DRAWS, len(KNOTS), shapes)) + 1e-9
            each.append(_mixture(likelihood[own], hats(rows[own, 1] / _SHARES), counts, prior))
        self.weights, self.picks = np.stack(each, axis=1), rng.integers(_DRAWS, size=draws)
        totals = tally.by_group(tally.weight)
        self._mean = np.average(self.weights.mean(axis=0), axis=0, weights=totals)
        wrong = self._worth @ patterns.wrong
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
        prior = hats(self._shares)[:, None] @ self.weights.mean(axis=0)[self._group]
        chances = prior[:, 0] * self._likelihood
        chances /= chances.sum(axis=1, keepdims=True)
        steps = np.round(chances @ self.shapes.lead * 2 * _LEADS)
        result = modelled(rule).copy()
        for step in np.unique(steps):
            own = steps == step
            weights = np.average(chances[own], axis=0, weights=self._worth[own] + 1e-300)
            result[own] = modelled(self._rule(rule, np.tile(weights, len(KNOTS))))[own]
        return np.asarray(result.clip(0, 1))

    def draw_shapes(
        self, group: int, shares: NDArray[Any], rng: np.random.Generator
    ) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """A shape for each share of right votes, and each draw's weight of it over their mean."""
        knots, weights = hats(shares), self.weights[:, group]
        mean = knots @ weights.mean(axis=0)
        # Evenly spaced, so that neighbouring types cover the shapes between them.
        spaced = (rng.random() + np.arange(len(shares)) * (np.sqrt(5) - 1) / 2) % 1
        shapes = np.sum(mean.cumsum(axis=1)[:, :-1] < spaced[:, None], axis=1)
        drawn = np.einsum("tk,dkt->dt", knots, weights[..., shapes])
        return shapes, (drawn / drawn.mean(axis=0))[self.picks]

    def _rule(self, rule: Rule, weights: NDArray[Any]) -> Divided:
        return Divided(**vars(rule), answers=self._answers, weights=tuple(weights.ravel()))

    def _relative_loss_at(self, rule: Rule, size: int) -> NDArray[np.float64]:
        """Each (draw, group)'s loss over that of the mean weights, on examples like the pilot's."""
        right, shares = np.arange(size + 1), self._shares[:, None]
        log_order = right * np.log(shares) + (size - right) * np.log1p(-shares)
        chances = np.exp(log_choose(size, right) + log_order) * self._worth[:, None]
        mass = np.zeros((self.weights.shape[1], size + 1))
        np.add.at(mass, self._group, chances)
        against = Opposition(rule, lead=self._lead)
        lost = self.shapes.lost(rule, right, size - right, against)[..., 0].clip(min=0)
        stakes = np.einsum("gr,rk,rs->gks", mass, hats(right / size), lost) + 1e-200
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
