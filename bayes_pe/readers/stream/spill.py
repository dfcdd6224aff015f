"""Bringing each example's rows together on disk, so that a long table needs little memory."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_pe.build.golds import joined
from bayes_pe.errors import InputError
from bayes_pe.readers.columns.cells import as_text, id_texts, is_nested
from bayes_pe.readers.columns.paths import as_objects
from bayes_pe.readers.columns.table import Batch, batch_rows, concat

_BUCKETS = 32
#: Each level splits on its own five bits of one 64-bit hash.
_LEVELS = 4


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
