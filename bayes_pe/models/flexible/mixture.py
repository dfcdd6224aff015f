"""Draws of the mixture of types, what they predict, and the summaries that a fit reports."""

from collections.abc import Mapping
from copy import copy
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from bayes_pe.answers.codes import blocks
from bayes_pe.answers.rule import Rule, Settled
from bayes_pe.models.flexible.knots import Knot
from bayes_pe.models.flexible.likelihood import FLOOR
from bayes_pe.models.flexible.member_variance import shifted_rates
from bayes_pe.models.flexible.moment_matching import match_moments, target_moments
from bayes_pe.models.flexible.support import Support
from bayes_pe.models.likeliest import likeliest, stands_for, truth_leads
from bayes_pe.models.wins import wins

#: Each summary, and the trait that it varies with beside the hit rate.
SUMMARIES = {
    "p": "abstention",
    "split": "abstention",
    "limit": "rivals",
    "wrong_agreement": "rivals",
    "abstention": "abstention",
}
DIMS = {"z": ("coordinate",), "member_rank": ("luck",)} | dict.fromkeys(
    ("group_p", "group_psi", "group_share", "share_rank"), ("stratum",)
)

#: `Knot.interplay` is tried on this many draws, and left out if it is this small in them.
_PROBED, _NEGLIGIBLE = 16, 5e-4
#: The groups whose weights are kept between calls.
_MOST_KEPT = 30


class Mixture:
    """From coordinates as (group, coordinate, draw).

    Attributes
    ----------
    hit_rates : ndarray, (group, node, draw)
    """

    def __init__(self, support: Support, x: NDArray[Any]) -> None:
        self.support, width = support, support.hit_rates.terms.shape[2]
        self.hit_rates, self._x = support.hit_rates.weights(x[:, :width])[0], x[:, width:]
        self._kept: dict[int, dict[str, NDArray[Any]]] = {}
        self._kept_knots: dict[int, list[Knot]] = {}

    def with_hit_rates(self, weights: NDArray[Any]) -> "Mixture":
        changed = copy(self)
        changed.hit_rates = weights
        changed._kept_knots = {}
        return changed

    def shifted(self, shift: NDArray[Any]) -> "Mixture":
        """With a `shift` by (draw, group) added to the logit of every hit rate."""
        grid = self.support.grid
        rates = shifted_rates(grid.rates[:, None], shift.T[:, None])
        return self.with_hit_rates(grid.weights_at(rates, self.hit_rates))

    def folded(self) -> "Mixture":
        """With the likelier of two answers as the truth."""
        grid = self.support.grid
        rates = np.broadcast_to(likeliest(grid, None)[0], self.hit_rates.shape)
        weights = self.hit_rates * stands_for(grid, None)[:, 0] + FLOOR
        return self.with_hit_rates(grid.weights_at(rates, weights / weights.sum(1, keepdims=True)))

    def with_moments(self, p: NDArray[Any], psi: NDArray[Any], shares: NDArray[Any]) -> "Mixture":
        """With each draw's p and ψ overall, given the `shares` by (draw, group)."""
        support, groups = self.support, range(self.support.groups)
        tables = np.array([[support.pmf(g, votes, 1) for g in groups] for votes in (1, 2)])
        levels = np.array([self.ordinals(g)["abstention"] for g in groups])
        log_w, targets = np.log(self.hit_rates), np.column_stack(target_moments(p, psi))
        for draw, target in enumerate(targets):
            t = np.sum(tables * (support.hats @ levels[..., draw]).mT, axis=2)
            by = match_moments(log_w[..., draw], t, shares[draw], target)[0]
            log_w[..., draw] += np.tensordot(by, t, 1)
        return self.with_hit_rates(softmax(log_w, axis=1))

    def ordinals(self, group: int) -> dict[str, NDArray[np.float64]]:
        """Each ordinal's weights as (knot, level, draw); a trait that is absent has one level."""
        if group in self._kept:
            return self._kept[group]
        x, start = self._x[[group]], 0
        by_name = dict.fromkeys(("abstention", "lead", "packing"), self._certain)
        for name, ordinal in self.support.ordinals.items():
            weights = ordinal.weights(x[:, start : (start := start + ordinal.width)])
            weights = weights.reshape(ordinal.levels, len(self.support.knots), -1)
            by_name[name] = np.ascontiguousarray(weights.transpose(1, 0, 2))
        if len(self._kept) < _MOST_KEPT:
            self._kept[group] = by_name
        return by_name

    def mean(self, group: int, table: NDArray[Any]) -> NDArray[np.float64]:
        """Each draw's mean of a table by (hit rate, abstention, rivals); an axis may have 1."""
        if table.shape[1:] == (1, 1):
            return np.asarray(table[:, 0, 0] @ self.hit_rates[group])
        knots = self._knots(group)
        total = np.sum([knot.mean(table) for knot in knots], axis=0)
        if min(table.shape[1:]) > 1:
            probe = slice(None, None, -(-self.hit_rates.shape[2] // _PROBED))
            if np.mean(sum(knot.interplay(table, probe) for knot in knots) ** 2) > _NEGLIGIBLE**2:
                total += sum(knot.interplay(table, slice(None)) for knot in knots)
        return np.asarray(total)

    def summary(self, name: str, group: int, table: NDArray[Any]) -> NDArray[np.float64]:
        """The `mean` of one of the `SUMMARIES`. An example with no vote is wrong at any size."""
        if name != "limit" or len(self.support.abstaining) == 1:
            return self.mean(group, table)
        return np.asarray(sum(knot.mean(table) * knot.voting for knot in self._knots(group)))

    def averaged(self, group: int) -> NDArray[np.float64]:
        """The posterior mean weight of each type, as (hit rate, abstention, rivals)."""
        ordinals, total = self.ordinals(group), 0.0
        for knot, hat in enumerate(self.support.hats.T):
            rates, lead, packing = (weights[knot] for weights in ordinals.values())
            counts = (self.hit_rates[group] * hat[:, None])[:, None] * rates
            total = total + counts @ (lead[:, None] * packing).reshape(-1, lead.shape[1]).T
        return np.asarray(total / self.hit_rates.shape[2])

    def log_prob(self, group: Any, n: Any, k: Any) -> NDArray[np.float64]:
        """log P(k right of n) as (draw, cell). The arguments broadcast to one axis of cells."""
        group, n, k = np.broadcast_arrays(group, n, k)
        result = np.empty((self.hit_rates.shape[2], len(k)))
        for code in np.unique(group):
            cells = np.flatnonzero(group == code)
            for part in blocks(len(cells), self.support.abstaining.size * len(result)):
                at = cells[part]
                chances = self.support.pmf(code, n[at, None, None], k[at, None, None])
                result[:, at] = self._over_counts(code, chances).T
        return np.log(result + FLOOR)

    def accuracy(self, sizes: NDArray[Any], rule: Rule, cuts: NDArray[Any]) -> NDArray[np.float64]:
        """As (draw, group, size)."""
        # Groups with the same run and cut have the same table.
        runs, table = self.support.grid.runs, cache(partial(self._wins, rule))
        mean = self._settled_mean if isinstance(rule, Settled) else self.mean
        means = [
            [mean(group, table(runs.index(runs[group]), size, cut)) for size in sizes]
            for group, cut in enumerate(cuts)
        ]
        return np.clip(np.transpose(means, (2, 0, 1)), 0, 1)

    def accuracy_given(
        self, rows: NDArray[Any], sizes: NDArray[Any], rule: Rule, cuts: NDArray[Any]
    ) -> NDArray[np.float64]:
        """The posterior mean on examples with these `Observations.rows`, as (row, size)."""
        support = self.support
        result = np.empty((len(rows), len(sizes)))
        for group, cut in enumerate(cuts):
            weights, in_group = self.averaged(group), np.flatnonzero(rows[:, 0] == group)
            tables = [weights * self._wins(rule, group, size, cut) for size in sizes]
            for part in blocks(len(in_group), weights[0].size):
                _, n, k, abstained, *wrong = rows[in_group[part]].T
                counts = support.grid.pmf(group, n[:, None], k[:, None]) + FLOOR
                others = support.abstentions(n, abstained)[..., None] + FLOOR
                if support.rivals is not None:
                    others = others * (support.rivals.top_two(*wrong)[:, None] + FLOOR)
                sums = [
                    np.sum(np.tensordot(counts, t, 1) * others, (1, 2)) for t in (weights, *tables)
                ]
                result[in_group[part]] = np.transpose(sums[1:] / sums[0])
        return result

    def _knots(self, group: int) -> list[Knot]:
        if group in self._kept_knots:
            return self._kept_knots[group]
        parts = zip(self.support.hats.T, *self.ordinals(group).values(), strict=True)
        knots = [Knot(hat, self.hit_rates[group], *traits) for hat, *traits in parts if hat.any()]
        if len(self._kept_knots) < _MOST_KEPT:
            self._kept_knots[group] = knots
        return knots

    def _settled_mean(self, group: int, table: NDArray[Any]) -> NDArray[np.float64]:
        times = stands_for(self.support.grid, self.support.rivals) + FLOOR
        return np.asarray(self.mean(group, times * table) / self.mean(group, times))

    def _wins(self, rule: Rule, group: int, size: int, cut: float) -> NDArray[np.float64]:
        support = self.support
        return wins(support.grid, group, support.rivals, support.abstaining, int(size), rule, cut)

    def _over_counts(self, group: int, chances: NDArray[Any]) -> Any:
        """Each draw's mean of chances by (cell, abstention, hit rate), as (cell, draw)."""
        if chances.shape[1] == 1:
            return chances[:, 0] @ self.hit_rates[group]
        total, rates = 0.0, self.ordinals(group)["abstention"]
        for hat, of_rates in zip(self.support.hats.T, rates, strict=True):
            nodes = np.flatnonzero(hat)
            table = (chances[..., nodes] * hat[nodes]).reshape(chances[..., 0].size, len(nodes))
            by_rate = (table @ self.hit_rates[group, nodes]).reshape(*chances.shape[:2], -1)
            total = total + np.einsum("cad,ad->cd", by_rate, of_rates)
        return total

    @cached_property
    def _certain(self) -> NDArray[np.float64]:
        return np.ones((len(self.support.knots), 1, self.hit_rates.shape[2]))


def by_type(support: Support) -> dict[str, NDArray[np.float64]]:
    """Each summary by (group, hit rate, abstention, rivals); the last two may have length 1."""
    groups, rivals, rates = range(support.groups), support.rivals, support.grid.rates[:, None, None]
    # One vote is right; two votes split.
    tables = {
        name: np.array([support.pmf(group, votes, 1).T[..., None] for group in groups])
        for name, votes in (("p", 1), ("split", 2))
    }
    shared = {"limit": truth_leads(support.grid, rivals)}
    if rivals is not None:
        shared["wrong_agreement"] = np.broadcast_arrays(rates, rivals.agreement)[1]
    if len(support.abstaining) > 1:
        shared["abstention"] = np.broadcast_arrays(rates, support.abstaining[:, None])[1]
    return tables | {name: np.array([table] * support.groups) for name, table in shared.items()}


def reported(means: Mapping[str, Any], share: Any, groups: int) -> dict[str, Any]:
    """The posterior's variables, from each summary's mean by group; arrays or tensors alike."""

    def psi(p: Any, split: Any) -> Any:
        # Two votes split with chance 2p(1 − p)/(1 + ψ).
        return 2 * p * (1 - p) / split - 1

    overall = {name: (mean * share).sum(axis=-1) for name, mean in means.items()}
    overall = {"p": overall["p"], "psi": psi(overall["p"], overall.pop("split"))} | overall
    if "abstention" in overall:
        overall["abstention"] = overall["abstention"] / (1 - overall["p"])
    if groups > 1:
        overall |= {"group_p": means["p"], "group_psi": psi(means["p"], means["split"])}
    return overall
