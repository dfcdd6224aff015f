"""The sample on which readings are tried."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from operator import is_

import numpy as np

from bayes_pe.answers.labels import normalise
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.table import Batch, Table, concat
from bayes_pe.readers.detect.doubt import Doubt, Way
from bayes_pe.readers.detect.sample import sample_of
from bayes_pe.readers.detect.truth import read_key
from bayes_pe.readers.sources.ways import Ways
from bayes_pe.votes.table import Votes

_CELLS, _LEAST_ROWS, _FILES, _ROW_PATHS = 100_000, 200, 12, 3

#: Gives the table of the truth, if it has one of its own, for votes with these columns.
KeyFor = Callable[[Sequence[str]], Table | None]


@dataclass(frozen=True, eq=False)
class _Start:
    """The first rows of the first tables, and of a truth that is paired with them by position."""

    tables: list[Table]
    key: Table | None
    ways: Ways
    whole: bool


@dataclass(frozen=True, eq=False)
class Trial:
    """`tables` opens the source with some options, and `votes` reads what that gives."""

    tables: Callable[[Options], list[Table]]
    votes: Callable[[list[Table], Options, KeyFor], Votes]
    key_for: KeyFor
    _starts: dict[str | None, _Start] = field(default_factory=dict)

    def read(self, options: Options) -> Votes:
        start = self._start(options)
        return self.votes(start.tables, options, lambda _: start.key)

    def ways(self, doubt: Doubt, options: Options) -> list[Way]:
        """Ideas for a doubt. The examples of a document may lie further inside it."""
        ways = self._start(options).ways
        inside = "votes" in doubt.about and options.rows is None
        paths = self.tables(options)[0].row_paths()[:_ROW_PATHS] if inside else []
        rows = [{"rows": path} for path in paths]
        return rows + ways(doubt, options) if len(ways.sample) == 1 else ways(doubt, options) + rows

    def is_whole(self, options: Options) -> bool:
        return self._start(options).whole

    def _start(self, options: Options) -> _Start:
        if options.rows not in self._starts:
            tables = self.tables(options)
            sample = sample_of(tables[0], options)
            columns = list(sample.columns)
            rows = max(_CELLS // len(columns) // min(len(tables), _FILES), _LEAST_ROWS)
            heads = [_head(table, rows) for table in tables[:_FILES]]
            whole = len(heads) == len(tables) and all(map(is_, heads, tables))
            truths: list[str] = []
            if (key := self.key_for(columns)) is not None:
                answers = read_key(key, columns, options.ids)
                truths = answers.truth.texts
                key = _head(key, rows) if answers.ids is None else key
            ways = Ways(sample, frozenset(map(normalise, truths)))
            self._starts[options.rows] = _Start(heads, key, ways, whole)
        return self._starts[options.rows]


def _head(table: Table, rows: int) -> Table:
    """The first rows of a table; the table itself if it has no more."""
    start: list[Batch] = []
    with closing(table.batches()) as batches:
        while sum(map(len, start)) <= rows:
            if (batch := next(batches, None)) is None:
                return table
            start.append(batch)
    first = concat(start).take(np.arange(rows))
    return replace(table, read=lambda _: iter([first]), _only=None)
