"""Answers that are equal as mathematics, by Math-Verify."""

import threading
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from bayes_pe.errors import InputError
from bayes_pe.votes.labels import FAILURES, is_number, normalise

if TYPE_CHECKING:
    from bayes_pe.votes.coding import Coded


def merge_equal(answers: "Coded", truth: "Coded | None") -> "Coded":
    """Each answer as its example's truth if they are equal, or else as the first that equals it.

    Equality is judged between two answers and gives no key, so each example is done apart.
    """
    texts, codes = [*answers.texts, *(truth.texts if truth else ())], answers.codes.astype(int)
    usable = [normalise(text) not in {"", *FAILURES} for text in texts]
    for at, row in enumerate(codes):
        kept = [] if truth is None else [len(answers.texts) + int(truth.codes[at])]
        for code in dict.fromkeys(row[row >= 0].tolist()):
            if usable[code]:
                same = next((k for k in kept if usable[k] and equal(texts[k], texts[code])), code)
                kept += [code] * (same == code)
                row[row == code] = same
    return replace(answers, codes=codes, texts=texts).compact()


@lru_cache(maxsize=1 << 16)
def equal(first: str, second: str) -> bool:
    keys = normalise(first), normalise(second)
    if keys[0] == keys[1] or all(map(is_number, keys)):
        return keys[0] == keys[1]
    return bool(_library().verify(_parsed(first), _parsed(second), timeout_seconds=_patience()))


@lru_cache(maxsize=1 << 14)
def _parsed(text: str) -> Any:
    text = key if is_number(key := normalise(text)) else text.replace("\\$", "").replace("$", "")
    return _library().parse(f"\\boxed{{{text}}}", parsing_timeout=_patience())


def _patience() -> int | None:
    """Its time limit is an alarm signal, which only the main thread can have."""
    return 5 if threading.current_thread() is threading.main_thread() else None


def _library() -> Any:
    try:
        import math_verify
    except ImportError:
        raise InputError(
            "--normalise math (normalise='math') needs Math-Verify: pip install 'bayes-pe[math]'."
        ) from None
    return math_verify
