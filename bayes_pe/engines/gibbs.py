"""Gibbs sampling of a mixture of Dirichlet-multinomials, for as long as its caller finds it needs.

The table counts of Teh et al. (2006) make the means conjugate. Metropolis steps draw the
precisions, trade share between types, and move answers between slots.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import digamma, expit, gammaln

from bayes_pe.progress import shown

#: Sweeps for each draw that is asked for: what to try, in turn, until the diagnostics pass.
EFFORTS = (0.4, 0.8, 1.6, 3.2, 6.4)
#: The share of the sweeps that is warm-up, the fewest sweeps in all, and between states.
_WARM_UP, _LEAST_SWEEPS, _LEAST_STRIDE = 0.25, 48, 2
#: For each draw that is asked for: the rows to sweep, and the numbers to keep.
_MOST_ROWS, _MOST_NUMBERS = 12_000, 2**15
_LEAST_STATES = 8
_TINY = 1e-12
#: An urn's first draws are taken singly, and the later ones in runs whose chances are nearly even.
_RUNS = (96 * 1.4 ** np.arange(36)).astype(int)


class DirichletMixture(Protocol):
    """Counts by (example, family, slot) and the constants of their prior, as `models.families` has.

    The slots are the right answer, the `rivals`, any `strays`, and `also_right` more right answers.
    """

    types: ClassVar[int]
    concentration: ClassVar[float]
    log_precisions: ClassVar[NDArray[np.float64]]
    poolings: ClassVar[NDArray[np.int64]]
    grid_concentration: ClassVar[float]

    @property
    def counts(self) -> NDArray[Any]: ...
    @property
    def rivals(self) -> int: ...
    @property
    def strays(self) -> bool: ...
    @property
    def also_right(self) -> int: ...
    @property
    def right(self) -> list[int]: ...
    @property
    def prior(self) -> NDArray[np.float64]: ...


def run_gibbs(chains: "Chains", draws: int) -> Iterator[tuple[float, NDArray[Any]]]:
    """Each effort that can be afforded, and the states so far, as (..., chain, state, example).

    The warm-up grows with the run, so a slow start is left behind.
    """
    kept: dict[int, NDArray[Any]] = {}
    most = np.clip(_MOST_NUMBERS * draws // chains.draw().size, _LEAST_STATES, draws)
    done, stride = 0, _LEAST_STRIDE
    for effort in EFFORTS:
        sweeps = max(round(effort * draws), _LEAST_SWEEPS)
        if kept and sweeps * chains.rows > _MOST_ROWS * draws:
            return
        while (1 - _WARM_UP) * sweeps > stride * most:
            stride *= 2
        wanted = {at for at in range(0, sweeps + 1, stride) if at > _WARM_UP * sweeps}
        kept = {at: state for at, state in kept.items() if at in wanted}
        for at in shown(range(done + 1, sweeps + 1), "Sampling"):
            chains.sweep()
            if at in wanted:
                kept[at] = chains.draw()
        done = sweeps
        yield effort, np.stack(list(kept.values()), axis=-2)


class Chains:
    """The state of several independent chains, which are swept together for speed.

    Each chain has its own rows and its own types, and each stratum its own shares of them.
    Examples with the same votes share a row, unless it is unknown which slots their answers take.

    Attributes
    ----------
    counts : ndarray of int, (slot, family, row)
        The rows of one example come first. A last slot holds the sum of the others.
    sizes : ndarray, (row, type)
        How many of a row's examples are of each of its chain's types.
    mean, precision, base, pooling : ndarray
        The first axis is every chain's types, end to end.
    """

    def __init__(
        self, model: DirichletMixture, strata: NDArray[Any], chains: int, rng: np.random.Generator
    ) -> None:
        self.model, self.chains, self.rng = model, chains, rng
        self.n_types, bands = model.types, model.log_precisions
        examples = len(strata)
        movable = model.counts[..., 1 : 1 + model.rivals + model.strays].any(axis=(1, 2))
        movable &= model.rivals + model.strays > 1
        movable |= model.also_right > 0
        keys = [movable * np.arange(1, examples + 1), strata, model.counts.reshape(examples, -1)]
        _, first, row = np.unique(
            np.column_stack(keys), axis=0, return_index=True, return_inverse=True
        )
        times = np.bincount(row.ravel())

        order = np.argsort(np.tile(times > 1, chains), kind="stable")
        self._chain, distinct = np.divmod(order, len(times))
        self._row_of = np.argsort(order).reshape(chains, -1)[:, row.ravel()].ravel()
        self._times = times[distinct]
        self._single = np.count_nonzero(self._times == 1)
        self._stratum = self._chain * (strata.max() + 1) + strata[first[distinct]]
        counts = model.counts[first[distinct]].T
        self.counts = np.array([*counts, counts.sum(axis=0)], np.int16, order="C")
        self._steps = np.arange(int(self.counts.max()) + 1)
        self._seen = self._indicators()

        # Each type starts on a random example, so the chains start apart.
        seeds = model.counts[rng.integers(examples, size=chains * self.n_types)]
        self.base = _dirichlet(seeds.sum(axis=1) + model.prior, rng)
        self.mean = _dirichlet(seeds + 4 * self.base[:, None] + model.prior, rng)
        self.precision = np.exp(rng.uniform(bands[0], bands[-1], seeds.shape[:2]))
        self.pooling = rng.choice(model.poolings, len(seeds))
        self.shares = _dirichlet(np.ones((self._stratum.max() + 1, self.n_types)), rng)
        self._draw_types(self._log_prob(self._log_rising(self.urns)))

    @property
    def rows(self) -> int:
        return len(self._chain)

    @property
    def urns(self) -> NDArray[np.float64]:
        return np.asarray(self.precision[..., None] * self.mean)

    def draw(self) -> NDArray[np.float32]:
        """Every example's chances, as (family, slot, chain, example)."""
        # Examples that share a row take its types in a random order.
        shuffled = np.argsort(self._row_of + self.rng.random(len(self._row_of)))
        types = np.empty(len(shuffled), np.intp)
        row, place, times = self._taken
        types[shuffled] = np.repeat(self._chain[row] * self.n_types + place, times)
        chances = _dirichlet(self.urns[types] + self.counts.T[self._row_of, :, :-1], self.rng)
        shape = *chances.shape[1:], self.chains, -1
        return np.moveaxis(chances, 0, -1).reshape(shape).astype(np.float32)

    def sweep(self) -> None:
        rising = self._log_rising(self.urns)
        log_prob = self._log_prob(rising)
        self._trade_shares(log_prob)
        self._draw_types(log_prob)
        if self.model.rivals > 1:
            self._swap(rising, 1 + np.arange(self.model.rivals))
        if self.model.also_right:
            self._swap(rising, np.array(self.model.right))
        if self.model.strays:
            self._move_strays()
        if self.model.rivals + self.model.strays > 1 or self.model.also_right:
            self._seen = self._indicators()
        self._draw_urns()

    def _log_rising(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """log a(a + 1)…(a + j − 1), with every count j on a new last axis."""
        logs = np.log(values[..., None] + self._steps)
        return np.asarray(np.cumsum(logs, axis=-1) - logs)

    def _indicators(self) -> Any:
        """Which counts above 0 each row has, as (row, chain × family × slot × count)."""
        counts = self.counts.T.reshape(self.rows, -1)
        filled = np.flatnonzero(counts > 0)
        cells, steps = counts.shape[1], len(self._steps)
        row = filled // cells
        columns = (filled + (self._chain[row] - row) * cells) * steps + counts.take(filled)
        starts = np.searchsorted(row, np.arange(len(counts) + 1))
        shape = len(counts), self.chains * cells * steps
        return csr_array((np.ones(len(filled), np.float32), columns, starts), shape)

    def _log_prob(self, rising: NDArray[Any]) -> NDArray[np.float32]:
        """Of a row's votes in each of its chain's types, up to a constant."""
        totals = -self._log_rising(self.precision)[:, :, None]
        table = np.concatenate([rising, totals], axis=2, dtype=np.float32)
        table = table.reshape(self.chains, self.n_types, -1).swapaxes(1, 2)
        return np.asarray(self._seen @ table.reshape(-1, self.n_types))

    def _trade_shares(self, log_prob: NDArray[Any]) -> None:
        """Pair the types at random, and move share within each pair by Metropolis steps.

        Which of the two an example has is summed out. Otherwise types that are nearly alike would
        only drift apart, an example at a time.
        """
        order, pairs = self.rng.permutation(self.n_types), self.n_types // 2
        a, b = order.reshape(2, pairs)
        row, place, times = self._taken
        pair = (np.argsort(order) % pairs)[place]
        start = row * self.n_types
        lead = log_prob.take(start + a[pair]) - log_prob.take(start + b[pair])
        favour = expit(lead.astype(float))
        cell = self._stratum[row] * pairs + pair

        def log_density(logits: NDArray[Any]) -> Any:
            first, second = expit(logits), expit(-logits)
            logs = times * np.log(first[cell] * favour + second[cell] * (1 - favour))
            log_prior = self.model.concentration * np.log(first * second)
            return np.bincount(cell, logs, len(logits)) + log_prior

        logits = np.log(self.shares[:, a] / self.shares[:, b]).ravel()
        now = log_density(logits)
        for stride in (3, 1):
            new = logits + stride * self.rng.standard_normal(len(logits))
            then = log_density(new)
            taken = self.rng.exponential(size=len(logits)) > now - then
            logits, now = np.where(taken, new, logits), np.where(taken, then, now)
        total = self.shares[:, a] + self.shares[:, b]
        self.shares[:, a] = total * expit(logits).reshape(total.shape)
        self.shares[:, b] = total * expit(-logits).reshape(total.shape)

    def _draw_types(self, log_prob: NDArray[Any]) -> None:
        single, rng = self._single, self.rng
        log_prob = log_prob + np.log(self.shares).astype(np.float32)[self._stratum]
        self.sizes = np.zeros(log_prob.shape, np.float32)
        place = _choose(log_prob[:single], rng)
        self.sizes[np.arange(single), place] = 1
        self._type = self._chain[:single] * self.n_types + place
        odds = np.exp(log_prob[single:] - log_prob[single:].max(axis=1)[:, None], dtype=float)
        self.sizes[single:] = rng.multinomial(self._times[single:], odds / odds.sum(1)[:, None])

        filled = np.flatnonzero(self.sizes > 0)
        row, place = np.divmod(filled, self.n_types)
        times = self.sizes.take(filled).astype(np.intp)
        self._taken = row, place, times
        taken = np.bincount(self._stratum[row] * self.n_types + place, times, self.shares.size)
        self.shares = _dirichlet(taken.reshape(-1, self.n_types) + self.model.concentration, rng)
        self._used = taken.reshape(self.chains, -1, self.n_types).any(axis=1).ravel()

    def _swap(self, rising: NDArray[Any], alike: NDArray[Any]) -> None:
        """Pair the rivals' or the right answers' slots at random; each pair's may change places."""
        pairs, counts = len(alike) // 2, self.counts[..., : self._single]
        a, b = alike[self.rng.permutation(len(alike))[: 2 * pairs].reshape(2, -1)]
        lead = np.ascontiguousarray((rising[:, :, a] - rising[:, :, b]).transpose(2, 1, 0, 3))
        places = np.arange(0, lead.size, lead[0, 0].size).reshape(pairs, -1, 1)
        places = places + self._type * len(self._steps)
        first, second = counts[a], counts[b]
        gain = np.sum(lead.take(places + second) - lead.take(places + first), axis=1)
        swapped = (self.rng.logistic(size=gain.shape) < gain) ^ self._relabel(a, b)[:, self._type]
        change = (second - first) * swapped[:, None]
        counts[a], counts[b] = first + change, second - change

    def _relabel(self, a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.bool_]:
        """Whole types may swap two slots too, as (pair, type). Only the prior of `base` minds.

        That lines up the types' favourite rivals, so that examples can pass between them.
        """
        prior, logs = self.model.prior, np.log(self.base)
        gain = (prior[a] - prior[b]) * (logs[:, b] - logs[:, a])
        swapped = self.rng.logistic(size=gain.shape) < gain
        for values in (self.base[:, None], self.mean):
            first, second = values[..., a], values[..., b]
            values[..., a] = np.where(swapped[:, None], second, first)
            values[..., b] = np.where(swapped[:, None], first, second)
        return np.asarray(swapped.T)

    def _move_strays(self) -> None:
        """An answer that was given once may be a stray, or a rival's only vote so far."""
        urns, counts, stray = self.urns, self.counts, 1 + self.model.rivals
        rows = np.arange(self._single)
        family = self.rng.integers(counts.shape[1], size=len(rows))
        slot = self.rng.integers(1, stray, len(rows))
        held, mine = counts[slot, :, rows].sum(axis=1), counts[slot, family, rows]
        loose = counts[stray, family, rows] + mine
        rows = np.flatnonzero((held == mine) & (held <= 1) & (loose > 0))
        kind, family, slot, loose = self._type[rows], family[rows], slot[rows], loose[rows]
        odds = loose * urns[kind, family, slot] / (urns[kind, family, stray] + (loose - 1))
        placed = self.rng.random(len(rows)) * (1 + odds) < odds
        counts[slot, family, rows] = placed
        counts[stray, family, rows] = loose - placed

    def _draw_urns(self) -> None:
        rng, steps, poolings = self.rng, len(self._steps), self.model.poolings
        times = (self._seen.T @ self.sizes).reshape(self.chains, -1, self.n_types).swapaxes(1, 2)
        times = times.reshape(self.precision.size, -1, steps)
        # How many examples drew a (j + 1)th vote from each slot of each urn.
        reached = np.cumsum(times[:, :-1, :0:-1], axis=2)[..., ::-1].reshape(self.mean.size, -1)
        cell, step = np.nonzero(reached)
        reached = reached[cell, step].astype(int)
        self._draw_precision(cell, step, reached, times[:, -1])

        weight = self.urns.ravel()[cell]
        opened = rng.binomial(reached, weight / (weight + step))
        tables = np.bincount(cell, opened, self.mean.size).astype(int)
        cell = np.flatnonzero(tables)
        kind, width = cell // self.mean[0].size, self.base.shape[1]
        base = self.base[kind, cell % width]
        priors = poolings[:, None] * base
        terms = gammaln(priors + tables[cell]) - gammaln(priors)
        log_prob = np.transpose([np.bincount(kind, own, len(self.base)) for own in terms])
        totals = poolings + tables.reshape(self.mean.shape).sum(axis=2)[..., None]
        log_prob = log_prob - np.sum(gammaln(totals) - gammaln(poolings), axis=1)
        common = self._common(np.searchsorted(poolings, self.pooling), len(poolings))
        self.pooling = poolings[_choose(log_prob + np.log(common), rng)]

        above = _tables(tables[cell], self.pooling[kind] * base, rng)
        above = np.bincount(kind * width + cell % width, above, self.base.size)
        self.base = _dirichlet(self.model.prior + above.reshape(self.base.shape), rng)
        priors = (self.pooling[:, None] * self.base)[:, None]
        self.mean = _dirichlet(priors + tables.reshape(self.mean.shape), rng)

    def _draw_precision(self, cell: Any, step: Any, reached: Any, asked: NDArray[Any]) -> None:
        """Metropolis steps on its log: to a draw from its prior, then a long and a short stride."""
        rng, bands = self.rng, self.model.log_precisions
        widths = np.diff(bands)
        urn, mean = cell // self.base.shape[1], self.mean.ravel()[cell]
        total, count = np.nonzero(asked)
        times = asked[total, count]

        def log_prob(logs: NDArray[Any]) -> Any:
            values = np.exp(logs)
            drawn = np.bincount(urn, reached * np.log(values[urn] * mean + step), len(logs))
            whole = times * (gammaln(values[total] + count) - gammaln(values[total]))
            return drawn - np.bincount(total, whole, len(logs))

        def band(logs: NDArray[Any]) -> Any:
            return np.searchsorted(bands[1:-1], logs)

        logs = np.log(self.precision).ravel()
        common = np.log(self._common(band(logs), len(widths)))
        density, urns, now = common - np.log(widths), np.arange(len(logs)), log_prob(logs)
        for stride in (None, 1.0, 0.25):
            if stride is None:
                at = _choose(common, rng)
                new, odds = bands[at] + widths[at] * rng.random(len(logs)), 0.0
            else:
                new = logs + stride * rng.standard_normal(len(logs))
                new = np.where((bands[0] < new) & (new < bands[-1]), new, logs)
                odds = density[urns, band(new)] - density[urns, band(logs)]
            then = log_prob(new)
            taken = rng.exponential(size=len(logs)) > now - then - odds
            logs, now = np.where(taken, new, logs), np.where(taken, then, now)
        self.precision = np.exp(logs).reshape(self.precision.shape)

    def _common(self, current: NDArray[Any], values: int) -> NDArray[Any]:
        """How common each value is in the chain of each of `current`, as (current, value).

        Types with no examples are left out, and must then be drawn afresh. Counted in, they would
        hold these shares where they were.
        """
        chain = np.arange(self.chains).repeat(len(current) // self.chains)
        used = self._used.repeat(len(current) // len(self._used))
        seen = np.bincount(chain * values + current, used, self.chains * values)
        return _dirichlet(seen.reshape(-1, values) + self.model.grid_concentration, self.rng)[chain]


def _tables(counts: NDArray[Any], weights: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
    """How many of each count's draws from an urn took one of its original balls.

    Draw j does with the chance weight/(weight + j). Each of `_RUNS` is a binomial with its draws'
    mean chance, which keeps the mean exactly and the variance to 1%.
    """
    first = np.minimum(counts, _RUNS[0])
    cell = np.repeat(np.arange(len(counts)), first)
    earlier, weight = np.arange(len(cell)) - (np.cumsum(first) - first)[cell], weights[cell]
    tables = np.bincount(cell, rng.random(len(cell)) * (weight + earlier) < weight, len(counts))

    cell, run = np.nonzero(_RUNS[counts.max(initial=0) > _RUNS] < counts[:, None])
    start, end, weight = _RUNS[run], np.minimum(_RUNS[run + 1], counts[cell]), weights[cell]
    chance = weight * (digamma(weight + end) - digamma(weight + start)) / (end - start)
    return tables + np.bincount(cell, rng.binomial(end - start, chance), len(counts))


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
