"""What is kept of an evaluation log, whichever tool wrote it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bayes_pe.answers.labels import counted, is_number, normalise, quoted
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.formats.containers import File


class Vote(NamedTuple):
    """One response. `mark` and `answer` are None where the log does not keep them."""

    example: Any
    answer: Any
    mark: int | None
    truth: Any
    tokens: float | None
    details: dict[str, Any]
    row: int
    wording: int  # The `wording` of the whole response.
    sample: Any  # Which of the example's responses this is; None if the log only counts them.
    question: int | None = None  # A stand-in for the input, where ids may differ from log to log.
    choices: tuple[str, ...] = ()  # What the letters A, B and so on stand for.


@dataclass(frozen=True, eq=False)
class Log:
    file: File
    votes: list[Vote]
    tool: str
    task: str = ""
    model: str = ""
    notes: list[Note] = field(default_factory=list)
    run: str = ""  # Shared by a run and its retries.
    variant: str = ""  # The task's arguments, or whatever else may give it other examples.
    numbered: bool = False  # The ids may be no more than positions in this run.


def wording(text: Any) -> int:
    """A stand-in for a text that may be too long to keep."""
    return hash(normalise(text))


def details(prefix: str, fields: Any) -> dict[str, Any]:
    """An example's short fields, by which the user may want to group it."""
    items = fields.items() if isinstance(fields, dict) else ()
    return {
        f"{prefix}.{name}": value
        for name, value in items
        if isinstance(value, int | float) or (isinstance(value, str) and len(value) <= 200)
    }


def choose_scorer(found: list[str], wanted: str | None, what: str) -> tuple[str, list[Note]]:
    """The scorer or filter to read: the one that the user named, or else the first."""
    if wanted is not None and wanted not in found:
        raise InputError(f"--scorer (scorer=) is {wanted!r}, but the {what} are {quoted(found)}.")
    if wanted is not None or len(found) == 1:
        return wanted or found[0], []
    message = (
        f"The log has the {what} {quoted(found)}, and the first is read. Name another in "
        "--scorer (scorer=)."
    )
    return found[0], [Note("several_scorers", message)]


def partial_credit(votes: int) -> list[Note]:
    message = f"{counted(votes, 'vote')} with partial credit read as wrong."
    return [Note("partial_credit", message)] if votes else []


def field_at(value: Any, *steps: str | int) -> Any:
    """What is under these keys and positions; None where a log has something else."""
    for step in steps:
        if isinstance(value, list) and isinstance(step, int):
            value = value[step] if step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def number_at(value: Any, *steps: str) -> float | None:
    """As `field_at`, if that is a number."""
    text = normalise(field_at(value, *steps))
    return float(text) if is_number(text) else None
