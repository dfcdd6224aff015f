"""The tally of a table that is seen only in parts.

What a text means depends on the whole table: "none" is an answer only if some truth says it. So
the parts are tallied under the scheme that the first one suggests while their censuses are added,
and tallied again in the rare case that the whole census calls for another.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_pe.answers.scheme import Census, Reading, Scheme, decide
from bayes_pe.build.draft import Draft, encode, loss_notes, repeated_ids
from bayes_pe.build.extras import check_groups
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.votes.counting import count_votes
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import MemberTable, Tally, merge


@dataclass(frozen=True, eq=False)
class Partial:
    """What is known from some parts. `tally` is None if none of their examples can be scored."""

    census: Census
    tally: Tally | None
    losses: Counter[str]
    members: tuple[str, ...] | None
    notes: tuple[Note, ...]


def tally_part(draft: Draft, scheme: Scheme | None, reading: Reading) -> Partial:
    """The census of one part and, given a scheme, its tally."""
    if scheme is None:
        return Partial(draft.census(), None, Counter(), draft.members, ())
    fields, losses = encode(draft, scheme, reading)
    times = fields.pop("times", None)
    votes = Votes(**fields)
    notes = (*draft.notes, *repeated_ids(votes.ids, votes.truth, votes.clusters is not None))
    tally = count_votes(votes, times).tally if len(votes) else None
    return Partial(draft.census(), tally, losses, draft.members, notes)


def combine(parts: Sequence[Partial | None]) -> Partial | None:
    """What is known from all of these parts; None stands for a part with no rows."""
    if not (found := [part for part in parts if part is not None]):
        return None
    tallies = [part.tally for part in found if part.tally is not None]
    members = None
    if all(part.members is not None for part in found):
        members = tuple(dict.fromkeys(name for part in found for name in part.members or ()))
    else:
        tallies = [replace(tally, members=None) for tally in tallies]
    notes: dict[str, Note] = {}
    for note in (note for part in found for note in part.notes):
        notes.setdefault(note.code, note)
    tally = merge(tallies) if tallies else None
    if tally is not None:
        check_groups(len({group for group, _ in tally.strata}))
    return Partial(
        sum((part.census for part in found[1:]), found[0].census),
        tally,
        sum((part.losses for part in found), Counter()),
        members,
        tuple(notes.values()),
    )


def combine_all(parts: Iterable[Partial]) -> Partial | None:
    """As `combine`, in a balanced tree, so that a growing tally is not merged once per part."""
    pending: list[Partial | None] = []
    for number, part in enumerate(parts, 1):
        pending.append(part)
        for _ in range((number & -number).bit_length() - 1):
            pending[-2:] = [combine(pending[-2:])]
    return combine(pending)


def settle(
    first: Draft,
    run: Callable[[Scheme | None], Partial | None],
    reading: Reading,
    check: Callable[[Census], None] | None = None,
) -> Tally:
    """The tally of a whole table, given its first part and a function that makes one pass."""
    try:
        assumed = decide(first.census(), reading, graded=first.graded, listed=first.listed)[0]
    except InputError:
        assumed = None
    whole = run(assumed)
    assert whole is not None
    if check is not None:
        check(whole.census)
    scheme, notes = decide(whole.census, reading, graded=first.graded, listed=first.listed)
    if scheme != assumed:
        whole = run(scheme)
        assert whole is not None
    notes += loss_notes(whole.losses, whole.census.rows)
    assert whole.tally is not None
    tally = replace(whole.tally, notes=(*notes, *whole.notes))
    return tally if whole.members is None else _with_members(tally, whole.members)


def _with_members(tally: Tally, names: tuple[str, ...]) -> Tally:
    """Put the members in order, with those who voted only on examples that were left out."""
    table = tally.members
    assert table is not None
    position = {name: at for at, name in enumerate(names)}
    rows = np.zeros((len(table.residuals) + 2, len(names)))
    rows[:, [position[name] for name in table.names]] = np.vstack(
        [table.residuals, table.right, table.asked]
    )
    return replace(tally, members=MemberTable(names, rows[:-2], rows[-2], rows[-1]))
