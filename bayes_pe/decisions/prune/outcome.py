"""The answer to a pruning question, and what the user should know before acting on it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayes_pe.answers.codes import ABSENT
from bayes_pe.answers.probabilities import notes_for
from bayes_pe.decisions.prune.candidates import Candidate, SubsetScorer
from bayes_pe.decisions.prune.problem import Problem
from bayes_pe.decisions.prune.selection import Selection
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.scoring.choosing import metric_notes

#: Why a candidate is the one to keep; "saved" is an earlier release's choice.
Reason = Literal["budget", "sure", "likeliest", "saved"]
#: The methods that the chosen one is shown against, unless the user names subsets of their own.
YARDSTICKS = ("best", "pe")


@dataclass(frozen=True, eq=False)
class Pruning:
    """The candidates, and the one to keep. Build one with `solve`.

    Attributes
    ----------
    path : tuple of Candidate
        The method's choice at each size.
    baseline : float or None
        The best score of a constant prediction, where the classes are known.
    near_best : mapping of Candidate to float
        The chance of being within the tolerance of the best, for those that the advice rests on.
    """

    problem: Problem
    path: tuple[Candidate, ...]
    named: tuple[Candidate, ...]
    full: Candidate
    recommended: Candidate
    baseline: float | None
    notes: tuple[Note, ...]
    near_best: Mapping[Candidate, float]
    reason: Reason

    @cached_property
    def yardsticks(self) -> tuple[Candidate, ...]:
        """Other methods' choices, searched on first use: the advice does not rest on them."""
        return self._yardsticks(self.problem.sizes)

    @cached_property
    def finalists(self) -> tuple[Candidate, ...]:
        """Each method's choice at the size that is nearest to the recommended one."""
        near = min(self.path, key=lambda c: abs(c.size - self.recommended.size))
        if not near.selected:
            return ()
        others = vars(self).get("yardsticks") or self._yardsticks((near.size,))
        return (near, *(c for c in others if c.size == near.size))

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        return (*self.path, *self.yardsticks, *self.named, self.full)

    def find(self, which: Any = None, method: Any = None) -> Candidate:
        """The candidate of a size or a name; by default the recommended one."""
        if isinstance(which, Candidate):
            return which
        if which is None and method is None:
            return self.recommended
        path = self.path
        if method is not None and method != self.problem.method:
            path = tuple(c for c in self.yardsticks if c.name == method)
            if not path:
                raise InputError.of(
                    "method", f"{method!r} was not run. Pass it to prune as method=."
                )
        known: dict[Any, Candidate] = {c.size: c for c in (self.full, *path)}
        known.update({c.name: c for c in (*self.named, self.full)})
        if isinstance(which, bool) or not isinstance(which, Integral | str) or which not in known:
            raise InputError.of(
                "size",
                f"must be one of those scored: {', '.join(map(repr, known))}; got {which!r}. "
                "For another size, pass it to prune in sizes=.",
            )
        return known[which]

    def summary(self, ci_prob: float) -> pd.DataFrame:
        index = pd.Index([c.size for c in self.path], name="size")
        return pd.DataFrame([c.row(ci_prob) for c in self.path], index=index)

    def table(self, ci_prob: float) -> pd.DataFrame:
        rows = [self._described(candidate, ci_prob) for candidate in self.candidates]
        return pd.DataFrame(rows).set_index(["candidate", "size"])

    def to_dict(self, ci_prob: float) -> dict[str, Any]:
        problem = self.problem

        def entry(candidate: Candidate) -> dict[str, Any]:
            row = self._described(candidate, ci_prob).items()
            known = {key: None if value != value else value for key, value in row}
            return {**known, "members": list(candidate.members), "names": candidate.names}

        return {
            "examples": len(problem.votes),
            "members": problem.votes.n_members,
            "method": problem.method,
            "metric": problem.metric.spec,
            "rule": problem.rule.to_dict(),
            "ci_prob": ci_prob,
            "within": problem.within,
            "prob": problem.prob,
            "budget": problem.budget,
            "seed": problem.seed,
            "baseline": self.baseline,
            "reason": self.reason,
            "full": entry(self.full),
            "recommended": entry(self.recommended),
            "summary": [entry(candidate) for candidate in self.path],
            "candidates": [entry(candidate) for candidate in self.candidates],
            "warnings": [note.to_dict() for note in self.notes],
        }

    def _described(self, candidate: Candidate, ci_prob: float) -> dict[str, Any]:
        p, rho = candidate.diversity
        row = {"candidate": candidate.name, "size": candidate.size, "p": p, "rho": rho}
        row |= candidate.row(ci_prob) | {"selected": candidate.selected}
        row["prob_near_best"] = self.near_best.get(candidate, np.nan)
        return row | candidate.urn.row(ci_prob)

    def _yardsticks(self, sizes: tuple[int, ...]) -> tuple[Candidate, ...]:
        if self.named:
            return ()
        subsets = SubsetScorer(replace(self.problem, sizes=sizes))
        return tuple(c for m in YARDSTICKS if m != self.problem.method for c in subsets.path(m))


def solve(problem: Problem, tick: Callable[[], object] = lambda: None) -> Pruning:
    """Search, score and recommend. `tick` is called as each size is finished."""
    subsets = SubsetScorer(problem)
    return decide(subsets, subsets.path(problem.method, tick))


def decide(subsets: SubsetScorer, path: Sequence[Candidate]) -> Pruning:
    problem, classes = subsets.problem, subsets.problem.votes.classes
    named, full = tuple(map(subsets.named, problem.subsets)), subsets.full()
    selection = Selection(subsets, (full, *named, *path))
    kept = selection.kept()
    if problem.pooled and kept.selected and sum(c.selected for c in path) > 1:
        winner, kept = kept, subsets.lowered(kept, selection.bias())
        path = [kept if c is winner else c for c in path]
    near_best = dict(zip((full, *named, *path), selection.near_best.tolist(), strict=True))
    reason = reason_for(problem, near_best[kept])
    baseline = problem.metric.baseline(classes, subsets.scorer.class_shares) if classes else None
    notes = [*notes_for(problem.rule, problem.votes.notes), *problem.notes, *data_notes(subsets)]
    notes += choice_notes(problem, path, kept, reason, baseline)
    return Pruning(
        problem, tuple(path), named, full, kept, baseline, tuple(notes), near_best, reason
    )


def reason_for(problem: Problem, near_best: float) -> Reason:
    """Why a candidate with this chance of being near the best is the one to keep."""
    if problem.budget is not None:
        return "budget"
    return "sure" if near_best >= problem.prob else "likeliest"


def data_notes(subsets: SubsetScorer) -> list[Note]:
    """What limits any subset that is chosen on these votes."""
    notes = metric_notes(subsets.problem.votes, subsets.scorer)
    if ABSENT in subsets.ballots.marks:
        absent = subsets.ballots.marks[ABSENT].mean()
        message = (
            f"{absent:.1%} of the votes are absent. The figures assume "
            "that each member is absent as often on new examples, and an example with no vote is "
            "wrong. If the kept members will always vote, prune on examples that all of them saw."
        )
        notes.append(Note("absent_members", message, "decision"))
    return notes


def choice_notes(
    problem: Problem,
    path: Sequence[Candidate],
    kept: Candidate,
    reason: Reason,
    baseline: float | None,
) -> list[Note]:
    """Where the choice is unsure, or does no better than chance or than not voting at all."""
    notes = []
    if reason == "likeliest":
        message = (
            f"No candidate is {100 * problem.prob:g}% sure to be within the tolerance of the best, "
            "so the recommended one is only the likeliest. Label more examples, or widen within=."
        )
        notes.append(Note("no_sure_candidate", message, "decision"))
    chosen = [c for c in path if c.selected]
    idle = [c for c in chosen if c.prob_beats_random < problem.prob]
    if idle:
        sizes = ", ".join(str(c.size) for c in idle)
        message = (
            f"Selection does not clearly beat a random subset at size{'s' * (len(idle) > 1)} "
            f"{sizes}: the chance that it does is under {100 * problem.prob:g}%. Any members may "
            "do as well there."
        )
        if any(c.prob_beats_random > 1 - problem.prob for c in idle):
            message += " More examples would tell."
        matters = kept in idle or len(idle) == len(chosen)
        notes.append(Note("no_better_than_random", message, "decision" if matters else "info"))
    metric = problem.metric
    beaten = baseline is not None and metric.sign * (kept.estimate.mean - baseline) <= 1e-12
    if beaten and not metric.ignores_other_classes:
        message = (
            f"The recommended members' {metric} is no better than that of a constant "
            "prediction. Check the members, or try another metric or threshold."
        )
        notes.append(Note("no_better_than_constant", message, "decision"))
    return notes
