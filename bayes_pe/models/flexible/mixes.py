"""Draws of the mix of types, and means over it."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from bayes_pe.models.flexible.luck import shifted_rates
from bayes_pe.models.flexible.pinning import pin_target, solve_pin
from bayes_pe.models.flexible.space import Space


class Mixes:
    """From coordinates as (group, coordinate, draw).

    Attributes
    ----------
    hit_rates : ndarray, (group, node, draw)
    """

    def __init__(self, space: Space, x: NDArray[Any]) -> None:
        self.space, width = space, space.hit_rates.terms.shape[2]
        self.hit_rates, self._x = space.hit_rates.weights(x[:, :width])[0], x[:, width:]
        self._kept: dict[int, dict[str, NDArray[Any]]] = {}

    def with_hit_rates(self, weights: NDArray[Any]) -> "Mixes":
        changed = copy(self)
        changed.hit_rates = weights
        return changed

    def shifted(self, shift: NDArray[Any]) -> "Mixes":
        """With a `shift` by (draw, group) added to the logit of every hit rate."""
        grid = self.space.grid
        rates = shifted_rates(grid.rates[:, None], shift.T[:, None])
        return self.with_hit_rates(grid.weights_at(rates, self.hit_rates))

    def pinned(self, p: NDArray[Any], psi: NDArray[Any], shares: NDArray[Any]) -> "Mixes":
        """With each draw's p and ψ overall, given the `shares` by (draw, group)."""
        space, groups = self.space, range(self.space.groups)
        tables = np.array([[space.pmf(g, votes, 1) for g in groups] for votes in (1, 2)])
        levels = np.array([self.ladders(g)["abstention"] for g in groups])
        log_w, targets = np.log(self.hit_rates), np.column_stack(pin_target(p, psi))
        for draw, target in enumerate(targets):
            t = np.sum(tables * (space.hats @ levels[..., draw]).mT, axis=2)
            by = solve_pin(log_w[..., draw], t, shares[draw], target)[0]
            log_w[..., draw] += np.tensordot(by, t, 1)
        return self.with_hit_rates(softmax(log_w, axis=1))

    def ladders(self, group: int) -> dict[str, NDArray[np.float64]]:
        """Each ladder's weights as (knot, level, draw); a trait that is absent has one level."""
        if group in self._kept:
            return self._kept[group]
        x, start = self._x[[group]], 0
        found = dict.fromkeys(("abstention", "lead", "packing"), self._certain)
        for name, ladder in self.space.ladders.items():
            weights = ladder.weights(x[:, start : (start := start + ladder.width)])
            weights = weights.reshape(ladder.levels, len(self.space.knots), -1)
            found[name] = np.ascontiguousarray(weights.transpose(1, 0, 2))
        if len(self._kept) < 30:
            self._kept[group] = found
        return found

    def mean(self, group: int, table: NDArray[Any]) -> NDArray[np.float64]:
        """Each draw's mean of a table by (hit rate, abstention, rivals); an axis may have 1."""
        if table.shape[1:] == (1, 1):
            return np.asarray(table[:, 0, 0] @ self.hit_rates[group])
        total, ladders = 0.0, self.ladders(group)
        for knot, hat in enumerate(self.space.hats.T):
            nodes = np.flatnonzero(hat)
            w, part = self.hit_rates[group, nodes] * hat[nodes, None], table[nodes]
            if table.shape[1] > 1:
                w = (w[:, None] * ladders["abstention"][knot]).reshape(-1, w.shape[1])
            by_shape = part.reshape(len(w), table.shape[2]).T @ w
            if table.shape[2] > 1:
                lead, packing = ladders["lead"][knot], ladders["packing"][knot]
                by_shape = by_shape.reshape(len(lead), len(packing), -1)
                by_shape = np.einsum("lpd,pd->ld", by_shape, packing) * lead
            total = total + by_shape.sum(axis=0)
        return np.asarray(total)

    def of_counts(self, group: int) -> NDArray[np.float64]:
        """The weights of the types that differ in their counts: (abstention, node, draw)."""
        if len(self.space.abstaining) == 1:
            return self.hit_rates[[group]]
        by_node = np.tensordot(self.space.hats, self.ladders(group)["abstention"], 1)
        return np.asarray(by_node.transpose(1, 0, 2) * self.hit_rates[group])

    def averaged(self, group: int) -> NDArray[np.float64]:
        """The posterior mean weight of each type, as (hit rate, abstention, rivals)."""
        ladders, total = self.ladders(group), 0.0
        for knot, hat in enumerate(self.space.hats.T):
            rates, lead, packing = (weights[knot] for weights in ladders.values())
            counts = (self.hit_rates[group] * hat[:, None])[:, None] * rates
            total = total + counts @ (lead[:, None] * packing).reshape(-1, lead.shape[1]).T
        return np.asarray(total / self.hit_rates.shape[2])

    @cached_property
    def _certain(self) -> NDArray[np.float64]:
        return np.ones((len(self.space.knots), 1, self.hit_rates.shape[2]))
