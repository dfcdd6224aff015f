"""The sizes that a decision considers, their scores, and notes on sizes past the pilot's."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.rule import Rule
from bayes_pe.arguments import check_amount, check_whole
from bayes_pe.errors import InputError
from bayes_pe.forecast.checks.members import are_unlike
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.limits import MAX_SIZE
from bayes_pe.notes import Note
from bayes_pe.policy import from_pilot
from bayes_pe.policy.procedure import Procedure
from bayes_pe.votes.tally import Tally

#: The largest size of fresh members that is considered, unless the pilot is larger.
LARGEST = 1001


class ScoreBySize:
    """Draws of a score at any size, signed so that more is better, each worked out once."""

    def __init__(self, study: Study, target: Target, max_size: int, own_noise: bool = True) -> None:
        self._study, self._target, self._luck = study, target, own_noise
        self._known: dict[int, NDArray[Any]] = {}
        rule = target.rule
        # With two answers and split ties, an even vote scores the same as one vote fewer.
        even = rule.ties == "split" and not rule.threshold and rule.cut == 0.5 and not rule.soft
        self.step = 2 if study.tally.two_sided and even else 1
        self.grid = np.unique(self.usable(np.geomspace(1, max_size, 10 + 6 * len(f"{max_size}"))))

    def usable(self, sizes: Any) -> NDArray[np.int64]:
        sizes = np.round(sizes).astype(np.int64)
        return np.asarray(sizes - (sizes - 1) % self.step)

    def __call__(self, sizes: Any) -> NDArray[np.float64]:
        new = sorted({int(size) for size in sizes} - self._known.keys())
        if new:
            draws = self._study.draws(new, self._target, self._luck) * self._target.metric.sign
            self._known.update(zip(new, draws.T, strict=True))
        return np.column_stack([self._known[int(size)] for size in sizes])

    def first(self, holds: Callable[[Any], NDArray[np.bool_]]) -> int | None:
        """The smallest size that passes a test: found on the grid, then by halving."""
        passing = np.flatnonzero(holds(self.grid))
        if not passing.size:
            return None
        low, high = self.grid[max(passing[0] - 1, 0)], self.grid[passing[0]]
        while high - low > self.step:
            middle = self.usable((low + high) / 2)
            middle = max(middle, low + self.step)
            low, high = (low, middle) if holds([middle])[0] else (middle, high)
        return int(high)

    def highest(self, cost: float = 0.0) -> int:
        """The size with the highest mean less `cost` a member; the smaller of two that tie."""
        sizes = self.grid
        while True:
            best = int(np.argmax((self(sizes).mean(axis=0) - cost * sizes).round(12)))
            low, high = sizes[max(best - 1, 0)], sizes[min(best + 1, len(sizes) - 1)]
            if high - low <= 2 * self.step:
                return int(sizes[best])
            sizes = np.unique([sizes[best], *self.usable(np.linspace(low, high, 7))])


def largest_size(
    study: Study, target: Target, max_size: Any, budget: Any, cost: float | None
) -> int:
    """The largest size to consider."""
    at_hand = study.predictor(target).largest
    largest = at_hand or max(LARGEST, study.tally.max_votes)
    if max_size is not None:
        largest = check_whole(max_size, "max_size", most=MAX_SIZE)
    if budget is None:
        return largest
    if cost is None:
        raise InputError.of(
            "budget", "needs the cost of a member, or votes that carry their costs."
        )
    affordable = min(check_amount(budget, "budget") / max(cost, 1e-300) * (1 + 1e-12), MAX_SIZE)
    if affordable < 1:
        raise InputError.of(
            "budget", f"of {budget:,.10g} buys no member at {cost:.4g} each. Raise it."
        )
    unlimited = max_size is None and at_hand is None and cost > 0
    return int(affordable if unlimited else min(affordable, largest))


def procedure_of(study: Study, rule: Rule, size: int) -> Procedure:
    """The vote of so many members like the pilot's."""
    unlike = are_unlike(study.tally, study.notes)
    procedure = from_pilot.of_size(study.tally, rule, size, unlike, study.recipe.seed)
    return procedure if study.votes is None else from_pilot.with_class_axis(procedure, study.votes)


def is_crowd(tally: Tally) -> bool:
    """Whether named members each vote on few of the examples, and are not a forest's out of bag."""
    sparse = 2 * tally.usual_votes < tally.n_members
    return tally.members is not None and sparse and not tally.independent


def beyond_notes(tally: Tally, size: int) -> list[Note]:
    """Say when a size takes more members than exist. A crowd's cannot simply be made."""
    if tally.members is None or size <= tally.n_members:
        return []
    message = (
        f"{size:,} votes on an example take {size - tally.n_members:,} more members than the "
        f"{tally.n_members:,} that these votes have, and the new ones must be like them. For those "
        f"that exist, ask for a size of at most {tally.n_members:,}."
    )
    return [Note("beyond_members", message, "decision" if is_crowd(tally) else "info")]


def beyond_pilots(tallies: Mapping[str, Tally], sizes: Iterable[int]) -> list[Note]:
    """`beyond_notes` for a size of each pilot."""
    cases = zip(tallies.items(), sizes, strict=True)
    return with_owners({name: beyond_notes(tally, size) for (name, tally), size in cases})


def with_owners(notes: Mapping[str, Iterable[Note]]) -> list[Note]:
    """Each note once, after the names of the ensembles that it applies to."""
    owners: dict[Note, list[str]] = {}
    for name, of_one in notes.items():
        for note in of_one:
            owners.setdefault(note, []).append(name)
    return [Note(n.code, f"{', '.join(who)}: {n.message}", n.kind) for n, who in owners.items()]
