"""A candidate's p and ψ, from votes that had no part in choosing it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.forecast.predictors.predictor import interval
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.scoring import CHAINS, DRAWS
from bayes_pe.seeds import stream
from bayes_pe.urn import clip_psi, majority_accuracy
from bayes_pe.votes.point import PointEstimate, point_estimate
from bayes_pe.votes.table import Votes


@dataclass(frozen=True, eq=False)
class Urn:
    """Draws from the paper's model, and the paper's point. All are NaN where nobody voted."""

    size: int
    p: NDArray[np.float64]
    psi: NDArray[np.float64]
    point: PointEstimate

    @classmethod
    def of(cls, votes: Votes, seed: int) -> Self:
        tally, size = votes.tally(), votes.n_members
        if not tally.weight[tally.n > 0].any():
            unknown = np.full(DRAWS, np.nan)
            return cls(size, unknown, unknown, PointEstimate(np.nan, np.nan, np.nan, "moments"))
        # One member has no ψ, and the binomial gives it as 0.
        model: Any = "pe" if size > 1 else "binomial"
        recipe = Recipe(model, by="none", seed=seed, chains=CHAINS, draws=DRAWS // CHAINS)
        draws = recipe.run(tally, False).draws
        return cls(size, draws["p"], draws["psi"], point_estimate(votes))

    def widened(self, picks: Sequence[Votes], seed: int) -> Self:
        """From the p and ψ of what a search picks on average, to those of the one that it picked.

        Cross-fitted counts mix the folds' `picks`, so their posterior is for the mean over outcomes
        of the search. The chosen subset is one more outcome, and departs from that mean as the
        picks do from one another. So their variances in p and in log(1 + ψ) are added.
        """
        points = [point_estimate(t) for t in map(Votes.tally, picks) if t.weight[t.n > 0].any()]
        if len(points) < 2:
            return self
        spread = np.std(
            [(point.p, np.log1p(min(point.psi, 100))) for point in points], axis=0, ddof=1
        )
        noise = spread[:, None] * stream(seed, "picks").standard_normal((2, DRAWS))
        p = np.clip(self.p + noise[0], 0, 1)
        psi = np.expm1(np.log1p(self.psi) + noise[1] * (self.size > 1))
        return replace(self, p=p, psi=clip_psi(p, psi, self.size))

    def row(self, ci_prob: float) -> dict[str, float]:
        """The figures for a table, with the strict majority's accuracy by each of the two."""
        found = {
            f"{name}_{part}": float(value)
            for name in ("p", "psi")
            for part, value in interval(getattr(self, name), ci_prob).items()
        }
        if np.isnan(self.point.p):
            return found | {"urn": np.nan, "plug_in": np.nan}
        accuracy = majority_accuracy(self.size, self.p, clip_psi(self.p, self.psi, self.size))
        return found | {"urn": float(accuracy.mean()), "plug_in": self.point.accuracy(self.size)}
