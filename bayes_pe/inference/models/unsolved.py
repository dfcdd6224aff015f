"""How many of the examples that a pilot never solved would more votes solve?

The counts pin down the share that N votes miss, but hardly show whether those examples are rarely
right or never right. A smooth prior on the hit rates all but decides for "rarely", and is then
sure that enough votes solve everything. So past N the chance of a miss is P(miss in N) from the
main model, times P(miss in n | miss in N) from a model of the hardest examples alone.

There, hit rates are Beta(a, b), and a share u of the misses is never right. It is fitted to how the
examples with at most 3 right votes divide among 0, 1, 2 and 3. Both models have a posterior for the
share of those that has 0, and the more there are, the more are never right. So the second is drawn
given that share, by pairing the two models' draws on their rank in it.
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

_FEW = 3
#: The means and deviations of log a and log b, and the beta prior of u, which favours both ends.
_LOG_SHAPES, _NEVER = ((0.3, 1.0), (0.3, 1.2)), (0.3, 0.7)
#: Draws of the prior that are weighed, and the most examples' worth that weighs them.
_TRIED, _MOST_WORTH = 20_000, 2000


@dataclass(frozen=True, eq=False)
class Unsolved:
    """Draws of the posterior, or with the votes not `observed`, of the prior.

    Attributes
    ----------
    log_prob : callable
        The main model's, in its draws: (group, n, k) -> (draw, cell).
    """

    tally: Tally
    log_prob: Callable[[Any, Any, Any], NDArray[Any]]
    seed: int
    observed: bool

    def still(self, sizes: NDArray[Any]) -> Any:
        """P(miss in n | miss in the pilot's size) as (draw, size); 1 up to that size."""
        if sizes.max() <= (pilot := self.tally.usual_votes):
            return 1.0
        a, b, never = self._posterior[..., None]
        rarely = np.exp(betaln(a, b + np.maximum(sizes, pilot)) - betaln(a, b + pilot))
        return never + (1 - never) * rarely

    @cached_property
    def _posterior(self) -> NDArray[np.float64]:
        tally, rng, pilot = self.tally, stream(self.seed, "unsolved"), self.tally.usual_votes
        tried = [rng.lognormal(*prior, _TRIED) for prior in _LOG_SHAPES]
        tried.append(np.minimum(rng.beta(*_NEVER, _TRIED), 1 - 1e-12))
        hard, log_w = (tally.k <= _FEW) & self.observed, np.zeros(_TRIED)
        worth = tally.effective / max(tally.effective[hard].sum() / _MOST_WORTH, 1)
        for n in np.unique(tally.n[hard]):
            cells, split = hard & (tally.n == n), _split(tried, n, pilot)
            log_w += np.bincount(tally.k[cells], worth[cells], len(split)) @ np.log(split + 1e-300)

        group, k = np.indices((tally.n_groups, min(pilot, _FEW) + 1)).reshape(2, -1)
        main = np.exp(self.log_prob(group, 0 * k + pilot, k)) * tally.by_group(tally.weight)[group]
        ranks = (main @ (k == 0) / main.sum(axis=1)).argsort().argsort()
        drawn = np.array(tried)[:, rng.choice(_TRIED, len(ranks), p=softmax(log_w))]
        return np.asarray(drawn[:, _split(drawn, pilot, pilot)[0].argsort()[ranks]])


def _split(parameters: Any, n: int, pilot: int) -> NDArray[np.float64]:
    """The chances of 0, 1, … right votes of n, given that there are few: (count, draw)."""
    a, b, never = parameters
    # Each is first a multiple of the beta's chance of a miss in the pilot.
    chances = [np.exp(betaln(a, b + n) - betaln(a, b + pilot))]
    for k in range(min(n, _FEW)):
        chances.append(chances[k] * (n - k) * (a + k) / ((k + 1) * (b + n - k - 1)))
    chances[0] = chances[0] + never / (1 - never)
    return np.asarray(chances / np.sum(chances, axis=0))
