"""The flexible model's likelihood and its gradient, in NumPy.

An example's hit rate picks one of the two knots beside it, and the knot picks its other traits. So

    P(example) = Σ_knot P(its count, knot) · P(its abstentions | knot) · P(its wrong answers | knot)

and each factor is a fixed table times the weights of its own trait.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.answers.keyed import distinct
from bayes_pe.models.flexible.population import Ladder, TiltedBeta, by_level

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


class _Trait(NamedTuple):
    """The weights of each of its ladders, and its factor as (group × key, knot × point)."""

    weights: list[NDArray[np.float64]]
    chances: NDArray[np.float64]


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
        self.hit_rates, self.counts = hit_rates, counts
        self.traits, self.effective = traits, effective
        self.hats, (groups, _, nodes) = hats, counts.table.shape
        self._by_knot = (counts.table[:, :, None] * hats.T).reshape(groups, -1, nodes)
        self._scatters = [factor.scatter() for factor in (counts, *(f for f, _ in traits))]
        self.cell_worth = (self._scatters[0] @ effective).reshape(groups, -1, 1)
        self._of_groups = self.cell_worth.sum(axis=1, keepdims=True)
        self._width = hit_rates.terms.shape[2]

    def __call__(self, x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        w, kept = self.hit_rates.weights(x[:, : self._width])
        chances = self._by_knot @ w
        if self.traits:
            value, slope, others = self._with_traits(x, chances)
        else:
            value = self.cell_worth.ravel() @ np.log(chances).reshape(-1, x.shape[2])
            slope, others = self.cell_worth / chances, []
        # By each log-weight: the examples attributed to it, less those expected there.
        surplus = by_level(self._by_knot.mT, slope)
        surplus -= self._of_groups
        surplus *= w
        gradient = self.hit_rates.pull_back(surplus, kept)
        return value, np.concatenate([gradient, *others], axis=1) if others else gradient

    def _of_traits(self, x: NDArray[Any]) -> list[_Trait]:
        traits, start = [], self._width
        for factor, ladders in self.traits:
            found = [one.weights(x[:, start : (start := start + one.width)]) for one in ladders]
            w = found[0] if len(found) == 1 else found[0][:, :, None] * found[1][:, None]
            chances = factor.table @ w.reshape(len(x), -1, w.shape[-1])
            traits.append(_Trait(found, chances.reshape(-1, w.shape[-1])))
        return traits

    def _by_row(self, chances: NDArray[Any], traits: list[_Trait]) -> NDArray[np.float64]:
        """Each row's probability jointly with each knot, as (row, knot × point)."""
        columns = self.hats.shape[1] * chances.shape[2]
        product = chances.reshape(-1, columns).take(self.counts.index, axis=0)
        for (factor, _), trait in zip(self.traits, traits, strict=True):
            product *= trait.chances.take(factor.index, axis=0)
        return product

    def _with_traits(self, x: NDArray[Any], chances: NDArray[Any]) -> tuple[Any, Any, list[Any]]:
        """The value, its slope by `chances`, and the gradient by each ladder's coordinates."""
        (groups, _, points), traits = x.shape, self._of_traits(x)
        product = self._by_row(chances, traits)
        by_knot, columns = product.reshape(len(product), -1, points), product.shape[1]
        total = np.einsum("rkp->rp", by_knot)
        by_knot *= (self.effective[:, None] / total)[:, None]
        of_counts, *shares = (scatter @ product for scatter in self._scatters)
        at_knot = np.add.reduce(of_counts.reshape(groups, -1, columns), 1, keepdims=True)

        gradients = []
        for (factor, ladders), trait, share in zip(self.traits, traits, shares, strict=True):
            slopes = [factor.table.mT @ (share / trait.chances).reshape(groups, -1, columns)]
            if len(ladders) == 2:
                pairs = slopes[0].reshape(groups, ladders[0].levels, -1, columns)
                slopes = [
                    np.einsum("gabc,gbc->gac", pairs, trait.weights[1]),
                    np.einsum("gabc,gac->gbc", pairs, trait.weights[0]),
                ]
            for ladder, slope, weights in zip(ladders, slopes, trait.weights, strict=True):
                gradients.append(ladder.pull_back((slope - at_knot) * weights))
        return self.effective @ np.log(total), of_counts.reshape(chances.shape) / chances, gradients
