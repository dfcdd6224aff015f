"""Tallying a table in bounded memory, a part at a time.

What a text means depends on the whole table: "none" is an answer only if some truth says it. So
the parts are tallied under the scheme that the first one suggests while their censuses are added,
and tallied again in the rare case that the whole census calls for another.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_pe.answers.scheme import Census, Reading, Scheme, choose_scheme
from bayes_pe.build.extras import check_groups
from bayes_pe.build.golds import joined
from bayes_pe.build.raw_votes import RawVotes, encode, loss_notes, repeated_ids
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns.cells import as_text, id_texts, is_nested
from bayes_pe.readers.columns.paths import as_objects
from bayes_pe.readers.columns.table import Batch, batch_rows, concat
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.errors import naming
from bayes_pe.readers.layouts.batch import read_batch
from bayes_pe.readers.layouts.long import first_spellings
from bayes_pe.readers.sources.source import Source
from bayes_pe.votes.counting import count_unlabelled, count_votes
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import MemberTable, Tally, merge, merge_any
from bayes_pe.votes.unlabelled import against_peers

_BUCKETS = 32
#: Each level splits on its own five bits of one 64-bit hash.
_LEVELS = 4


@dataclass(frozen=True, eq=False)
class PartTally:
    """What is known from some parts. `tally` is None if none of their examples can be scored."""

    census: Census
    tally: Tally | None
    losses: Counter[str]
    members: tuple[str, ...] | None
    notes: tuple[Note, ...]
    unlabelled: Tally | None = None


class Spill:
    """The rows of a table, in files of which each holds all the rows of its examples."""

    def __init__(self, batches: Iterable[Batch], ids: Sequence[str], folder: Path) -> None:
        self._ids = ids
        self._like: Batch | None = None
        try:
            self._paths = self._split(batches, folder / "rows", level=0)
        except OSError as error:
            raise InputError(
                f"A long table is sorted in the temporary folder, which failed ({error}). Point "
                "TMPDIR to a disk with room for a copy of the table."
            ) from None

    def __iter__(self) -> Iterator[Batch]:
        return (concat(list(self._read(path))) for path in self._paths)

    def _split(self, batches: Iterable[Batch], stem: Path, level: int) -> list[Path]:
        paths = [stem.with_name(f"{stem.name}-{bucket}") for bucket in range(_BUCKETS)]
        sizes = np.zeros(_BUCKETS, np.int64)
        with ExitStack() as stack:
            writers: list[pa.RecordBatchStreamWriter] = []
            for batch in batches:
                self._like = self._like or batch.take(np.arange(0))
                ids = id_texts(batch, self._ids).dictionary_encode()
                hashes = pd.util.hash_array(ids.dictionary.to_numpy(False), categorize=False)
                bucket = (hashes // _BUCKETS**level % _BUCKETS).astype(np.int8)[ids.indices]
                columns = [*map(_flat, batch.columns.values()), pa.array(batch.rows)]
                rows = pa.record_batch(columns, names=list(map(str, range(len(columns)))))
                rows = rows.take(np.argsort(bucket, kind="stable"))
                for path in paths[len(writers) :]:
                    sink = stack.enter_context(pa.OSFile(str(path), "wb"))
                    writers.append(stack.enter_context(pa.ipc.new_stream(sink, rows.schema)))
                counts = np.bincount(bucket, minlength=_BUCKETS)
                for at in np.flatnonzero(counts):
                    writers[at].write_batch(rows.slice(counts[:at].sum(), counts[at]))
                sizes += counts
        done = []
        for path, size in zip(paths, sizes, strict=True):
            if size > 8 * batch_rows(1) and level + 1 < _LEVELS:
                done += self._split(_gathered(self._read(path)), path, level + 1)
                path.unlink()
            elif size:
                done.append(path)
        return done

    def _read(self, path: Path) -> Iterator[Batch]:
        assert self._like is not None
        with pa.OSFile(str(path)) as source:
            for rows in pa.ipc.open_stream(source):
                columns = dict(zip(self._like.columns, rows.columns, strict=False))
                numbers = rows.columns[-1].to_numpy()
                yield replace(self._like, columns=columns, rows=numbers, places=None)


def tally_part(raw: RawVotes, scheme: Scheme | None, reading: Reading) -> PartTally:
    """The census of one part and, given a scheme, its tally."""
    if scheme is None:
        return PartTally(raw.census(), None, Counter(), raw.members, ())
    fields, losses = encode(raw, scheme, reading)
    times = fields.pop("times", None)
    votes = Votes(**fields)
    notes = (*raw.notes, *repeated_ids(votes.ids, votes.truth, votes.clusters is not None))
    labelled = replace(votes, without_truth=None) if votes.has_truth else against_peers(votes)
    tally = count_votes(labelled, times).tally if len(votes) else None
    return PartTally(raw.census(), tally, losses, raw.members, notes, count_unlabelled(votes))


def combine(parts: Sequence[PartTally | None]) -> PartTally | None:
    """What is known from all of these parts; None stands for a part with no rows."""
    if not (found := [part for part in parts if part is not None]):
        return None
    tallies = [part.tally for part in found if part.tally is not None]
    unlabelled = [part.unlabelled for part in found if part.unlabelled is not None]
    members = None
    if all(part.members is not None for part in found):
        members = tuple(dict.fromkeys(name for part in found for name in part.members or ()))
    else:
        tallies = [replace(tally, members=None) for tally in tallies]
        unlabelled = [replace(tally, members=None) for tally in unlabelled]
    notes: dict[str, Note] = {}
    for note in (note for part in found for note in part.notes):
        notes.setdefault(note.code, note)
    tally = merge(tallies) if tallies else None
    if tally is not None:
        check_groups(len({group for group, _ in tally.strata}))
    return PartTally(
        sum((part.census for part in found[1:]), found[0].census),
        tally,
        sum((part.losses for part in found), Counter()),
        members,
        tuple(notes.values()),
        merge_any(unlabelled),
    )


def combine_all(parts: Iterable[PartTally]) -> PartTally | None:
    """As `combine`, in a balanced tree, so that a growing tally is not merged once per part."""
    pending: list[PartTally | None] = []
    for number, part in enumerate(parts, 1):
        pending.append(part)
        for _ in range((number & -number).bit_length() - 1):
            pending[-2:] = [combine(pending[-2:])]
    return combine(pending)


def tally_in_passes(
    first: RawVotes,
    run: Callable[[Scheme | None], PartTally | None],
    reading: Reading,
    check: Callable[[Census], None] | None = None,
) -> Tally:
    """The tally of a whole table, given its first part and a function that makes one pass."""
    try:
        assumed = choose_scheme(first.census(), reading, graded=first.graded, listed=first.listed)[
            0
        ]
    except InputError:
        assumed = None
    whole = run(assumed)
    assert whole is not None
    if check is not None:
        check(whole.census)
    scheme, notes = choose_scheme(whole.census, reading, graded=first.graded, listed=first.listed)
    if scheme != assumed:
        whole = run(scheme)
        assert whole is not None
    notes += loss_notes(whole.losses, whole.census.rows)
    assert whole.tally is not None
    tally = replace(whole.tally, notes=(*notes, *whole.notes), unlabelled=whole.unlabelled)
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


def tally_table(source: Source, cleanup: ExitStack, progress: bool) -> Tally:
    """Tally a table a batch at a time."""
    plan, table = source.plan, source.table

    def read() -> Iterator[Batch]:
        batches = table.select(plan.columns)
        return _with_progress(batches) if progress else batches

    with source.asking(), naming(table.name):
        with closing(table.select(plan.columns)) as batches:
            start = list(islice(batches, 2 if plan.layout == "long" else 1))
        parts: Callable[[], Iterable[Batch]] = read
        if len(start) > 1:
            plan, spill = _by_example(plan, read(), table.name, cleanup)
            parts, start = spill.__iter__, [next(iter(spill))]

        def run(scheme: Scheme | None) -> PartTally | None:
            raw_parts = (read_batch(plan, batch) for batch in parts())
            return combine_all(tally_part(raw, scheme, plan.reading) for raw in raw_parts)

        return conclude(source, read_batch(plan, start.pop()), run)


def conclude(
    source: Source, first: RawVotes, run: Callable[[Scheme | None], PartTally | None]
) -> Tally:
    """The tally of a source, with its notes and the line that says what was read."""
    with source.asking():
        tally = tally_in_passes(
            first, run, source.plan.reading, lambda c: source.check_join(c.rows, c.truths)
        )
    return replace(tally, **source.conclude(tally))


def _by_example(
    plan: Plan, batches: Iterable[Batch], name: str, cleanup: ExitStack
) -> tuple[Plan, Spill]:
    """Sort a long table on disk, and learn its members on the way."""
    members: dict[str, None] = {}

    def watched() -> Iterator[Batch]:
        for batch in batches:
            if plan.member and not plan.options.anonymous:
                members.update(dict.fromkeys(id_texts(batch, plan.member).unique().to_pylist()))
            yield replace(batch, origin=name)

    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    spill = Spill(watched(), plan.ids, folder)
    return replace(plan, members=first_spellings(members)), spill


def _with_progress(batches: Iterable[Batch]) -> Iterator[Batch]:
    from tqdm import tqdm

    with tqdm(desc="Reading", unit=" rows", unit_scale=True, leave=False, file=sys.stderr) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch))


def _flat(column: Any) -> Any:
    """A column as text. In a long table, only the truth can hold lists."""
    return as_text(joined(as_objects(column)) if is_nested(column) else column)


def _gathered(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Small batches joined into ones of the usual size."""
    held: list[Batch] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= batch_rows(1):
            yield concat(held)
            held = []
    if held:
        yield concat(held)
