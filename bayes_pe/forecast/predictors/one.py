"""The score of one ensemble, or of one run of samples, and not the mean over all of them."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.keyed import sum_by
from bayes_pe.answers.rule import AnyRight, Rule
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.predictors.fresh import Fresh
from bayes_pe.forecast.target import Target
from bayes_pe.votes.observed import group_means


class OneEnsemble(Fresh):
    """Named members: what `Fresh` gives, and the luck of the members that are drawn."""

    varies = True

    def _with_members(self, size: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        mean = super()._with_members(size, rule)
        return self._member_noise.of_one(self._swayed(size, rule), mean, size[0])


class SameExamples(Fresh):
    """Anonymous samples: the mean score of new ones on the examples at hand.

    Each example has a chance c of a right vote, given its own votes, and the score is their mean.
    The score on new examples is that, plus the mean of c over the population less its mean here. So
    an example moves this score by its influence on that one, less its own c.
    """

    def __init__(self, posterior: Posterior) -> None:
        super().__init__(posterior, member_uncertainty=False)
        self._chances: dict[tuple[Rule, int], NDArray[np.float64]] = {}

    def of_patterns(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        if new := [size for size in sizes if (rule, size) not in self._chances]:
            found = super().of_patterns(np.array(new), rule).T
            self._chances |= {(rule, n): own for n, own in zip(new, found, strict=True)}
        return np.column_stack([self._chances[rule, size] for size in sizes])

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        shares = self.tally.by_group(self.tally.weight) / self.tally.weight.sum()
        return np.tile(shares, (self.posterior.n_draws, 1))

    def _accuracy(self, sizes: NDArray[Any], rule: Rule, members: bool) -> NDArray[np.float64]:
        tally, fresh = self.tally, super()._accuracy(sizes, rule, False)
        group, chances = self.pattern_groups, self.of_patterns(sizes, rule)
        totals, centre = tally.by_group(tally.weight), group_means(tally, chances)
        moves = super()._moves(sizes, rule, np.ones(tally.n_groups)) * totals[group, None]
        moves -= group_means(tally, moves)[group]
        effective = tally.by_group(tally.effective)[:, None]
        explained, left = (
            group_means(tally, part**2) / effective
            for part in (moves, moves - chances + centre[group])
        )
        variance = left + np.maximum(fresh.var(axis=0) - explained, 0)
        deviations = (fresh - fresh.mean(axis=0)) * np.sqrt(variance / (fresh.var(axis=0) + 1e-300))
        # Past the pilot, pass@n rests on a model of the unsolved that the chances do not hold.
        centre = np.where(isinstance(rule, AnyRight) & (sizes > 1), fresh.mean(axis=0), centre)
        return np.asarray(np.clip(centre + deviations, 0, 1))

    def influence(self, sizes: NDArray[Any], target: Target) -> NDArray[np.float64]:
        """Two models' reruns share their examples, but none of their noise."""
        return np.zeros((len(self.tally.patterns.cell), len(sizes)))


class Rerun(SameExamples):
    """One such run: each example is then right or not, with its own chance."""

    varies = True

    def __init__(self, mean: SameExamples) -> None:
        super().__init__(mean.posterior)
        self._mean, self._chances = mean, mean._chances

    def _accuracy(self, sizes: NDArray[Any], rule: Rule, members: bool) -> NDArray[np.float64]:
        tally, mean = self.tally, self._mean.by_group(sizes, rule)
        if not members:
            return mean
        chances, squared = self.of_patterns(sizes, rule).clip(0, 1), tally.patterns.mass[:, 2]
        variance = sum_by(self.pattern_groups, chances * (1 - chances), tally.n_groups, squared)
        rngs = [self.posterior.rng(f"one {size}") for size in sizes]
        normal = np.dstack([rng.standard_normal(mean.shape[:2]) for rng in rngs])
        own_noise = normal * np.sqrt(variance) / tally.by_group(tally.weight)[:, None]
        return np.asarray(np.clip(mean + own_noise, 0, 1))
