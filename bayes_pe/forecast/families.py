"""Several families' pilots on the examples that they share, with one code for one answer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT, ABSTAINED
from bayes_pe.answers.matching import Matching
from bayes_pe.errors import InputError
from bayes_pe.forecast.pairing import match
from bayes_pe.notes import Note
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally


def aligned(families: Mapping[str, Votes], use: str) -> tuple[list[Votes], Matching, list[Note]]:
    """Each has the weights and clusters that any has. `use` names the decision, for messages."""
    names, given = list(families), list(families.values())
    matching = common_matching([votes.tally() for votes in given])
    tables, notes = _shared_rows(names, _with_common_labels(given, matching), use)
    for field in ("weights", "clusters"):
        shared: Any = {field: agreed(names, tables, field)}
        tables = [t if getattr(t, field) is not None else replace(t, **shared) for t in tables]
    return tables, matching, notes


def common_matching(tallies: Sequence[Tally]) -> Matching:
    """How to compare one family's labels with another's: as they were read, if that was alike."""
    ways = [(tally.matching or Matching.usual(tally.classes)).normalise for tally in tallies]
    if any(way is False for way in ways):
        return Matching(False)
    if callable(ways[0]) and all(way is ways[0] for way in ways):
        return Matching(ways[0])
    return Matching("math" if "math" in ways else True)


def _with_common_labels(tables: list[Votes], matching: Matching) -> list[Votes]:
    """The same votes, with one code for one answer. The fullest set of labels keeps its order."""
    texts = [t for table in sorted(tables, key=lambda v: -len(v.labels)) for t in table.labels]
    codes = pd.factorize(np.array(matching.positions(texts, texts), int))[0]
    labels = tuple(texts[at] for at in np.unique(codes, return_index=True)[1])
    code_of, result = dict(zip(texts, codes, strict=True)), []
    for table in tables:
        # The last two entries are where the negative codes land.
        new = np.array([*(code_of[text] for text in table.labels), ABSENT, ABSTAINED], np.int32)
        truth = None if table.truth is None else new[table.truth]
        answers = table.answers if table.kind == "graded" else new[table.answers]
        result.append(replace(table, answers=answers, truth=truth, labels=labels, soft_votes=None))
    return result


def _shared_rows(names: list[str], tables: list[Votes], use: str) -> tuple[list[Votes], list[Note]]:
    rows = np.full((len(tables), len(tables[0])), -1)
    rows[0] = range(len(tables[0]))
    for name, table, taken in zip(names[1:], tables[1:], rows[1:], strict=True):
        matched = match(tables[0], table)
        if isinstance(matched, str):
            raise InputError(
                f"{names[0]} and {name} cannot be in one {use}, because {matched}. Give every "
                "family's votes on the same examples, with the same ids and truths (so options "
                "unshuffled)."
            )
        taken[matched[0]] = matched[1]
    rows = rows[:, (rows >= 0).all(axis=0)]
    if (shared := rows.shape[1]) < 2:
        raise InputError(
            f"A {use} needs at least 2 examples that every family voted on; these share {shared}. "
            "Give their votes on the same examples."
        )
    had = ", ".join(f"{name} has {len(t):,}" for name, t in zip(names, tables, strict=True))
    message = f"The {use} uses the {shared:,} examples that every family voted on ({had})."
    notes = [Note("partly_paired", message, "decision")] * (shared < max(map(len, tables)))
    return [table.take(taken) for table, taken in zip(tables, rows, strict=True)], notes


def check_truths(names: list[str], tables: list[Votes]) -> None:
    first = tables[0]
    for name, table in zip(names, tables, strict=True):
        assert first.truth is not None
        assert table.truth is not None
        if (differ := np.flatnonzero(table.truth != first.truth)).size:
            at = differ[0]
            said = " and ".join(repr(first.labels[t[at]]) for t in (first.truth, table.truth))
            raise InputError(
                f"{names[0]} and {name} disagree on the truth of {differ.size:,} of their examples "
                f"({said} for {at if first.ids is None else first.ids[at]}), so their wrong "
                "answers cannot be matched. If the options were shuffled, give each answer's "
                "text in place of its letter, or give only whether each vote is right."
            )


def agreed(names: list[str], tables: list[Votes], field: str) -> NDArray[Any] | None:
    """The weights or clusters of the families that have them."""
    given = {
        name: values
        for name, table in zip(names, tables, strict=True)
        if (values := getattr(table, field)) is not None
    }
    if not given:
        return None
    if field == "clusters":
        given = {n: pd.factorize(v, use_na_sentinel=False)[0] for n, v in given.items()}
    (first, values), *others = given.items()
    for name, theirs in others:
        if not np.allclose(theirs * values.sum(), values * theirs.sum(), rtol=1e-6, atol=0):
            raise InputError(
                f"{first} and {name} give their examples different {field}. Give them the same, "
                "or give them with one family only."
            )
    if field == "weights" and not values.any():
        raise InputError("The examples that the families share all have weight 0. Give others.")
    return np.asarray(values)
