"""The truth, from a column of the votes or from a second table."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.coding import Coded, code_array, code_type
from bayes_pe.answers.labels import counted, quoted
from bayes_pe.build.golds import joined
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import NESTED, code_named, id_texts, is_nested, with_points
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.paths import as_objects
from bayes_pe.readers.columns.table import Batch, Table, concat
from bayes_pe.readers.detect.sheet import design_column, read_sheet
from bayes_pe.readers.errors import Doubt, naming
from bayes_pe.readers.formats.containers import (
    is_path,
    load_arrays,
    open_file,
)
from bayes_pe.readers.formats.frames import frame_table, is_frame


@dataclass(frozen=True, eq=False)
class AnswerKey:
    """The truth of some examples, apart from their votes.

    Attributes
    ----------
    ids : pandas.Index or None
        Distinct ids as text. None when the truth is paired with the examples by position.
    shared : tuple of str
        The columns of the votes that the ids are known to be in.
    chances, replaces, notes
        Of a plan's sheet: each truth's `Votes.chances`, and as in `DesignCell`.
    """

    name: str
    truth: Coded
    ids: Any = None
    shared: tuple[str, ...] = ()
    chances: NDArray[np.float64] | None = None
    replaces: str | None = None
    notes: tuple[Note, ...] = ()

    def look_up(self, batch: Batch, ids: Any) -> Coded:
        """The truth of a batch's examples, whose ids are given as Arrow text or None."""
        at, texts = self.rows_of(batch, ids), [*self.truth.texts, ""]
        codes = self.truth.codes[at].astype(code_type(len(texts)))
        codes[at < 0] = len(texts) - 1
        return Coded(codes, texts).compact()

    def rows_of(self, batch: Batch, ids: Any) -> NDArray[np.intp]:
        """Where each example is in the key; −1 if it is not."""
        if ids is not None and self.ids is not None:
            at = self.ids.get_indexer(pd.Index(ids.to_numpy(zero_copy_only=False), dtype=object))
        elif batch.places is None:
            raise InputError(
                f"These votes cannot be joined to {self.name} by position. Give both "
                "a column of ids, and name it in --id (ids=)."
            )
        else:
            at = np.where(batch.places < len(self.truth.codes), batch.places, -1)
        return np.asarray(at)

    def check_all_used(self, labelled: int) -> None:
        """A plan's labels stand for other examples, so none may be lost."""
        if self.chances is None:
            return
        if labelled != (given := int(np.count_nonzero(self.truth.values()))):
            raise InputError(
                f"{self.name} has {counted(given, 'label')}, and they label {labelled:,} of these "
                "examples. Give the votes that it was made from, and leave empty any truth that is "
                "not an answer."
            )

    def check_length(self, rows: int) -> None:
        """Refuse a truth that is paired by position with another number of examples."""
        if rows != len(self.truth.codes):
            raise InputError(
                f"There are {counted(rows, 'example')}, and {len(self.truth.codes):,} in "
                f"{self.name}. To join them by id and not by position, give both a column of ids "
                "and name it in --id (ids=)."
            )


def read_key(table: Table, vote_columns: Sequence[str], ids: Sequence[str]) -> AnswerKey:
    """An answer key from a table. `ids` are the id columns that the user named."""
    with naming(table.name):
        if not (batches := list(table.batches())):
            raise InputError("There are no examples. Give a row of id and truth for each one.")
        batch = concat(batches)
        columns = list(batch.columns)
        if (design := design_column(batch)) is not None:
            return AnswerKey(table.name, **read_sheet(batch, design, bool(vote_columns))._asdict())
        own = _id_columns(batch, vote_columns, ids)
        rest = [name for name in columns if name not in own]
        try:
            column = truth_column(batch, rest)
        except Doubt as doubt:
            raise InputError(f"{doubt} Keep one of them.") from None
        if column is None:
            rest = [name for name in rest if any(code_named(batch, name).texts)]
            if len(rest := [name for name in rest if not names.is_metadata(name)] or rest) != 1:
                raise InputError(
                    f"It is not clear which of {quoted(columns)} holds the truth. Name that "
                    "column 'truth', and the examples' column 'id'."
                )
            column = rest[0]
        truth = with_points(code_truth(batch, column), batch.decimal)
        if not own:
            return AnswerKey(table.name, truth)
        index = pd.Index(id_texts(batch, own).to_numpy(zero_copy_only=False), dtype=object)
        shared = [found for name in own if (found := names.match(vote_columns, name))]
        key = AnswerKey(table.name, truth, index, tuple(shared) if len(shared) == len(own) else ())
        return key if index.is_unique else _without_repeats(key)


def truth_column(sample: Batch, columns: Sequence[str]) -> str | None:
    """The column whose name says that it holds the truth."""
    lettered = sum(len(name) == 1 and name.isalpha() for name in columns) > 5
    found = [
        name
        for name in names.named(columns, "truth")
        if not (lettered and len(name) == 1)
        and not _holds(sample, name, dict)
        and not (names.rank(name, "truth") and _holds(sample, name, NESTED))
    ]
    fields = [c for c in columns if "." in c and names.rank(c.rpartition(".")[2], "truth") == 0]
    if not found and len(fields) == 1 and not is_nested(sample[fields[0]]):
        return fields[0]
    best = [name for name in found if names.rank(name, "truth") == names.rank(found[0], "truth")]
    contents = (tuple(code_truth(sample, name).keys()) for name in best)
    if len(best) > 1 and len(set(contents)) > 1:
        raise Doubt(f"{quoted(best)} may each be the truth.", *({"truth": name} for name in best))
    return best[0] if best else None


def code_truth(batch: Batch, name: str) -> Coded:
    """A column of true answers, or of lists of them."""
    if _holds(batch, name, dict):
        raise InputError(
            f"The truth in column {name!r} holds objects. Give the path of their field in --truth "
            f"(truth=), as in {name}.answer."
        )
    if not _holds(batch, name, NESTED):
        return code_named(batch, name)
    return code_array(joined(as_objects(batch[name])))


def _holds(batch: Batch, name: str, kind: Any) -> bool:
    """Whether any cell is an object, or of this kind with several entries."""
    return is_nested(batch[name]) and any(
        isinstance(cell, dict) or (isinstance(cell, kind) and len(cell) > 1)
        for cell in as_objects(batch[name])
    )


def _id_columns(batch: Batch, vote_columns: Sequence[str], ids: Sequence[str]) -> list[str]:
    columns = list(batch.columns)
    if len(columns) == 1:
        return []
    if ids and len(own := [c for name in ids if (c := names.match(columns, name))]) == len(ids):
        return own
    by_name = names.named(columns, "id")
    shared = [name for name in columns if names.match(vote_columns, name)]
    candidates = [name for name in by_name if name in shared] + by_name
    candidates += [c for c in (*shared, columns[0]) if names.rank(c, "truth") is None]
    unique = [name for name in candidates if len(id_texts(batch, [name]).unique()) == len(batch)]
    return (unique or by_name or candidates)[:1]


def _without_repeats(key: AnswerKey) -> AnswerKey:
    keys = key.truth.keys()
    pairs = pd.DataFrame({"id": key.ids, "key": keys})[keys != ""].drop_duplicates()
    if len(clashes := pairs["id"][pairs["id"].duplicated()]):
        raise InputError(f"Example {quoted(clashes.unique())} has more than one truth. Keep one.")
    if not len(pairs):
        raise InputError("The column of the truth is empty. Fill it in.")
    kept = pairs.index.to_numpy()
    return replace(key, truth=replace(key.truth, codes=key.truth.codes[kept]), ids=key.ids[kept])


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
