"""Columns as answers, ids and numbers. Text is handled once per distinct value."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bayes_pe.answers.coding import Coded, code_array, code_type, factorize, join, objects
from bayes_pe.answers.labels import (
    FAILURES,
    MARKS,
    NULLS,
    is_number,
    normalise,
    quoted,
    spell,
)
from bayes_pe.errors import InputError
from bayes_pe.readers.columns.paths import as_objects
from bayes_pe.readers.columns.table import EITHER_MARK, LIKELY_COMMA, Batch, Column

NESTED = (list, tuple, dict, np.ndarray)

_MAY_BE_COMMA = (",", LIKELY_COMMA, EITHER_MARK)
_SLASH = pa.scalar("/", pa.large_string())
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(e[+-]?\d+)?", re.IGNORECASE)
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_UNSET = {"", "none", "ok", *NULLS, *(key for key, is_set in MARKS.items() if not is_set)}
_GROUPED = {
    ".": re.compile(r"[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?"),
    ",": re.compile(r"[1-9]\d{0,2}([. ']\d{3})+(,\d*)?"),
}


def is_nested(column: Column) -> bool:
    """Whether any cell is a list or a mapping."""
    if isinstance(column, np.ndarray):
        return any(issubclass(kind, NESTED) for kind in set(map(type, column)))
    return bool(pa.types.is_nested(column.type))


def code_column(column: Column) -> Coded:
    """A column of single values. A list of one value stands for that value."""
    if is_nested(column):
        column = objects([_single(cell) for cell in as_objects(column)])
    if isinstance(column, np.ndarray):
        return code_array(column)
    kind = column.type
    whole = not column.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind))
    if whole or pa.types.is_floating(kind):
        return code_array(column.to_numpy(zero_copy_only=False))
    encoded = (column if _is_text(column) else column.cast(pa.string())).dictionary_encode("encode")
    texts = [spell(value) for value in encoded.dictionary.to_pylist()]
    return Coded(encoded.indices.to_numpy().astype(code_type(len(texts))), texts)


def code_named(batch: Batch, name: str) -> Coded:
    """As `code_column`, with the column's name in any message."""
    try:
        return code_column(batch[name])
    except InputError as error:
        raise InputError(f"In column {name!r}: {error}") from None


def code_table(batch: Batch, names: Sequence[str]) -> Coded:
    """Several columns as (row, column). Those of one type are coded in one call."""
    alike: dict[Any, list[int]] = {}
    for at, name in enumerate(names):
        alike.setdefault(getattr(batch[name], "type", None), []).append(at)
    parts = []
    for kind, places in alike.items():
        columns = [batch[names[at]] for at in places]
        flat = code_column(np.concatenate(columns) if kind is None else pa.concat_arrays(columns))
        parts.append(replace(flat, codes=flat.codes.reshape(len(places), len(batch))))
    whole = join(parts, axis=0)
    codes = whole.codes[np.argsort(np.concatenate(list(alike.values())))]
    return replace(whole, codes=np.ascontiguousarray(codes.T))


def with_points(coded: Coded, decimal: str | None) -> Coded:
    """Answers with their decimal commas as points. "1,234" follows the others, or is thousands."""
    if decimal not in _MAY_BE_COMMA:
        return coded
    commas = {text for text in coded.texts if _DECIMAL_COMMA.fullmatch(text)}
    if decimal != "," and all(map(_EITHER.fullmatch, commas)):
        return coded
    return coded.map(lambda text: text.replace(",", ".") if text in commas else text)


def id_texts(batch: Batch, names: Sequence[str]) -> Any:
    """What one or more columns call each row, as Arrow text; 7, 7.0 and " 7" are the same."""
    parts = [_plain_ids(as_text(batch[name])) for name in names]
    return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, _SLASH)


def id_values(texts: Any) -> NDArray[Any]:
    """Ids as whole numbers if all of them are written as such, and otherwise as text."""
    if pc.all(pc.match_substring_regex(texts, r"^(0|-?[1-9][0-9]{0,17})$")).as_py():
        return np.array(texts.cast(pa.int64()))
    return np.asarray(texts.to_numpy(zero_copy_only=False))


def as_text(column: Column) -> Any:
    """A column as Arrow text, without padding or nulls."""
    if isinstance(column, np.ndarray) or not (_is_text(column) or pa.types.is_integer(column.type)):
        cells = as_objects(column)
        codes, values = factorize(objects(list(map(str, cells))) if is_nested(cells) else cells)
        texts = [spell(value).encode(errors="replace") for value in values]
        column = pa.array([*texts, b""], pa.large_string()).take(codes % (len(texts) + 1))
    return pc.utf8_trim_whitespace(column.cast(pa.large_string()).fill_null(""))


def numbers(batch: Batch, name: str) -> NDArray[np.float64]:
    """A column as numbers, NaN where it is empty."""
    return parse_numbers(batch[name], batch.rows, name, batch.decimal)


def parse_numbers(
    column: Column, rows: NDArray[Any], name: str, decimal: str | None
) -> NDArray[np.float64]:
    """As `numbers`, for cells that stand in these rows of their file."""
    if not isinstance(column, np.ndarray) and not is_nested(column):
        try:
            if not (decimal in _MAY_BE_COMMA and _is_text(column)):
                return np.array(column.cast(pa.float64()).to_numpy(zero_copy_only=False))
        except pa.ArrowException:
            pass
    if (
        isinstance(column, np.ndarray)
        and column.dtype == object
        and set(map(type, column)) == {int}
    ):
        with suppress(OverflowError):
            return column.astype(float)
    coded = code_column(column)
    values = np.empty(len(coded.texts))
    if decimal not in (".", ",") and len(seen := set(map(_mark_in, coded.texts)) - {None}) == 1:
        decimal = seen.pop()
    for code, text in enumerate(coded.texts):
        try:
            values[code] = _number(text, decimal)
        except ValueError as error:
            row = rows[np.argmax(coded.codes == code)]
            raise InputError(
                f"Row {row} has {quoted([text])} in column {name!r}, {error}"
            ) from None
    return np.asarray(values[coded.codes])


def whole_numbers(batch: Batch, name: str, most: int) -> NDArray[np.float64]:
    """As `numbers`, each a whole number from 0 to `most`."""
    values = numbers(batch, name)
    check_whole_numbers(values[~np.isnan(values)], batch.rows[~np.isnan(values)], name, most)
    return values


def check_whole_numbers(values: NDArray[Any], rows: NDArray[Any], name: str, most: int) -> None:
    """Refuse any value that is not a whole number from 0 to `most`."""
    if (bad := np.flatnonzero((values < 0) | (values > most) | (values != np.floor(values)))).size:
        raise InputError(
            f"Row {rows[bad[0]]} has {values[bad[0]]:,.15g} in column {name!r}, which must hold "
            f"whole numbers from 0 to {most:,}. Correct it, or choose another column."
        )


def _plain_ids(texts: Any) -> Any:
    # R writes the id 100000 as 1e+05, and macOS stores accents apart from their letters.
    odd = pc.match_substring_regex(
        texts,
        r"^(NaN|nan|<NA>|n/a|#N/A|#[A-Z/0]+[!?])$|^-?\d+[.,]0+$|^\d(\.\d+)?[eE]\+\d\d?$|[０-９\p{Mn}]",
    )
    if not pc.any(odd).as_py():
        return texts
    encoded = texts.filter(odd).dictionary_encode()
    plain = pa.array(map(_plain_id, encoded.dictionary.to_pylist()), texts.type)
    return pc.replace_with_mask(texts, odd, plain.take(encoded.indices))


def _plain_id(text: str) -> str:
    number = normalise(text.replace(",", "."))
    if number in NULLS:
        return ""
    return number if is_number(number) else unicodedata.normalize("NFC", text)


def _is_text(column: Any) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _single(cell: Any) -> Any:
    if isinstance(cell, list | tuple | np.ndarray) and len(cell) <= 1:
        return cell[0] if len(cell) else None
    return cell


def _mark_in(text: str) -> str | None:
    """The decimal mark of a number that has one and can be read in only one way."""
    marks = [character for character in text if character in ".,"]
    if not marks or _EITHER.fullmatch(text) or marks.count(marks[-1]) > 1:
        return None
    return marks[-1]


def _number(text: str, decimal: str | None) -> float:
    plain = " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").split())
    if not plain or normalise(plain) in FAILURES:
        return np.nan
    mark = _mark_in(plain) or ("," if plain.count(".") > 1 else ".")
    if _EITHER.fullmatch(plain):
        if decimal in (EITHER_MARK, None if "," in plain else LIKELY_COMMA):
            raise ValueError("which may be thousands or a fraction. Give --decimal (decimal=).")
        mark = (decimal or ".")[0]
    if _GROUPED[mark].fullmatch(plain):
        plain = re.sub(rf"[^\d{mark}]", "", plain)
    try:
        return float(plain.replace(mark, "."))
    except ValueError:
        raise ValueError("which is not a number. Correct it, or leave the cell empty.") from None


def is_prose(column: Column) -> bool:
    """Whether a column starts with texts that are far too long to be labels."""
    return bool(np.median(pc.utf8_length(as_text(column[:20]))) > 100)


def holds_fractions(column: Column) -> bool:
    """Whether a column starts with numbers from 0 to 1, of which some are not whole."""
    keys = [normalise(text) for text in as_text(column[:200]).unique().to_pylist() if text]
    return all(is_number(key) and 0 <= float(key) <= 1 for key in keys) and "." in "".join(keys)


def failed_cells(column: Column, condition: str) -> NDArray[np.bool_]:
    """Where a column has the value of a condition "name=value", or else is set at all."""
    coded = code_column(column)
    keys = np.array(list(map(normalise, coded.texts)), object)
    if "=" in condition:
        return np.asarray((keys == normalise(condition.partition("=")[2]))[coded.codes])
    return np.asarray(np.array([key not in _UNSET for key in keys])[coded.codes])


def distinct(batch: Batch, columns: Sequence[str]) -> int:
    """How many different values, or combinations of them, some columns hold."""
    return len(id_texts(batch, columns).unique())
