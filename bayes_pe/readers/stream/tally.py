"""Tallying a table a batch at a time."""

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

from bayes_pe.answers.scheme import Scheme
from bayes_pe.build.draft import Draft
from bayes_pe.readers.columns.table import Batch, naming
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.layouts.choice import make_draft
from bayes_pe.readers.layouts.long import member_spellings
from bayes_pe.readers.sources.source import Source
from bayes_pe.readers.stream.partial import Partial, combine_all, settle, tally_part
from bayes_pe.readers.stream.spill import Spill
from bayes_pe.votes.tally import Tally


def tally_table(source: Source, cleanup: ExitStack, progress: bool) -> Tally:
    """Tally a table a batch at a time."""
    plan, table = source.plan, source.table

    def read(shown: bool = progress) -> Iterator[Batch]:
        batches = (batch.only(plan.columns) for batch in table.batches(plan.columns))
        yield from _with_progress(batches) if shown else batches

    with source.asking(), naming(table.name):
        with closing(read(shown=False)) as batches:  # type: ignore[type-var]
            start = list(islice(batches, 2 if plan.layout == "long" else 1))
        parts: Callable[[], Iterable[Batch]] = read
        if len(start) > 1:
            plan, spill = _by_example(plan, read(), table.name, cleanup)
            parts, start = spill.__iter__, [next(iter(spill))]

        def run(scheme: Scheme | None) -> Partial | None:
            drafts = (make_draft(plan, batch) for batch in parts())
            return combine_all(tally_part(draft, scheme, plan.reading) for draft in drafts)

        return conclude(source, make_draft(plan, start.pop()), run)


def conclude(source: Source, first: Draft, run: Callable[[Scheme | None], Partial | None]) -> Tally:
    """The tally of a source, with its notes and the line that says what was read."""
    with source.asking():
        tally = settle(
            first, run, source.plan.reading, lambda c: source.check_join(c.rows, c.truths)
        )
    notes, described = source.conclude(tally)
    return replace(tally, notes=notes, source=described)


def _by_example(
    plan: Plan, batches: Iterable[Batch], name: str, cleanup: ExitStack
) -> tuple[Plan, Spill]:
    """Sort a long table on disk, and learn its members on the way."""
    members: dict[str, str] = {}

    def watched() -> Iterator[Batch]:
        for batch in batches:
            if plan.member and not plan.options.anonymous:
                for key, spelling in member_spellings(plan, batch).items():
                    members.setdefault(key, spelling)
            yield replace(batch, origin=name)

    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    spill = Spill(watched(), plan.ids, folder)
    return replace(plan, members=tuple(members.values())), spill


def _with_progress(batches: Iterable[Batch]) -> Iterator[Batch]:
    from tqdm import tqdm

    with tqdm(desc="Reading", unit=" rows", unit_scale=True, leave=False, file=sys.stderr) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch))
