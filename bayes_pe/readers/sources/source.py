"""Whatever the user gives, as a table and the plan for reading it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.table import Table, naming
from bayes_pe.readers.detect.believe import believe_tally
from bayes_pe.readers.detect.guess import make_plan
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.detect.sample import sample_of
from bayes_pe.readers.detect.truth import read_key
from bayes_pe.readers.formats.containers import File, bare_name, is_path, open_file
from bayes_pe.readers.formats.folders import (
    are_parts,
    list_folder,
    member_names,
    parts_table,
    with_partitions,
)
from bayes_pe.readers.formats.frames import frame_table, is_frame, library
from bayes_pe.readers.formats.logs.opening import open_logs
from bayes_pe.readers.formats.records import records_batch, unfold
from bayes_pe.readers.sources.arrays import load_arrays, read_arrays
from bayes_pe.readers.sources.members import is_one_member, members_table, same_examples
from bayes_pe.readers.sources.obey import obey_format, obey_roles
from bayes_pe.readers.sources.report import describe
from bayes_pe.votes.arrays import as_pandas
from bayes_pe.votes.labels import counted, quoted
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

_LAYOUTS = {"wide": "wide table", "long": "long table", "lists": "lists of answers"}


@dataclass(frozen=True, eq=False)
class Source:
    """A table and its plan. `layout` words an origin that is not the plan's own layout.

    `own` is the plan of the user's own columns, which a log has none of.
    """

    table: Table
    plan: Plan
    layout: str | None = None
    own: Plan | None = None

    @property
    def notes(self) -> list[Note]:
        return [*self.table.notes.values(), *self.plan.notes]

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

    def conclude(self, tally: Tally) -> tuple[tuple[Note, ...], str]:
        """Once the votes are believed: all the notes, and the line that says what was read."""
        with naming(self.table.name):
            notes = (*self.notes, *tally.notes, *believe_tally(tally, self.plan, self.plan.scored))
        plan, own = self.plan, self.own or self.plan
        priced = f"the numbers in {own.answer!r}" if own.priced else None
        costs = quoted(own.costs, 2) if own.costs else priced
        truth = plan.key.name if plan.key else plan.truth and f"column {plan.truth!r}"
        if plan.marked and not plan.graded:
            truth = f"{truth} and the marks" if truth else "the marks"
        truth = truth if plan.scored else None
        layout = self.layout or _LAYOUTS.get(plan.layout, plan.layout)
        if self.layout is None and (column := plan.answer or plan.mark or plan.count):
            layout += f", votes in {column!r}"
        ignored = [name for name in plan.ignored if not names.UNNAMED.fullmatch(name)]
        ignored += [name for name in plan.ignored if name not in ignored and name != "column1"]
        return notes, describe(
            self.table.name, layout, tally, truth, ignored, self.table.remarks, costs
        )


def open_source(source: Any, options: Options, cleanup: ExitStack) -> Source | Votes:
    """A table with its plan; or, for arrays, which need none, the votes themselves."""
    several = isinstance(source, list | tuple) and bool(source) and all(map(is_path, source))
    if several or is_path(source) or hasattr(source, "read"):
        return _open_files(list(source) if several else [source], options, cleanup)
    obey_format(options, ["frame"])
    if library(source) == "xarray" and hasattr(source, "data_vars"):
        if any(array.ndim > 1 for array in source.data_vars.values()):
            arrays = {str(name): array for name, array in source.data_vars.items()}
            return _from_arrays(arrays, "data set", options, cleanup)
        source = as_pandas(source)
    if is_frame(source):
        return planned(frame_table(source, options), options, cleanup)
    if isinstance(source, Mapping):
        return planned(_records_table(unfold(_listed(source), options)), options, cleanup)
    if isinstance(source, list | tuple) and source and isinstance(source[0], dict):
        return planned(_records_table(source), options, cleanup)
    if isinstance(source, list | tuple) or hasattr(source, "shape"):
        return _from_arrays({"votes": source}, "array", options, cleanup)
    raise InputError(
        f"Votes cannot be read from a {type(source).__name__}. Give a path, a list of paths, a "
        "folder, '-', a data frame or an array; for an estimator, use Votes.from_estimator."
    )


def planned(
    table: Table, options: Options, cleanup: ExitStack, layout: str | None = None
) -> Source:
    """A table with the plan that its sample suggests."""
    with naming(table.name):
        sample = sample_of(table, options)
        plan = make_plan(sample, options, truth_table(options, list(sample.columns), cleanup))
        if layout is None:
            obey_roles(options, plan, list(sample.columns))
        return Source(table, plan, layout, None if layout else plan)


def truth_table(options: Options, columns: Sequence[str], cleanup: ExitStack) -> Table | None:
    """The second table that holds the truth, unless the truth is one of `columns`."""
    truth = options.truth
    if truth is None or isinstance(truth, int):
        return None
    if isinstance(truth, str) and names.match(columns, truth) is not None:
        return None
    if isinstance(truth, str) and truth != "-" and not os.path.exists(os.path.expanduser(truth)):
        raise InputError(
            f"--truth (truth=) is {truth!r}, which is neither a file nor one of the columns "
            f"{quoted(columns, 12)}."
        )
    plain = Options(
        options.reading, truth=truth, encoding=options.encoding, decimal=options.decimal
    )
    if is_path(truth) or hasattr(truth, "read"):
        file = open_file(truth, plain, cleanup)
        if file.kind != "numpy":
            return file.table()
        arrays = load_arrays(file)
        chosen = next(iter(names.named(arrays, "truth") or arrays))
        return frame_table(_truth_frame(arrays[chosen]), plain, file.name)
    return frame_table(truth if is_frame(truth) else _truth_frame(truth), plain, "the given truth")


def _truth_frame(truth: Any) -> pd.DataFrame:
    if isinstance(truth, Mapping):
        return pd.DataFrame({"id": list(truth), "truth": list(truth.values())}, dtype=object)
    if isinstance(truth, pd.Series):
        return truth.to_frame("truth")
    values = np.array(truth, dtype=object) if isinstance(truth, list | tuple) else np.asarray(truth)
    if values.ndim == 0 or values.size != len(values) or values.dtype.kind == "V":
        raise InputError(
            f"--truth (truth=) must give one answer for each example; got shape {values.shape}."
        )
    return pd.DataFrame({"truth": values.ravel().astype(values.dtype.newbyteorder("="))})


def _listed(columns: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(k): v.tolist() if hasattr(v, "tolist") else v for k, v in columns.items()}


def _records_table(records: Sequence[Any]) -> Table:
    return Table("records", lambda _: iter([records_batch(records, range(len(records)))]))


def _from_arrays(arrays: dict[str, Any], name: str, options: Options, cleanup: ExitStack) -> Votes:
    with naming(name):
        truth = truth_table(options, list(arrays), cleanup)
        return read_arrays(
            arrays, name, options, None if truth is None else read_key(truth, (), ())
        )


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
        obey_format(options, [*(file.kind for file in files), *(["log"] if logs else [])])
    if logs is not None:
        return planned(*logs[:2], cleanup, logs[2])
    if all(file.kind == "numpy" for file in files):
        return _from_numpy(files, members, name, options, cleanup)
    tables = [file.table() for file in files]
    for at, file in enumerate(files):
        if file.path in roots:
            tables[at] = with_partitions(tables[at], file.path, roots[file.path])
    if len(tables) == 1 and options.layout != "members":
        return planned(tables[0], options, cleanup)
    as_parts = are_parts([file.path for file in files])
    if options.layout == "members" or (options.layout is None and not as_parts):
        joined = _from_members(tables, members, name, options, cleanup)
        if joined is not None:
            return joined
    return planned(parts_table(tables, name), options, cleanup)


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
    tables: list[Table], members: list[str], name: str, options: Options, cleanup: ExitStack
) -> Source | None:
    """Join files that each hold one model's votes; None if they are the parts of one table."""
    plans: list[Plan] = []
    samples, single = [], True
    own, truth = replace(options, layout=None), None
    for table in tables:
        with naming(table.name):
            samples.append(sample_of(table, own))
            truth = truth or truth_table(own, list(samples[-1].columns), cleanup)
            plans.append(make_plan(samples[-1], own, truth))
            obey_roles(own, plans[-1], list(samples[-1].columns))
            single &= is_one_member(plans[-1], samples[-1])
            if (
                not single
                and len(plans) > 1
                and not same_examples([plans[0], plans[-1]], [samples[0], samples[-1]])
            ):
                if options.layout is None and not is_one_member(plans[0], samples[0]):
                    return None
                raise InputError(
                    "This file holds more than one vote on an example, so it is not one member's. "
                    "Name the member's column in --answer (answer=), or leave the file out."
                )
            del samples[1:]
    table, chosen = members_table(tables, plans, members, name, single)
    with naming(name):
        plan = make_plan(sample_of(table, Options(own.reading)), replace(own, **chosen), truth)
    notes = dict.fromkeys(note for each in (*plans, plan) for note in each.notes)
    if plan.key and not plans[0].ids:
        places = pd.Index(map(str, range(len(plan.key.truth.codes))), dtype=object)
        plan = replace(plan, key=replace(plan.key, ids=places))
        notes = dict.fromkeys(note for each in plans for note in each.notes)
    ignored = dict.fromkeys(column for each in plans for column in each.ignored)
    plan = replace(plan, notes=tuple(notes), ignored=tuple(ignored), joined=True)
    return Source(table, plan, "a file for each member", plans[0])
