"""Groups or classes that the main fit merged, told apart without changing its answer."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from bayes_pe.answers.rule import Rule
from bayes_pe.forecast.corrections import probit
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.predictors.predictor import Predictor
from bayes_pe.notes import Note
from bayes_pe.votes.mistakes import Mistakes
from bayes_pe.votes.table import Votes

#: Every part moves a little, so that any sum can be met.
_LEAST_SLOPE = 0.2


class Refined(Predictor):
    """Draws of P(parts | whole) · P(whole): the `fine` predictor's parts, the `coarse` one's whole.

    By Matheron's rule, a draw of normal variables becomes a draw given their sum when each moves
    along its regression on that sum until the sum is met. That is done on the probit scale. So
    the parts of every draw add up to the coarse draw, and recall, cost and accuracy agree.

    The parts' shares cannot move in that way, so draws are first paired by their rank at the
    pilot's size: a coarse draw that is high gets the shares that would make it so.
    """

    def __init__(self, coarse: Predictor, fine: Predictor) -> None:
        super().__init__(fine.posterior)
        self.coarse, self.fine = coarse, fine
        self.largest, self.observed_until = fine.largest, fine.observed_until
        self.member_uncertainty, self.varies = fine.member_uncertainty, fine.varies
        self._whole_of = coarse.tally.groups_of(fine.tally)
        self._belongs = np.eye(coarse.tally.n_groups)[self._whole_of]
        self._within = fine.shares / (fine.shares @ self._belongs + 1e-300)[:, self._whole_of]
        at_pilot = np.array([fine.observed_until]), Rule()
        order = self._summed(fine.by_group(*at_pilot))[..., 0].argsort(axis=0)
        ranks = coarse.by_group(*at_pilot)[..., 0].argsort(axis=0).argsort(axis=0)
        self._paired = (
            np.take_along_axis(order, ranks, 0)[:, self._whole_of],
            np.arange(len(self._whole_of)),
        )
        self._within = self._within[self._paired]

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        return np.asarray(self.coarse.shares[:, self._whole_of] * self._within)

    def scored(self, rule: Rule) -> Rule:
        return self.fine.scored(rule)

    def of_patterns(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        return self.fine.of_patterns(sizes, rule)

    def posterior_for(self, rule: Rule) -> Posterior:
        return self.fine.posterior_for(rule)

    def pattern_of(self, votes: Votes) -> NDArray[np.intp]:
        return self.fine.pattern_of(votes)

    @property
    def pattern_groups(self) -> NDArray[Any]:
        return self.fine.pattern_groups

    def mistakes(self, sizes: NDArray[Any], rule: Rule) -> Mistakes:
        return self.fine.mistakes(sizes, rule)

    def notes(self, sizes: NDArray[Any]) -> list[Note]:
        return self.fine.notes(sizes)

    def total_variance(self, moves: NDArray[Any], explained: Any, variance: Any) -> Any:
        return self.fine.total_variance(moves, explained, variance)

    def _moves(self, sizes: NDArray[Any], rule: Rule, weights: NDArray[Any]) -> NDArray[Any]:
        return self.fine._moves(sizes, rule, weights)

    def _accuracy(self, sizes: NDArray[Any], rule: Rule, members: bool) -> NDArray[np.float64]:
        # A threshold needs the classes, so the two meet at the even cut, and it moves with that.
        even = rule if rule.threshold is None else replace(rule, vote="majority", threshold=None)
        goal = probit(self.coarse.by_group(sizes, even, members))
        z = probit(self.fine.by_group(sizes, even, members)[self._paired])
        whole = probit(self._summed(ndtr(z)))
        whole = (whole - whole.mean(axis=0))[:, self._whole_of]
        slope = np.maximum(np.mean(z * whole, axis=0) / (whole.var(axis=0) + 1e-300), _LEAST_SLOPE)
        # The sum rises with the shift, so halving finds it.
        shift, stride = np.zeros(goal.shape), 128.0
        for _ in range(38):
            over = self._summed(ndtr(z + slope * shift[:, self._whole_of])) > ndtr(goal)
            shift += np.where(over, -1, 1) * (stride := stride / 2)
        own = probit(self.fine.by_group(sizes, rule, members)[self._paired])
        return np.asarray(ndtr(own + slope * shift[:, self._whole_of]))

    def _summed(self, accuracy: NDArray[Any]) -> NDArray[np.float64]:
        """(draw, coarse group, size) from (draw, fine group, size)."""
        return np.asarray(self._belongs.T @ (accuracy * self._within[..., None]))
