"""Tallying Dask arrays and data frames where their parts are.

Every task is a pure function of one part, so the scheduler can repeat those of a lost worker.
"""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, redirect_stdout
from dataclasses import fields, replace
from functools import partial
from itertools import chain
from typing import Any

import dask
import numpy as np
import pandas as pd

from bayes_pe.answers.coding import check_shape, code_array
from bayes_pe.answers.scheme import Reading, Scheme
from bayes_pe.build.extras import member_names
from bayes_pe.build.raw_votes import RawVotes
from bayes_pe.errors import InputError
from bayes_pe.readers.columns.cells import id_texts
from bayes_pe.readers.columns.options import Options, refuse
from bayes_pe.readers.columns.table import Batch, Table, batch_rows
from bayes_pe.readers.detect.plan import Plan
from bayes_pe.readers.errors import naming
from bayes_pe.readers.formats.containers import check_format_options
from bayes_pe.readers.formats.frames import library, pandas_batch
from bayes_pe.readers.layouts.batch import read_batch
from bayes_pe.readers.layouts.long import first_spellings
from bayes_pe.readers.sources.describe import describe
from bayes_pe.readers.sources.source import planned
from bayes_pe.readers.streaming import (
    PartTally,
    combine,
    combine_all,
    conclude,
    tally_in_passes,
    tally_part,
)
from bayes_pe.votes.tally import Tally

_FAN_IN = 8
_FOR_ARRAYS = ("reading", "truth", "anonymous", "cells")
_FRAME = "Dask data frame"


def tally_dask(source: Any, options: Options, cleanup: ExitStack, progress: bool) -> Tally:
    """The tally of a Dask array or data frame."""
    check_format_options(options, ["frame"])
    if hasattr(source, "columns"):
        with naming(_FRAME):
            return _tally_frame(source, options, cleanup, progress)
    with naming("Dask array"):
        return _tally_array(source, options, progress)


def _tally_frame(frame: Any, options: Options, cleanup: ExitStack, progress: bool) -> Tally:
    if library(options.truth).startswith("dask"):
        raise InputError("Add the truth to the frame as a column, and name it in truth=.")

    def read(wanted: Collection[str] | None) -> Iterator[Batch]:
        for part in frame.to_delayed():
            yield from _batches(part.compute(), options, whole=False)

    source = planned(Table(_FRAME, read), options, cleanup)
    plan = source.plan
    if plan.by_position:
        raise InputError("The truth cannot be paired by position. Add it as a column, or give ids.")
    if plan.layout == "long":
        if plan.member and not options.anonymous:
            found = dask.compute(*map(dask.delayed(partial(_members, plan)), frame.to_delayed()))
            plan = replace(plan, members=first_spellings(chain.from_iterable(found)))
        frame = frame.map_partitions(partial(_with_example, plan)).shuffle(on="__example__")
    parts = frame.to_delayed()
    # As one task's result, a large answer key is sent once and not with every part.
    read_part = dask.delayed(partial(_read_frame, plan), traverse=False)
    first = next(raw for part in parts for raw in _read_frame(plan, part.compute()))
    jobs = [(read_part, part) for part in parts]
    return conclude(source, first, partial(_run, jobs, plan.reading, progress))


def _tally_array(array: Any, options: Options, progress: bool) -> Tally:
    import dask.array

    truth = options.truth
    if (
        getattr(array, "ndim", 0) != 2
        or isinstance(truth, str)
        or options.out_of is not None
        or options.cells in ("counts", "probabilities")
    ):
        raise InputError(
            "Give a table of (example, member), and the truth as an array. For probabilities, "
            "give array.argmax(axis=2); for counts, a Dask data frame."
        )
    for field in fields(options):
        if field.name not in _FOR_ARRAYS and getattr(options, field.name):
            refuse(field.name, "it needs a Dask data frame")
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    if not all(array.shape):
        raise InputError("There are no votes. Give a table of (example, member).")
    check_shape(0, array.shape[1])
    array = array.rechunk({1: -1})
    blocks, truths = array.to_delayed().ravel(), [None] * array.numblocks[0]
    if truth is not None:
        truth = truth.to_dask_array() if hasattr(truth, "to_dask_array") else truth
        truth = truth if library(truth) == "dask" else dask.array.from_array(np.asarray(truth), -1)
        truth = truth.copy().compute_chunk_sizes() if np.isnan(truth.shape).any() else truth
        if truth.shape != array.shape[:1]:
            raise InputError(
                f"truth must hold one value for each of the {len(array):,} examples; got shape "
                f"{truth.shape}."
            )
        truths = list(truth.rechunk(array.chunks[:1]).to_delayed())
    graded = (truth is None and options.reading.scored) or options.cells == "marks"
    members = None if options.anonymous else member_names(None, array.shape[1])
    read_part = partial(_read_array, members, graded)
    pairs = [
        pair
        for pair, rows in zip(zip(blocks, truths, strict=True), array.chunks[0], strict=True)
        if rows
    ]
    first = next(read_part(*dask.compute(*pairs[0])))
    jobs = [(dask.delayed(read_part, traverse=False), *pair) for pair in pairs]
    tally = tally_in_passes(first, partial(_run, jobs, options.reading, progress), options.reading)
    origin = None if truth is None else "the given truth"
    return replace(tally, source=describe("Dask array", "array", tally, origin, ()))


def _run(jobs: list[Any], reading: Reading, progress: bool, scheme: Scheme | None) -> Any:
    """One pass over the parts, merged in a tree on the cluster."""
    task = dask.delayed(partial(_tally_task, scheme, reading))
    results = [task(*job) for job in jobs]
    while len(results) > 1:
        groups = [results[at : at + _FAN_IN] for at in range(0, len(results), _FAN_IN)]
        results = list(map(dask.delayed(combine), groups))
    if not progress:
        return results[0].compute()
    from tqdm.dask import TqdmCallback

    if "distributed" in sys.modules and (client := _client()) is not None:
        from distributed.diagnostics.progressbar import progress as show

        future = client.compute(results[0])
        with redirect_stdout(sys.stderr):
            show(future, notebook=False)
        return future.result()
    with TqdmCallback(desc="Reading", leave=False, file=sys.stderr):
        return results[0].compute()


def _client() -> Any:
    from distributed import get_client

    try:
        return get_client()
    except ValueError:
        return None


def _tally_task(
    scheme: Scheme | None,
    reading: Reading,
    read_part: Callable[..., Iterator[RawVotes]],
    *part: Any,
) -> PartTally | None:
    return combine_all(tally_part(raw, scheme, reading) for raw in read_part(*part))


def _batches(part: Any, options: Options, whole: bool) -> Iterator[Batch]:
    step = max(len(part), 1) if whole else batch_rows(part.shape[1])
    for start in range(0, len(part), step):
        batch = pandas_batch(part.iloc[start : start + step], start, options.decimal, index=False)
        yield replace(batch, origin=_FRAME)


def _read_frame(plan: Plan, part: Any) -> Iterator[RawVotes]:
    for batch in _batches(part, plan.options, whole=plan.layout == "long"):
        yield read_batch(plan, batch)


def _members(plan: Plan, part: Any) -> Any:
    return id_texts(pandas_batch(part, 0, None, index=False), plan.member).unique().to_pylist()


def _with_example(plan: Plan, part: Any) -> Any:
    """A part with each row's example as one column, on which the rows can be shuffled."""
    ids = id_texts(pandas_batch(part, 0, None, index=False), plan.ids)
    hashes = pd.util.hash_array(ids.to_numpy(zero_copy_only=False))
    return part.assign(__example__=hashes)


def _read_array(members: Any, graded: bool, block: Any, truth: Any) -> Iterator[RawVotes]:
    step = batch_rows(block.shape[1])
    for rows in (slice(start, start + step) for start in range(0, len(block), step)):
        true = None if truth is None else code_array(truth[rows])
        yield RawVotes(code_array(block[rows]), None, true, members, graded)
