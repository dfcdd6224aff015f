"""The flexible model's likelihood and its gradient, in NumPy.

Examples are a mixture of types. A type is a hit rate, a rate of abstention and a shape of rivals.
Hit rates follow a beta distribution times a smooth tilt. The other traits are ordinal, with a bell
whose centre moves with the hit rate, times a tilt.

An example's hit rate picks one of the two knots beside it, and the knot picks its other traits. So

    P(example) = Σ_knot P(its count, knot) · P(its abstentions | knot) · P(its wrong answers | knot)

and each factor is a fixed table times the weights of its own trait.

Arrays have groups first and points (chains or draws) last. `pull_back` takes the gradient by the
log-weights to the gradient by the coordinates.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from bayes_pe.answers.keyed import distinct
from bayes_pe.engines.laplace import PooledPrior

#: No example is quite impossible, which keeps every logarithm finite.
FLOOR = 1e-40


@dataclass(frozen=True, eq=False)
class TiltedBeta:
    """Weights of the hit rates. The coordinates are logit p, log(ψ − floor), then the tilt's.

    Attributes
    ----------
    terms : ndarray, (group, node, 2 + coefficient)
        Times (α, β, the tilt's coefficients), and plus `log_widths`, these are the log-weights.
        Groups may all share one.
    floor : ndarray, (group, 1)
        The least ψ that the grid can resolve.
    """

    terms: NDArray[np.float64]
    log_widths: NDArray[np.float64]
    floor: NDArray[np.float64]

    def weights(self, x: NDArray[Any]) -> tuple[NDArray[np.float64], Any]:
        """(group, node, point), and what `pull_back` needs."""
        p, excess = expit(x[:, 0]), np.exp(x[:, 1])
        psi, natural = self.floor + excess, x.copy("K")
        natural[:, 0], natural[:, 1] = p / psi, (1 - p) / psi
        log_w = by_level(self.terms, natural)
        log_w += self.log_widths
        log_w[:, :: log_w.shape[1] - 1] -= np.log(natural[:, :2])
        return _softmax(log_w, 1), (natural[:, :2], p, excess / psi)

    def pull_back(self, surplus: NDArray[Any], kept: Any) -> NDArray[np.float64]:
        shapes, p, share = kept
        gradient = by_level(self.terms.mT, surplus)
        by_log = gradient[:, :2] * shapes - surplus[:, :: surplus.shape[1] - 1]
        both = by_log[:, 0] + by_log[:, 1]
        gradient[:, 0], gradient[:, 1] = by_log[:, 0] - p * both, -share * both
        return np.asarray(gradient)


@dataclass(frozen=True, eq=False)
class Ordinal:
    """Weights of ordered levels at each knot of the hit rate. Their logs are linear.

    Attributes
    ----------
    terms : ndarray, (level × knot, coordinate)
    """

    terms: NDArray[np.float64]
    levels: int

    @property
    def width(self) -> int:
        """How many coordinates it has."""
        return int(self.terms.shape[1])

    def weights(self, x: NDArray[Any]) -> NDArray[np.float64]:
        """(group, level, knot × point)."""
        return _softmax((self.terms @ x).reshape(len(x), self.levels, -1), 1)

    def pull_back(self, surplus: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(self.terms.T @ surplus.reshape(len(surplus), len(self.terms), -1))


def by_level(matrices: NDArray[Any], values: NDArray[Any]) -> NDArray[np.float64]:
    """Their product as (group, level, point), laid out so that sums over levels are quick."""
    if len(matrices) == 1 < len(values):
        flat = matrices[0] @ values.swapaxes(0, 1).reshape(values.shape[1], -1)
        return flat.reshape(len(flat), len(values), -1).swapaxes(0, 1)
    return np.ascontiguousarray((matrices @ values).swapaxes(0, 1)).swapaxes(0, 1)


def cosines(x: NDArray[Any], waves: int, length: float) -> NDArray[np.float64]:
    """A basis on 0..1 with unit variance and a Matérn-3/2 spectrum, and a spike at each end."""
    order = np.arange(1, waves + 1)
    height = 1 / (1 + (np.pi * length * order) ** 2 / 3)
    smooth = np.cos(np.pi * x[:, None] * order) * height * np.sqrt(2 / np.sum(height**2))
    return np.column_stack([smooth, np.eye(len(x))[:, [0, -1]]])


def relative(log_w: NDArray[Any], axis: int) -> NDArray[np.float64]:
    """Weights over the largest, in place. The floor keeps their products from being subnormal."""
    log_w -= np.maximum.reduce(log_w, axis, keepdims=True)
    return np.asarray(np.exp(np.maximum(log_w, -100.0, out=log_w), out=log_w))


def _softmax(log_w: NDArray[Any], axis: int) -> NDArray[np.float64]:
    w = relative(log_w, axis)
    w /= np.add.reduce(w, axis, keepdims=True)
    return w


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
    """The weights of each of its ordinals, and its factor as (group × key, knot × point)."""

    weights: list[NDArray[np.float64]]
    chances: NDArray[np.float64]


class Likelihood:
    """Log-likelihood and gradient at coordinates given as (group, coordinate, point).

    Parameters
    ----------
    hats : ndarray, (node, knot)
        The chance that a hit rate picks each knot.
    traits : sequence of (Factor, ordinals)
        A trait's levels are those of its one ordinal, or all pairs from its two.
    """

    def __init__(
        self,
        hit_rates: TiltedBeta,
        counts: Factor,
        hats: NDArray[Any],
        traits: Sequence[tuple[Factor, Sequence[Ordinal]]],
        effective: NDArray[Any],
    ) -> None:
        self.hit_rates, self.counts = hit_rates, counts
        self.traits, self.effective = traits, effective
        self.hats, (groups, _, nodes) = hats, counts.table.shape
        self._by_knot = (counts.table[:, :, None] * hats.T).reshape(groups, -1, nodes)
        self._scatters = [factor.scatter() for factor in (counts, *(f for f, _ in traits))]
        self.cell_effective = (self._scatters[0] @ effective).reshape(groups, -1, 1)
        self._of_groups = self.cell_effective.sum(axis=1, keepdims=True)
        self._width = hit_rates.terms.shape[2]

    def __call__(self, x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        w, kept = self.hit_rates.weights(x[:, : self._width])
        chances = self._by_knot @ w
        if self.traits:
            value, slope, others = self._with_traits(x, chances)
        else:
            value = self.cell_effective.ravel() @ np.log(chances).reshape(-1, x.shape[2])
            slope, others = self.cell_effective / chances, []
        # By each log-weight: the examples attributed to it, less those expected there.
        surplus = by_level(self._by_knot.mT, slope)
        surplus -= self._of_groups
        surplus *= w
        gradient = self.hit_rates.pull_back(surplus, kept)
        return value, np.concatenate([gradient, *others], axis=1) if others else gradient

    def _of_traits(self, x: NDArray[Any]) -> list[_Trait]:
        traits, start = [], self._width
        for factor, ordinals in self.traits:
            each = [one.weights(x[:, start : (start := start + one.width)]) for one in ordinals]
            w = each[0] if len(each) == 1 else each[0][:, :, None] * each[1][:, None]
            chances = factor.table @ w.reshape(len(x), -1, w.shape[-1])
            traits.append(_Trait(each, chances.reshape(-1, w.shape[-1])))
        return traits

    def _by_row(self, chances: NDArray[Any], traits: list[_Trait]) -> NDArray[np.float64]:
        """Each row's probability jointly with each knot, as (row, knot × point)."""
        columns = self.hats.shape[1] * chances.shape[2]
        product = chances.reshape(-1, columns).take(self.counts.index, axis=0)
        for (factor, _), trait in zip(self.traits, traits, strict=True):
            product *= trait.chances.take(factor.index, axis=0)
        return product

    def _with_traits(self, x: NDArray[Any], chances: NDArray[Any]) -> tuple[Any, Any, list[Any]]:
        """The value, its slope by `chances`, and the gradient by each ordinal's coordinates."""
        (groups, _, points), traits = x.shape, self._of_traits(x)
        product = self._by_row(chances, traits)
        by_knot, columns = product.reshape(len(product), -1, points), product.shape[1]
        total = np.einsum("rkp->rp", by_knot)
        by_knot *= (self.effective[:, None] / total)[:, None]
        of_counts, *shares = (scatter @ product for scatter in self._scatters)
        at_knot = np.add.reduce(of_counts.reshape(groups, -1, columns), 1, keepdims=True)

        gradients = []
        for (factor, ordinals), trait, share in zip(self.traits, traits, shares, strict=True):
            slopes = [factor.table.mT @ (share / trait.chances).reshape(groups, -1, columns)]
            if len(ordinals) == 2:
                pairs = slopes[0].reshape(groups, ordinals[0].levels, -1, columns)
                slopes = [
                    np.einsum("gabc,gbc->gac", pairs, trait.weights[1]),
                    np.einsum("gabc,gac->gbc", pairs, trait.weights[0]),
                ]
            for ordinal, slope, weights in zip(ordinals, slopes, trait.weights, strict=True):
                gradients.append(ordinal.pull_back((slope - at_knot) * weights))
        return self.effective @ np.log(total), of_counts.reshape(chances.shape) / chances, gradients


class CountDensity:
    """`PooledPrior.posterior` of a `Likelihood` that has no traits, in few calls to NumPy.

    A sampler's arrays are so small that its time goes on the calls, and not on the arithmetic. So
    all that is linear in the prior and the likelihood is multiplied out beforehand.
    """

    def __init__(self, prior: PooledPrior, likelihood: Likelihood) -> None:
        urn, groups = likelihood.hit_rates, prior.groups
        matrix = prior.matrix.reshape(groups, len(prior.mean), -1)
        # Each group's logit p, and then each group's log(ψ − floor).
        self._base = np.concatenate([matrix[:, 0], matrix[:, 1]])
        self._centre, self._floor = prior.means[:, :2].T.reshape(-1, 1), urn.floor

        # Log-weights by (group, node) are linear in the point, α, β, log α and log β.
        terms = np.broadcast_to(urn.terms, (groups, *urn.terms.shape[1:]))
        ends = np.broadcast_to(-np.eye(terms.shape[1])[:, [0, -1]], terms[..., :2].shape)
        own = np.einsum("gnt,gh->thgn", np.dstack([terms[..., :2], ends]), np.eye(groups))
        tilt = (terms[..., 2:] @ matrix[:, 2:]).reshape(-1, matrix.shape[2])
        self._terms = np.concatenate([tilt.T, own.reshape(4 * groups, -1)])
        self._offset = terms[..., 2:] @ prior.mean[2:] + urn.log_widths[:, 0]

        # One more cell, that is certain and counts against all the others, normalises the weights.
        table = likelihood.counts.table
        effective = (likelihood.counts.scatter() @ likelihood.effective).reshape(groups, 1, -1)
        self._table = np.hstack([table, np.ones_like(table[:, :1])])
        self._effective = np.dstack([effective, -effective.sum(axis=2)])

    def __call__(self, points: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        (size, count), groups = points.shape, len(self._table)
        base = self._base.dot(points) + self._centre
        p, excess = expit(base[:groups]), np.exp(base[groups:])
        psi = self._floor + excess
        shapes = np.concatenate([p / psi, (1 - p) / psi])
        log_w = np.concatenate([points, shapes, np.log(shapes)]).T.dot(self._terms)
        w = relative(log_w.reshape(count, groups, -1) + self._offset, 2)
        by_group = w.swapaxes(0, 1)
        chances = by_group @ self._table.mT
        value = np.vecdot(np.log(chances), self._effective).sum(axis=0)

        by_group *= (self._effective / chances) @ self._table
        slopes = self._terms.dot(w.reshape(count, -1).T)
        by_log = slopes[size : -2 * groups] * shapes + slopes[-2 * groups :]
        both = by_log[:groups] + by_log[groups:]
        by_base = np.concatenate([by_log[:groups] - p * both, -excess / psi * both])
        gradient = slopes[:size] + self._base.T.dot(by_base) - points
        return value - 0.5 * np.vecdot(points.T, points.T), gradient
