"""Results as JSON values and as CSV."""

import csv
import io
import json
import math
import re
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_pe.notes import Note

if TYPE_CHECKING:
    import pandas as pd

#: This is a number to a spreadsheet, and no formula.
_NEGATIVE = re.compile(r"-\d+(\.\d+)?", re.ASCII)


def plain(value: Any) -> Any:
    """NumPy values as Python's own, and NaN or infinity, which JSON lacks, as None."""
    # A loaded stopping rule has JSON too, and must not wait for pandas.
    if "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame):
        named = any(name is not None for name in value.index.names)
        return plain(value.reset_index(drop=not named).to_dict("records"))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def with_notes(record: Mapping[str, Any], notes: Iterable[Note]) -> dict[str, Any]:
    """A result's `plain` values, then its warnings apart from the notes that only inform."""
    listed = [note.to_dict() for note in notes]
    return dict(plain(record)) | {
        "warnings": [note for note in listed if note["kind"] != "info"],
        "notes": [note for note in listed if note["kind"] == "info"],
    }


def to_json(record: Mapping[str, Any]) -> str:
    return json.dumps(record, indent=2, allow_nan=False) + "\n"


def to_csv(table: "pd.DataFrame") -> str:
    """A table for a spreadsheet. Text that would run as a formula gets a leading apostrophe."""

    def cell(value: Any) -> Any:
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        risky = risky and not _NEGATIVE.fullmatch(value)
        return f"'{value}" if risky else value

    rows, buffer = plain(table), io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(cell, rows[0] if rows else [*filter(None, table.index.names), *table]))
    writer.writerows(map(cell, row.values()) for row in rows)
    return buffer.getvalue()
