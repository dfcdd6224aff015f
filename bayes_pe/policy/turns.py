"""Asking fitted members in turn, each about the examples that are still undecided."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import _safe_indexing

from bayes_pe.answers.coding import code_type
from bayes_pe.build.estimators import Ensemble
from bayes_pe.errors import InputError
from bayes_pe.policy.counting import Race
from bayes_pe.policy.features import feature_keys
from bayes_pe.policy.lots import RINGS, Orders
from bayes_pe.policy.procedure import Procedure


class Asker:
    """One member at a time, on some rows of X. `code_of` has the code of each class.

    Attributes
    ----------
    table
        X after any pipeline's steps, in a form whose rows are quick to pick.
    trees : bool
        Whether the members are plain trees, which are asked with no checks.
    """

    def __init__(self, ensemble: Ensemble, code_of: NDArray[Any], X: Any) -> None:
        self.X, self._code_of = X, code_of
        self.ensemble = replace(ensemble, transform=None)
        self.table = _prepared(ensemble, X)
        self.trees = _whole_trees(ensemble) and isinstance(self.table, np.ndarray)
        if self.trees:
            # One is asked in the usual way, which checks X.
            self.ensemble.select([0]).codes(self.table)
            self.table = np.ascontiguousarray(self.table, np.float32)

    def __len__(self) -> int:
        return int(self.table.shape[0]) if hasattr(self.table, "shape") else len(self.table)

    def pick(self, table: Any, rows: NDArray[np.intp]) -> Any:
        return table.take(rows, axis=0) if self.trees else _safe_indexing(table, rows)

    def codes(self, member: int, table: Any) -> NDArray[Any]:
        if not self.trees:
            return np.asarray(self._code_of.take(self.ensemble.select([member]).codes(table)[:, 0]))
        tree = self.ensemble.members[member].tree_
        leaves, values = tree.apply(table), tree.value[:, 0]
        if len(leaves) < len(values):
            return np.asarray(self._code_of.take(values[leaves].argmax(axis=1)))
        return np.asarray(self._code_of.take(values.argmax(axis=1)).take(leaves))


def in_one_order(procedure: Procedure, asker: Asker, answers: int) -> NDArray[Any]:
    """`Race.counts` when every example stops, if all ask the members in their stored order."""
    boundary, table = procedure.boundary, asker.table
    assert boundary is not None
    every = np.arange(-1, answers, dtype=code_type(answers + 2))[:, None]
    counts, final = np.zeros((2, len(every), len(asker)), np.int16)
    rows, going = np.arange(len(asker)), np.ones(len(asker), bool)
    for asked in range(1, boundary.max_size + 1):
        counts += asker.codes(asked - 1, table) == every
        if boundary.needed[asked - 1].min() > asked:
            continue
        stopped = np.flatnonzero(boundary.stops_at(asked, counts[1:]) & going)
        final[:, rows[stopped]], going[stopped] = counts[:, stopped], False
        if not (left := np.count_nonzero(going)):
            break
        # Copying X costs about as much as asking a tree, so trees carry a few finished rows.
        if left < len(going) * (0.9 if asker.trees else 1):
            kept = np.flatnonzero(going)
            rows, going, counts = rows[kept], going[kept], counts.take(kept, axis=1)
            table = asker.pick(table, kept)
    return np.asarray(final)


def in_own_orders(procedure: Procedure, asker: Asker, answers: int) -> NDArray[Any]:
    """The same if each has its own order: go round, asking each member where it is its turn."""
    assert procedure.boundary is not None
    members, going = len(asker.ensemble), len(asker)
    # Neighbours are no more alike than others if all were drawn independently, so one ring will do.
    rings = 1 if asker.ensemble.independent else RINGS
    orders = Orders(procedure, members, feature_keys(asker.X), rings)
    race = Race(procedure.boundary, answers, going)
    turn = orders.voter(slice(None), 0).astype(np.min_scalar_type(-members))
    while going:
        for member in orders.first_ring.tolist():
            if (rows := np.flatnonzero(turn == member)).size:
                stopped = race.add(rows, asker.codes(member, asker.pick(asker.table, rows)))
                turn[rows] = np.where(stopped, -1, orders.voter(rows, race.asked.take(rows)))
                going -= int(np.count_nonzero(stopped))
    return race.counts


def _prepared(ensemble: Ensemble, X: Any) -> Any:
    try:
        X = X if ensemble.transform is None else ensemble.transform.transform(X)
        if ensemble.on_arrays and not hasattr(ensemble.members[0], "feature_names_in_"):
            X = ensemble.bare(X)
    except Exception as error:  # A pipeline's steps may raise anything.
        raise InputError(f"The members cannot predict on X: {error}") from error
    return X.tocsr() if sparse.issparse(X) else X


def _whole_trees(ensemble: Ensemble) -> bool:
    """Whether each member is a plain tree that takes every column and knows every class."""
    every = np.arange(len(ensemble.classes)) if ensemble.encoded else ensemble.classes
    return all(own is None for own in ensemble.features) and all(
        type(tree) in (DecisionTreeClassifier, ExtraTreeClassifier)
        and tree.n_features_in_ == ensemble.n_features
        and np.array_equal(tree.classes_, every)
        for tree in ensemble.members
    )
