"""The error that bad input raises, and users' text made safe to show beside it."""

from typing import Self


class InputError(ValueError):
    """A file, table or argument cannot be used. The message names it, and the way out.

    Attributes
    ----------
    argument : str or None
        The argument at fault, if there is one. The message then starts with its name, and writes
        any other as ``name=``.
    """

    argument: str | None = None

    @classmethod
    def of(cls, argument: str, problem: str) -> Self:
        error = cls(f"{argument} {problem}")
        error.argument = argument
        return error


def printable(text: str) -> str:
    """Labels and file names may hold line breaks or terminal escapes; show them as escapes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
