"""Whatever the user gives, as a table and the plan for reading it."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_pe.answers.codes import GIVEN, TOKENS
from bayes_pe.answers.labels import counted, quoted
from bayes_pe.build.arrays import as_pandas
from bayes_pe.build.raw_votes import join_raw_votes, votes_fields
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.entries import with_sets
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.table import Batch, Table, concat
from bayes_pe.readers.detect.check_plan import (
    AT_CHANCE,
    check_figures,
    check_plan,
    check_role_options,
)
from bayes_pe.readers.detect.guess import make_plan, without_ignored
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.detect.sample import sample_of
from bayes_pe.readers.detect.truth import read_key, truth_table
from bayes_pe.readers.errors import Doubt, naming
from bayes_pe.readers.formats.containers import (
    File,
    are_parts,
    bare_name,
    check_format_options,
    is_path,
    list_folder,
    load_arrays,
    member_names,
    open_file,
    parts_table,
    with_partitions,
)
from bayes_pe.readers.formats.frames import frame_table, is_frame, library
from bayes_pe.readers.formats.logs.table import open_logs
from bayes_pe.readers.formats.records import records_batch, unfold
from bayes_pe.readers.layouts.batch import read_batch
from bayes_pe.readers.sources.arrays import read_arrays
from bayes_pe.readers.sources.ask import KeyFor, Trial, ask, untried
from bayes_pe.readers.sources.describe import describe, tally_to_describe
from bayes_pe.readers.sources.members import (
    BY_POSITION,
    check_not_shared,
    has_member_rows,
    is_one_member,
    members_table,
    same_examples,
    transposed,
)
from bayes_pe.readers.sources.suggestions import array_fixes
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

_LAYOUTS = {"wide": "wide table", "long": "long table", "lists": "lists of answers"}


@dataclass(frozen=True, eq=False)
class Source:
    """A table and its plan. `layout` words an origin that is not the plan's own layout.

    `own` is the plan of the user's own columns, which a log has none of. `ask` turns a doubt
    into a question.
    """

    table: Table
    plan: Plan
    layout: str | None = None
    own: Plan | None = None
    ask: Callable[[Doubt], InputError] | None = None

    @property
    def notes(self) -> list[Note]:
        return [*self.table.notes.values(), *self.plan.notes]

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Ask about any doubt that reading all the rows raises."""
        try:
            yield
        except Doubt as doubt:
            raise (self.ask(doubt) if self.ask else doubt) from None

    def read(self, sampled: bool = False) -> Votes:
        """All the votes. The rows of a table that is `sampled` need not match its answer key's."""
        plan, table = self.plan, self.table
        with self.asking(), naming(table.name):
            batches = table.select(plan.columns)
            # An example's rows, a list's members and a member's classes are judged on every row.
            if plan.layout == "long" or plan.named or plan.classes:
                raw = read_batch(plan, replace(concat(list(batches)), origin=table.name))
            else:
                raw = join_raw_votes([read_batch(plan, batch) for batch in batches])
            if not sampled:
                self.check_join(raw.examples, raw.truth.texts if raw.truth else ())
            empty = plan.options.for_labels and raw.truth and not any(raw.truth.texts)
            fields = votes_fields(raw, replace(plan.reading, scored=plan.scored and not empty))
        times, ids = fields.pop("times", None), fields.get("ids", ())
        if BY_POSITION in table.remarks and np.array_equal(ids, np.arange(len(ids))):
            # These only number the rows, and must not be matched with another table's own ids.
            fields["ids"] = None
        votes = Votes(**fields)
        read = self if votes.has_truth else replace(self, plan=_unscored(plan))
        votes = replace(votes, **read.conclude(tally_to_describe(votes, times), sampled))
        return votes if times is None else votes.repeated(times)

    def check_join(self, rows: int, truths: Any) -> None:
        """Check that the answer key fits the table, given its rows and the truths found."""
        if (key := self.plan.key) is None:
            return
        if self.plan.by_position:
            key.check_length(rows)
        elif not any(truths):
            raise InputError(
                f"No id in {quoted(self.plan.ids)} has a truth in {key.name}, whose ids are "
                f"{quoted(key.ids)}. Write them the same way, or name their column in --id (ids=)."
            )

    def conclude(self, tally: Tally, sampled: bool = False) -> dict[str, Any]:
        """Check the figures, and give the fields that say what was read."""
        plan, own = self.plan, self.own or self.plan
        if plan.key and plan.scored and not sampled:
            plan.key.check_all_used(tally.n_examples)
        with self.asking():
            if plan.joined and tally.max_votes == 1 < tally.n_members and not own.options.ids:
                reason = f"The files are read as members, but share no id in {quoted(own.ids)}."
                raise Doubt(reason, {"ignore": own.ids}, {"layout": own.layout}, about=["ids"])
            notes = (*self.notes, *tally.notes, *check_figures(tally, own, plan.scored))
        priced = f"the numbers in {own.answer!r}" if own.priced else None
        costs = quoted(own.costs, 2) if own.costs else priced
        truth = plan.key.name if plan.key else plan.truth and f"column {own.truth or plan.truth!r}"
        if plan.marked and not plan.graded:
            truth = f"{truth} and the marks" if truth else "the marks"
        truth = truth if plan.scored else None
        layout = self.layout or _LAYOUTS.get(plan.layout, plan.layout)
        if self.layout is None and (column := plan.answer or plan.mark or plan.count):
            layout += f", votes in {column!r}"
        ignored = [name for name in plan.ignored if not names.UNNAMED.fullmatch(name)]
        ignored += [name for name in plan.ignored if name not in ignored and name != "column1"]
        line = describe(self.table.name, layout, tally, truth, ignored, self.table.remarks, costs)
        line += f"; scores from {quoted(own.scores, 2)}" * bool(own.scores)
        tokens = any("token" in name.lower() for name in own.costs) if own.costs else own.priced
        return {"notes": notes, "source": line, "cost_unit": TOKENS if tokens else GIVEN}


def _unscored(plan: Plan) -> Plan:
    return replace(plan, options=plan.options.unscored())


def open_source(source: Any, options: Options, cleanup: ExitStack) -> Source | Votes:
    """A table with its plan; or, for arrays, which need none, the votes themselves."""
    several = isinstance(source, list | tuple) and bool(source) and all(map(is_path, source))
    if several or is_path(source) or hasattr(source, "read"):
        return _open_files(list(source) if several else [source], options, cleanup)
    records = isinstance(source, list | tuple) and bool(source) and isinstance(source[0], dict)
    check_format_options(
        options, ["records" if records or isinstance(source, Mapping) else "frame"]
    )
    if library(source) == "xarray" and hasattr(source, "data_vars"):
        if any(array.ndim > 1 for array in source.data_vars.values()):
            arrays = {str(name): array for name, array in source.data_vars.items()}
            return _from_arrays(arrays, "data set", options, cleanup)
        source = as_pandas(source)
    if is_frame(source):
        return planned(frame_table(source, options), options, cleanup)
    if records or isinstance(source, Mapping):
        rows = unfold(list(source) if records else _listed(source), options)
        table = Table("records", lambda _: iter([records_batch(rows, range(len(rows)))]))
        return planned(table, options, cleanup)
    if isinstance(source, list | tuple) or hasattr(source, "shape"):
        return _from_arrays({"votes": source}, "array", options, cleanup)
    raise InputError(
        f"Votes cannot be read from a {type(source).__name__}. Give a path, a list of paths, a "
        "folder, '-', a data frame or an array; for an estimator, use Votes.from_estimator."
    )


def planned(table: Table, options: Options, cleanup: ExitStack) -> Source:
    """A table with the plan that its sample suggests."""
    return _read_or_ask(lambda _: [table], table.name, options, cleanup, _one_table)


def _from_logs(table: Table, options: Options, tool: str, cleanup: ExitStack) -> Source:
    """A tool's format fixes the roles, so there is no other reading to try."""
    with naming(table.name):
        sample = sample_of(table, options)
        try:
            plan = make_plan(sample, options, truth_table(options, list(sample.columns), cleanup))
        except Doubt as doubt:
            raise untried(table.name, options, doubt) from None
    return Source(table, plan, tool, ask=partial(untried, table.name, options))


def _read_or_ask(
    tables: Callable[[Options], list[Table]],
    name: str,
    options: Options,
    cleanup: ExitStack,
    arrange: Callable[[list[Table], Options, KeyFor], Source],
) -> Source:
    """What `arrange` makes of the tables; or a question, if that is in doubt."""
    keys: list[Table] = []

    def key_for(columns: Sequence[str]) -> Table | None:
        # A stream can be opened only once.
        if not keys and (key := truth_table(options, columns, cleanup)) is not None:
            keys.append(key)
        return next(iter(keys), None)

    def question(doubt: Doubt) -> InputError:
        trial = Trial(tables, lambda *given: arrange(*given).read(sampled=True), key_for)
        return ask(name, doubt, options, trial.read, trial.fixes, trial.is_whole(options))

    try:
        return replace(arrange(tables(options), options, key_for), ask=question)
    except Doubt as doubt:
        raise question(doubt) from None


def _one_table(tables: list[Table], options: Options, key_for: KeyFor) -> Source:
    table, _, plan = _with_plan(tables[0], options, key_for, alone=True)
    return Source(table, plan, None, plan)


def _with_plan(
    table: Table, options: Options, key_for: KeyFor, alone: bool
) -> tuple[Table, Batch, Plan]:
    """The table as it is to be read, its sample, and a plan that accounts for that."""
    table = with_sets(table) if options.cells == "sets" else table
    with naming(table.name):
        sample = sample_of(table, options)
        key = key_for(list(sample.columns))
        if key is not None and not options.layout and has_member_rows(sample, key):
            return _with_plan(transposed(table), replace(options, layout="long"), key_for, alone)
        plan = make_plan(sample, options, key)
        check_role_options(options, plan, list(sample.columns))
        return table, sample, check_plan(plan, without_ignored(sample, plan.options), alone)


def _listed(columns: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(k): v.tolist() if hasattr(v, "tolist") else v for k, v in columns.items()}


def _from_arrays(arrays: dict[str, Any], name: str, options: Options, cleanup: ExitStack) -> Votes:
    with naming(name):
        truth = truth_table(options, list(arrays), cleanup)
        key = None if truth is None else read_key(truth, (), ())

    def read(trial: Options) -> Votes:
        with naming(name):
            votes = read_arrays(arrays, name, trial, key)
        if trial.cells is None and any(note.code == "chance_level" for note in votes.notes):
            raise Doubt(AT_CHANCE, {"cells": "answers"}, about=["cells"])
        return votes

    try:
        return read(options)
    except Doubt as doubt:
        raise ask(name, doubt, options, read, array_fixes, whole=True) from None


def _open_files(given: list[Any], options: Options, cleanup: ExitStack) -> Source | Votes:
    files: list[File] = []
    roots: dict[Path, Path] = {}
    for item in given:
        if is_path(item) and os.path.isdir(folder := Path(os.path.expanduser(item))):
            paths, options = _apart_from_truth(list_folder(folder), options)
            files += [File(path, str(path), options) for path in paths]
            roots.update(dict.fromkeys(paths, folder))
        else:
            files.append(open_file(item, options, cleanup))
    name = counted(len(files), "file")
    if len(given) == 1:
        name = os.fsdecode(given[0]) if roots else files[0].name
    if not files:
        raise InputError(f"{name}: The folder holds the truth and no votes.")
    members = member_names([file.path for file in files])
    logs = open_logs(files, name, options)
    with naming(name):
        check_format_options(options, [*(file.kind for file in files), *(["log"] if logs else [])])
    if logs is not None:
        return _from_logs(*logs, cleanup)
    if all(file.kind == "numpy" for file in files):
        return _from_numpy(files, members, name, options, cleanup)

    @cache
    def tables_at(rows: str | None) -> list[Table]:
        opened = files
        if rows != options.rows:
            opened = [File(f.path, f.name, replace(f.options, rows=rows)) for f in files]
        tables = [file.table() for file in opened]
        return [
            with_partitions(table, file.path, roots[file.path]) if file.path in roots else table
            for file, table in zip(files, tables, strict=True)
        ]

    as_parts = are_parts([file.path for file in files])

    def arrange(tables: list[Table], options: Options, key_for: KeyFor) -> Source:
        if len(tables) == 1 and options.layout != "members":
            return _one_table(tables, options, key_for)
        if options.layout == "members" or (options.layout is None and not as_parts):
            joined = _from_members(tables, members[: len(tables)], name, options, key_for)
            if joined is not None:
                return joined
        return _one_table([parts_table(tables, name)], options, key_for)

    return _read_or_ask(lambda given: tables_at(given.rows), name, options, cleanup, arrange)


def _apart_from_truth(paths: list[Path], options: Options) -> tuple[list[Path], Options]:
    """A folder's files without its truth file, which is used if the options name no other."""
    if is_path(options.truth) and os.path.isfile(truth := os.path.expanduser(options.truth)):
        return [path for path in paths if not path.samefile(truth)], options
    found = [path for path in paths if names.rank(bare_name(path), "truth") == 0]
    if options.truth is None and len(found) == 1:
        return [path for path in paths if path != found[0]], replace(options, truth=found[0])
    return paths, options


def _from_numpy(
    files: list[File], members: list[str], name: str, options: Options, cleanup: ExitStack
) -> Votes:
    stored = [load_arrays(file) for file in files]
    if len(files) == 1:
        return _from_arrays(stored[0], name, options, cleanup)
    columns = [array for arrays in stored for array in arrays.values()]
    alike = len({(array.shape, array.dtype.kind in "biuf") for array in columns}) == 1
    if len(columns) != len(files) or not alike or columns[0].ndim not in (1, 2):
        raise InputError(
            f"{name}: Each member's file must hold one array of the same shape: its answers, or "
            "its probabilities as (example, class)."
        )
    arrays = {"votes": np.stack(columns, axis=1), "members": np.array(members)}
    return _from_arrays(arrays, name, options, cleanup)


def _from_members(
    tables: list[Table], members: list[str], name: str, options: Options, key_for: KeyFor
) -> Source | None:
    """Join files that each hold one model's votes; None if they are the parts of one table."""
    plans: list[Plan] = []
    samples, single = [], True
    own = replace(options, layout=None)
    tables = list(tables)
    for at, table in enumerate(tables):
        tables[at], sample, plan = _with_plan(table, own, key_for, alone=False)
        samples.append(sample)
        plans.append(plan)
        with naming(table.name):
            single &= is_one_member(plan, sample)
            if at == 1:
                check_not_shared(plans, samples)
            if at and not single and not same_examples([plans[0], plan], [samples[0], sample]):
                if options.layout is None and not is_one_member(plans[0], samples[0]):
                    return None
                raise InputError(
                    "This file holds more than one vote on an example, so it is not one member's. "
                    "Name the member's column in --answer (answer=), or leave the file out."
                )
            del samples[1:]
    table, chosen = members_table(tables, plans, members, name, single)
    with naming(name):
        truth = key_for(list(samples[0].columns))
        plan = make_plan(sample_of(table, Options(own.reading)), replace(own, **chosen), truth)
    notes = dict.fromkeys(note for each in (*plans, plan) for note in each.notes)
    if plan.key and not plans[0].ids:
        places = pd.Index(map(str, range(len(plan.key.truth.codes))), dtype=object)
        plan = replace(plan, key=replace(plan.key, ids=places))
        notes = dict.fromkeys(note for each in plans for note in each.notes)
    ignored = dict.fromkeys(column for each in plans for column in each.ignored)
    plan = replace(plan, notes=tuple(notes), ignored=tuple(ignored), joined=True)
    return Source(table, plan, "a file for each member", plans[0])
