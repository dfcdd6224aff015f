"""A classifier that stops each row's vote early."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils import _safe_indexing

from bayes_pe.api.vote_classifier import VoteClassifier, keep_members
from bayes_pe.decisions.stop.terms import Terms
from bayes_pe.errors import InputError
from bayes_pe.votes import Rule
from bayes_pe.votes.boundary import Boundary
from bayes_pe.votes.estimators import Ensemble, unpack
from bayes_pe.votes.labels import quoted


class StoppingClassifier(VoteClassifier):
    """A `VoteClassifier` that asks each member in turn, about the rows that are still undecided.

    Get one from `StoppingRule.classifier`. `predict_proba` gives shares of the votes that were
    cast, which lean to the winner because the vote stops while it leads.

    Parameters
    ----------
    boundary : Boundary
    columns : tuple of int
        Where the table has a column for each class: their positions in `classes_`.
    """

    def __init__(
        self,
        ensemble: Ensemble,
        rule: Rule,
        boundary: Boundary,
        columns: tuple[int, ...] = (),
        seed: int = 0,
    ) -> None:
        super().__init__(ensemble, rule, seed)
        self.boundary = boundary
        self.columns = columns

    def votes_used(self, X: Any) -> NDArray[np.intp]:
        """How many members are asked about each example."""
        return np.asarray(self._vote(X).sum(axis=1))

    def __sklearn_clone__(self) -> "StoppingClassifier":
        return type(self)(self.ensemble, self.rule, self.boundary, self.columns, self.seed)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"<StoppingClassifier: up to {len(self.ensemble):,} members; {self.rule}>"

    def _counts(self, X: Any) -> NDArray[Any]:
        """Scaled up to the whole ensemble, against which a threshold or a majority is measured."""
        counts = self._vote(X)
        return np.round(counts * len(self.ensemble) / counts.sum(axis=1, keepdims=True), 9)

    def _vote(self, X: Any) -> NDArray[np.intp]:
        """Each example's votes for each class when it stops."""
        ensemble, X = replace(self.ensemble, transform=None), self._prepared(X)
        # The first member is asked in the usual way, which checks X.
        codes = ensemble.select([0]).codes(X)[:, 0]
        trees = _whole_trees(ensemble) and isinstance(X, np.ndarray)
        X = np.ascontiguousarray(X, np.float32) if trees else X
        classes = np.arange(len(self.classes_), dtype=codes.dtype)[:, None]
        final = np.zeros((len(codes), len(classes)), np.intp)
        rows, going = np.arange(len(codes)), np.ones(len(codes), bool)
        counts = np.zeros((len(classes), len(codes)), np.int16)
        for asked, member in enumerate(ensemble.members, 1):
            if trees and asked > 1:
                leaves = member.apply(X, check_input=False)
                codes = member.tree_.value[:, 0].argmax(axis=1).astype(codes.dtype).take(leaves)
            elif asked > 1:
                codes = ensemble.select([asked - 1]).codes(X)[:, 0]
            counts += codes == classes
            if self.boundary.needed[asked - 1].min() > asked:
                continue
            two = counts[list(self.columns)] if self.columns else _leading(counts)
            stopped = np.flatnonzero(self.boundary.reached(asked, *two) & going)
            final[rows[stopped]], going[stopped] = counts[:, stopped].T, False
            if not (left := np.count_nonzero(going)):
                break
            # Copying X costs about as much as asking a tree, so trees carry a few finished rows.
            if left < len(going) * (0.9 if trees else 1):
                kept = np.flatnonzero(going)
                rows, going, counts = rows[kept], going[kept], counts.take(kept, axis=1)
                X = X.take(kept, axis=0) if trees else _safe_indexing(X, kept)
        return final

    def _prepared(self, X: Any) -> Any:
        """X after the pipeline's steps, in a form whose rows are quick to pick."""
        ensemble = self.ensemble
        try:
            X = X if ensemble.transform is None else ensemble.transform.transform(X)
            if ensemble.on_arrays and not hasattr(ensemble.members[0], "feature_names_in_"):
                X = ensemble._bare(X)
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


def _leading(counts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The two largest in each column."""
    first = second = np.zeros_like(counts[0])
    for own in counts:
        first, second = np.maximum(first, own), np.maximum(second, np.minimum(first, own))
    return first, second


def stopping_classifier(terms: Terms, estimator: Any) -> StoppingClassifier:
    ensemble, size = unpack(estimator), terms.boundary.max_size
    if size > len(ensemble):
        raise InputError(
            f"The estimator has {len(ensemble):,} members. Grow it to {size:,}, or choose a rule "
            f"with max_size={len(ensemble)}."
        )
    found = terms.matching.positions(ensemble.classes, terms.classes) if terms.classes else [0]
    by_class = terms.boundary.layout.cut is not None
    if set(found) == {None} or (by_class and found not in ([0, 1], [1, 0])):
        raise InputError(
            f"estimator has the classes {quoted(ensemble.classes)}, and the rule is for "
            f"{quoted(terms.classes)}. Give an ensemble like the one that cast the pilot's votes."
        )
    columns = (found.index(0), found.index(1)) if by_class else ()
    rule = terms.rule
    if rule.threshold is not None and rule.positive is None:
        # The pilot's second class need not be the second in sorted order.
        rule = replace(rule, positive=ensemble.classes[found.index(1)])
    kept = keep_members(ensemble, range(size), rule)
    return StoppingClassifier(kept.ensemble, kept.rule, terms.boundary, columns)
