"""A tally as the flexible model's likelihood reads it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.keyed import distinct, stack, sum_by
from bayes_pe.models.rivals import EXACT
from bayes_pe.votes.tally import Tally


@dataclass(frozen=True, eq=False)
class Observations:
    """Distinct kinds of example, in order of group.

    Attributes
    ----------
    rows : ndarray of int, (row, 7)
        The group; the votes cast, right and abstained; then the wrong votes that are used, and
        those of them that the two leading wrong answers got.
    effective : ndarray, (row,)
    """

    rows: NDArray[np.int64]
    effective: NDArray[np.float64]

    @classmethod
    def of_counts(cls, tally: Tally, effective: NDArray[Any]) -> Self:
        """Right and wrong alone: an abstention is one more wrong vote."""
        return cls(np.pad(tally.cells, ((0, 0), (0, 4))), effective)

    @classmethod
    def of_answers(cls, tally: Tally, effective: NDArray[Any], most: int) -> Self:
        """With abstentions, and the wrong answers of a systematic sample of `most` examples."""
        patterns = tally.patterns
        effective = patterns.weight * (effective / np.maximum(tally.weight, 1e-300))[patterns.cell]
        counts, picked, used = counts_of(tally), np.arange(len(effective)), effective
        if not most:
            picked, used = picked[:0], used[:0]
        elif effective.sum() > most or patterns.wrong.sum(axis=1).max() > EXACT:
            # Each example gets a sample of its own votes, though it shares its pattern.
            picks = min(most, tally.n_examples)
            step = effective.sum() / picks
            picked = np.searchsorted(np.cumsum(effective), (np.arange(picks) + 0.5) * step)
            used = np.full(picks, min(step, 1.0))
        rows = np.column_stack([counts[picked], leaders(patterns.wrong[picked])])
        # Every example gives its counts once: with its wrong answers, or in a row without them.
        rows, place = distinct(stack([rows, counts[picked], counts]))
        effective = sum_by(place, np.concatenate([used, -used, effective]), len(rows))
        kept = np.abs(effective) > 1e-9
        kept[np.unique(rows[:, 0], return_index=True)[1]] = True
        return cls(rows[kept], effective[kept])


def counts_of(tally: Tally) -> NDArray[np.int64]:
    """Each pattern's group, and its votes cast, right and abstained."""
    (group, n, k), abstained = tally.cells[tally.patterns.cell].T, tally.patterns.abstained
    return np.column_stack([group, n - abstained, k, abstained])


def leaders(wrong: NDArray[Any]) -> NDArray[np.int64]:
    """The wrong votes and the two largest counts, in a random `EXACT` of each row's votes."""
    wrong = np.pad(wrong, ((0, 0), (0, 1)))
    left = wrong.sum(axis=1)
    many = np.flatnonzero(left > EXACT)
    rng, left, wanted = np.random.default_rng(0), left[many], np.full(len(many), EXACT)
    for column in wrong.T[: np.count_nonzero(wrong[many].any(axis=0))]:
        left = left - column[many]
        column[many] = rng.hypergeometric(column[many], left, wanted)
        wanted = wanted - column[many]
    return np.column_stack([wrong.sum(axis=1), -np.sort(-wrong, axis=1)[:, :2]])
