"""Why a candidate is the one to keep, and what the user should know before doing so."""

from collections.abc import Sequence
from typing import Literal

from bayes_pe.answers.codes import ABSENT
from bayes_pe.decisions.prune.candidates import Candidate, Judge
from bayes_pe.decisions.prune.problem import Problem
from bayes_pe.notes import Note
from bayes_pe.scoring.choosing import metric_notes

#: Why a candidate is the one to keep; "saved" is an earlier release's choice.
Reason = Literal["budget", "sure", "likeliest", "saved"]


def reason_for(problem: Problem, near_best: float) -> Reason:
    """Why a candidate with this chance of being near the best is the one to keep."""
    if problem.budget is not None:
        return "budget"
    return "sure" if near_best >= problem.prob else "likeliest"


def data_notes(judge: Judge) -> list[Note]:
    """What limits any subset that is chosen on these votes."""
    notes = metric_notes(judge.problem.votes, judge.scorer)
    if ABSENT in judge.ballots.marks:
        message = (
            f"{judge.ballots.marks[ABSENT].mean():.1%} of the votes are absent. The figures assume "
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
            "so the recommended one is only the likeliest. Label more examples, or widen within."
        )
        notes.append(Note("no_sure_candidate", message, "decision"))
    chosen = [c for c in path if c.selected]
    idle = [c for c in chosen if c.prob_beats_random < problem.prob]
    if idle:
        sizes = ", ".join(str(c.size) for c in idle)
        message = (
            f"Selection does not clearly beat a random subset at size{'s' * (len(idle) > 1)} "
            f"{sizes}: the chance that it does is under {100 * problem.prob:g}%. Any members may "
            "do as well there; more examples would tell."
        )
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
