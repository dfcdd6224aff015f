"""Cells that are probabilities: one column for each member, or one for each of its classes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.errors import InputError
from bayes_pe.readers.detect.plan import probability
from bayes_pe.votes.codes import ABSENT
from bayes_pe.votes.coding import Coded
from bayes_pe.votes.labels import normalise, quoted
from bayes_pe.votes.probabilities import sums_to_one

_JOINS = " _-./:=(["
#: What stands between a member's name and a class's, as in "forest_prob_1".
_FILLER = re.compile(rf"[{re.escape(_JOINS)}]+(p|probs?|proba|probability|class|pred)$", re.I)


def read_probabilities(
    cells: Coded, names: tuple[str, ...] | None, classes: Sequence[str], rows: NDArray[Any]
) -> tuple[Coded, NDArray[np.float64], tuple[str, ...] | None, NDArray[np.intp]]:
    """The hard votes, the probabilities as (example, member, class), and the members' names.

    Last comes each member's first column. An empty cell is a failed vote.
    """
    values = np.array([*map(probability, cells.texts), np.nan, np.nan])[cells.codes]
    columns, members = _by_member(values, names, classes, rows)
    scores = values[:, columns]
    if columns.shape[1] == 1:
        scores = np.concatenate([1 - scores, scores], axis=2)
    codes = np.where(np.isnan(scores).any(axis=2), len(classes), scores.argmax(axis=2))
    votes = Coded(codes, [*classes, ""]).compact()
    return votes.without((cells.codes[:, columns] == ABSENT).all(2)), scores, members, columns[:, 0]


def _by_member(
    values: NDArray[Any], names: tuple[str, ...] | None, classes: Sequence[str], rows: NDArray[Any]
) -> tuple[NDArray[np.intp], tuple[str, ...] | None]:
    """Each member's columns, in the order of the classes. They are those that sum to 1."""
    width, size = values.shape[1], len(classes)
    # predict_proba numbers its columns by the classes' order.
    named = _named(names or (), classes) or _named(names or (), list(map(str, range(size))))
    if width % size == 0:
        columns = np.array(list(named.values())) if named else np.arange(width).reshape(-1, size)
        members = tuple(named) or (names and names[::size])
        sums = values[:, columns].sum(axis=2)
        wrong = ~sums_to_one(sums, size) & ~np.isnan(sums)
        if not wrong.any():
            return columns, members
        # Two members' own columns seldom sum to 1; two classes' that mostly do have a mistake.
        if size > 2 or (len(values) >= 20 and wrong.mean() < 0.1):
            row, member = np.unravel_index(wrong.argmax(), wrong.shape)
            raise InputError(
                f"In row {rows[row]}, the probabilities of member "
                f"{quoted([members[member] if members else member])} sum to "
                f"{sums[row, member]:.4g}, not 1. Correct them, or divide them by their sum."
            )
    if size > 2:
        raise InputError(
            f"With {size} classes each member needs {size} columns of probabilities, named as in "
            f"'model_{classes[0]}', and there are {width} in all. Choose them with --columns "
            "(columns=), or name every class in --classes (classes=)."
        )
    return np.arange(width)[:, None], names


def _named(names: Sequence[str], classes: Sequence[str]) -> dict[str, list[int]]:
    """Each member's columns, if every name is a member's followed by a class's, with none left."""
    found: dict[str, dict[int, int]] = {}
    longest_first = sorted(enumerate(classes), key=lambda pair: -len(pair[1]))
    for column, name in enumerate(names):
        for at, label in longest_first:
            ending = rf"(.*?)[{re.escape(_JOINS)}]*{re.escape(normalise(label))}[)\]]?"
            if match := re.fullmatch(ending, name.strip(), re.I):
                found.setdefault(_FILLER.sub("", match[1]) or match[1] or "member", {})[at] = column
                break
    if len(found) * len(classes) != len(names) or any(
        len(v) < len(classes) for v in found.values()
    ):
        return {}
    return {stem: [own[at] for at in range(len(classes))] for stem, own in found.items()}
