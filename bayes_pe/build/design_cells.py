"""A plan's design, as one cell in each row of its sheet, and the chances that this gives.

The cell is JSON text. A spreadsheet leaves that as it is, where it would round a number or turn an
id into a date, and it stays with its row when the sheet is sorted.
"""

import json
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.errors import InputError
from bayes_pe.notes import Note

DESIGN, TRUTH = "bayes_pe_design", "truth"
#: The shares of a sheet's strata must add up to this nearly, after rounding.
_WHOLE = 0.9999


class DesignCell(NamedTuple):
    """Which example a row of the sheet is, and what it stands for.

    Attributes
    ----------
    row, of : int
        Its place among all the examples, from 1.
    stratum, size, total : int, float, float
        It is one of a stratum of `size` examples, and all the strata have `total`.
    id : str or None
    replaces : str or None
        The votes' own column of the truth, whose labels are all in the sheet.
    """

    row: int
    of: int
    stratum: int
    size: float
    total: float
    id: str | None = None
    replaces: str | None = None

    def __str__(self) -> str:
        return json.dumps({name: v for name, v in self._asdict().items() if v is not None})

    @classmethod
    def parse(cls, text: str) -> Self:
        """Anything wrong raises `ValueError` or `TypeError`."""
        cell = cls(**json.loads(text))
        whole = all(isinstance(value, int) for value in (cell.row, cell.of, cell.stratum))
        if not (whole and 1 <= cell.row <= cell.of and 0 < cell.size <= cell.total):
            raise ValueError(text)
        return cell


def chances_of(
    stratum: NDArray[Any], size: NDArray[Any], total: float, filled: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], list[Note]]:
    """Each row's chance of being labelled, where only some of a plan's rows were."""
    _, first, place = np.unique(stratum, return_index=True, return_inverse=True)
    labels = np.bincount(place, filled)
    if not labels.any():
        raise InputError(f"No example has a label yet. Fill in the {TRUTH!r} of each.")
    if (reached := size[first] @ (labels > 0) / total) < _WHOLE:
        raise InputError(
            f"No label stands for {1 - reached:.1%} of the examples, whose rows are all empty or "
            "gone. Fill in more of the plan's rows, in their first order."
        )
    message = (
        f"{np.count_nonzero(~filled):,} of the plan's {len(filled):,} examples have no label. The "
        "rest stand for them, which is fair unless they were passed over for being hard."
    )
    return labels[place] / size, [] if filled.all() else [Note("labels_missing", message)]
