"""Settling a deployed vote's ties: at random over examples, and the same way for any one."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.votes.labels import spell


def elect(leads: NDArray[np.bool_], X: Any, seed: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """One of each example's leading answers, by a hash of its row of X; and where they tied."""
    winner, tied = leads.argmax(axis=1), np.flatnonzero(leads.sum(axis=1) > 1)
    if tied.size:
        salt = f"{seed}:".encode()
        digests = [blake2b(salt + row, digest_size=4).digest() for row in _as_bytes(X, tied)]
        draw = np.frombuffer(b"".join(digests), "<u4") % leads[tied].sum(axis=1)
        winner[tied] = (leads[tied].cumsum(axis=1) > draw[:, None]).argmax(axis=1)
    return winner, tied


def _as_bytes(X: Any, rows: NDArray[np.intp]) -> Iterator[bytes]:
    """Some examples' features, the same whether they come as lists, frames or sparse rows."""
    if sparse.issparse(X):
        table = X.tocsr()
        examples: Any = (table[[row]].toarray() for row in rows)
    else:
        examples = (np.asarray(X) if hasattr(X, "shape") else np.asarray(X, dtype=object))[rows]
    for example in examples:
        try:
            # Adding zero makes −0.0 and 0.0 the same bytes; NaNs differ in sign and payload.
            numbers = np.where(pd.isna(example), np.nan, example).astype(float) + 0.0
        except (TypeError, ValueError):
            yield repr([spell(value) for value in np.ravel(example)]).encode()
        else:
            yield np.where(np.isnan(numbers), np.nan, numbers).astype("<f8").tobytes()
