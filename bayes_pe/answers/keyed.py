"""Sums over rows that share a key."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_DENSE_KEYS = 1 << 22


def distinct(keys: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """The distinct rows of a table of counts, in order, and where each row stands among them."""
    place, span = np.zeros(len(keys), np.intp), 1
    for column in keys.T:
        low = int(column.min())
        width = int(column.max()) - low + 1
        if width == 1:
            continue
        if span * width >= 1 << 62:
            place, span = _rank(place, span)
        place *= width
        place += column - low
        span *= width
    place, span = _rank(place, span)
    first = np.empty(span, np.intp)
    first[place] = np.arange(len(keys))
    return keys[first].astype(np.int64), place


def _rank(codes: NDArray[np.intp], span: int) -> tuple[NDArray[np.intp], int]:
    """Renumber codes below `span` without gaps."""
    if span > min(_DENSE_KEYS, 50 * len(codes)):
        values, place = np.unique(codes, return_inverse=True)
        return place, len(values)
    ranks = np.cumsum(np.bincount(codes, minlength=span) > 0)
    return (ranks - 1)[codes], int(ranks[-1])


def sum_by(
    place: NDArray[Any], values: NDArray[Any], size: int, weights: Any = None
) -> NDArray[Any]:
    """Add row i of `values`, times its weight, into row ``place[i]`` of `size` rows."""
    data = np.ones(len(place), values.dtype) if weights is None else weights
    spread = sparse.csc_array((data, place, np.arange(len(place) + 1)), shape=(size, len(place)))
    return np.asarray(spread @ values)


def stack(tables: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Join tables of different widths, padded on the right with zeros."""
    width = max(table.shape[1] for table in tables)
    return np.vstack([np.pad(table, ((0, 0), (0, width - table.shape[1]))) for table in tables])
