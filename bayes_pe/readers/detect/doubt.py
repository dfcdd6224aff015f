"""A reading that has not earned its place, and where to look for a better one."""

from collections.abc import Sequence
from typing import Any, Literal

from bayes_pe.readers.columns.table import LocatedError

#: Keywords of `read_votes`, to add to those that were given.
Way = dict[str, Any]
#: What may have been misread: a role, what cells hold, how texts compare, or what -1 means.
Topic = Literal["truth", "votes", "ids", "cells", "text", "labels"]


class Doubt(LocatedError):
    """Gives a reason and no advice. `sources.ask` tries the `ways`, and others for each topic."""

    def __init__(self, reason: str, *ways: Way, about: Sequence[Topic] = ()) -> None:
        super().__init__(reason)
        self.ways = ways
        self.about = about


class NoTruthError(Doubt):
    """The votes are answers, and nothing says which are right."""
