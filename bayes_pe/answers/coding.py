"""Arrays of any values as small integer codes, so that text is handled once per distinct value."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT, ABSTAINED, blocks
from bayes_pe.answers.labels import normalise, spell
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_ANSWERS, MAX_CELLS, MAX_MEMBERS

_NARROW = 1 << 12


@dataclass(frozen=True, eq=False)
class Coded:
    """An array of values as positions in a list of their texts.

    Attributes
    ----------
    codes : ndarray of int
        Positions in `texts`, or `ABSENT`. Never a view of the user's array.
    texts : list of str
        Each one occurs. A missing value is the empty text.
    gaps : bool
        Whether any code may be `ABSENT`.
    """

    codes: NDArray[Any]
    texts: list[str]
    gaps: bool = False

    def recode(self, lookup: Sequence[int] | NDArray[Any], size: int) -> NDArray[Any]:
        """Replace each code by its entry in `lookup`, in the smallest type for `size` codes."""
        kind = code_type(size)
        if np.array_equal(lookup, np.arange(len(lookup))):
            return self.codes.astype(kind, copy=False)
        # Negative codes index from the end, and so keep their value.
        table = np.concatenate([lookup, [ABSENT, ABSTAINED]]).astype(kind)
        result = np.empty(self.codes.shape, kind)
        for rows in _blocks(self.codes):
            result[rows] = table.take(self.codes[rows])
        return result

    def values(self) -> NDArray[Any]:
        """The text of every cell."""
        return np.asarray(np.array([*self.texts, "", ""], dtype=object)[self.codes])

    def map(self, function: Callable[[str], str]) -> "Coded":
        """The same array with a function applied to each text."""
        return replace(self, texts=list(map(function, self.texts)))

    def keys(self) -> NDArray[Any]:
        """The normalised text of every cell."""
        return self.map(normalise).values()

    def key_set(self) -> set[str]:
        """The normalised texts, less the empty one."""
        return set(map(normalise, self.texts)) - {""}

    def count(self, codes: Sequence[int]) -> int:
        """How many cells hold one of these codes."""
        return sum(int(np.count_nonzero(self.codes == code)) for code in codes)

    def without(self, absent: NDArray[np.bool_]) -> "Coded":
        """The same array with some cells made `ABSENT`."""
        if not absent.any():
            return self
        return Coded(np.where(absent, ABSENT, self.codes), self.texts, gaps=True).compact()

    def emptied(self, cells: NDArray[np.bool_]) -> "Coded":
        """The same array with the empty text in some cells."""
        codes = np.where(cells, len(self.texts), self.codes.astype(np.int32))
        return replace(self, codes=codes, texts=[*self.texts, ""]).compact()

    def compact(self) -> "Coded":
        """The same array without the texts that no cell uses."""
        used = np.zeros(len(self.texts) + 2, bool)
        for rows in _blocks(self.codes):
            used[self.codes[rows]] = True
        return self._keep(used[:-2])

    def _keep(self, used: NDArray[np.bool_]) -> "Coded":
        texts = [text for text, kept in zip(self.texts, used, strict=True) if kept]
        return replace(self, codes=self.recode(np.cumsum(used) - 1, len(texts)), texts=texts)


def code_type(size: int) -> np.dtype[Any]:
    """The smallest signed type for codes below `size`."""
    return np.min_scalar_type(-max(size, 1))


def check_shape(examples: int, members: int) -> None:
    """Refuse a table past the limits, before it is built."""
    if members > MAX_MEMBERS:
        raise InputError(
            f"There are {members:,} members or votes on one example; the limit is "
            f"{MAX_MEMBERS:,}. Tables are examples × members: transpose it, or use fewer members."
        )
    if examples * members > MAX_CELLS:
        raise InputError(
            f"A table of {examples:,} examples × {members:,} members is past the limit of "
            f"{MAX_CELLS:,} cells. Read it in parts and add their tallies, or drop the members' "
            "names with --anonymous (anonymous=True)."
        )


def code_array(values: Any) -> Coded:
    """Code a NumPy array, masked array or pandas Series."""
    if isinstance(values, np.ma.MaskedArray):
        return code_array(values.data).without(np.ma.getmaskarray(values))
    if isinstance(values, pd.Series) and not isinstance(values.dtype, np.dtype):
        return _code_hashed(values, values.shape)
    array = np.asarray(values)
    if array.dtype.kind in "biu" and array.size:
        numbers = array.view(np.uint8) if array.dtype.kind == "b" else array
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < _NARROW:
            return _code_range(numbers, low, high, truth_values=array.dtype.kind == "b")
    if array.dtype.kind == "f" and array.itemsize not in (4, 8):
        array = array.astype(float)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    parts = [_code_hashed(array[rows].ravel(), array[rows].shape) for rows in _blocks(array)]
    return join(parts, axis=0) if parts else Coded(np.zeros(array.shape, np.int8), [])


def code_frame(frame: pd.DataFrame) -> Coded:
    """Code a data frame, whose columns may differ in type."""
    kinds = set(frame.dtypes)
    if not frame.size or (len(kinds) == 1 and isinstance(kinds.pop(), np.dtype)):
        return code_array(frame.to_numpy())
    columns = [code_array(column) for _, column in frame.items()]
    return join([replace(column, codes=column.codes[:, None]) for column in columns], axis=1)


def join(parts: Sequence[Coded], axis: int) -> Coded:
    """Concatenate coded arrays."""
    if len(parts) == 1:
        return parts[0]
    position: dict[str, int] = {}
    lookups = [[position.setdefault(text, len(position)) for text in p.texts] for p in parts]
    _check_distinct(len(position))
    codes = [p.recode(lookup, len(position)) for p, lookup in zip(parts, lookups, strict=True)]
    return Coded(np.concatenate(codes, axis), list(position), any(p.gaps for p in parts))


def pad(flat: NDArray[Any], lengths: NDArray[Any], fill: Any) -> NDArray[Any]:
    """Lay out consecutive runs of `flat` as the rows of a table."""
    width = int(lengths.max(initial=0))
    check_shape(len(lengths), width)
    table = np.full((len(lengths), width), fill, flat.dtype)
    table[np.arange(width) < lengths[:, None]] = flat
    return table


def code_runs(flat: Coded, lengths: NDArray[Any]) -> Coded:
    """A table with one run of `flat` to a row, and `ABSENT` after it."""
    return Coded(pad(flat.codes, lengths, ABSENT), flat.texts, gaps=True)


def objects(items: Sequence[Any]) -> NDArray[Any]:
    """A flat array of Python objects, whatever they hold."""
    return np.fromiter(items, dtype=object, count=len(items))


def _blocks(array: NDArray[Any]) -> list[slice]:
    return list(blocks(len(array), array[:1].size))


def _code_range(numbers: NDArray[Any], low: int, high: int, truth_values: bool) -> Coded:
    """Code integers of a narrow range by their distance from the lowest, without hashing."""
    span = high - low + 1
    codes = np.empty(numbers.shape, code_type(span))
    used = np.zeros(span, bool)
    used[[0, -1]] = True
    for rows in _blocks(numbers):
        block = numbers[rows]
        if low:
            block = (block.astype(np.int16) if block.itemsize == 1 else block) - low
        codes[rows] = block
        unseen = np.flatnonzero(~used).tolist()
        if len(unseen) > 8:
            used[codes[rows]] = True
        else:
            used[unseen] = [(codes[rows] == code).any() for code in unseen]
    texts = [str(bool(value) if truth_values else value) for value in range(low, high + 1)]
    return Coded(codes, texts)._keep(used)


def factorize(flat: Any) -> tuple[NDArray[np.intp], Any]:
    """Each value's position among the distinct values, −1 where it is missing; and those values."""
    try:
        return pd.factorize(flat)
    except (TypeError, NotImplementedError):
        raise InputError(
            "A cell holds a list or a mapping where one value is expected. Give one answer to a "
            "cell, or turn each answer into text."
        ) from None
    except UnicodeError:
        raise InputError("A cell holds text that is not valid Unicode. Remove it.") from None


def _code_hashed(flat: Any, shape: tuple[int, ...]) -> Coded:
    codes, values = factorize(flat)
    _check_distinct(len(values))
    texts = [spell(value) for value in values]
    if codes.min(initial=0) < 0:
        codes = np.where(codes < 0, len(texts), codes)
        texts.append("")
    return Coded(codes.astype(code_type(len(texts))).reshape(shape), texts)


def _check_distinct(number: int) -> None:
    if number > MAX_ANSWERS:
        raise InputError(
            f"There are more than {MAX_ANSWERS:,} distinct answers, which is the limit. Give "
            "final answers, not scores or whole responses, or stream the file with read_tally."
        )
