"""Coded warnings, shared by the library, the command and the report."""

import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bayes_pe.pickling import Stored


class BayesPEWarning(UserWarning):
    """Base of every warning raised here. Its ``note`` has the code."""

    note: "Note"


class InputWarning(BayesPEWarning):
    """Part of the input was left out, or may not mean what it seems to."""


class MemberWarning(BayesPEWarning):
    """The members are not independent draws from one procedure."""


class MisfitWarning(BayesPEWarning):
    """The model does not describe the votes."""


class ConvergenceWarning(BayesPEWarning):
    """The engine's draws may not represent the posterior."""


class DecisionWarning(BayesPEWarning):
    """A forecast or a decision rests on less than it seems to."""


CATEGORIES = {
    "input": InputWarning,
    "member": MemberWarning,
    "misfit": MisfitWarning,
    "convergence": ConvergenceWarning,
    "decision": DecisionWarning,
}
#: The codes that say that the members were not all made the same way.
UNLIKE_MEMBERS = ("unlike_members", "mixed_members", "boosted_members", "weighted_members")


@dataclass(frozen=True)
class Note(Stored):
    """A warning as data.

    Attributes
    ----------
    code : str
        Stable name for scripts, such as ``"duplicate_members"``.
    message : str
        What was found and what to do about it.
    kind : str
        A key of `CATEGORIES`, or ``"info"`` for a note that is listed but never raised.
    """

    code: str
    message: str
    kind: str = "input"

    def to_dict(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message, "kind": self.kind}


def warn(notes: Iterable[Note]) -> None:
    """Raise each note as a warning of its own class, at the first caller outside the package."""
    package = str(Path(__file__).parent)
    level, frame = 1, sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    for note in notes:
        if note.kind in CATEGORIES:
            warning = CATEGORIES[note.kind](note.message)
            warning.note = note
            warnings.warn(warning, stacklevel=level)
