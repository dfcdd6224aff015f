"""The classes that columns' names speak of, as ``svm_p_fraud`` does of ``fraud``."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from bayes_pe.answers.labels import is_number, normalise, quoted
from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_CLASSES

_JOINS = " _-./:=()[]"
_JOIN = f"[{re.escape(_JOINS)}]"
_PROBABILITY = "p|probs?|proba|probability|class"
#: What stands between a member's name and a class's, as in "forest_prob_1".
_FILLER = re.compile(rf"{_JOIN}+({_PROBABILITY}|pred)$", re.I)
_SAYS_PROBABILITY = re.compile(rf"(^|{_JOIN})({_PROBABILITY})($|{_JOIN})", re.I)


class Mention(NamedTuple):
    """A class in a column's name.

    Attributes
    ----------
    place : int
        Among the classes.
    member : str
        The rest of the name.
    word : bool
        The label is a word that stands apart. A number or a letter may as well tell members apart.
    marked : bool
        The name says that it is a probability, as ``p`` does in ``svm_p_1``.
    """

    place: int
    member: str
    word: bool
    marked: bool


def mention(name: str, classes: Sequence[str]) -> Mention | None:
    """The longest label that ends the name, or is a word in it.

    Examples
    --------
    >>> mention("svm_p_not_fraud", ["fraud", "not fraud"])
    Mention(place=1, member='svm', word=True, marked=True)
    """
    name = name.strip()
    matches = [
        (match, place)
        for place, label in enumerate(classes)
        if (match := _pattern(label).search(name))
    ]
    if not matches:
        return None
    match, place = max(matches, key=lambda pair: (len(pair[0][0]), pair[0].start()))
    before, after = name[: match.start()], name[match.end() :]
    word = _is_word(match[0]) and not before[-1:].isalpha()
    before = before.rstrip(_JOINS)
    rest = (before + after.rstrip(")]")).strip(_JOINS)
    # Only "p" straight before a number makes it a class's.
    marked = _SAYS_PROBABILITY.search(rest if word else re.split(_JOIN, before)[-1])
    return Mention(place, _FILLER.sub("", rest) or "member", word, bool(marked))


def _is_word(label: str) -> bool:
    return len(label) > 1 and not is_number(label)


@lru_cache(maxsize=MAX_CLASSES)
def _pattern(label: str) -> re.Pattern[str]:
    key = normalise(label)
    text = f"{_JOIN}+".join(map(re.escape, key.split()))
    ending = r"(?=[)\]]?$)"
    if _is_word(key):
        return re.compile(rf"{text}{ending}|(?<![^\W_]){text}(?![^\W_])", re.I)
    truth_value = {"0": "|false", "1": "|true"}.get(key, "")
    return re.compile(rf"(?:{text}(?:\.0)?{truth_value}){ending}", re.I)


def by_member(names: Sequence[str], classes: Sequence[str]) -> dict[str, list[int]]:
    """The columns of each member that has one for every class, in the order of `classes`."""
    found: dict[str, dict[int, int]] = {}
    for column, name in enumerate(names):
        if said := mention(name, classes):
            found.setdefault(said.member, {})[said.place] = column
    return {
        member: [own[place] for place in range(len(classes))]
        for member, own in found.items()
        if len(own) == len(classes)
    }


def own_classes(names: Sequence[str], classes: Sequence[str]) -> dict[str, int]:
    """Where each member has one column: the place of the class that it names, if it names one.

    ``prob_0, prob_1, prob_2`` and ``oof_lgb, oof_cat`` name members, whatever the classes are.

    Examples
    --------
    >>> own_classes(["svm_cat", "knn_p_dog"], ["cat", "dog"])
    {'svm_cat': 0, 'knn_p_dog': 1}
    """
    said = {name: found for name in names if (found := mention(name, classes))}
    plain = {name: own for name, own in said.items() if own.word or own.marked}
    if len({own.member for own in plain.values()}) < len(names):
        plain = {
            name: own
            for name, own in plain.items()
            if own.word and own.marked and not _SAYS_PROBABILITY.fullmatch(own.member)
        }
    return {name: own.place for name, own in plain.items()}


def as_labels(names: Sequence[str], known: Iterable[str]) -> list[str]:
    """A column for each class: their names, less what all share if more are then `known`.

    Examples
    --------
    >>> as_labels(["votes_cat", "votes_cow"], ["cat"])
    ['cat', 'cow']
    """
    parts = [re.split(f"({_JOIN})", name) for name in names]
    start = _shared(parts)
    end = _shared([own[start:][::-1] for own in parts])
    bare = ["".join(own[start : len(own) - end]) for own in parts]
    keys = set(map(normalise, known))
    return max(list(names), bare, key=lambda labels: len(keys & set(map(normalise, labels))))


def _shared(parts: Sequence[list[str]]) -> int:
    """How many parts all the names start with."""
    return len(list(takewhile(lambda same: len(set(same)) == 1, zip(*parts, strict=False))))


def refuse_other_order(names: Sequence[str], classes: Sequence[str]) -> None:
    """Columns are not taken in order when one of them names the class of another place."""
    keys = list(map(normalise, classes))
    for column, name in enumerate(names):
        whole = normalise(name)
        last = whole if whole in keys else normalise(re.split(_JOIN, name.rstrip(")]"))[-1])
        if last in keys and last != keys[column % len(keys)]:
            raise InputError(
                f"Column {name!r} names a class, but not every column names one of "
                f"{quoted(classes)}. Spell them as the truth does, or give the columns' order in "
                "--classes (classes=)."
            )
