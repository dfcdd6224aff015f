"""pass@n, which rests on the few hardest examples, and on how many of them are never right.

A smooth prior on the hit rates is fitted to the bulk of the examples. It underrates a small lump
that is never right, and is then sure that enough votes solve everything. So the low end of the
counts gets a model of its own. At the pilot's size N, the likelihood has three factors: how many
examples have at most 3 right votes; how those divide among 0, 1, 2 and 3; and how the rest divide.

The first has Jeffreys' posterior. In the second, hit rates are Beta(a, b), and a share u of the
examples with 0 is never right, which N votes hardly show. The third is left to the main model, as
are the differences between groups. Up to N, pass@n follows from the counts by drawing without
replacement; beyond it, from a, b and u.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, softmax

from bayes_pe.inference.sample import stream
from bayes_pe.votes import Tally
from bayes_pe.votes.subsample import any_right, log_choose

_FEW = 3
#: The means and deviations of log a and log b, and the beta prior of u, which favours both ends.
_LOG_SHAPES, _NEVER = ((0.3, 1.0), (0.3, 1.2)), (0.3, 0.7)
#: Draws of the prior that are weighed, and the most examples' worth that weighs them.
_TRIED, _MOST_WORTH = 20_000, 1000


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
        (a, b, never), low, rest = self._posterior
        pilot, own = self.tally.usual_votes, self._main[:, group]
        within = np.minimum(sizes, pilot)
        after = 1 - any_right(self._counts, 0 * self._counts + pilot, within)
        whole = np.exp(self.log_prob(0 * within + group, within, 0 * within))
        missed = (own * low) @ after + rest * np.maximum(whole - own @ after, 0)
        missed /= np.sum(own * low, axis=1, keepdims=True) + rest * (1 - own.sum(1, keepdims=True))
        rarely = np.exp(betaln(a, b + np.maximum(sizes, pilot)) - betaln(a, b + pilot))
        return np.asarray(np.clip(missed * (never + (1 - never) * rarely), 0, 1))

    @property
    def _counts(self) -> NDArray[np.int64]:
        return np.arange(min(self.tally.usual_votes, _FEW) + 1)

    @cached_property
    def _main(self) -> NDArray[np.float64]:
        """The main model's chance of each low count, as (draw, group, count)."""
        group, k = np.indices((self.tally.n_groups, len(self._counts))).reshape(2, -1)
        chances = np.exp(self.log_prob(group, 0 * k + self.tally.usual_votes, k))
        return chances.reshape(len(chances), self.tally.n_groups, -1) + 1e-200

    @cached_property
    def _posterior(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """a, b and u; and what multiplies the main model's chances of each low count, and of the
        rest. The two models' draws are paired by their rank in the chance of 0."""
        tally, rng, pilot = self.tally, stream(self.seed, "unsolved"), self.tally.usual_votes
        # Longer rows are cut to the pilot's size in every way, and shorter ones left out.
        (n, k), effective = (
            tally.cells[tally.n >= pilot, 1:].T[..., None],
            self.effective[tally.n >= pilot],
        )
        ways = log_choose(k, self._counts) + log_choose(n - k, pilot - self._counts)
        seen = effective @ np.exp(ways - log_choose(n, pilot))

        shapes = [rng.lognormal(*prior, _TRIED) for prior in _LOG_SHAPES]
        tried = np.array([*shapes, np.minimum(rng.beta(*_NEVER, _TRIED), 1 - 1e-12)])
        splits, draws = _split(tried, pilot), len(self._main)
        log_w = seen / max(seen.sum() / _MOST_WORTH, 1) @ np.log(splits + 1e-300)
        picked = rng.choice(_TRIED, draws, p=softmax(log_w))
        share = rng.beta(seen.sum() + 0.5, max(effective.sum() - seen.sum(), 0) + 0.5, draws)
        chances = (splits[:, picked] * (share if pilot > _FEW else 1)).T

        main = tally.by_group(tally.weight) @ self._main / tally.weight.sum()
        paired = chances[:, 0].argsort()[main[:, 0].argsort().argsort()]
        ours, theirs = (1 - v.sum(axis=1, keepdims=True) for v in (chances[paired], main))
        rest = np.maximum(ours, 0) / np.maximum(theirs, 1e-9)
        return tried[:, picked[paired], None], chances[paired] / main, rest


def _split(parameters: NDArray[Any], n: int) -> NDArray[np.float64]:
    """The chances of 0, 1, … right votes of n, given that there are few: (count, draw)."""
    a, b, never = parameters
    chances = [np.ones_like(a)]
    for k in range(min(n, _FEW)):
        chances.append(chances[k] * (n - k) * (a + k) / ((k + 1) * (b + n - k - 1)))
    chances[0] = 1 / (1 - never)
    return np.asarray(chances / np.sum(chances, axis=0))
