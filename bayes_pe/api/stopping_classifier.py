"""A classifier that stops each row's vote early."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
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
        ensemble, boundary = replace(self.ensemble, transform=None), self.boundary
        X = self._prepared(X)
        first = ensemble.select([0]).codes(X)[:, 0]
        counts, going = np.eye(len(self.classes_), dtype=np.intp)[first], np.arange(len(first))
        asked, sizes = 1, np.arange(1, boundary.max_size + 1)
        for size in sizes[boundary.needed.min(axis=1) <= sizes]:
            if size > asked:
                for codes in ensemble.select(range(asked, size)).codes(X).T:
                    counts[going, codes] += 1
            asked, own = size, counts[going]
            two = own[:, list(self.columns)] if self.columns else np.sort(own, axis=1)[:, :-3:-1]
            more = np.flatnonzero(~boundary.reached(size, two[:, 0], two[:, 1:].sum(axis=1)))
            if not more.size:
                break
            if more.size < going.size:
                going, X = going[more], _safe_indexing(X, more)
        return np.asarray(counts)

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
