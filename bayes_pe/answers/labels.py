"""Answers as people write them, and the text by which they are compared."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np

from bayes_pe.errors import InputError

#: How programs write an empty cell, after `normalise`.
NULLS = frozenset(
    {
        *("na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"),
        *("#value!", "#ref!", "#div/0!", "#name?", "#num!", "#null!"),
    }
)
#: Answers that mean a failed vote, unless the truth uses them.
FAILURES = NULLS | {
    *("none", "nil", "-", "--", "–", "—", "?", "missing", "abstain", "abstained"),
    *("err", "error", "[error]", "invalid", "[invalid]", "<invalid>", "failed", "timeout"),
}
#: Whether each way of marking a vote means that it is right.
MARKS = {
    **dict.fromkeys(("1", "yes", "y", "t", "right", "correct", "pass", "✓", "✔"), True),
    **dict.fromkeys(("0", "no", "n", "f", "wrong", "incorrect", "fail", "✗", "✘"), False),
    **dict.fromkeys(("wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("falsch", "faux", "falso"), False),
}

# The forms into which programs and spreadsheets rewrite a number. ".5" is the author's notation.
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?(e[+-]?\d{1,2})?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", re.ASCII)
_PLAIN = {
    **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)},
    ord("−"): ord("-"),
    **dict.fromkeys(map(ord, "\u200b\ufeff")),
}
_BETWEEN_LABELS = re.compile(r"[,;|\x1f]")


def spell(value: Any) -> str:
    """A value as text, without padding; empty when it is missing."""
    if isinstance(value, str):
        # JSON can spell half of a character, which no library can then store.
        text = str(value.strip())
        return text if text.isascii() else text.encode(errors="replace").decode()
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if isinstance(value, float | np.floating):
        return "" if value != value else str(value + 0).removesuffix(".0")
    # A value can be one of pandas' own only if pandas is loaded, which a saved rule avoids.
    pandas = sys.modules.get("pandas")
    missing = pandas is not None and (value is pandas.NA or value is pandas.NaT)
    return "" if value is None or missing else str(value)


def normalise(answer: Any) -> str:
    """The text by which two answers are compared.

    Letter case, extra spaces and a final full stop are dropped, numbers are compared by value, and
    true and false are 1 and 0.

    Examples
    --------
    >>> [normalise(answer) for answer in (" New  York", "07", 7.0, "7.50", "1,200", True)]
    ['new york', '7', '7', '7.5', '1200', '1']
    """
    text = spell(answer)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_PLAIN)
    text = " ".join(text.replace("\0", "").casefold().split())
    if text.endswith(".") and text[-2:-1].isalnum():
        text = text[:-1]
    if "," in text and _THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    if not _NUMBER.fullmatch(text):
        return {"true": "1", "false": "0"}.get(text, text)
    number = Decimal(text)
    text = format(number, "f") if number else "0"
    return text.rstrip("0").rstrip(".") if "." in text else text


def is_number(key: str) -> bool:
    """Whether a normalised answer is a number."""
    return _NUMBER.fullmatch(key) is not None


def quoted(values: Iterable[Any], most: int = 5) -> str:
    """The first few values, for a message."""
    texts = [str(value) for value in islice(values, most + 1)]
    shown = [repr(text if len(text) <= 60 else text[:57] + "…") for text in texts[:most]]
    return ", ".join(shown) + (", …" if len(texts) > most else "")


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 example" and "1,200 examples"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def find_label(label: Any, labels: Sequence[str], argument: str) -> int:
    """The position among `labels` of a label that the user typed."""
    for key in (str, normalise):
        keys = [key(known) for known in labels]
        if key(label) in keys:
            return keys.index(key(label))
    known = quoted(labels, 10)
    raise InputError.of(argument, f"names the class {label!r}, but the classes are {known}.")


def label_order(label: str) -> tuple[int, float, str, str]:
    """Sort key for classes, which a label's case and spacing do not move.

    Examples
    --------
    >>> sorted(["Spam", "ham", "10", "5"], key=label_order)
    ['5', '10', 'ham', 'Spam']
    """
    return (*text_order(normalise(label)), label)


def text_order(label: str | None) -> tuple[int, float, str]:
    """Sort key that puts numbers first, by value, and then text."""
    try:
        value = float(str(label))
    except ValueError:
        return (1, 0.0, str(label))
    return (0, value, str(label)) if abs(value) < float("inf") else (1, 0.0, str(label))


def as_set(text: str) -> str:
    """A list of labels, in one order and with one separator."""
    return ", ".join(sorted({normalise(label) for label in _BETWEEN_LABELS.split(text)} - {""}))
