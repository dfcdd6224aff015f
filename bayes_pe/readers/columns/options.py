"""The user's choices on how a source is read, checked once."""

import codecs
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NoReturn, TypedDict, get_args

import numpy as np

from bayes_pe.answers.labels import quoted
from bayes_pe.answers.scheme import Missing, Reading
from bayes_pe.arguments import check_choice, check_whole
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_SIZE
from bayes_pe.policy.procedure import Procedure

LayoutName = Literal["wide", "long", "lists", "counts", "histogram", "members"]
Cells = Literal["answers", "marks", "counts", "probabilities", "sets"]
Container = Literal["csv", "json"]
DecimalMark = Literal[".", ","]

_CHOICES = {"layout": LayoutName, "cells": Cells, "container": Container, "decimal": DecimalMark}
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_FLAGS = {"groups": "group", "weights": "weight", "clusters": "cluster", "ids": "id"}
_FLAGS |= {"costs": "cost-column", "member": "member-column", "quotes": "no-quotes"}
_FLAGS |= {"scores": "score-column"}
_ONE_COLUMN = ("answer", "mark", "count", "frequency", "groups", "weights", "clusters", "costs")


class ReadKeywords(TypedDict, total=False):
    """The keywords that say how to read; `read_votes` describes them."""

    layout: LayoutName
    cells: Cells
    columns: str | Sequence[str]
    ignore: str | Sequence[str]
    ids: str | Sequence[str]
    member: str | Sequence[str]
    answer: str
    mark: str
    count: str
    frequency: str
    groups: str
    weights: str
    clusters: str
    costs: str
    scores: str
    anonymous: bool
    open_ended: bool
    abstain: Any
    normalise: Callable[[str], Any] | bool | Literal["math"]
    classes: Sequence[Any]
    missing: Missing
    failed_if: str
    extract: str | re.Pattern[str]
    scorer: str
    container: Container
    separator: str
    encoding: str
    decimal: DecimalMark
    header: int
    quotes: bool
    sheet: str
    rows: str


@dataclass(frozen=True, eq=False)
class Options:
    """The keyword arguments of `read_votes`; None leaves a choice to be guessed.

    Attributes
    ----------
    policy : Procedure or None
        The one that the votes are read for. They then need no truth, though any is kept.
    for_labels : bool
        The same, for a plan of labels.
    """

    reading: Reading
    truth: Any = None
    out_of: int | str | None = None
    layout: LayoutName | None = None
    cells: Cells | None = None
    columns: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    member: tuple[str, ...] = ()
    answer: str | None = None
    mark: str | None = None
    count: str | None = None
    frequency: str | None = None
    groups: str | None = None
    weights: str | None = None
    clusters: str | None = None
    costs: str | None = None
    scores: str | None = None
    anonymous: bool | None = None
    failed_if: str | None = None
    scorer: str | None = None
    extract: re.Pattern[str] | None = None
    container: Container | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: DecimalMark | None = None
    header: int | None = None
    quotes: bool | None = None
    sheet: str | None = None
    rows: str | None = None
    policy: Procedure | None = None
    for_labels: bool = False

    def unscored(self) -> "Options":
        return replace(self, reading=replace(self.reading, scored=False))


def flag(name: str) -> str:
    """An option as messages name it."""
    return f"--{_FLAGS.get(name, name.replace('_', '-'))} ({name}=)"


def refuse(name: str, why: str) -> NoReturn:
    raise InputError(f"{flag(name)} has no use here, because {why}. Leave it out.")


def parse_options(given: Mapping[str, Any], policy: Procedure | None = None) -> Options:
    """Check the keyword arguments of `read_votes`; a `policy` gives them their defaults."""
    on_answers = {field.name for field in fields(Reading)}
    if unknown := given.keys() - {"truth", "out_of", *ReadKeywords.__annotations__}:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    values = {name: value for name, value in given.items() if value is not None}
    if values.get("truth") is False:
        values["scored"] = values.pop("truth")
    if policy is not None:
        values = _as_the_pilot(policy) | values
    reading = Reading(**{name: values.pop(name) for name in on_answers & values.keys()})
    for name, value in values.items():
        if name in _CHOICES:
            check_choice(value, name, get_args(_CHOICES[name]))
        elif name in ("columns", "ignore", "ids", "member"):
            several = np.iterable(value) and not isinstance(value, str)
            values[name] = tuple(_column(v, name) for v in (value if several else [value]))
        elif name in (*_ONE_COLUMN, "scores", "sheet", "scorer", "failed_if"):
            values[name] = _column(value, name)
        elif name in _CHECKS:
            values[name] = _CHECKS[name](value)
    return Options(reading, **values, policy=policy)


def _as_the_pilot(policy: Procedure) -> dict[str, Any]:
    matching = policy.matching
    matching.require_function()
    values = {
        name: getattr(matching, name) for name in ("normalise", "abstain", "classes", "words")
    }
    if policy.rule.soft:
        return values | {"cells": "probabilities", "classes": policy.classes or None}
    values |= {"cells": "sets"} if matching.sets else {}
    return values | ({} if matching.extract is None else {"extract": matching.extract})


def _column(value: Any, name: str) -> str:
    if not isinstance(value, str | int | np.integer):
        raise InputError(
            f"{name} must be a name, and got a {type(value).__name__}. To give the values "
            "themselves, use Votes.from_predictions."
        )
    return str(value)


def _out_of(value: Any) -> int | str:
    if isinstance(value, str):
        return value
    if check_whole(value, "--out-of (out_of=)") > MAX_SIZE:
        raise InputError(f"--out-of (out_of=) can be at most {MAX_SIZE:,}; got {value}.")
    return int(value)


def _separator(value: Any) -> str:
    separator = _SEPARATORS.get(str(value), str(value))
    if len(separator) != 1 or separator in '\r\n"\0' or not separator.isascii():
        raise InputError(f"--separator (separator=) must be one character or 'tab'; got {value!r}.")
    return separator


def _encoding(value: Any) -> str:
    try:
        "".encode(value)
        return codecs.lookup(value).name
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"--encoding (encoding=) must name an encoding, such as 'cp1251'; got {value!r}."
        ) from None


def _extract(value: Any) -> re.Pattern[str]:
    try:
        return re.compile(value)
    except (re.error, TypeError) as error:
        raise InputError(f"--extract (extract=) is not a regular expression: {error}.") from None


def _header(value: Any) -> int:
    return check_whole(value, "--header (header=)", least=0)


def _rows(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise InputError(
            "--rows (rows=) must be a dotted path to the rows of a JSON document, such as "
            f"'results.*'; got {quoted([value])}. To keep some examples, index the Votes."
        )
    return value


_CHECKS = {
    "rows": _rows,
    "out_of": _out_of,
    "separator": _separator,
    "encoding": _encoding,
    "extract": _extract,
    "header": _header,
}
