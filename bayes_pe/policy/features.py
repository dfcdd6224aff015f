"""An example's key from its features, the same in any batch, container or type of number."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.answers.codes import blocks
from bayes_pe.policy.lots import Keys, keys_of, scrambled


def feature_keys(X: Any, rows: Any = slice(None)) -> Keys:
    """The keys of some rows of anything that a classifier takes."""
    if sparse.issparse(X):
        table = X.tocsr()[rows]
        running = np.zeros(table.nnz + 1, np.uint64)
        np.cumsum(_bits(table.data) * scrambled(table.indices), out=running[1:])
        return scrambled(np.diff(running[table.indptr]))
    table = (np.asarray(X) if hasattr(X, "shape") else np.asarray(X, dtype=object))[rows]
    table = table.reshape(len(table), -1 if table.size else 0)
    table = table.view(np.int64) if table.dtype.kind in "mM" else table
    factors, keys = scrambled(np.arange(table.shape[1])), np.zeros(len(table), np.uint64)
    if table.dtype.kind in "biuf":
        for part in blocks(*table.shape):
            keys[part] = _bits(table[part]) @ factors
    else:
        for column, factor in zip(table.T, factors, strict=True):
            keys += _of_column(column) * factor
    return scrambled(keys)


def _of_column(values: NDArray[Any]) -> Keys:
    """Cell by cell, since a text may stand beside a number in one batch and not in another."""
    values = values.astype(object)
    numbers = np.array([_as_number(value) for value in values], float)
    keys, others = _bits(numbers), np.isnan(numbers) & ~pd.isna(values)
    keys[others] = keys_of(values[others])
    return keys


def _as_number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _bits(numbers: NDArray[Any]) -> Keys:
    """Zero stays 0, so that a sparse row needs only the rest.

    A number is rounded to single precision, as trees see it, unless it is too large or too small
    for that to tell it from its neighbours: a time in seconds is.
    """
    with np.errstate(all="ignore"):
        # Adding zero makes −0.0 and 0.0 the same bits; NaNs differ in sign and payload.
        double = numbers.astype(float) + 0.0
        size = np.abs(double)
        rounded = np.where((size > 1e-37) & (size < 2**24), double.astype(np.float32), double)
        rounded[np.isnan(rounded)] = np.nan
        bits = rounded.view(np.uint64)
        if numbers.dtype.kind in "iu":
            lost = (numbers - double.astype(numbers.dtype)).astype(np.uint64)
            bits += lost * scrambled(0)
    return np.asarray(bits ^ (bits >> np.uint64(32)))
