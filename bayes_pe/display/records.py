"""Results as JSON values and as CSV."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_pe.notes import Note

#: This is a number to a spreadsheet, and no formula.
_NEGATIVE = re.compile(r"-\d+(\.\d+)?", re.ASCII)


def plain(value: Any) -> Any:
    """NumPy values as Python's own, and NaN or infinity, which JSON lacks, as None."""
    if isinstance(value, pd.DataFrame):
        named = any(name is not None for name in value.index.names)
        return plain(value.reset_index(drop=not named).to_dict("records"))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def note_records(notes: Iterable[Note]) -> dict[str, list[dict[str, str]]]:
    """Warnings, apart from the notes that only inform."""
    records = [note.to_dict() for note in notes]
    return {
        "warnings": [record for record in records if record["kind"] != "info"],
        "notes": [record for record in records if record["kind"] == "info"],
    }


def to_csv(table: pd.DataFrame) -> str:
    """A table for a spreadsheet. Text that would run as a formula gets a leading apostrophe."""

    def cell(value: Any) -> Any:
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        risky = risky and not _NEGATIVE.fullmatch(value)
        return f"'{value}" if risky else value

    rows, buffer = plain(table), io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(cell, rows[0]))
    writer.writerows(map(cell, row.values()) for row in rows)
    return buffer.getvalue()
