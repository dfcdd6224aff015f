"""The examples that can be labelled: those that every ensemble has voted on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.coding import objects
from bayes_pe.build.golds import OR
from bayes_pe.errors import InputError
from bayes_pe.votes.table import Votes


@dataclass(frozen=True, eq=False)
class Examples:
    """They are in the first ensemble's order.

    Attributes
    ----------
    tables : list of Votes
        Each ensemble's `Votes.all_examples`.
    rows : ndarray of int, (ensemble, example)
        Where each example is in each table.
    truths : ndarray of str, (example,)
        The labels that exist, and otherwise empty.
    chances : ndarray, (example,)
        Of those, if an earlier plan chose them; otherwise NaN.
    """

    tables: list[Votes]
    rows: NDArray[np.intp]
    truths: NDArray[Any]
    chances: NDArray[np.float64]

    @classmethod
    def of(cls, ensembles: Mapping[str, Votes]) -> Self:
        for name, votes in ensembles.items():
            _check(name, votes)
        tables = [votes.all_examples() for votes in ensembles.values()]
        rows = _shared_rows(list(ensembles), tables)
        truths, chances = np.full(rows.shape[1], "", object), np.full(rows.shape[1], np.nan)
        for votes, table, own in zip(ensembles.values(), tables, rows, strict=True):
            if votes.has_truth and not truths.any():
                at = pd.Index(places_of(votes)).get_indexer(places_of(table)[own])
                truths[at >= 0] = _truth_texts(votes)[at[at >= 0]]
                if votes.chances is not None:
                    chances[at >= 0] = votes.chances[at[at >= 0]]
        return cls(tables, rows, truths, chances)

    def __len__(self) -> int:
        return len(self.truths)

    @property
    def places(self) -> NDArray[np.intp]:
        """Among the rows that the first ensemble was given."""
        return places_of(self.tables[0])[self.rows[0]]


def places_of(votes: Votes) -> NDArray[np.intp]:
    return np.arange(len(votes)) if votes.places is None else votes.places


def _check(name: str, votes: Any) -> None:
    if not isinstance(votes, Votes):
        raise InputError(
            f"{name} must be Votes, with a row for each example; got {type(votes).__name__}. Build "
            "them with read_votes or Votes.from_predictions."
        )
    if votes.kind == "graded":
        raise InputError(
            f"{name} already says which votes are right, so there is nothing to label. If its "
            "cells are answers, read them with --no-truth (truth=False)."
        )


def _shared_rows(names: list[str], tables: list[Votes]) -> NDArray[np.intp]:
    """By id if all have distinct ones, and otherwise by position."""
    if len(tables) == 1:
        return np.arange(len(tables[0]))[None]
    keys = [pd.Index(() if table.ids is None else table.ids).astype(str) for table in tables]
    by_id = all(len(own) and own.is_unique for own in keys)
    if not by_id:
        keys = [pd.Index(places_of(table)) for table in tables]
    rows = np.array([own.get_indexer(keys[0]) for own in keys])
    shared = rows[:, (rows >= 0).all(axis=0)]
    whole = {len(table) for table in tables if table.places is None}
    if 2 * shared.shape[1] < max(map(len, tables)) or (not by_id and len(whole) > 1):
        sizes = ", ".join(f"{name} {len(t):,}" for name, t in zip(names, tables, strict=True))
        raise InputError(
            f"The ensembles have not voted on the same examples ({sizes}). Give each the same "
            "rows, or the same ids."
        )
    return np.asarray(shared)


def _truth_texts(votes: Votes) -> NDArray[Any]:
    labels = objects(votes.labels)
    texts = labels[votes.truth]
    if votes.also_right is not None and votes.answers is not None:
        for row in np.flatnonzero(votes.also_right.any(axis=1)):
            others = np.unique(votes.answers[row, votes.also_right[row]])
            texts[row] = OR.join([texts[row], *labels[others]])
    return np.asarray(texts)
