"""A row for each vote."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.coding import Coded, code_array
from bayes_pe.answers.labels import is_number, normalise, quoted
from bayes_pe.build.raw_votes import RawVotes
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns.cells import code_named, failed_cells, id_texts, numbers
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.errors import Doubt
from bayes_pe.readers.layouts.assemble import FlatVotes, amounts, spread

#: Past this share of disputed truths, the ids probably do not match.
_MOST_DISPUTED = 0.2


def long_votes(plan: Plan, batch: Batch) -> FlatVotes:
    named = plan.member and not plan.options.anonymous
    votes = code_named(batch, str(plan.mark if plan.answer is None else plan.answer))
    for name in plan.failed:
        votes = votes.emptied(failed_cells(batch[name], str(plan.options.failed_if)))
    members, member = _member_places(plan, batch) if named else (None, None)
    return FlatVotes(
        np.arange(len(batch)),
        votes,
        code_named(batch, str(plan.mark)) if plan.marked else None,
        amounts(batch, plan.costs[0]) if plan.costs else None,
        members,
        member,
        scores=numbers(batch, plan.score_column) if plan.scores else None,
    )


def read_long(plan: Plan, batch: Batch) -> RawVotes:
    """The batch must hold every vote on its examples."""
    flat = long_votes(plan, batch)
    ids = id_texts(batch, plan.ids).dictionary_encode()
    example, notes = ids.indices.to_numpy(), []
    if (blank := ids.dictionary.index("").as_py()) >= 0:
        row = batch.rows[np.argmax(example == blank)]
        reason = f"Row {row} has no id in {quoted(plan.ids)}. Fill it in, or remove the row."
        raise Doubt(reason, about=["ids"])
    if flat.members is not None and (notes := _repeats(plan, batch, example, flat)):
        once = ~pd.DataFrame({"example": example, "member": flat.member}).duplicated().to_numpy()
        raw = read_long(plan, batch.take(np.flatnonzero(once)))
        return replace(raw, notes=(*notes, *raw.notes))
    for name in filter(None, (plan.groups, plan.weights, plan.clusters)):
        values = code_array(id_texts(batch, [name]).to_numpy(False))
        _per_example(plan, batch, values, example, name)
    if truth := plan.truths(batch, every=True) if plan.key is None else None:
        truth, notes = _undisputed(plan, batch, truth, example)
        truth = _per_example(plan, batch, truth, example, str(plan.truth))
    first = np.unique(example, return_index=True)[1]
    examples = replace(batch.only(plan.columns).take(first), places=None)
    return spread(plan, flat, example, examples, truth=truth, notes=notes)


def _undisputed(
    plan: Plan, batch: Batch, truth: Coded, example: NDArray[Any]
) -> tuple[Coded, list[Note]]:
    """Where a few examples' truth differs from one member's file to another, they have none."""
    if not plan.joined:
        return truth, []
    pairs = pd.DataFrame({"example": example, "key": _keys(plan, truth)}).query("key >= 0")
    once = pairs.drop_duplicates()["example"]
    disputed = np.isin(example, once[once.duplicated()])
    if not disputed.any() or disputed.mean() > _MOST_DISPUTED:
        return truth, []
    ids = id_texts(batch, plan.ids).filter(disputed).unique().to_pylist()
    message = (
        f"The files differ on the truth of example {quoted(ids)}, which is left out. Correct them."
    )
    return truth.emptied(disputed), [Note("disputed_truth", message)]


def first_spellings(members: Iterable[str]) -> tuple[str, ...]:
    """Members in order of appearance. Names that differ only in case are one member's."""
    spellings: dict[str, str] = {}
    for name in members:
        spellings.setdefault(_folded(name), name)
    return tuple(spellings.values())


def _folded(name: str) -> str:
    return name if is_number(name) else normalise(name)


def _member_places(plan: Plan, batch: Batch) -> tuple[tuple[str, ...], NDArray[np.intp]]:
    who = id_texts(batch, plan.member).dictionary_encode()
    members = plan.members or first_spellings(who.dictionary.to_pylist())
    position = {_folded(name): at for at, name in enumerate(members)}
    places = np.array([position[_folded(name)] for name in who.dictionary.to_pylist()])
    column = places[who.indices.to_numpy()]
    if "" in position and (unnamed := column == position[""]).any():
        raise InputError(
            f"Row {batch.rows[np.argmax(unnamed)]} has no member in {quoted(plan.member)}. Fill it "
            "in, or read the votes without names with --anonymous (anonymous=True)."
        )
    return members, column


def _repeats(plan: Plan, batch: Batch, example: NDArray[Any], flat: Any) -> list[Note]:
    """Report a member's vote that is there twice, and refuse two that differ."""
    column, votes, members = flat.member, flat.answers, flat.members
    cell = example.astype(np.int64) * len(members) + column
    if not (again := pd.Series(cell).duplicated().to_numpy()).any():
        return []
    pairs = pd.DataFrame({"cell": cell, "vote": _keys(plan, votes)})
    if flat.marks is not None:
        pairs["mark"] = _keys(plan, flat.marks)
    differs = again & ~pairs.duplicated().to_numpy()
    row = int(np.argmax(differs if differs.any() else again))
    message = (
        f"Member {quoted([members[column[row]]])} votes more than once on example "
        f"{quoted([id_texts(batch, plan.ids)[row].as_py()])} (row {batch.rows[row]})"
    )
    advice = "To count every row as a vote, give --anonymous (anonymous=True)."
    if differs.any():
        reason = f"{message}, and the votes differ. Remove one, or read the rows otherwise."
        raise Doubt(reason, {"anonymous": True}, about=["ids"])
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
        which = quoted([id_texts(batch, plan.ids)[row].as_py()])
        if plan.joined:
            files = id_texts(batch, plan.member).take([chosen[example[row]], row]).to_pylist()
            raise Doubt(
                f"The files of {quoted(files)} give example {which} more than one {name!r}: "
                f"{quoted(both)}. Correct them, unless the ids mean different examples.",
                about=["ids"],
            )
        raise Doubt(
            f"Example {which} has more than one {name!r}: {quoted(both)} (row {batch.rows[row]}). "
            "Correct it, unless these are different examples.",
            {"ids": (*plan.ids, name)},
            about=["ids", "truth"],
        )
    return replace(coded, codes=coded.codes[chosen]).compact()
