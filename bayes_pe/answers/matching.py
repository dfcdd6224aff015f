"""How a table's answers were compared, kept so that later answers can be compared alike."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from bayes_pe.answers.codes import ABSENT, ABSTAINED
from bayes_pe.answers.labels import FAILURES, as_set, normalise, spell
from bayes_pe.answers.maths import spellings
from bayes_pe.answers.scheme import Reading
from bayes_pe.errors import InputError

#: Stands for a function of the user's own that could not be saved.
CUSTOM = "custom"


@dataclass(frozen=True)
class Matching:
    """The choices that say which answers are the same, and which are failures.

    Attributes
    ----------
    normalise, abstain, classes
        As in `Votes.from_predictions`; `normalise` may also be `CUSTOM`.
    words : tuple of str
        Keys that look like failures but are answers, because the truth uses them.
    extract : str or None
        The pattern whose last match in a response is its answer.
    missing : {"abstain", "absent"}
        Whether an empty cell is a failed vote, or a member that was not asked.
    sets : bool
        Each answer lists a set of labels, in any order.

    Examples
    --------
    >>> Matching(abstain=("pass",)).keys(["07", 7.0, "Pass", "ERR", None, "x"])
    ['7', '7', None, None, None, 'x']
    """

    normalise: Any = True
    abstain: tuple[str, ...] = ()
    classes: tuple[str, ...] | None = None
    words: tuple[str, ...] = ()
    extract: str | None = None
    missing: str = "abstain"
    sets: bool = False

    @classmethod
    def of(
        cls,
        reading: Reading,
        words: Iterable[str],
        extract: re.Pattern[str] | None,
        blank: int = ABSTAINED,
        sets: bool = False,
    ) -> Self:
        """`words` and `blank` are as in `Scheme`."""
        text = None
        if extract is not None:
            flags = "".join(f for f in "aimsx" if extract.flags & re.RegexFlag[f.upper()])
            inline = flags and not re.match(rf"\(\?[{flags}]{{{len(flags)}}}\)", extract.pattern)
            text = f"(?{flags}){extract.pattern}" if inline else extract.pattern
        missing = "absent" if blank == ABSENT else "abstain"
        words = tuple(sorted(words))
        return cls(reading.normalise, reading.abstain, reading.classes, words, text, missing, sets)

    @classmethod
    def usual(cls, classes: Sequence[str]) -> Self:
        """The defaults, for votes that do not say how they were read."""
        keys = set(map(normalise, classes))
        return cls(len(keys) == len(classes), words=tuple(sorted(keys & FAILURES)))

    def keys(self, answers: Iterable[Any]) -> list[str | None]:
        """The text by which each of one example's answers is counted; None for a failed vote."""
        reading, texts = self._reading(), [spell(answer) for answer in answers]
        refused = {"", *map(reading.key, self.abstain)}
        allowed = None if self.classes is None else set(map(reading.key, self.classes))
        finals: dict[str, str] = {}
        keys: dict[str, str] = {}
        for text in dict.fromkeys(texts):
            final = as_set(self.final(text)) if self.sets else self.final(text)
            key = reading.key(final)
            if key not in refused and (key in self.words or normalise(key) not in FAILURES):
                finals[text] = final
                keys[text] = key
        if self.normalise == "math":
            same = spellings(list(finals.values()), self.classes or ())
            keys = {text: reading.key(same[final]) for text, final in finals.items()}
        kept = {text: key for text, key in keys.items() if allowed is None or key in allowed}
        return [kept.get(text) for text in texts]

    def final(self, text: str) -> str:
        """The answer in a response; empty if it has none."""
        if self.extract is None:
            return text
        return last_match(re.compile(self.extract), text)

    def positions(self, labels: Iterable[Any], classes: Sequence[str]) -> list[int | None]:
        """Where each label stands among the classes; None for one that is not there."""
        key = self._reading().key
        position = {key(name): at for at, name in enumerate(classes)}
        return [position.get(key(spell(label))) for label in labels]

    def to_dict(self) -> dict[str, Any]:
        saved = vars(self) | {"normalise": CUSTOM if callable(self.normalise) else self.normalise}
        return {name: value for name, value in saved.items() if name != "sets" or value}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {n: tuple(v) for n, v in saved.items() if isinstance(v, list)}
        return cls(**saved | parts)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def require_function(self) -> None:
        """Refuse to go on without a function of the user's that was not saved."""
        if self.normalise == CUSTOM:
            raise InputError(
                "Answers were compared with a function of your own, which is not saved. Save "
                "this result, and open it in Python with bayes_pe.load(path, normalise=function)."
            )

    def _reading(self) -> Reading:
        self.require_function()
        return Reading(normalise=self.normalise)


def last_match(pattern: re.Pattern[str], text: str) -> str:
    """The first group that holds anything in the pattern's last match, or else all of it."""
    if not (matches := list(pattern.finditer(text))):
        return ""
    return next((group for group in matches[-1].groups() if group), matches[-1][0]).strip()
