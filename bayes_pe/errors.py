"""The error that bad input raises."""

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
