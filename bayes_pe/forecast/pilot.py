"""What the votes at hand show with no model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.errors import InputError
from bayes_pe.forecast.target import Target
from bayes_pe.votes.table import Votes, observed_score
from bayes_pe.votes.tally import Tally


@dataclass(eq=False)
class Pilot:
    """One ensemble's votes.

    Attributes
    ----------
    tally : Tally
        With every group and class told apart.
    votes : Votes or None
        None for a fit to a tally, and for one that was loaded.
    """

    tally: Tally
    votes: Votes | None

    def as_cast(self, target: Target) -> float:
        """The score of all the votes. It refuses a metric or threshold that they cannot support."""
        return float(
            observed_score(self.votes or self.tally, None, target.metric, rule=target.rule)
        )

    def exact(self, sizes: NDArray[Any], target: Target, until: int) -> NDArray[np.float64]:
        """The score of a random choice of each size; NaN past `until`."""
        scores, within = np.full(len(sizes), np.nan), sizes <= until
        if within.any():
            scores[within] = observed_score(
                self.votes or self.tally, sizes[within], target.metric, rule=target.rule
            )
        return scores

    def baseline(self, target: Target) -> float | None:
        """The score of the best constant prediction, where classes are known."""
        if not self.tally.split_by[1]:
            return None
        shares = self.tally.by_class(self.tally.weight) / self.tally.weight.sum()
        return target.metric.baseline(self.tally.classes, shares)

    def rows(self, purpose: str) -> Votes:
        if self.votes is None:
            raise InputError(
                f"{purpose} needs each example's votes, and a streamed or loaded fit has only "
                "their tally. Read them with read_votes and fit again."
            )
        return self.votes
