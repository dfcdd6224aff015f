"""Errors that name their file, and doubts about how a source is to be read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from bayes_pe.errors import InputError

#: Keywords of `read_votes`, to add to those that were given, that may settle a doubt.
Fix = dict[str, Any]
#: What may have been misread: a role, what cells hold, how texts compare, or what -1 means.
Topic = Literal["truth", "votes", "ids", "cells", "text", "labels"]
ANYTHING: tuple[Topic, ...] = ("cells", "truth", "votes", "text")


class LocatedError(InputError):
    """An `InputError` whose message already names its file."""


@contextmanager
def naming(origin: str) -> Iterator[None]:
    """Put a file's name in front of the message of any `InputError`."""
    try:
        yield
    except LocatedError:
        raise
    except InputError as error:
        raise LocatedError(f"{origin}: {error}") from error.__cause__


class Doubt(LocatedError):
    """Gives a reason and no advice. `sources.ask` tries the `fixes`, and others for each topic."""

    def __init__(self, reason: str, *fixes: Fix, about: Sequence[Topic] = ()) -> None:
        super().__init__(reason)
        self.fixes = fixes
        self.about = about


class NoTruthError(Doubt):
    """The votes are answers, and nothing says which are right."""
