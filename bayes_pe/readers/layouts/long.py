"""A row for each vote."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns.cells import code_named, id_texts
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.layouts.assembly import amounts, assemble
from bayes_pe.votes.codes import ABSENT
from bayes_pe.votes.coding import Coded, check_shape, code_array
from bayes_pe.votes.draft import Draft
from bayes_pe.votes.labels import is_number, normalise, quoted


def draft_long(plan: Plan, batch: Batch) -> Draft:
    """The draft of a batch that holds every vote on its examples."""
    ids = id_texts(batch, plan.ids).dictionary_encode()
    example, labels = ids.indices.to_numpy(), ids.dictionary
    if (blank := labels.index("").as_py()) >= 0:
        raise InputError(
            f"Row {batch.rows[np.argmax(example == blank)]} has no id in {quoted(plan.ids)}. Fill "
            "it in, or remove the row."
        )
    members, notes = None, []
    votes = code_named(batch, str(plan.mark if plan.answer is None else plan.answer))
    if plan.member and not plan.options.anonymous:
        members, column = _member_places(plan, batch)
        notes = _repeats(plan, batch, example, column, votes, members)
    else:
        column = pd.Series(example).groupby(example).cumcount().to_numpy()
    shape = len(labels), int(column.max()) + 1 if members is None else len(members)
    check_shape(*shape)

    def spread(values: NDArray[Any], fill: Any) -> NDArray[Any]:
        table = np.full(shape, fill, values.dtype)
        table[example, column] = values
        return table

    def spread_coded(coded: Coded) -> Coded:
        return Coded(spread(coded.codes, ABSENT), coded.texts, gaps=True)

    first = np.unique(example, return_index=True)[1]
    for name in filter(None, (plan.groups, plan.weights, plan.clusters)):
        _per_example(
            plan, batch, code_array(id_texts(batch, [name]).to_numpy(False)), example, name
        )
    truth = plan.truths(batch) if plan.key is None else None
    examples = replace(batch.only([*plan.columns]).take(first), places=None)
    return assemble(
        plan,
        examples,
        spread_coded(votes).compact() if notes else spread_coded(votes),
        members=members,
        marks=spread_coded(code_named(batch, str(plan.mark))) if plan.marked else None,
        costs=spread(amounts(batch, plan.costs[0]), np.nan) if plan.costs else None,
        truth=truth and _per_example(plan, batch, truth, example, str(plan.truth)),
        notes=notes,
    )


def member_spellings(plan: Plan, batch: Batch) -> dict[str, str]:
    """The members of a batch in order of appearance, by their name without its case."""
    found: dict[str, str] = {}
    for name in id_texts(batch, plan.member).unique().to_pylist():
        found.setdefault(_folded(name), name)
    return found


def _folded(name: str) -> str:
    return name if is_number(name) else normalise(name)


def _member_places(plan: Plan, batch: Batch) -> tuple[tuple[str, ...], NDArray[np.intp]]:
    members = plan.members or tuple(member_spellings(plan, batch).values())
    position = {_folded(name): at for at, name in enumerate(members)}
    who = id_texts(batch, plan.member).dictionary_encode()
    places = np.array([position[_folded(name)] for name in who.dictionary.to_pylist()])
    column = places[who.indices.to_numpy()]
    if "" in position and (unnamed := column == position[""]).any():
        raise InputError(
            f"Row {batch.rows[np.argmax(unnamed)]} has no member in {quoted(plan.member)}. Fill it "
            "in, or read the votes without names with --anonymous (anonymous=True)."
        )
    return members, column


def _repeats(
    plan: Plan,
    batch: Batch,
    example: NDArray[Any],
    column: NDArray[Any],
    votes: Coded,
    members: tuple[str, ...],
) -> list[Note]:
    """Report a member's vote that is there twice, and refuse two that differ."""
    cell = example.astype(np.int64) * len(members) + column
    if not (again := pd.Series(cell).duplicated().to_numpy()).any():
        return []
    pairs = pd.DataFrame({"cell": cell, "vote": _keys(plan, votes)})
    if plan.marked:
        pairs["mark"] = _keys(plan, code_named(batch, str(plan.mark)))
    differs = again & ~pairs.duplicated().to_numpy()
    row = int(np.argmax(differs if differs.any() else again))
    message = (
        f"Member {quoted([members[column[row]]])} votes more than once on example "
        f"{quoted([id_texts(batch, plan.ids)[row].as_py()])} (row {batch.rows[row]})"
    )
    advice = "To count every row as a vote, give --anonymous (anonymous=True)."
    if differs.any():
        raise InputError(f"{message}, and the votes differ. Remove one. {advice}")
    return [Note("duplicate_votes", f"{message}. Repeats of a vote count once. {advice}")]


def _keys(plan: Plan, coded: Coded) -> NDArray[np.intp]:
    """A number for each cell's answer; −1 for none."""
    position = {"": -1}
    key = normalise if plan.options.reading.normalise else str
    lookup = [position.setdefault(key(text), len(position)) for text in coded.texts]
    return np.asarray(np.array(lookup)[coded.codes])


def _per_example(plan: Plan, batch: Batch, coded: Coded, example: NDArray[Any], name: str) -> Coded:
    """Each example's value in a column, which may be left empty on some of its rows."""
    keys = _keys(plan, coded)
    order = np.argsort(keys < 0, kind="stable")
    chosen = order[np.unique(example[order], return_index=True)[1]]
    if (differs := (keys >= 0) & (keys != keys[chosen][example])).any():
        row = int(np.argmax(differs))
        both = [coded.texts[coded.codes[at]] for at in (chosen[example[row]], row)]
        raise InputError(
            f"Example {quoted([id_texts(batch, plan.ids)[row].as_py()])} has more than one "
            f"{name!r}: {quoted(both)} (row {batch.rows[row]}). Correct it; or, if these are "
            "different examples, list the columns that tell them apart in --id (ids=)."
        )
    return replace(coded, codes=coded.codes[chosen]).compact()
