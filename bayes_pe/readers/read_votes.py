"""Reading a source into memory as `Votes`."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from bayes_pe.arguments import spelled_out
from bayes_pe.notes import warn
from bayes_pe.policy.procedure import Procedure
from bayes_pe.readers.columns.options import Options, ReadKeywords, parse_options
from bayes_pe.readers.formats.frames import library
from bayes_pe.readers.sources.own_columns import own_columns
from bayes_pe.readers.sources.source import Source, open_source
from bayes_pe.votes.table import Votes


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
        A file, mapping or Series is joined on the examples' ids, and may cover only some of them;
        the rest are kept as ``unlabelled``. A sheet from `choose_labels` brings its design. False
        reads every example's votes and no truth.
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
    scores : column name, optional
        Each vote's log-probability, confidence or reward. In a wide table, a pattern such as
        ``"*_logprob"``.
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
        return (opened, None) if isinstance(opened, Votes) else (opened.read(), opened)


def read_for_labels(
    source: Any, options: Mapping[str, Any], cleanup: ExitStack
) -> tuple[Votes, Source | None]:
    """With any truth that there is. The source can be read again until the `cleanup`."""
    opened = open_source(source, replace(parse_options(options), for_labels=True), cleanup)
    return (opened, None) if isinstance(opened, Votes) else (opened.read(), opened)


def read_own_columns(
    source: Any, options: Mapping[str, Any], policy: Procedure, places: Any, ids: Any
) -> pd.DataFrame:
    """Some examples that were read for a policy, as the source has them. Arrays have none."""
    with ExitStack() as cleanup:
        opened = open_source(source, parse_options(options, policy).unscored(), cleanup)
        if isinstance(opened, Votes):
            return pd.DataFrame(index=range(len(places)))
        named = ids.is_unique and not isinstance(ids, pd.RangeIndex)
        own = own_columns(opened, places, [str(name) for name in ids[places]] if named else None)[0]
        return own.drop(columns=list(opened.plan.ids) * named, errors="ignore")


def _computed(source: Any, options: Options) -> tuple[Any, Options]:
    """Dask collections as their values."""
    if library(options.truth).startswith("dask"):
        options = replace(options, truth=options.truth.compute())
    return source.compute() if library(source).startswith("dask") else source, options
