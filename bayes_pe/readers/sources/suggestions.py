"""Options that might read a table, for each topic of a doubt. They are ideas, yet to be tried."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import chain, permutations
from typing import Any

from bayes_pe.answers.labels import FAILURES, MARKS, is_number, normalise, spell
from bayes_pe.answers.scheme import UNLABELLED
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import NESTED, as_text
from bayes_pe.readers.columns.entries import holds_lists
from bayes_pe.readers.columns.options import Options
from bayes_pe.readers.columns.paths import as_objects, from_text
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.errors import Doubt, Fix

_MOST, _COLUMNS, _DEEPEST = 6, 200, 8
#: How responses commonly end: in a box, a stated answer, a number or a word.
_FINAL = (
    r"\\boxed\{(.*)\}",
    r"(?i)answer(?: is)?\W*(-?\d[\d,]*\.?\d*|\w+)",
    r"-?\d[\d,]*\.?\d*",
    r"(\w+)\W*$",
)


@dataclass(frozen=True, eq=False)
class Suggestions:
    """`truths` are the labels of the answer key, if there is one."""

    sample: Batch
    truths: frozenset[str] = frozenset()

    def __call__(self, doubt: Doubt, options: Options) -> list[Fix]:
        ideas = {
            "truth": self._truth,
            "votes": self._votes,
            "ids": self._ids,
            "cells": self._cells,
            "text": self._text,
            "labels": self._labels,
        }
        return [fix for topic in doubt.about for fix in ideas[topic](options)]

    @cached_property
    def _values(self) -> dict[str, Counter[str]]:
        """How often each value occurs in each column, and at each path into a nested one."""
        texts: dict[str, list[str]] = {}
        columns = list(self.sample.columns)
        for name in dict.fromkeys(columns[:_COLUMNS] + columns[-_COLUMNS:]):
            if not holds_lists(self.sample, name):
                texts[name] = as_text(self.sample[name]).to_pylist()
            elif name.partition(".")[0] == name:
                cells = [from_text(cell) or cell for cell in as_objects(self.sample[name])]
                texts |= _leaves(name, cells)
        found = {name: Counter(normalise(text[:200]) for text in texts[name]) for name in texts}
        return {name: Counter({k: n for k, n in found[name].items() if k}) for name in found}

    @cached_property
    def _short(self) -> list[str]:
        """The columns that vary, and are neither prose nor fractions."""
        return [
            name
            for name, keys in self._values.items()
            if len(keys) > 1 and 2 * sum(key.count(" ") > 7 for key in keys) < len(keys)
            if name not in self._fractions
        ]

    @cached_property
    def _fractions(self) -> list[str]:
        return [
            name
            for name, keys in self._values.items()
            if 2 * sum(is_number(key) and 0 < float(key) < 1 for key in keys) > len(keys) > 2
        ]

    def _is_listed(self, name: str) -> bool:
        return self._values[name].total() > len(self.sample)

    def _true_labels(self, options: Options) -> set[str]:
        columns = [c for c in self._values if "*" not in c]
        given = names.match(columns, options.truth) if isinstance(options.truth, str) else None
        column = given or names.best(columns, "truth")
        return set(self.truths) or set(self._values.get(column or "", ()))

    def _truth(self, options: Options) -> list[Fix]:
        """First those named like it, then those named unlike the rest, with few values."""
        sizes = Counter(map(names.family, self._values))

        def unlikely(name: str) -> tuple[bool, bool, bool, bool]:
            named = names.hints(name, "truth") or names.rank(name, "truth") is not None
            votes = sizes[names.family(name)] > 1 or names.hints(name, "model")
            unique = len(self._values[name]) == len(self.sample)
            return not named, votes, unique, names.is_other(name)

        columns = [c for c in self._short if "*" not in c and names.rank(c, "id") is None]
        columns = [c for c in columns if names.rank(c, "answer") != 0 and not self._is_listed(c)]
        columns = [c for c in columns if sizes[names.family(c)] < 3 or len(c) == 1]
        if any(names.rank(name, "truth") == 0 for name in self._values):
            columns = [name for name in columns if not unlikely(name)[0]]
        # Members agree with the truth more often than with each other.
        cells = {c: list(enumerate(as_text(self.sample[c]).to_pylist())) for c in columns}
        sharing = Counter(chain.from_iterable(cells.values()))
        columns.sort(key=lambda name: (unlikely(name), -sum(map(sharing.__getitem__, cells[name]))))
        return [{"truth": name} for name in columns[:_MOST]]

    def _votes(self, options: Options) -> Iterator[Fix]:
        labels = self._true_labels(options)
        truth = options.truth if isinstance(options.truth, str) else None
        free = [c for c in self._short if c != truth and names.rank(c, "truth") != 0]

        def share(name: str, keys: Any) -> float:
            values = self._values[name]
            return sum(values[key] for key in values if key in keys) / values.total()

        answers = sorted((c for c in free if share(c, labels) > 0.3), key=names.is_other)
        marks = [c for c in free if share(c, {*MARKS, *FAILURES}) == 1 and c not in answers]
        sizes = Counter(map(names.family, answers))
        yield from ({"answer": c} for c in answers[:_MOST] if sizes[names.family(c)] == 1)
        if len(flat := [c for c in answers if "*" not in c and not names.is_other(c)]) > 1:
            yield {"columns": tuple(flat)}
        yield from ({"mark": name} for name in marks[:_MOST] if len(marks) <= 3 and not labels)
        whole = [c for c in free if all(map(str.isdecimal, self._values[c])) and c not in marks]
        whole = [c for c in whole if names.rank(c, "id") is None and "." not in c]
        totals = [c for c, keys in self._values.items() if len(keys) == 1 and min(keys).isdecimal()]
        for count, total in permutations([*whole[:3], *totals[:2]], 2):
            if count in whole and not answers:
                yield {"count": count, "out_of": total}

    def _ids(self, options: Options) -> list[Fix]:
        flat = [c for c, keys in self._values.items() if len(keys) > 2 and "*" not in c]
        flat = [c for c in flat if names.rank(c, "id") is not None or not names.has_role(c)]
        repeating = [c for c in flat if 1.5 * len(self._values[c]) <= len(self.sample)]
        repeating = sorted(repeating, key=lambda name: -len(self._values[name]))
        named = names.named(flat, "id")
        unique = [c for c in flat if len(self._values[c]) == len(self.sample)]
        likely = dict.fromkeys([*repeating[:3], *named[:2], *unique[:2]])
        return [{"ids": (name,)} for name in likely if name not in self._fractions]

    def _cells(self, options: Options) -> Iterator[Fix]:
        if self._fractions:
            yield {"cells": "probabilities"}
        if not any(names.rank(name, "answer") == 0 for name in self._values):
            yield from ({"cells": cells} for cells in ("marks", "counts"))

    def _text(self, options: Options) -> Iterator[Fix]:
        """The pattern applies to the truth too, so it can take off a mark that starts each one."""
        starts = {re.split(r"\w", label)[0] for label in self._true_labels(options)}
        mark = re.escape(starts.pop()) if len(starts) == 1 else ""
        if mark and options.extract:
            yield {"extract": f"{options.extract.pattern}|^{mark}(.+)"}
        elif mark:
            yield {"extract": f"^(?:{mark})?(.+)"}
        wordy = any(" " in key for keys in self._values.values() for key in keys)
        yield from ({"extract": pattern} for pattern in _FINAL if wordy and not options.extract)
        if find_spec("math_verify") and any("\\" in label for label in self._true_labels(options)):
            yield {"normalise": "math"}

    def _labels(self, options: Options) -> Iterator[Fix]:
        seen = self.truths.union(*self._values.values())
        yield from ({"abstain": (key,)} for key in sorted(UNLABELLED & seen))
        labels = self._true_labels(options)
        answers = (keys for keys in self._values.values() if keys.keys() & labels - UNLABELLED)
        classes = labels.union(*(keys for keys in answers if len(keys) <= len(labels) + 2))
        if len(classes) <= 20 and "," not in "".join(classes):
            yield {"classes": tuple(sorted(classes))}


def array_fixes(doubt: Doubt, options: Options) -> list[Fix]:
    """An array has no columns to choose among."""
    if "labels" in doubt.about:
        return [{"abstain": (key,)} for key in sorted(UNLABELLED)]
    return [{"cells": cells} for cells in ("counts", "probabilities", "marks")]


def _leaves(path: str, cells: list[Any]) -> dict[str, list[str]]:
    """The single values at each path into these cells. A list of one is entered by its 0."""
    if not any(isinstance(cell, NESTED) for cell in cells):
        return {path.removesuffix(".*") if path.count(".") == 1 else path: list(map(spell, cells))}
    inner: dict[str, list[Any]] = {}
    lists = [cell for cell in cells if isinstance(cell, NESTED) and not isinstance(cell, dict)]
    if lists:
        inner["*" if max(map(len, lists)) > 1 else "0"] = [v for cell in lists for v in cell]
    for cell in cells:
        for key, value in cell.items() if isinstance(cell, dict) else ():
            inner.setdefault(str(key), []).append(value)
    found: dict[str, list[str]] = {}
    for step, values in list(inner.items())[:_COLUMNS] if path.count(".") < _DEEPEST else ():
        found |= _leaves(f"{path}.{step}", values)
    return found
