"""Some examples as their source has them, for a person to read."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.readers.columns.cells import NESTED, id_texts
from bayes_pe.readers.columns.paths import as_objects
from bayes_pe.readers.sources.source import Source


def own_columns(
    source: Source, places: NDArray[Any], ids: Sequence[str] | None
) -> tuple[pd.DataFrame, int]:
    """A row for each example, and the number of rows in the source.

    They are found by their `ids`, if they have any. Of a long table, only the columns that
    describe the whole example are kept.
    """
    plan, parts, rows = source.plan, [], 0
    by_id = bool(plan.ids) and ids is not None
    wanted = pd.Index(ids if by_id else places)
    for batch in source.table.batches():
        keys = id_texts(batch, plan.ids).to_pandas() if by_id else batch.places
        example = wanted.get_indexer(keys)
        found = batch.take(np.flatnonzero(example >= 0))
        cells = {name: list(map(_cell, as_objects(own))) for name, own in found.columns.items()}
        parts.append(pd.DataFrame(cells, example[example >= 0], dtype=object))
        rows += len(batch)
    table = pd.concat(parts).drop(columns=[plan.truth] if plan.truth else [], errors="ignore")
    by_example = table.groupby(level=0)
    whole = by_example.nunique().max() <= 1
    return by_example.first().loc[:, whole].reindex(range(len(wanted))), rows


def _cell(value: Any) -> Any:
    nested = isinstance(value, NESTED)
    return json.dumps(value, ensure_ascii=False, default=str) if nested else value
