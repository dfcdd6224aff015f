"""What a model's draws predict of new votes."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from bayes_pe.answers.rule import Rule
from bayes_pe.engines.sample import Draws
from bayes_pe.models.contract import Model, UrnModel, as_cells
from bayes_pe.models.wins import credit_by_count
from bayes_pe.urn import clip_psi
from bayes_pe.votes.subsample import log_choose
from bayes_pe.votes.tally import Tally


class Predictive:
    """The predictive distribution of any `Model`, from the methods of its public contract."""

    def __init__(self, model: Model, draws: Draws, tally: Tally) -> None:
        self.model, self.draws, self.tally = model, draws, tally

    def of_new_members(self) -> Self:
        """For fresh members and not the pilot's own, where the model draws them."""
        return type(self)(self.model, self.model.of_new_members(self.draws), self.tally)

    def log_prob(self, group: Any, n: Any, k: Any) -> NDArray[np.float64]:
        """log P(k right of n) as (draw, cell). The arguments broadcast to one axis of cells."""
        return self.model.log_prob(self.draws, *as_cells(group, n, k))

    def accuracy(self, sizes: NDArray[Any], rule: Rule, cuts: NDArray[Any]) -> NDArray[np.float64]:
        """As `Model.accuracy`."""
        return self.model.accuracy(self.draws, sizes, rule, cuts)

    def example_accuracy(
        self, sizes: NDArray[Any], rule: Rule, cuts: NDArray[Any]
    ) -> NDArray[np.float64]:
        """The chance that fresh members vote each pattern of the tally right, as (pattern, size).

        Votes are exchangeable, so an example's n votes and `size` more are a random split of
        n + size.
        """
        tally = self.tally
        result = np.empty((len(tally.cells), len(sizes)))
        for group, n in np.unique(tally.cells[:, :2], axis=0):
            cells = np.flatnonzero((tally.group == group) & (tally.n == n))
            k = tally.k[cells, None]
            for column, size in enumerate(sizes):
                total, more = np.arange(n + size + 1), np.arange(size + 1)
                log_prob = self.log_prob(group, n + size, total)
                log_prob = logsumexp(log_prob, axis=0) - log_choose(n + size, total)
                chances = softmax(log_prob[k + more] + log_choose(size, more), axis=1)
                result[cells, column] = chances @ credit_by_count(rule, size, cuts[group])
        return result[tally.patterns.cell]

    def any_right(self, group: int, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """pass@n in one group, as (draw, size)."""
        return np.asarray(-np.expm1(self.log_prob(group, sizes, 0)))

    def clipped(self, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """The share of draws in which some group's ψ had to be raised to the bound at each size."""
        if not isinstance(self.model, UrnModel):
            return np.zeros(len(sizes))
        p, psi = (value.reshape(len(value), -1, 1) for value in self.model.urn(self.draws))
        return np.asarray(np.any(clip_psi(p, psi, sizes) > psi, axis=1).mean(axis=0))

    def group_shares(self) -> NDArray[np.float64] | None:
        """Each group's share of all examples as (draw, group), if the graph draws them."""
        return None

    def summaries(self, update: Callable[[NDArray[Any]], NDArray[Any]]) -> Draws:
        """The variables that are means over examples, after an `update` of each group's mean."""
        return {}
