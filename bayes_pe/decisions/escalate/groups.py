"""The share answered and its error in each group, by count: the model knows no groups."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.answers.coding import code_array
from bayes_pe.policy.steps import Step
from bayes_pe.scoring import DRAWS
from bayes_pe.scoring.chance import HeldOut
from bayes_pe.scoring.estimate import of_shares
from bayes_pe.votes.design import Design
from bayes_pe.votes.table import Votes


def by_group(
    step: Step, everything: Votes, chance: NDArray[Any], votes: Votes, held: HeldOut
) -> tuple[tuple[str, ...], NDArray[np.float32]]:
    """As in `EscalationChoice`. `everything` has each `chance`, and the `votes` were `held` out."""
    if votes.groups is None:
        return (), np.zeros((2, DRAWS, 0), np.float32)
    once = np.unique(held.example, return_index=True)[1]
    labelled = votes.take(held.example[once])
    groups = pd.Index(sorted({*_names(everything), *_names(labelled)}))
    answered = step.chance(held.evidence)[once] >= step.cut
    figures = [
        _draws(everything, groups, 1.0 * (chance >= step.cut), np.ones(len(chance))),
        _draws(labelled, groups, 1 - held.right[once], 1.0 * answered),
    ]
    return tuple(groups), np.array(figures, np.float32).swapaxes(1, 2)


def _names(votes: Votes) -> NDArray[Any]:
    return code_array(votes.groups).values()


def _draws(votes: Votes, groups: pd.Index, values: Any, counted: Any) -> list[NDArray[Any]]:
    """Of the mean of the values that are `counted` in each group; NaN where none is."""
    cells = groups.get_indexer(_names(votes)), np.arange(len(votes))
    domains = sparse.csr_array((counted, cells), (len(groups), len(votes)))
    estimates = of_shares(Design.of(votes).means(values, domains))
    return [np.full(DRAWS, np.nan) if np.isnan(own.mean) else own.quantiles for own in estimates]
