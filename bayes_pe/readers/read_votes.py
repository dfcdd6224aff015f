"""Reading a source into memory as `Votes`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT
from bayes_pe.answers.coding import Coded, check_shape, join
from bayes_pe.arguments import spelled_out
from bayes_pe.build.draft import Draft, finish
from bayes_pe.build.extras import check_groups
from bayes_pe.notes import warn
from bayes_pe.policy.procedure import Procedure
from bayes_pe.readers.columns.options import Options, ReadKeywords, parse_options
from bayes_pe.readers.columns.table import concat
from bayes_pe.readers.errors import naming
from bayes_pe.readers.formats.frames import library
from bayes_pe.readers.layouts.choice import layout_of, make_draft
from bayes_pe.readers.sources.describe import tally_to_describe
from bayes_pe.readers.sources.members import BY_POSITION
from bayes_pe.readers.sources.source import Source, open_source
from bayes_pe.votes.table import Votes

_PER_VOTE = {"costs": np.nan, "also_right": False}


@spelled_out
def read_votes(
    source: Any, *, truth: Any = None, out_of: Any = None, **options: Unpack[ReadKeywords]
) -> Votes:
    """Read votes as they were saved, working out the layout and the format.

    The result's ``source`` says in one line what was read, and its ``notes`` what looks wrong.
    Every guess has an option that overrides it, and an option that cannot apply is refused. Any
    column may be given as a dotted path into nested fields, with ``*`` for any key or position.

    Parameters
    ----------
    source : path, list of paths, folder, "-", open file, data frame, records or array
        CSV, TSV, JSON, JSON Lines, Parquet, xlsx, npy, npz, or a log of Inspect,
        lm-evaluation-harness, promptfoo or EvalPlus; text may be compressed. Several files are the
        parts of one table, or one file for each member.
    truth : column name, path, mapping, Series or array, optional
        A file, mapping or Series is joined on the examples' ids, and may cover only some of them.
        False reads every example's votes and no truth, for a policy to vote on.
    out_of : int or column name, optional
        The votes behind each count of right votes.
    layout : {"wide", "long", "lists", "counts", "histogram", "members"}, optional
    cells : {"answers", "marks", "counts", "probabilities", "sets"}, optional
        Whether cells are answers, say right or wrong, count the votes for each answer, or are the
        members' probabilities: of the second of two classes, or in a column for each class.
        With "sets", each vote and truth is a set of labels, in any order.
    columns, ignore : column names, optional
        The members' columns, and columns to leave out. ``*`` and ``?`` are wildcards.
    ids, member : column name or names, optional
        What names the example and, in a long table, the member.
    answer, mark, count, frequency : column name, optional
        The answer or list of answers; a grader's right or wrong; the number of right votes; and
        the number of examples in a row of a histogram.
    groups, weights, clusters, costs : column name, optional
    anonymous, open_ended, abstain, normalise, classes, missing : optional
        As in `Votes.from_predictions`.
    failed_if : str, optional
        A column that is set where a vote failed, or ``"column=value"``.
    extract : regular expression, optional
        The answer is the last match in each response, or that match's first group.
    scorer : str, optional
        The scorer of an Inspect log or a key of its value; the filter of a log of
        lm-evaluation-harness, whose metric `mark` names; a named metric of promptfoo; or
        EvalPlus's tests, "plus" or "base".
    rows : str, optional
        The dotted path to the rows in a JSON document or in each line, as in "results.items.*".
        A row also has the fields of the objects that a ``*`` led through. What each ``*`` stood
        for is in the columns `key1`, `key2` and so on.
    container : {"csv", "json"}, optional
    separator, encoding, decimal, sheet : str, optional
    header : int, optional
        The row of column names, from 1; 0 if there is none.
    quotes : bool, optional
        False reads quotation marks as ordinary characters.

    Raises
    ------
    InputError
        If the source cannot be read, or can be read in more than one way.

    Examples
    --------
    >>> import io
    >>> votes = read_votes(io.StringIO("id,gold,a,b,c\\n1,cat,cat,cat,dog\\n2,dog,cat,ERR,cat\\n"))
    >>> votes, votes.accuracy()
    (<Votes: 2 examples × 3 members, 2 classes>, 0.5)
    """
    votes = read_with_plan(source, {"truth": truth, "out_of": out_of, **options})[0]
    warn(votes.notes)
    return votes


def read_with_plan(
    source: Any, options: Mapping[str, Any], policy: Procedure | None = None, scored: bool = True
) -> tuple[Votes, Source | None]:
    """The votes, and how they were read if they came from a table. See `Options` and `Reading`."""
    parsed = parse_options(options, policy)
    with ExitStack() as cleanup:
        opened = open_source(*_computed(source, parsed if scored else parsed.unscored()), cleanup)
        return (opened, None) if isinstance(opened, Votes) else (_read_table(opened), opened)


def _computed(source: Any, options: Options) -> tuple[Any, Options]:
    """Dask collections as their values."""
    if library(options.truth).startswith("dask"):
        options = replace(options, truth=options.truth.compute())
    return source.compute() if library(source).startswith("dask") else source, options


def _read_table(source: Source) -> Votes:
    plan = source.plan
    with source.asking(), naming(source.table.name):
        batches = (batch.only(plan.columns) for batch in source.table.batches(plan.columns))
        # Which columns are one member's probabilities is judged on every row.
        if layout_of(plan).whole or plan.classes:
            draft = make_draft(plan, replace(concat(list(batches)), origin=source.table.name))
        else:
            draft = join_drafts([make_draft(plan, batch) for batch in batches])
        source.check_join(draft.examples, draft.truth.texts if draft.truth else ())
        fields = finish(draft, plan.reading)[0]
    times, ids = fields.pop("times", None), fields.get("ids", ())
    if BY_POSITION in source.table.remarks and np.array_equal(ids, np.arange(len(ids))):
        # These only number the rows, and must not be matched with another table's own ids.
        fields["ids"] = None
    votes = Votes(**fields)
    notes, described = source.conclude(tally_to_describe(votes, times))
    votes = replace(votes, notes=notes, source=described)
    return votes if times is None else votes.repeated(times)


def join_drafts(drafts: Sequence[Draft]) -> Draft:
    """One draft of all the examples. Members are matched by name."""
    if len(drafts) == 1:
        return drafts[0]
    first, members = drafts[0], None
    tables = [draft.answers for draft in drafts if draft.answers is not None]
    places: list[Any] = [slice(table.codes.shape[1]) for table in tables]
    width = max((table.codes.shape[1] for table in tables), default=0)
    if all(draft.members is not None for draft in drafts):
        members = tuple(dict.fromkeys(name for draft in drafts for name in draft.members or ()))
        position, width = {name: at for at, name in enumerate(members)}, len(members)
        places = [[position[name] for name in draft.members or ()] for draft in drafts]
    check_shape(sum(map(len, drafts)), width)

    def widened(table: NDArray[Any], at: int, fill: Any) -> NDArray[Any]:
        if table.shape[1] == width and drafts[at].members == members:
            return table
        wide = np.full((len(table), width), fill, table.dtype)
        wide[:, places[at]] = table
        return wide

    tables = [
        Coded(widened(table.codes, at, ABSENT), table.texts, table.gaps)
        for at, table in enumerate(tables)
    ]
    extras = {
        name: _joined([draft.extras[name] for draft in drafts])
        for name in first.extras.keys() - _PER_VOTE.keys()
    }
    for name, fill in _PER_VOTE.items():
        if any(name in draft.extras for draft in drafts):
            extras[name] = np.vstack(
                [
                    widened(draft.extras[name], at, fill)
                    if name in draft.extras
                    else np.full((len(draft), width), fill)
                    for at, draft in enumerate(drafts)
                ]
            )
    if "groups" in extras:
        check_groups(len(set(extras["groups"].tolist())))
    counts = [draft.counts for draft in drafts if draft.counts is not None]
    notes = {note.code: note for draft in reversed(drafts) for note in draft.notes}
    return replace(
        first,
        answers=join(tables, axis=0) if tables else None,
        counts=np.vstack(counts) if counts else None,
        truth=first.truth and join([draft.truth for draft in drafts if draft.truth], axis=0),
        members=members,
        extras=extras,
        notes=tuple(notes.values()),
    )


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Labels are whole numbers only if those of every part are."""
    if len({part.dtype for part in parts}) > 1:
        parts = [
            part if part.dtype == object else part.astype(str).astype(object) for part in parts
        ]
    return np.concatenate(parts)
