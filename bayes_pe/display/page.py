"""A result in words and tables, written once and shown as text or as HTML."""

import html
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from bayes_pe.errors import printable
from bayes_pe.notes import Note
from bayes_pe.pickling import Stored, former_names

WIDTH = 100
_DOUBTS = {
    "misfit": "the model does not quite fit these votes",
    "convergence": "the sampler did not settle",
    "one_member": "one vote says nothing of a vote of many",
    "identical_members": "the members look identical",
}


@dataclass(frozen=True)
class TextTable(Stored):
    """Cells that are already text. The first column names the rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""

    @classmethod
    def of(cls, columns: Mapping[str, Sequence[str]], caption: str = "") -> "TextTable":
        return cls(list(columns), list(zip(*columns.values(), strict=True)), caption)

    def text(self) -> str:
        lines = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        justify = [str.ljust if wordy else str.rjust for wordy in self._wordy()]
        body = [
            "  ".join(f(cell, w) for f, cell, w in zip(justify, line, widths, strict=True)).rstrip()
            for line in lines
        ]
        return "\n".join([wrap(self.caption), *body] if self.caption else body)

    def html(self) -> str:
        sides = ["left" if wordy else "right" for wordy in self._wordy()]

        def line(row: Sequence[str], tag: str) -> str:
            cells = (
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for cell, side in zip(row, sides, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        caption = f"<p>{escape(self.caption)}</p>" if self.caption else ""
        head, body = line(self.header, "th"), "".join(line(row, "td") for row in self.rows)
        table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
        return f'{caption}<div style="overflow-x:auto">{table}</div>'

    def _wordy(self) -> list[bool]:
        """Columns of words are set to the left, and columns of numbers to the right."""
        columns = range(len(self.header))
        return [any(row[c][:1].isalpha() for row in self.rows) for c in columns]


@dataclass(frozen=True)
class Page(Stored):
    """A result as every command gives it: the answer, what it rests on, the detail, the notes.

    Attributes
    ----------
    answer : str
        The decision, its risk and its units, in one paragraph; a gate's verdict may come first.
    parts, details : sequence of paragraphs and tables
        A command prints the details only with ``--verbose``.

    Examples
    --------
    >>> print(Page("Votes", [TextTable(["size", "accuracy"], [["5", percent(0.8)]])]).text())
    Votes
    <BLANKLINE>
    size  accuracy
       5     80.0%
    """

    title: str
    parts: Sequence[str | TextTable]
    notes: Sequence[Note] = ()
    answer: str = ""
    details: Sequence[str | TextTable] = ()

    @property
    def opening(self) -> list[str]:
        """The answer's paragraphs."""
        return self.answer.split("\n\n")

    def text(self, notes: bool = True, details: bool = True) -> str:
        """Plain text. The command leaves the notes out, and sends them to standard error."""
        shown = (*self.opening, self.title, *self.parts, *(self.details if details else ()))
        parts = [wrap(part) if isinstance(part, str) else part.text() for part in shown]
        if notes and self.notes:
            parts.append("\n".join(note_text(note) for note in self.notes))
        return "\n\n".join(part for part in parts if part)

    def html(self, heading: str = "h4", notes: bool = True) -> str:
        title = f"<{heading}>{escape(self.title)}</{heading}>"
        body = parts_html([*self.opening, *self.parts, *self.details])
        return f"<div>{title}{body}{notes_html(self.notes) if notes else ''}</div>"

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"details": tuple(self.details)}


class Later(Sequence[str | TextTable]):
    """Details that are worked out only if they are shown."""

    def __init__(self, make: Callable[[], Sequence[str | TextTable]]) -> None:
        self._parts = cache(make)

    def __getitem__(self, at: Any) -> Any:
        return self._parts()[at]

    def __len__(self) -> int:
        return len(self._parts())


class Shown(ABC):
    """A result whose `page` is its repr, in a terminal and in a notebook."""

    @abstractmethod
    def page(self) -> Page: ...

    def __repr__(self) -> str:
        return self.page().text()

    def _repr_html_(self) -> str:
        return self.page().html()


def escape(text: str) -> str:
    """Text that stays text in a page."""
    return html.escape(printable(text))


def wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(
        printable(text),
        WIDTH,
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )


def _label(note: Note) -> str:
    return "note" if note.kind == "info" else "warning"


def note_text(note: Note) -> str:
    return wrap(f"{_label(note)}: {note.message}", indent="  ")


def parts_html(parts: Sequence[str | TextTable]) -> str:
    return "".join(f"<p>{escape(p)}</p>" if isinstance(p, str) else p.html() for p in parts if p)


def caution(notes: Sequence[Note], fresh: bool = True) -> str:
    """A sentence for the answer, if a warning undermines it. `fresh` members must be alike."""
    raised = {note.kind for note in notes} | {note.code for note in notes}
    if fresh and raised & {"unlike_members", "mixed_members", "boosted_members"}:
        return " But the members look unlike, so more of the same may not exist: see weigh and mix."
    doubts = [words for kind, words in _DOUBTS.items() if kind in raised]
    return f" But {' and '.join(doubts)}: see the warnings." if doubts else ""


def notes_html(notes: Sequence[Note]) -> str:
    items = (f"<li><b>{_label(n).title()}:</b> {escape(n.message)}</li>" for n in notes)
    return f"<ul>{''.join(items)}</ul>" if notes else ""


def percent(value: float, digits: int = 1) -> str:
    """A share as a percentage; a dash for a value that does not exist."""
    return "–" if value != value else f"{value:.{digits}%}"


def chance(value: float) -> str:
    """A probability estimated from draws, which is never quite certain."""
    return ">99%" if value > 0.99 else "<1%" if value < 0.01 else percent(value, 0)


def level(prob: float) -> str:
    """A probability that the user chose."""
    return f"{100 * prob:g}%"


def sentence(words: object) -> str:
    text = str(words)
    return text[:1].upper() + text[1:]


def number(value: float) -> str:
    """An amount, such as a cost, to about four figures."""
    return "–" if value != value else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def count(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'' if value == 1 else 's'}"


def short(name: str, width: int = 18) -> str:
    return name if len(name) <= width else name[: width - 1] + "…"


__getattr__ = former_names(__name__)
