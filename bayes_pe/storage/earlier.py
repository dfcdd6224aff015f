"""Tallies as earlier releases held them, made into today's."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import GIVEN, TOKENS
from bayes_pe.answers.keyed import distinct, stack, sum_by
from bayes_pe.votes.tally import Patterns, Tally, cell_scores


class _Part(NamedTuple):
    """Some of a cell's examples, with their votes for each answer, largest first."""

    cell: int
    abstained: int
    right: list[int]
    wrong: list[int]
    mass: NDArray[np.float64]

    @property
    def votes(self) -> tuple[int, ...]:
        return self.abstained, *sorted(filter(None, self.right + self.wrong))


def with_others(tally: Tally, others: Tally) -> Tally:
    """Today's tally of examples that have several right answers.

    The second release took the one with the most votes for the truth, and kept a tally of `others`,
    with one more example for each further one. Such an example has the same counts as the one that
    it belongs to, and so finds it, or one that is voted alike.
    """
    alike = defaultdict(list)
    for part in _parts(tally):
        alike[part.votes].append(part)
    for other in _parts(others):
        _credit(alike[other.votes], other.right[0], other.mass)
    return _tally_of(tally, [part for parts in alike.values() for part in parts])


def _parts(tally: Tally) -> list[_Part]:
    rows = zip(tally.patterns.keys.tolist(), tally.patterns.mass, strict=True)
    return [
        _Part(cell, abstained, [int(tally.k[cell])], wrong, mass)
        for (cell, abstained, *wrong), mass in rows
    ]


def _credit(parts: list[_Part], votes: int, mass: NDArray[Any]) -> None:
    """Make an answer with this many votes right, on this mass of examples."""
    while mass[0] > 0:
        able = [at for at, own in enumerate(parts) if votes in own.wrong and votes <= own.right[0]]
        part = parts.pop(min(able, key=lambda at: len(parts[at].right)))
        moved = part.mass
        if mass[0] < part.mass[0]:
            in_proportion = part.mass * mass[0] / part.mass[0]
            moved = mass if np.all((mass > 0) & (mass < part.mass)) else in_proportion
            parts.append(part._replace(mass=part.mass - moved))
        wrong = [*part.wrong, 0]
        wrong.remove(votes)
        parts.append(
            part._replace(right=sorted([*part.right, votes])[::-1], wrong=wrong, mass=moved)
        )
        mass = np.array([np.round(mass[0] - moved[0]), *(mass - moved)[1:]])


def _tally_of(old: Tally, parts: list[_Part]) -> Tally:
    """What members and clusters gain is not known, so they gain alike."""
    was, mass = np.array([part.cell for part in parts]), np.array([part.mass for part in parts])
    mass[:, 0] = mass[:, 0].round()
    right = stack([np.array([part.right]) for part in parts])
    cells, cell = distinct(np.column_stack([old.cells[was, :2], right.sum(axis=1)]))
    keys = np.column_stack([cell, [[part.abstained, *part.wrong] for part in parts]])
    patterns = Patterns.of(keys, right[:, 1:], lambda place, size: sum_by(place, mass, size))[0]
    new = replace(old, cells=cells, mass=sum_by(cell, mass, len(cells)), patterns=patterns)

    before, after = (np.average(cell_scores(t.n, t.k), 0, t.weight) for t in (old, new))
    members, clusters, gain = old.members, old.clusters, after - before
    if members is not None:
        residuals = sum_by(cell, members.residuals[was], len(cells), mass[:, 1] / old.weight[was])
        hits = np.minimum(members.right + gain[0] * members.asked, members.asked)
        members = replace(members, residuals=residuals, right=hits)
    if clusters is not None:
        clusters = replace(clusters, sums=clusters.sums + clusters.sums[:, :1] * np.append(0, gain))
    notes = tuple(note for note in old.notes if note.code != "several_right")
    return replace(new, members=members, clusters=clusters, notes=notes)


def unit_in(source: str) -> str:
    """Only the line on what was read said what the costs were counted in."""
    tokens = re.search(r"; costs from (the numbers in|[^;]*token)", source, re.IGNORECASE)
    return TOKENS if tokens else GIVEN
