"""A model with its draws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bayes_pe.inference.models.contract import Model
from bayes_pe.inference.sample import Draws, Sample, stream
from bayes_pe.votes import Tally


@dataclass(frozen=True, eq=False)
class Posterior:
    """A model, the tally that it was fitted to, and its draws."""

    model: Model
    tally: Tally
    sample: Sample
    seed: int

    @cached_property
    def draws(self) -> Draws:
        joined = {name: v.reshape(-1, *v.shape[2:]) for name, v in self.sample.variables.items()}
        return self.model.prepare(joined, self.tally, self.seed)

    @cached_property
    def few_draws(self) -> Draws:
        """Enough draws for a posterior mean, where each draw is costly."""
        step = max(self.n_draws // 200, 1)
        joined = {n: v.reshape(-1, *v.shape[2:])[::step] for n, v in self.sample.variables.items()}
        return self.model.prepare(joined, self.tally, self.seed)

    @property
    def n_draws(self) -> int:
        return self.sample.shape[0] * self.sample.shape[1]

    @cached_property
    def cell_log_prob(self) -> NDArray[np.float64]:
        """log P of each occupied cell, as (draw, cell)."""
        return self.model.log_prob(self.draws, *self.tally.cells.T)

    def rng(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, purpose)
