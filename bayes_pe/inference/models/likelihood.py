"""The flexible model's likelihood and its gradient, in NumPy.

An example's hit rate picks one of the two knots beside it, and the knot picks its other traits. So

    P(example) = Σ_knot P(its count, knot) · P(its abstentions | knot) · P(its wrong answers | knot)

and each factor is a fixed table times the weights of its own trait.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.inference.models.population import Ladder, TiltedBeta, by_level
from bayes_pe.votes.keyed import distinct

#: No example is quite impossible, which keeps every logarithm finite.
FLOOR = 1e-40


@dataclass(frozen=True, eq=False)
class Factor:
    """One factor of each row's probability.

    Attributes
    ----------
    table : ndarray, (group, key, level)
        The probability of each distinct outcome at each level. Short groups are padded.
    index : ndarray, (row,)
        Each row's place among the (group, key).
    """

    table: NDArray[np.float64]
    index: NDArray[np.intp]

    @classmethod
    def of(cls, keys: NDArray[Any], chances: Callable[..., NDArray[Any]]) -> "Factor":
        """From rows of (group, outcome...), and ``chances(group, *outcomes)`` by level."""
        keys, place = distinct(keys)
        starts = np.searchsorted(keys[:, 0], np.arange(keys[-1, 0] + 1))
        parts = [chances(g, *own[:, 1:].T) for g, own in enumerate(np.split(keys, starts[1:]))]
        table = np.ones((len(parts), max(map(len, parts)), parts[0].shape[1]))
        for own, part in zip(table, parts, strict=True):
            own[: len(part)] = part + FLOOR
        slot = keys[:, 0] * table.shape[1] + np.arange(len(keys)) - starts[keys[:, 0]]
        return cls(table, slot[place])

    def scatter(self) -> Any:
        """The matrix that adds up the rows of each (group, key)."""
        shape = self.table.shape[0] * self.table.shape[1], len(self.index)
        matrix = sparse.csr_array((np.ones(shape[1]), (self.index, np.arange(shape[1]))), shape)
        return matrix.toarray() if shape[0] * shape[1] < 5000 else matrix


class Likelihood:
    """Log-likelihood and gradient at coordinates given as (group, coordinate, point).

    Parameters
    ----------
    hats : ndarray, (node, knot)
        The chance that a hit rate picks each knot.
    traits : sequence of (Factor, ladders)
        A trait's levels are those of its one ladder, or all pairs from its two.
    """

    def __init__(
        self,
        hit_rates: TiltedBeta,
        counts: Factor,
        hats: NDArray[Any],
        traits: Sequence[tuple[Factor, Sequence[Ladder]]],
        effective: NDArray[Any],
    ) -> None:
        self.hit_rates, self.counts, self.traits, self.effective = (
            hit_rates,
            counts,
            traits,
            effective,
        )
        self.hats, (groups, _, nodes) = hats, counts.table.shape
        self._by_knot = (counts.table[:, :, None] * hats.T).reshape(groups, -1, nodes)
        self._scatters = [factor.scatter() for factor in (counts, *(f for f, _ in traits))]
        self._of_cells = (self._scatters[0] @ effective).reshape(groups, -1, 1)
        self._of_groups = self._of_cells.sum(axis=1, keepdims=True)
        self._width = hit_rates.terms.shape[2]

    def __call__(self, x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        w, kept = self.hit_rates.weights(x[:, : self._width])
        chances = self._by_knot @ w
        if self.traits:
            value, slope, others = self._with_traits(x, chances)
        else:
            value = self._of_cells.ravel() @ np.log(chances).reshape(-1, x.shape[2])
            slope, others = self._of_cells / chances, []
        # By each log-weight: the examples attributed to it, less those expected there.
        surplus = by_level(self._by_knot.mT, slope)
        surplus -= self._of_groups
        surplus *= w
        gradient = self.hit_rates.pull_back(surplus, kept)
        return value, np.concatenate([gradient, *others], axis=1) if others else gradient

    def at(self, x: NDArray[Any], w: NDArray[Any]) -> NDArray[np.float64]:
        """The log-likelihood with other weights `w` of the hit rates."""
        return np.asarray(self._with_traits(x, self._by_knot @ w)[0])

    def _with_traits(self, x: NDArray[Any], chances: NDArray[Any]) -> tuple[Any, Any, list[Any]]:
        """The value, its slope by `chances`, and the gradient by each ladder's coordinates."""
        (groups, _, points), knots, start = x.shape, self.hats.shape[1], self._width
        factors, states = [chances.reshape(-1, knots * points)], []
        product = factors[0][self.counts.index]
        for factor, ladders in self.traits:
            found = []
            for ladder in ladders:
                found.append(ladder.weights(x[:, start : (start := start + ladder.width)]))
            w = found[0] if len(found) == 1 else found[0][:, :, None] * found[1][:, None]
            factors.append(
                (factor.table @ w.reshape(groups, -1, knots * points)).reshape(-1, knots * points)
            )
            product *= factors[-1][factor.index]
            states.append((w, found))
        by_knot = product.reshape(-1, knots, points)
        total = np.einsum("rkp->rp", by_knot)
        by_knot *= (self.effective[:, None] / total)[:, None]
        shares = [scatter @ product for scatter in self._scatters]
        at_knot = shares[0].reshape(groups, -1, knots * points).sum(axis=1, keepdims=True)

        gradients = []
        cases = zip(self.traits, states, shares[1:], factors[1:], strict=True)
        for (factor, ladders), (w, found), share, own in cases:
            slope = factor.table.mT @ (share / own).reshape(groups, -1, knots * points)
            seen = w * slope.reshape(w.shape)
            margins = [seen] if len(found) == 1 else [seen.sum(axis=2), seen.sum(axis=1)]
            for ladder, margin, weights in zip(ladders, margins, found, strict=True):
                gradients.append(ladder.pull_back(margin - at_knot * weights))
        slope = (shares[0] / factors[0]).reshape(chances.shape)
        return self.effective @ np.log(total), slope, gradients
