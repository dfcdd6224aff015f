"""Data frames and Parquet files."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_pe.answers.labels import spell
from bayes_pe.readers.columns.names import distinct_names
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.table import Batch, Column, Table, batch_rows
from bayes_pe.readers.formats.files import damaged, readable


def library(value: Any) -> str:
    """The package that a value's type comes from, found without importing it."""
    return type(value).__module__.partition(".")[0]


def is_frame(value: Any) -> bool:
    """Whether a value is a pandas, Polars or Arrow table."""
    tabular = type(value).__name__ in ("DataFrame", "LazyFrame", "Table", "RecordBatch")
    return isinstance(value, pd.DataFrame) or (tabular and library(value) in ("polars", "pyarrow"))


def frame_table(frame: Any, options: Options, name: str = "data frame") -> Table:
    """A pandas, Polars or Arrow table. A pandas index that is not just 0, 1, 2 is a column."""
    if library(frame) == "polars":
        frame = (frame.collect() if hasattr(frame, "collect") else frame).to_arrow()

    def read(wanted: Collection[str] | None) -> Iterator[Batch]:
        step = batch_rows(frame.shape[1])
        for start in range(0, len(frame), step):
            if isinstance(frame, pd.DataFrame):
                yield pandas_batch(frame.iloc[start : start + step], start, options.decimal)
            else:
                yield _arrow_batch(frame.slice(start, step), start, options.decimal)

    return Table(name, read)


def pandas_batch(frame: pd.DataFrame, start: int, decimal: str | None, index: bool = True) -> Batch:
    """A pandas frame as a batch; `index` says whether an index with no name is kept."""
    pairs = [(spell(name), column) for name, column in frame.items()]
    for level, name in enumerate(frame.index.names):
        label = "index" if name is None else spell(name)
        kept = name is not None or (index and not isinstance(frame.index, pd.RangeIndex))
        if kept and all(label != other for other, _ in pairs):
            pairs.append((label, pd.Series(frame.index.get_level_values(level))))
    names = distinct_names(name for name, _ in pairs)
    columns = {name: _from_pandas(column) for name, (_, column) in zip(names, pairs, strict=True)}
    return Batch(columns, np.arange(start, start + len(frame)), decimal=decimal)


def parquet_table(path: Path, name: str, options: Options) -> Table:
    """A Parquet file, of which only the wanted columns are decoded."""

    def read(wanted: Collection[str] | None) -> Iterator[Batch]:
        from pyarrow import parquet

        # Without pre-buffering, memory holds a page of each column and not a whole row group.
        with readable(), parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 14) as file:
            stored = file.schema_arrow.names
            names = dict(zip(stored, distinct_names(stored), strict=True))
            roots = {*(wanted or ["*"])} | {path.partition(".")[0] for path in wanted or ()}
            chosen = [c for c in stored if "*" in roots or names[c] in roots] or stored[:1]
            start = 1
            for part in file.iter_batches(batch_rows(len(stored)), None, chosen, use_threads=False):
                part = part.select(chosen).rename_columns([names[column] for column in chosen])
                try:
                    part.validate(full=True)
                except pa.ArrowException as error:
                    raise damaged(error) from None
                yield _arrow_batch(part, start, options.decimal)
                start += len(part)

    return Table(name, read)


def _arrow_batch(table: Any, start: int, decimal: str | None) -> Batch:
    columns = zip(distinct_names(table.schema.names), map(_plain, table.columns), strict=True)
    return Batch(dict(columns), np.arange(start, start + len(table)), decimal=decimal)


def _from_pandas(column: pd.Series) -> Column:
    if column.dtype != object:
        try:
            return _plain(pa.array(column, from_pandas=True))
        except (pa.ArrowException, TypeError, ValueError):
            pass
    return column.to_numpy(dtype=object)


def _plain(column: Any) -> Any:
    """One Arrow array, of a type for which every operation is available."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = _plain(column.dictionary).take(column.indices)
    if pa.types.is_string_view(column.type) or pa.types.is_null(column.type):
        return column.cast(pa.large_string())
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        return column.to_numpy(zero_copy_only=False)
    return column
