"""Each family's own fit, and what it implies for a mix.

Write s for the scores of a mix's families, each alone at the mix's size, and m for the mix's own.
The joint model gives P(m, s). `fit` is the authority on one family, so by Jeffrey's rule the
posterior is P(m | s) · P_fit(s): the joint model says only what mixing adds.

Where (m, s) is normal, m − β·s is independent of s, with β the regression of m on s. So if t is a
draw from the fits, m + β·(t − s) is a draw from that posterior (Matheron's rule). Scores are nearly
normal on the arcsine scale, which unlike the probit stays finite at 0 and 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.forecast.pairing import joint_draws
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.seeds import salted, stream
from bayes_pe.votes.table import Votes

#: The ridge that holds β to the families' shares of the votes, as a share of the variance of s.
#: Families that are much alike leave it undecided how β is split between them.
_RIDGE = 0.05


@dataclass(frozen=True, eq=False)
class FamilyFits:
    """A fit of each family, on the examples that they share.

    Attributes
    ----------
    order : ndarray of int, (family, chain, draw)
        Which of a chain's draws stands in each place. The fits err together, since they share
        their examples, and this pairs their draws as `compare` does.
    seed : int
        The `salted` seed of the mix.
    """

    studies: Sequence[Study]
    order: NDArray[Any]
    seed: int

    @classmethod
    def run(cls, tables: Sequence[Votes], target: Target, recipe: Recipe) -> "FamilyFits":
        studies = [
            Study.run(votes, recipe, metric=target.metric, rule=target.rule) for votes in tables
        ]
        seed = salted(recipe.seed, *(study.tally for study in studies))
        rows = np.arange(len(tables[0]))
        matches = dict.fromkeys(combinations(range(len(tables)), 2), (rows, rows))
        targets = [study.ask() for study in studies]
        size = sum(study.tally.max_votes for study in studies)
        sizes = np.full((1, len(studies)), size)
        paired = joint_draws(studies, targets, sizes, matches, stream(seed, "mix pairing"))

        shape = len(studies), recipe.chains, recipe.draws
        ranks = paired[: recipe.chains * recipe.draws, 0].T.reshape(shape).argsort().argsort()
        scores = np.reshape([study.draws([size], study.ask()) for study in studies], shape)
        return cls(studies, np.take_along_axis(scores.argsort(), ranks, -1), seed)

    def draws(self, family: int, size: int, **asked: Any) -> NDArray[np.float64]:
        """The score of a family alone, with the chains end to end."""
        study, order = self.studies[family], self.order[family]
        scores = study.draws([size], study.ask(**asked)).reshape(order.shape)
        return np.take_along_axis(scores, order, 1).ravel()


def conditioned(
    mixed: NDArray[Any], alone: NDArray[Any], fitted: NDArray[Any], shares: NDArray[Any]
) -> NDArray[np.float64]:
    """Draws of a mix's score between 0 and 1, given the fits.

    Parameters
    ----------
    mixed, alone : ndarray, (draw,) and (family, draw)
        The joint model's m and s.
    fitted : ndarray, (family, draw)
        The fits' t.
    shares : ndarray, (family,)
        Of the mix's votes.
    """
    m, s, t = (np.arcsin(np.sqrt(np.clip(score, 0, 1))) for score in (mixed, alone, fitted))
    covariance = np.cov(s, m - shares @ s)
    among = covariance[:-1, :-1]
    ridge = (_RIDGE * np.diag(among).mean() + 1e-12) * np.eye(len(among))
    slopes = shares + np.linalg.solve(among + ridge, covariance[:-1, -1])
    return np.asarray(np.sin(np.clip(m + slopes @ (t - s), 0, np.pi / 2)) ** 2)
