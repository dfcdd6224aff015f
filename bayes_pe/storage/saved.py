"""`Saved`: a result as plain values, which is what a netCDF file and a pickle both hold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from bayes_pe.engines.sample import Sample
from bayes_pe.notes import Note


@dataclass(frozen=True, eq=False)
class Saved:
    """Arrays by name, and a `record` of JSON values.

    Attributes
    ----------
    sample : Sample or None
        The engine's draws, if the result has any.
    earlier : dict of Dataset
        The draws of a fit that had to be made again, by the name of their group.
    """

    arrays: dict[str, NDArray[Any]]
    record: dict[str, Any]
    sample: Sample | None = None
    earlier: dict[str, Any] = field(default_factory=dict)


def prefixed(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {prefix + name: values for name, values in arrays.items()}


def under(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(prefix): v for name, v in arrays.items() if name.startswith(prefix)}


def pack_notes(notes: Iterable[Note]) -> list[dict[str, str]]:
    return [note.to_dict() for note in notes]


def unpack_notes(saved: Iterable[Mapping[str, str]]) -> tuple[Note, ...]:
    return tuple(Note(**note) for note in saved)
