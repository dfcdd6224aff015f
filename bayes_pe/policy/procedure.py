"""`Procedure`: all that a deployed vote is."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.election import Election, elect
from bayes_pe.answers.matching import Matching
from bayes_pe.answers.rule import Rule
from bayes_pe.policy.boundary import Boundary
from bayes_pe.policy.scores import ScoreScale
from bayes_pe.policy.steps import Step

Order = Literal["given", "random"]


@dataclass(frozen=True)
class Procedure:
    """Who is asked, in what order, until when, and how their answers are compared and counted.

    Attributes
    ----------
    classes : tuple of str
        The pilot's, if it had any. For a soft vote, in the order of its probabilities.
    members : tuple of str or None
        Those who may be asked; for a mix, the families. None if any will do.
    weights, costs, counts : tuple or None
        For each of `members`: what its vote counts for and costs, and a family's number of votes.
    class_weights : tuple of tuple, or None
        By member and class, what multiplies its weight when it gives that answer.
    pilot : tuple of str
        All the pilot's members in its order, by which a table with no names is read.
    newcomer : float or None
        Only in a crowd, whose members come and go: the weight of one that the pilot lacked.
    max_size : int or None
        The most votes that an example gets; None if every member is asked.
    order : {"given", "random"}
        Of asking. A random order is drawn for each example.
    unlike : bool
        Whether the members differ, so that a fixed order would be another vote.
    boundary : Boundary or None
        When to stop before `max_size`. Votes are drawn `batch` at a time.
    seed : int
        Salts the hashes that settle the order and the ties.
    scale : ScoreScale or None
        If the pilot's votes had scores. It has no quantiles if they were of no use.
    steps : tuple of Step
        If answers have a chance. What the last step is not sure of is handed over.
    metered : bool
        Whether the votes' own costs count before `costs`.
    expected : tuple of (name, mean, standard deviation)
        What was forecast of the steps, for a replay.
    """

    rule: Rule = field(default_factory=Rule)
    matching: Matching = field(default_factory=Matching)
    classes: tuple[str, ...] = ()
    members: tuple[str, ...] | None = None
    weights: tuple[float, ...] | None = None
    costs: tuple[float, ...] | None = None
    counts: tuple[int, ...] | None = None
    pilot: tuple[str, ...] = ()
    newcomer: float | None = None
    max_size: int | None = None
    order: Order = "given"
    unlike: bool = False
    boundary: Boundary | None = None
    batch: int = 1
    seed: int = 0
    class_weights: tuple[tuple[float, ...], ...] | None = None
    scale: ScoreScale | None = None
    steps: tuple[Step, ...] = ()
    metered: bool = False
    expected: tuple[tuple[str, float, float], ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "rule", self.rule.with_class(self.classes))

    @property
    def by_class(self) -> bool:
        """Whether the two classes are told apart, so that any other answer is a failed vote."""
        has_columns = self.boundary is not None and self.boundary.layout.cut is not None
        return has_columns or self.rule.threshold is not None

    @property
    def most_votes(self) -> int:
        """On one example; 0 if any number will do."""
        return self.max_size or sum(self.counts or ()) or len(self.members or ())

    @property
    def needs_scores(self) -> bool:
        return self.scale is not None and bool(self.scale.quantiles)

    @property
    def hands_over(self) -> bool:
        return bool(self.steps) and self.steps[-1].cut > 0

    def for_family(self, size: int) -> "Procedure":
        """The vote of any `size` members from one of a mix's families."""
        return replace(self, members=None, counts=None, pilot=(), max_size=size, steps=())

    def code(self, keys: Sequence[str | None]) -> list[int]:
        """A number for each of `Matching.keys`: the classes' positions first, and −1 if failed."""
        own = replace(self.matching, extract=None).keys(self.classes)
        codes = {key: at for at, key in enumerate(own)} | {None: -1}
        if not self.by_class:
            others = dict.fromkeys(key for key in keys if key not in codes)
            codes |= {key: at for at, key in enumerate(others, len(own))}
        return [codes.get(key, -1) for key in keys]

    def weights_of(self, members: NDArray[np.intp], codes: Any) -> NDArray[np.float64] | None:
        """Of votes with these `codes`; None if all count alike. A member of −1 is a newcomer."""
        if self.weights is None:
            return None
        weights = np.array([*self.weights, self.newcomer or 0])[members] / np.mean(self.weights)
        if self.class_weights is None:
            return np.broadcast_to(weights, codes.shape)
        factors = np.pad(self.class_weights, (0, 1), constant_values=1)
        return np.asarray(weights * factors[members, codes.clip(-1, len(self.classes))])

    def elect(self, totals: NDArray[Any], failed: Any = 0) -> Election:
        """From totals as (code, example)."""
        cuts = None if self.rule.threshold is None else self.rule.cuts(self.classes)[:, None]
        return elect(totals, self.rule, cuts, failed)
