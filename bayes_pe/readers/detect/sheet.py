"""A sheet that `bayes-pe label` wrote and a person filled in."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.coding import Coded, code_array, objects
from bayes_pe.build.design_cells import DESIGN, TRUTH, DesignCell, chances_of
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_CELLS
from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import as_text, code_named, with_points
from bayes_pe.readers.columns.table import Batch

#: What a person writes for "no label", and the apostrophe that kept a label from being a formula.
_UNSURE, _ESCAPE = re.compile(r"[?–—-]*"), re.compile(r"^'(?=\s*[=+@-])")


class Sheet(NamedTuple):
    """The fields of an `AnswerKey`."""

    truth: Coded
    ids: Any
    chances: NDArray[np.float64]
    replaces: str | None
    notes: tuple[Note, ...]


def design_column(batch: Batch) -> str | None:
    return names.match(list(batch.columns), DESIGN)


def refuse_as_votes(batch: Batch) -> None:
    """A sheet has the votes' columns too, but its examples are not a random sample."""
    if (column := design_column(batch)) is not None:
        raise InputError(
            f"Its column {column!r} shows that this is a sheet of chosen examples, not a random "
            "sample. Give the file that it was made from, and the sheet as --truth (truth=)."
        )


def read_sheet(batch: Batch, design: str, by_id: bool) -> Sheet:
    """Joined `by_id` if it has ids; otherwise it has a row for every example, in their order."""
    if (column := names.match(list(batch.columns), TRUTH)) is None:
        raise InputError(f"The sheet has lost its column {TRUTH!r}. Give the labels that name.")
    given = with_points(code_named(batch, column), batch.decimal).values()
    labels: dict[DesignCell, str] = {}
    for row, text, label in zip(batch.rows, as_text(batch[design]).to_pylist(), given, strict=True):
        label = "" if _UNSURE.fullmatch(label) else _ESCAPE.sub("", label)
        if not (text or label):
            continue
        cell = _parsed(text, row)
        if label and labels.get(cell, label) not in ("", label):
            raise InputError(f"Row {row} repeats an example with another truth. Keep one.")
        labels[cell] = label or labels.get(cell, "")
    cells, texts = list(labels), objects(list(labels.values()))
    plans = {(cell.of, cell.total, cell.id is None) for cell in cells}
    sizes = {(cell.stratum, cell.size) for cell in cells}
    if len(plans) != 1 or len(sizes) > len(dict(sizes)) or len({c.row for c in cells}) < len(cells):
        raise InputError(
            "The sheet must hold the rows of one plan. To add labels, run `bayes-pe label` with "
            "this sheet as --truth: the new sheet has them all."
        )
    stratum, size = np.array([(cell.stratum, cell.size) for cell in cells]).T
    chances, notes = chances_of(stratum, size, cells[0].total, texts != "")
    ids = None
    if by_id and cells[0].id is not None:
        ids = pd.Index([str(cell.id) for cell in cells], dtype=object)
    else:
        at, of = [cell.row - 1 for cell in cells], cells[0].of
        spread = np.full(of, "", object), np.ones(of)
        spread[0][at], spread[1][at] = texts, chances
        texts, chances = spread
    return Sheet(code_array(texts), ids, chances, cells[0].replaces, tuple(notes))


def _parsed(text: str, row: int) -> DesignCell:
    try:
        if (cell := DesignCell.parse(text)).of <= MAX_CELLS:
            return cell
    except (ValueError, TypeError):
        pass
    raise InputError(
        f"Row {row} has no {DESIGN!r} as it was written, so it is not known what its label stands "
        "for. Copy that cell back from the first sheet, or delete a row that was added."
    )
