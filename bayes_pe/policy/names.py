"""Finding a procedure's members among columns, estimators or functions, by name."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.labels import counted, quoted
from bayes_pe.errors import InputError
from bayes_pe.notes import Note, warn
from bayes_pe.policy.procedure import Procedure

_SHOWN = 12
_NOT_A_VOTER = re.compile(r"(.*_)?id|index|question|prompt|truth|gold|label|target|y_true", re.I)


class Voters(NamedTuple):
    """Those who vote: their `columns` in what was given, and their places in `Procedure.members`.

    A place of −1 is a voter that the procedure does not name.
    """

    columns: NDArray[np.intp]
    members: NDArray[np.intp]

    @classmethod
    def of_any(cls, columns: Sequence[int]) -> "Voters":
        return cls(np.array(columns, np.intp), np.full(len(columns), -1))


def are_places(names: Sequence[str]) -> bool:
    """Whether these only number the columns, as NumPy and a file with no header do."""
    counting = all(name == str(at) for at, name in enumerate(names))
    return counting or all(re.fullmatch(r"column\d+", name) for name in names)


def stem(name: str) -> str:
    """What the members of a series, such as tree_1 and tree_2, have in common."""
    return re.sub(r"[\d\W_]+", "", name)


def find_voters(
    procedure: Procedure, names: Sequence[str] | None, width: int, what: str, noun: str = "column"
) -> Voters:
    """Match the `width` voters in the argument `what`, each a `noun`. They may have no `names`."""
    pilot, members = procedure.pilot, procedure.members
    if names is not None and are_places(names) and not set(pilot) <= set(names):
        # A crowd's workers may well be numbered from 0, and only some of them turn up.
        in_crowd = procedure.newcomer is not None and width != len(pilot)
        names = names if in_crowd else None
    if members is None and procedure.max_size is None:
        # Everyone votes. In the order of their names, a tie does not depend on the columns'.
        return Voters.of_any(range(width) if names is None else np.argsort(names).tolist())
    if members is None or (names is None and procedure.max_size is not None):
        return Voters.of_any(range(width) if names is None else _voters(names, pilot))
    if names is not None and are_places(pilot) and set(names).isdisjoint(pilot):
        names = None
    if names is None:
        if width not in (len(pilot), len(members)):
            raise InputError(
                f"{what} has {counted(width, noun)} with no names, and the pilot had "
                f"{counted(len(pilot), 'member')}: {quoted(pilot, _SHOWN)}. Name each, or give "
                "them all in that order."
            )
        names = pilot if width == len(pilot) else members
    return _by_name(procedure, members, names, what, noun)


def _voters(names: Sequence[str], pilot: Sequence[str]) -> Sequence[int]:
    """Those that carry on the pilot's series of names, or else all but an id or a truth."""
    stems = set(map(stem, pilot))
    series = [at for at, name in enumerate(names) if {stem(name)} == stems]
    return series or [at for at, name in enumerate(names) if not _NOT_A_VOTER.fullmatch(name)]


def _by_name(
    procedure: Procedure, members: Sequence[str], names: Sequence[str], what: str, noun: str
) -> Voters:
    column = {name: at for at, name in enumerate(names)}
    voters = [(column[name], place) for place, name in enumerate(members) if name in column]
    if not voters or (len(voters) < len(members) and procedure.newcomer is None):
        lacking = [name for name in members if name not in column]
        raise InputError(
            f"{what} has no {noun} for member {quoted(lacking)}. It has {quoted(names, _SHOWN)}, "
            f"and the pilot had {quoted(procedure.pilot, _SHOWN)}. Members are matched by name: "
            "give one under each of the pilot's names."
        )
    known = set(procedure.pilot)
    if procedure.newcomer and (new := [name for name in names if name not in known]):
        message = (
            f"The weights do not know {quoted(new)}, so each votes with the median weight. Leave "
            "out any column that is not a member."
        )
        warn([Note("new_members", message, "member")])
        voters += [(column[name], -1) for name in new]
    return Voters(*np.array(voters, np.intp).T)
