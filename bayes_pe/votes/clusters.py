"""What a tally keeps of the clusters, so that it gives the same variances as the rows would."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.answers.keyed import sum_by

#: The most pairs of a pattern and a cluster that are kept, so that a stream's memory is bounded.
MOST_PAIRS = 500_000


@dataclass(frozen=True, eq=False)
class Clusters:
    """The clusters of a tally's examples.

    Attributes
    ----------
    sums : ndarray, (cluster, 3)
        Each one's weight, and its weighted sums of k/n and of majority credit.
    patterns : sparse array, (pattern, cluster), or None
        The weight that each pattern has in each cluster. It is None past `MOST_PAIRS`, and in what
        earlier releases stored.
    """

    names: NDArray[np.str_]
    sums: NDArray[np.float64]
    patterns: sparse.csr_array | None = None

    @classmethod
    def of(
        cls,
        names: NDArray[np.str_],
        sums: NDArray[np.float64],
        pairs: NDArray[Any],
        weights: NDArray[np.float64],
    ) -> Self:
        """From (pattern, cluster) `pairs` as two rows, which may repeat and have every pattern."""
        table = sparse.csr_array((weights, tuple(pairs)), (pairs[0].max() + 1, len(names)))
        return cls(names, sums, table if table.nnz <= MOST_PAIRS else None)

    def pairs(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """The pairs and weights that `of` takes."""
        assert self.patterns is not None
        table = self.patterns.tocoo()
        return np.array([table.row, table.col], np.int64), table.data


def merge_clusters(parts: Sequence[Clusters], patterns: NDArray[np.intp]) -> Clusters | None:
    """`patterns` is where the parts' patterns, laid end to end, stand among the merged ones."""
    if not parts:
        return None
    names, place = np.unique(np.concatenate([part.names for part in parts]), return_inverse=True)
    sums = sum_by(place, np.vstack([part.sums for part in parts]), len(names))
    tables = [part.patterns for part in parts]
    if any(table is None for table in tables):
        return Clusters(names, sums)
    joined = sparse.block_diag(tables, format="coo")
    return Clusters.of(
        names, sums, np.array([patterns[joined.row], place[joined.col]]), joined.data
    )
