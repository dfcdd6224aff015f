"""Answers that are equal as mathematics, by Math-Verify."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from bayes_pe.answers.labels import FAILURES, is_number, normalise
from bayes_pe.answers.math_verifier import verifier

if TYPE_CHECKING:
    from bayes_pe.answers.coding import Coded


def merge_equal(answers: "Coded", truth: "Coded | None") -> "Coded":
    """Each answer as its example's truth if they are equal, or else as the first that equals it.

    Equality is judged between two answers and gives no key, so each example is done apart.
    """
    texts, codes = [*answers.texts, *(truth.texts if truth else ())], answers.codes.astype(int)
    usable = [normalise(text) not in {"", *FAILURES} for text in texts]
    code_of = {text: code for code, text in enumerate(texts)}
    for at, row in enumerate(codes):
        true = [] if truth is None else [len(answers.texts) + int(truth.codes[at])]
        said = [code for code in dict.fromkeys(row[row >= 0].tolist()) if usable[code]]
        same = spellings([texts[code] for code in said], [texts[k] for k in true if usable[k]])
        before = row.copy()
        for code in said:
            row[before == code] = code_of[same[texts[code]]]
    return replace(answers, codes=codes, texts=texts).compact()


def spellings(answers: Sequence[str], known: Iterable[str] = ()) -> dict[str, str]:
    """For each answer, the `known` one that accepts it, or else the first answer of its value.

    Acceptance is neither symmetric nor transitive, so the answers are grouped shortest first,
    whatever their order.
    """
    known = list(known)
    found: dict[str, str] = {}
    leaders: list[str] = []
    for text in sorted(set(answers), key=lambda text: (len(text), text)):
        same = next((truth for truth in known if accepts(truth, text)), None)
        same = same or next((leader for leader in leaders if accepts(leader, text)), None)
        if same is None:
            leaders.append(text)
        found[text] = same or text
    firsts = {truth: truth for truth in known}
    return {text: firsts.setdefault(found[text], text) for text in answers}


@lru_cache(maxsize=1 << 16)
def accepts(truth: str, answer: str) -> bool:
    """Whether an answer is right for a truth. "1 + 1 = 2" is for "2", but not the reverse."""
    keys = normalise(truth), normalise(answer)
    if keys[0] == keys[1] or all(map(is_number, keys)):
        return keys[0] == keys[1]
    pair = zip(keys, (truth, answer), strict=True)
    texts = [key if is_number(key) else text for key, text in pair]
    return all(map(_parses, texts)) and verifier().ask(*texts)


@lru_cache(maxsize=1 << 16)
def _parses(text: str) -> bool:
    """Asked apart, so that a text too hard to parse uses up the time limit only once."""
    return verifier().ask(text)
