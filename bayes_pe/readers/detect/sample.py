"""The rows from which a table's layout is guessed."""

from contextlib import closing
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.errors import InputError
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import code_column, is_nested
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.paths import as_objects, follow, paths_in
from bayes_pe.readers.columns.table import Batch, Table, concat

_ROWS, _CELLS = 2000, 2_000_000
_TELLING_ROWS = 200
_BATCHES = 16


def sample_of(table: Table, options: Options) -> Batch:
    """Rows from the start of a table, and later rows where those say too little.

    A sorted or sparse table has columns that are constant or empty at first, so rows in which such
    a column changes are sought further on.
    """
    with closing(table.batches()) as batches:
        start: list[Batch] = []
        for batch in batches:
            start.append(batch)
            if sum(map(len, start)) >= _size(batch) // 2 or len(start) > 10 * _BATCHES:
                break
        if not start:
            raise InputError("There are no examples. Give a table with a row for each example.")
        first = concat(start)
        rows = _spread(first)
        parts, known = [first.take(rows)], set(first.columns)
        flat = [name for name in first.columns if not is_nested(parts[0][name])]
        unvaried = _unvaried(parts[0], flat)
        if unvaried and (rows := np.setdiff1d(_changes(first, unvaried), rows)).size:
            parts.append(first.take(rows))
        # Only flat records can bring a new member with a new key.
        growing = table.growing and len(flat) == len(known)
        for number, batch in enumerate(batches):
            if not growing and (not unvaried or number >= _BATCHES):
                break
            unvaried.update({name: {""} for name in batch.columns if name not in known})
            known.update(batch.columns)
            if (rows := _changes(batch, unvaried)).size:
                parts.append(batch.take(rows))
    sample = concat(parts)
    named = [getattr(options, field.name) for field in fields(options)]
    named = [*options.ids, *options.member, *(name for name in named if isinstance(name, str))]
    hidden = set(table.partitions) - {names.match(table.partitions, name) for name in named}
    sample = _flattened(sample, named, [*options.columns, options.mark or ""])
    # What the folders' names say may still be the id, the member or the truth.
    return sample.only([c for c in sample.columns if c not in hidden or names.has_role(c)])


def _flattened(sample: Batch, named: list[str], patterns: list[str]) -> Batch:
    """With a column for each field of its objects, and for each path that the options name."""
    nested = {name: as_objects(c) for name, c in sample.columns.items() if is_nested(c)}
    paths = [path for name, cells in nested.items() for path in paths_in(name, cells)]
    for root, *steps in (pattern.split(".") for pattern in patterns if "." in pattern):
        for name in nested if root == "*" else {root} & sample.columns.keys():
            paths += paths_in(name, as_objects(sample[name]), steps)
    paths = [path for path in (*paths, *named) if "." in path and path not in sample.columns]
    found = {path: follow(sample.columns, path) for path in dict.fromkeys(paths)}
    return sample.adding({path: column for path, column in found.items() if column is not None})


def _size(batch: Batch) -> int:
    return max(min(_ROWS, _CELLS // max(len(batch.columns), 1)), _TELLING_ROWS)


def _spread(batch: Batch) -> NDArray[Any]:
    """The first rows, which keep an example's votes together, and rows from all over."""
    half = _size(batch) // 2
    if len(batch) <= 2 * half:
        return np.arange(len(batch))
    return np.concatenate([np.arange(half), np.linspace(half, len(batch) - 1, half, dtype=int)])


def _unvaried(batch: Batch, names: list[str]) -> dict[str, set[str]]:
    """The columns that hold one value, with that value."""
    found = {}
    for name in names:
        column = batch[name]
        # Among thousands of columns, a glance at the first cells settles nearly all.
        if not isinstance(column, np.ndarray) and not column[:-1][:20].equals(column[1:21]):
            continue
        if len(texts := set(code_column(column).texts)) < 2:
            found[name] = texts
    return found


def _changes(batch: Batch, unvaried: dict[str, set[str]]) -> NDArray[Any]:
    """Rows in which these columns hold something new. Such columns are struck off."""
    telling = np.zeros(len(batch), bool)
    for name, seen in list(unvaried.items()):
        if is_nested(batch[name]):
            new = np.arange(len(batch))
        else:
            coded = code_column(batch[name])
            new = np.flatnonzero(np.array([text not in seen for text in coded.texts])[coded.codes])
        if new.size:
            telling[new[:_TELLING_ROWS]] = True
            del unvaried[name]
    return np.flatnonzero(telling)
