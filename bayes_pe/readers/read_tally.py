"""Tallying a source in bounded memory."""

from contextlib import ExitStack
from typing import Any, Unpack

from bayes_pe.arguments import spelled_out
from bayes_pe.notes import warn
from bayes_pe.readers.columns.options import ReadKeywords, parse_options
from bayes_pe.readers.formats.frames import library
from bayes_pe.readers.sources.source import open_source
from bayes_pe.readers.streaming import tally_table
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally


@spelled_out
def read_tally(
    source: Any,
    *,
    truth: Any = None,
    out_of: Any = None,
    progress: bool = False,
    **options: Unpack[ReadKeywords],
) -> Tally:
    """The tally of ``read_votes(source, ...)``, without holding the votes in memory.

    CSV, JSON Lines and Parquet, alone or in folders, are read a batch at a time. A long table is
    first sorted by example in the temporary folder. A Dask array or data frame is tallied where
    its parts are, by the current Dask client if there is one.

    Parameters
    ----------
    source, truth, out_of, **options
        As in `read_votes`. With a Dask array of (example, member), `truth` is an array too.
    progress : bool
        Show the rows read so far on standard error.

    Examples
    --------
    >>> import io
    >>> read_tally(io.StringIO("correct,n\\n3,5\\n5,5\\n5,5\\n"))
    <Tally: 3 examples × 5 members in 2 cells>
    """
    parsed = parse_options({"truth": truth, "out_of": out_of, **options})
    with ExitStack() as cleanup:
        if library(source).startswith("dask"):
            from bayes_pe.readers.dask import tally_dask

            tally = tally_dask(source, parsed, cleanup, progress)
        elif isinstance(opened := open_source(source, parsed, cleanup), Votes):
            tally = opened.tally()
        else:
            tally = tally_table(opened, cleanup, progress)
    warn(tally.notes)
    return tally
