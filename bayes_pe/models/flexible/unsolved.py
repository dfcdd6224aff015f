"""pass@n, which rests on the few hardest examples, and on how many of them are never right.

A smooth prior on the hit rates is fitted to the bulk of the examples. It underrates a small lump
that is never right, and is then sure that enough votes solve everything. So the low end of the
counts gets a model of its own. At the pilot's size N, the likelihood has three factors: how many
examples have few right votes (up to 3); how those divide among 0, 1, …; and how the rest divide.

The first has a beta posterior. In the second, hit rates are Beta(a, b), and a share u of the
examples with 0 is never right. N votes hardly show either, so the prior is a mixture that has the
simple cases in it, and in most of which u is 0. The third is left to the main model, as are the
differences between groups and the chance that one vote is right. Up to N, pass@n follows from the
counts by drawing without replacement; beyond it, from a, b and u.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, softmax

from bayes_pe.seeds import stream
from bayes_pe.votes.subsample import any_right, log_choose
from bayes_pe.votes.tally import Tally

_FEW = 3
#: The prior's shares. The hard examples follow the binomial or the urn of all the examples, or a
#: beta of their own, which may leave some that are never right.
_SHARES = {"binomial": 0.07, "urn": 0.03, "own": 0.5, "never": 0.4}
#: The means and deviations of log a and log(b/a) in a beta of their own.
_LOG_A, _LOG_ODDS = (0.8, 1.15), (0.6, 0.7)
#: The beta prior of u, where it is not 0.
_NEVER = (0.7, 0.45)
#: The ψ that stands for the binomial's 0.
_LEAST_PSI = 1e-6
#: Draws of the prior that are weighed, and the most effective examples that weigh them.
_TRIED, _MOST_EFFECTIVE = 20_000, 1000


@dataclass(frozen=True, eq=False)
class Unsolved:
    """The low end of the counts, in each of the main model's draws.

    Attributes
    ----------
    effective : ndarray, (cell,)
        What each cell counts for; all 0 for draws of the prior.
    log_prob : callable
        The main model's, in its draws: (group, n, k) -> (draw, cell).
    """

    tally: Tally
    effective: NDArray[np.float64]
    log_prob: Callable[[Any, Any, Any], NDArray[Any]]
    seed: int

    def missed(self, group: int, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """The chance that no vote is right, as (draw, size)."""
        (a, b, never), factors = self._posterior
        pilot, main = self.tally.usual_votes, self._main[:, group]
        low, within = main * factors, np.minimum([1, *sizes], pilot)
        none_right = np.exp(self.log_prob(group, within, 0))
        wrong = none_right[:, :1]

        # A first vote is wrong on the examples that the pilot leaves unsolved, and on some others.
        unsolved = np.minimum(low[:, :1], wrong)
        rarely = np.exp(betaln(a, b + np.maximum(sizes, pilot)) - betaln(a, b + pilot))
        # Of those others, the share whose first right vote comes after the n-th.
        passed_over = 1 - any_right(self._counts, np.full_like(self._counts, pilot), within)
        of_rest = np.maximum(none_right - main @ passed_over, 0) * (within < pilot)
        late = low[:, 1:] @ passed_over[1:] + of_rest
        late = np.where(sizes == 1, 1, late[:, 1:] / (late[:, :1] + 1e-300))
        missed = unsolved * (never + (1 - never) * rarely) + (wrong - unsolved) * late
        return np.asarray(np.clip(missed, 0, 1))

    @property
    def _counts(self) -> NDArray[np.int64]:
        return _low_counts(self.tally.usual_votes)

    @cached_property
    def _main(self) -> NDArray[np.float64]:
        """The main model's chance of each low count, as (draw, group, count)."""
        group, k = np.indices((self.tally.n_groups, len(self._counts))).reshape(2, -1)
        chances = np.exp(self.log_prob(group, self.tally.usual_votes, k))
        return chances.reshape(len(chances), self.tally.n_groups, -1) + 1e-200

    @cached_property
    def _posterior(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """a, b and u; and what multiplies the main model's chances of each low count. The two
        models' draws are paired by their rank in the chance of 0."""
        tally, rng, pilot = self.tally, stream(self.seed, "unsolved"), self.tally.usual_votes
        # Longer rows are cut to the pilot's size in every way, and shorter ones left out.
        long_enough = tally.n >= pilot
        n, k = tally.cells[long_enough, 1:].T[..., None]
        effective = self.effective[long_enough]
        ways = log_choose(k, self._counts) + log_choose(n - k, pilot - self._counts)
        seen = effective @ np.exp(ways - log_choose(n, pilot))

        tried = self._prior(rng)
        splits, main = _split(tried, pilot), self._pooled(self._main)
        log_w = seen / max(seen.sum() / _MOST_EFFECTIVE, 1) @ np.log(splits + 1e-300)
        picked = rng.choice(_TRIED, len(main), p=softmax(log_w))
        # Jeffreys' prior, but its half an example is not added where the main model expects less.
        expected = (effective.sum() + 1) * main.sum(axis=1).mean()
        few, more = seen.sum() + min(expected, 0.5), max(effective.sum() - seen.sum(), 0) + 0.5
        chances = (splits[:, picked] * rng.beta(few, more, len(main))).T

        paired = chances[:, 0].argsort()[main[:, 0].argsort().argsort()]
        return tried[:, picked[paired], None], chances[paired] / main

    def _prior(self, rng: np.random.Generator) -> NDArray[np.float64]:
        """Draws of a, b and u, as three rows."""
        kind = rng.choice(list(_SHARES), _TRIED, p=list(_SHARES.values()))
        p, psi = rng.choice(np.column_stack(self._urn()), _TRIED).T
        urn = np.array([p, 1 - p]) / np.where(kind == "binomial", _LEAST_PSI, psi)
        a = rng.lognormal(*_LOG_A, _TRIED)
        own = np.array([a, a * rng.lognormal(*_LOG_ODDS, _TRIED)])
        never = np.minimum(rng.beta(*_NEVER, _TRIED), 1 - 1e-12) * (kind == "never")
        return np.vstack([np.where(np.isin(kind, ["binomial", "urn"]), urn, own), never])

    def _urn(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The p and ψ of all the examples, in each of the main model's draws."""
        group, n = np.indices((self.tally.n_groups, 2)).reshape(2, -1)
        one_right = np.exp(self.log_prob(group, n + 1, 1))
        p, split = self._pooled(one_right.reshape(len(one_right), -1, 2)).T
        p = np.clip(p, 1e-9, 1 - 1e-9)
        # Two votes split with chance 2p(1 − p)/(1 + ψ).
        return p, np.clip(2 * p * (1 - p) / (split + 1e-300) - 1, _LEAST_PSI, 1 / _LEAST_PSI)

    def _pooled(self, chances: NDArray[Any]) -> NDArray[np.float64]:
        """The mean over the groups of (draw, group, count)."""
        tally = self.tally
        return np.asarray(tally.by_group(tally.weight) @ chances / tally.weight.sum())


def _low_counts(n: int) -> NDArray[np.int64]:
    """The numbers of right votes in n that mark a hard example: a few, and under half."""
    return np.arange(min((n - 1) // 2, _FEW) + 1)


def _split(parameters: NDArray[Any], n: int) -> NDArray[np.float64]:
    """The chances of 0, 1, … right votes of n, given that there are few: (count, draw)."""
    a, b, never = parameters
    chances = [np.ones_like(a)]
    for k in _low_counts(n)[:-1]:
        chances.append(chances[k] * (n - k) * (a + k) / ((k + 1) * (b + (n - k - 1))))
    chances[0] = 1 / (1 - never)
    return np.asarray(chances / np.sum(chances, axis=0))
