"""Several families' votes on the same examples, as a mixture over types of example.

An example's answers sit in slots: the right one, some rivals, strays that no second vote gives, and
failures. Which wrong answer is in which slot is unknown, and is the same for every family. With k
the type of example i, f a family, and vectors over the slots:

    base_k ~ Dirichlet(prior)
    mean_kf ~ Dirichlet(likeness_k · base_k)
    chances_if ~ Dirichlet(firmness_kf · mean_kf)
    counts_if ~ Multinomial(chances_if)
    the types' shares ~ Dirichlet(variety)

So each family's votes follow Pólya's urn within a type, and the types carry what the families have
in common: hard examples and favourite wrong answers, or the opposite. The sampler is Gibbs's, with
the table counts of Teh et al. (2006), which make every level conjugate.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import gammaln

from bayes_pe.votes import Rule

TYPES = 32
#: The values that a concentration can take. How often each does is learned from the votes.
FIRMNESS = np.array([0.3, 1, 3, 8, 20, 60, 1000])
LIKENESS = np.array([1, 3, 10, 40, 400])
VARIETY = np.array([0.02, 0.2, 1.0])
_GRID_PRIOR, _TINY, _SWEEPS = 0.5, 1e-12, 50
#: The share of the examples that a chain's first type starts with.
_START = 0.9


@dataclass(frozen=True, eq=False)
class Slots:
    """Votes counted by example, family and slot.

    Attributes
    ----------
    counts : ndarray of int, (example, family, slot)
        The right answer, then the `rivals`, then strays and failures if there are any.
    """

    counts: NDArray[Any]
    rivals: int
    strays: bool
    failures: bool

    @property
    def prior(self) -> NDArray[np.float64]:
        """Rivals fall off with their rank, so that a slot means much the same in every type."""
        rivals = 1 / np.arange(1, self.rivals + 1)
        return np.r_[1, rivals / rivals.sum(), [0.1] * (self.strays + self.failures)]

    def credit(self, counts: NDArray[Any], rule: Rule, cut: Any) -> NDArray[np.float64]:
        """What a vote earns, from its counts as (slot, ...)."""
        rivals, none = counts[1 : 1 + self.rivals], np.zeros_like(counts[0])
        strays = counts[1 + self.rivals] if self.strays else none
        failed = counts[-1] if self.failures else none
        leader = np.maximum(rivals.max(axis=0), strays > 0)
        tied = (rivals == leader).sum(axis=0, dtype=counts.dtype) + strays * (leader == 1)
        wrong = rivals.sum(axis=0, dtype=counts.dtype) + strays
        return rule.credit(counts[0], wrong, failed, leader, tied, cut)


def sample_chances(
    slots: Slots, strata: NDArray[Any], warm_up: int, draws: int, rng: np.random.Generator
) -> Iterator[NDArray[np.float64]]:
    """One chain's draws of every example's chances, each as (example, family, slot).

    Each stratum has its own shares of the types.
    """
    chain = _Chain(slots, strata, rng)
    kept = np.bincount(np.linspace(warm_up, warm_up + _SWEEPS, draws).astype(int))
    for wanted in kept:
        chain.sweep()
        for _ in range(wanted):
            yield _dirichlet(chain.urns[chain.type] + chain.counts, rng)


class _Chain:
    """The sampler's state.

    A type that the votes call for grows quickly, but a needless one only drifts away. So most
    examples start in one type, and each other type starts small, on an example of its own.
    """

    def __init__(self, slots: Slots, strata: NDArray[Any], rng: np.random.Generator) -> None:
        self.slots, self.strata, self.rng = slots, strata, rng
        self.counts = slots.counts.astype(np.int32)
        examples, families, width = self.counts.shape
        self.asked = self.counts.sum(axis=2)
        both = np.column_stack([strata, self.asked])
        self.alike, kind = np.unique(both, axis=0, return_inverse=True)
        self.kind = kind.ravel()
        self.steps = np.arange(self.asked.max() + 1)
        self.cells = np.arange(families * width, dtype=np.int32).reshape(families, width)

        distinct = np.unique(self.counts, axis=0)
        seeds = distinct[rng.permutation(max(len(distinct), TYPES))[:TYPES] % len(distinct)]
        seeds[0] = self.counts.sum(axis=0)
        self.base = _dirichlet(seeds.sum(axis=1) + slots.prior, rng)
        self.mean = _dirichlet(seeds + 4 * self.base[:, None] + slots.prior, rng)
        self.firm = rng.integers(len(FIRMNESS), size=(TYPES, families))
        self.like = rng.integers(len(LIKENESS), size=TYPES)
        self.shares = np.full((strata.max() + 1, TYPES), (1 - _START) / (TYPES - 1))
        self.shares[:, 0] = _START
        self.type = np.zeros(examples, np.intp)

    @property
    def urns(self) -> NDArray[np.float64]:
        return np.asarray(FIRMNESS[self.firm][..., None] * self.mean)

    def sweep(self) -> None:
        rising = self._log_rising(self.urns)
        self._draw_types(rising)
        if self.slots.rivals > 1:
            self._swap_rivals(rising)
        if self.slots.strays:
            self._move_strays()
        self._draw_urns()

    def _log_rising(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """log a(a + 1)…(a + j − 1), with every count j on a new last axis."""
        logs = np.log(values[..., None] + self.steps)
        return np.asarray(np.cumsum(logs, axis=-1) - logs)

    def _draw_types(self, rising: NDArray[Any]) -> None:
        columns = (self.cells * len(self.steps) + self.counts).ravel()
        starts = np.arange(0, columns.size + 1, self.cells.size, dtype=np.int32)
        shape = len(self.counts), rising[0].size
        seen = csr_array((np.ones(columns.size), columns, starts), shape)
        log_prob = seen @ rising.reshape(TYPES, -1).T
        # All that is left depends on an example's stratum and numbers of votes alone.
        totals = self._log_rising(FIRMNESS[self.firm])[:, range(len(self.cells)), self.alike[:, 1:]]
        rest = np.log(self.shares)[self.alike[:, 0]] - totals.sum(axis=2).T
        self.type = _choose(log_prob + rest[self.kind], self.rng)

        taken = np.bincount(self.strata * TYPES + self.type, minlength=self.shares.size)
        each, sizes = VARIETY[:, None, None], taken.reshape(-1, TYPES)
        whole = gammaln(TYPES * each + sizes.sum(axis=1, keepdims=True)) - gammaln(TYPES * each)
        evidence = np.sum(gammaln(each + sizes) - gammaln(each) - whole / TYPES, axis=(1, 2))
        self.shares = _dirichlet(sizes + VARIETY[_choose(evidence[None], self.rng)], self.rng)

    def _swap_rivals(self, rising: NDArray[Any]) -> None:
        """Pair the rivals' slots at random; each pair's answers may change places."""
        pairs = self.slots.rivals // 2
        a, b = 1 + self.rng.permutation(self.slots.rivals)[: 2 * pairs].reshape(2, -1)
        lead = rising[:, :, a] - rising[:, :, b]
        places = np.arange(0, lead.size, len(self.steps)).reshape(lead.shape[:3])[self.type]
        first, second = self.counts[..., a], self.counts[..., b]
        gain = np.einsum("ifp->ip", lead.take(places + second) - lead.take(places + first))
        change = (second - first) * (self.rng.logistic(size=gain.shape) < gain)[:, None]
        self.counts[..., a], self.counts[..., b] = first + change, second - change

    def _move_strays(self) -> None:
        """An answer that was given once may be a stray, or a rival's only vote so far."""
        urns, stray, rows = self.urns, 1 + self.slots.rivals, np.arange(len(self.counts))
        family = self.rng.integers(len(self.cells), size=len(rows))
        slot = self.rng.integers(1, stray, len(rows))
        held, mine = self.counts[rows, :, slot].sum(axis=1), self.counts[rows, family, slot]
        loose = self.counts[rows, family, stray] + mine
        rows = np.flatnonzero((held == mine) & (held <= 1) & (loose > 0))
        kind, family, slot, loose = self.type[rows], family[rows], slot[rows], loose[rows]
        odds = loose * urns[kind, family, slot] / (urns[kind, family, stray] + (loose - 1))
        placed = self.rng.random(len(rows)) * (1 + odds) < odds
        self.counts[rows, family, slot], self.counts[rows, family, stray] = placed, loose - placed

    def _draw_urns(self) -> None:
        rng, steps, families = self.rng, len(self.steps), len(self.cells)
        place = (self.type[:, None, None] * self.cells.size + self.cells) * steps + self.counts
        times = np.bincount(place.ravel(), minlength=self.mean.size * steps).reshape(-1, steps)
        # How many examples drew a (j + 1)th vote from each slot of each urn.
        reached = np.cumsum(times[:, :0:-1], axis=1)[:, ::-1]
        cell, step = np.nonzero(reached)
        reached, urn = reached[cell, step], cell // self.cells.shape[1]

        weights = FIRMNESS[:, None] * self.mean.ravel()[cell]
        drawn = [np.bincount(urn, reached * np.log(w + step), self.firm.size) for w in weights]
        place = (self.type[:, None] * families + np.arange(families)) * steps + self.asked
        asked = np.bincount(place.ravel(), minlength=self.firm.size * steps).reshape(-1, steps)
        log_prob = np.transpose(drawn) - asked @ self._log_rising(FIRMNESS).T
        self.firm = self._on_grid(log_prob, self.firm)

        weight = self.urns.ravel()[cell]
        opened = rng.binomial(reached, weight / (weight + step))
        tables = np.bincount(cell, opened, self.mean.size).reshape(self.mean.shape)
        priors = LIKENESS[:, None, None, None] * self.base[:, None]
        log_prob = np.sum(gammaln(priors + tables) - gammaln(priors), axis=(2, 3)).T
        totals = LIKENESS + tables.sum(axis=2)[..., None]
        log_prob -= np.sum(gammaln(totals) - gammaln(LIKENESS), axis=1)
        self.like = self._on_grid(log_prob, self.like)

        likeness = LIKENESS[self.like][:, None, None]
        above = _tables(tables.astype(int), likeness * self.base[:, None], rng)
        self.base = _dirichlet(self.slots.prior + above.sum(axis=1), rng)
        self.mean = _dirichlet(likeness * self.base[:, None] + tables, rng)

    def _on_grid(self, log_prob: Any, current: NDArray[Any]) -> NDArray[Any]:
        """New positions on a grid, after drawing how common each position is."""
        used = np.bincount(current.ravel(), minlength=log_prob.shape[1])
        common = _dirichlet(used + _GRID_PRIOR, self.rng)
        return _choose(log_prob + np.log(common), self.rng).reshape(current.shape)


def _tables(counts: NDArray[Any], weights: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
    """How many of each count's draws from an urn took one of its original balls."""
    flat = counts.ravel()
    cell = np.repeat(np.arange(flat.size), flat)
    earlier = np.arange(len(cell)) - (np.cumsum(flat) - flat)[cell]
    weight = np.broadcast_to(weights, counts.shape).ravel()[cell]
    original = rng.random(len(cell)) * (weight + earlier) < weight
    return np.bincount(cell, original, flat.size).reshape(counts.shape)


def _dirichlet(weights: NDArray[Any], rng: np.random.Generator) -> NDArray[np.float64]:
    draws = rng.standard_gamma(weights) + _TINY
    return np.asarray(draws / draws.sum(axis=-1, keepdims=True))


def _choose(log_prob: NDArray[Any], rng: np.random.Generator) -> NDArray[np.intp]:
    """A column for each row."""
    odds = np.array(log_prob.T, order="C")
    below = np.exp((odds - odds.max(axis=0)).clip(min=-60).astype(np.float32))
    for earlier, row in pairwise(below):
        row += earlier
    return np.asarray(np.sum(below < rng.random(len(log_prob), np.float32) * below[-1], axis=0))
