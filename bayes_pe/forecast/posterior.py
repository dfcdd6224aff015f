"""A model with its draws."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.engines.sample import Draws, Sample
from bayes_pe.models.contract import Model
from bayes_pe.models.division import Division
from bayes_pe.seeds import stream
from bayes_pe.votes.tally import Tally

_EVERY_COUNT = 256


@dataclass(frozen=True, eq=False)
class Posterior:
    """A model, the tally that it was fitted to, and its draws. Its seed is `salted`."""

    model: Model
    tally: Tally
    sample: Sample
    seed: int

    @cached_property
    def graph_draws(self) -> Draws:
        """The posterior of the model's graph, which is what ArviZ gets."""
        return self._prepared(1)

    @cached_property
    def draws(self) -> Draws:
        """What forecasts are made from."""
        return self.model.widen(self.graph_draws, self.seed, True)

    @cached_property
    def fresh_draws(self) -> Draws:
        """`draws` for new members, where the model draws them."""
        return self.model.of_new_members(self.draws)

    @cached_property
    def few_draws(self) -> Draws:
        """Enough draws for a posterior mean, where each draw is costly."""
        return self.model.widen(self._prepared(max(self.n_draws // 200, 1)), self.seed, True)

    @cached_property
    def prior_variables(self) -> Draws:
        return self.model.sample_prior(self.tally, self.n_draws, self.rng("prior"))

    @cached_property
    def prior_draws(self) -> Draws:
        """As `fresh_draws`, before the votes are seen."""
        prepared = self.model.prepare(self.prior_variables, self.tally, self.seed)
        return self.model.of_new_members(self.model.widen(prepared, self.seed, False))

    @cached_property
    def division(self) -> Division | None:
        """How right votes divide, where examples have several right answers."""
        if self.tally.patterns.also_right is None:
            return None
        return Division(self.tally, self.n_draws, self.rng("division"))

    @property
    def n_draws(self) -> int:
        return self.sample.shape[0] * self.sample.shape[1]

    @cached_property
    def cell_log_prob(self) -> NDArray[np.float64]:
        """log P of each occupied cell, as (draw, cell)."""
        return self.model.log_prob(self.draws, *self.tally.cells.T)

    def count_chances(self, draws: Draws, group: int, n: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Edges that cut 0..n into ranges of counts, and each range's chance as (draw, range).

        With few votes each count is a range. With many, a range is judged by its middle; they are
        narrowest at the ends and where the examples are.
        """
        edges = np.arange(n + 2)
        if n > _EVERY_COUNT:
            shares, ends = self.tally.k / np.maximum(self.tally.n, 1), np.geomspace(1, n / 2, 24)
            seen = np.clip(shares.min() + np.ptp(shares) * np.linspace(-0.1, 1.1, 96), 0, 1)
            cuts = [np.array([0, n + 1]), ends, n + 1 - ends, n * seen, np.linspace(0, n, 48)]
            edges = np.unique(np.concatenate(cuts).round().astype(int))
        k = (edges[:-1] + edges[1:] - 1) // 2
        chances = np.exp(self.model.log_prob(draws, 0 * k + group, 0 * k + n, k)) * np.diff(edges)
        return edges, chances / chances.sum(axis=1, keepdims=True)

    def rng(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, purpose)

    def _prepared(self, step: int) -> Draws:
        joined = {n: v.reshape(-1, *v.shape[2:])[::step] for n, v in self.sample.variables.items()}
        return self.model.prepare(joined, self.tally, self.seed)
