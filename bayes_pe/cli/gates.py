"""Gates, which let a command fail a pipeline: a claim holds, does not, or takes more to tell.

`Gate` is the statistics, and `Verdict` the outcome in words and as JSON.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil, floor, log10
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from bayes_pe.api.forecast import Check
from bayes_pe.api.stopping import Replay
from bayes_pe.decisions.compare import JointScores
from bayes_pe.decisions.size import lead_over
from bayes_pe.display.page import chance, count, level
from bayes_pe.display.style import score_format, tolerance_text
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.tables import variance_parts
from bayes_pe.forecast.target import Target
from bayes_pe.votes.tally import Tally

GATE_FAILED = 3
GateOutcome = Literal["passed", "failed", "undecided"]
#: The chance of telling, one way or the other, that a larger pilot is planned for.
POWER = 2 / 3
#: The multiples of a pilot that are tried.
_TIMES = np.geomspace(1, 1000, 1001)[1:]
#: More members are asked for too, if examples alone would take this many times as many.
_MEMBERS_PAY = 3


@dataclass(frozen=True)
class Gate:
    """A claim, judged at the size where it is least sure.

    Attributes
    ----------
    probability, prob : float
        That the claim holds; and what is required to pass. It fails at 1 − `prob` or less.
    supported : float
        The strictest floor or rope at which the claim has probability `prob`.
    times : float or None
        If undecided, the multiple of the examples that would tell; None if none would.
    more_members : bool
        Whether that takes as many times the members too.
    """

    size: int
    probability: float
    prob: float
    supported: float
    times: float | None = None
    more_members: bool = False

    @property
    def outcome(self) -> GateOutcome:
        return _outcome(self.probability, self.prob)


def reaches(study: Study, target: Target, sizes: Any, floor: float, prob: float) -> Gate:
    """The claim that the score at each size is better than `floor`."""
    lead = lead_over(study, target, sizes, floor)
    chances = np.mean(lead > 0, axis=0)
    at = int(np.argmin(chances))
    size, probability = int(sizes[at]), float(chances[at])
    supported = floor - target.metric.sign * _bound(-lead, prob)
    if _outcome(probability, prob) != "undecided":
        return Gate(size, probability, prob, supported)
    needed = times_needed(probability, prob, *variance_parts(study, size, target))
    return Gate(size, probability, prob, supported, *needed)


def no_worse(scores: JointScores, name: str, prob: float) -> Gate:
    """The claim that no other ensemble beats this one by more than the rope, at any size."""
    tested, signed = scores.names.index(name), scores.sign * scores.draws
    behind = signed - signed[..., [tested]]
    regret = behind.max(axis=-1)
    at = int(np.argmin(np.mean(regret <= scores.rope, axis=0)))
    size, probability = int(scores.sizes[at, tested]), scores.prob_no_worse(name)
    if _outcome(probability, prob) != "undecided":
        return Gate(size, probability, prob, _bound(regret, prob))
    rival = int(np.argmax(np.mean(behind[:, at] > scores.rope, axis=0)))
    studies = list(scores.studies.values())
    parts = [
        variance_parts(studies[i], scores.sizes[at, i], scores.targets[i]) for i in (tested, rival)
    ]
    # Pairing cancels much of what the examples add, and nothing of the rest.
    _, members, luck = np.sum(parts, axis=0)
    examples = max(behind[:, at, rival].var() - members - luck, 0.0)
    needed = times_needed(probability, prob, examples, members, luck)
    return Gate(size, probability, prob, _bound(regret, prob), *needed)


def times_needed(
    probability: float, prob: float, examples: float, members: float, luck: float
) -> tuple[float | None, bool]:
    """The multiple of a pilot that tells with chance `POWER`, and whether members must grow too.

    The last three arguments are the parts of the variance. The margin is taken to be normal, and
    each part but the luck to fall as one over its number. What the variance loses, the posterior
    mean gains, so that the chance allows for the truth being other than it now seems.
    """
    total = examples + members + luck
    mean = ndtri(probability) * np.sqrt(total)

    def least(left: NDArray[Any]) -> float:
        bar, moves = ndtri(prob) * np.sqrt(left), np.sqrt(np.maximum(total - left, 1e-300))
        tells = ndtr((mean - bar) / moves) + ndtr((-mean - bar) / moves)
        return float(_TIMES[tells >= POWER].min(initial=np.inf))

    alone = least(examples / _TIMES + members + luck)
    both = least((examples + members) / _TIMES + luck)
    if both == np.inf:
        return None, False
    return (alone, False) if alone <= _MEMBERS_PAY * both else (both, True)


def _outcome(probability: float, prob: float) -> GateOutcome:
    if probability >= prob:
        return "passed"
    return "failed" if 1 - probability >= prob else "undecided"


def _bound(shortfall: NDArray[Any], prob: float) -> float:
    """What a shortfall, as (draw, size), is at most with this probability at every size."""
    return float(np.quantile(shortfall, prob, axis=0, method="inverted_cdf").max())


@dataclass(frozen=True)
class Verdict:
    """A gate's outcome, why in words, and the figures behind it."""

    outcome: GateOutcome
    reason: str
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"

    @property
    def text(self) -> str:
        return f"Gate {self.outcome if self.passed else self.outcome.upper()}: {self.reason}"

    def to_dict(self) -> dict[str, Any]:
        return self.figures | {"passed": self.passed, "outcome": self.outcome}


def exit_code(*verdicts: Verdict | None) -> int:
    return GATE_FAILED if any(verdict and not verdict.passed for verdict in verdicts) else 0


def floor_gate(args: argparse.Namespace, study: Study, target: Target) -> Verdict:
    """--floor is judged at the pilot's size by default."""
    sizes, metric = args.sizes or [study.tally.max_votes], target.metric
    gate = reaches(study, target, sizes, args.floor, args.prob)
    subject, bar = f"{metric} at size {gate.size:,}", score_format(metric)(args.floor)
    claims = f"{subject} is better than {bar}", f"{subject} falls short of {bar}"
    # The score must be better than the floor, so this is rounded to the laxer side, and past it.
    lax = gate.supported - metric.sign * 1e-9
    supported = _rounded(lax, 3, floor if metric.sign > 0 else ceil) if lax >= 0 else None
    return _judged(gate, study.tally, *claims, "floor", supported, {"floor": args.floor})


def no_worse_gate(name: str, prob: float, scores: JointScores) -> Verdict:
    gate, rope = no_worse(scores, name, prob), scores.rope
    margin = tolerance_text(scores.targets[0].metric, rope)
    others = [other for other in scores.names if other != name]
    rival = repr(others[0]) if len(others) == 1 else "the best of the others"
    subject = f"{name!r} at size {gate.size:,}"
    claims = (
        f"{subject} is at most {margin} behind {rival}",
        f"{subject} is worse than {rival} by more than {margin}",
    )
    supported, tally = _rounded(gate.supported, 2, ceil), scores.studies[name].tally
    return _judged(gate, tally, *claims, "rope", supported, {"no_worse": name, "rope": rope})


def check_gate(check: Check) -> Verdict:
    if check.passed:
        return Verdict("passed", "the forecast passed its check.")
    if any(note.kind == "convergence" for note in check.notes):
        reason = "the check cannot tell, as the sampler did not converge. Try another --engine."
        return Verdict("undecided", reason)
    return Verdict("failed", "the forecast failed its check.")


def drift_gate(replay: Replay, size: int) -> Verdict:
    """`size` is the most votes that the rule takes."""
    examples = len(replay.used)
    if replay.drifted is None:
        reason = (
            f"too few votes to tell whether the rule has drifted: {replay.ran_out:,} of "
            f"{examples:,} examples ran out. Up to {size:,} votes on each would tell."
        )
        return Verdict("undecided", reason, {"votes_needed": size})
    if replay.drifted:
        reason = f"the log has drifted from the forecast ({', '.join(replay.drifted)})."
        return Verdict("failed", reason, {"votes_needed": None})
    reason = f"no drift shows in {count(examples, 'example')}."
    return Verdict("passed", reason, {"votes_needed": None})


def _judged(
    gate: Gate,
    tally: Tally,
    claim: str,
    denial: str,
    flag: str,
    supported: float | None,
    settings: dict[str, Any],
) -> Verdict:
    """A failure states what is so, and never the claim that is not."""
    examples = members = None
    if gate.times is not None:
        examples = int(_rounded(gate.times * tally.n_examples, 2, ceil))
        members = ceil(gate.times * tally.n_members) if gate.more_members else None
    odds, required = chance(gate.probability), level(gate.prob)
    if gate.outcome == "passed":
        reason = f"{claim}, with probability {odds}; {required} is required."
    elif gate.outcome == "failed":
        reason = f"{denial}, with probability {chance(1 - gate.probability)}."
    else:
        odds = f"just under {odds}" if odds == required else odds
        reason = (
            f"too few examples to tell whether {claim}. The probability is {odds}, and {required} "
            f"is required. {_remedy(tally, examples, members)}"
        )
        if supported is not None:
            reason += f" The examples at hand can support --{flag} {supported:g}."
    figures = {
        "size": gate.size,
        "prob": gate.prob,
        "probability": gate.probability,
        "examples_needed": examples,
        "members_needed": members,
        f"supported_{flag}": supported,
    }
    return Verdict(gate.outcome, reason, settings | figures)


def _remedy(tally: Tally, examples: int | None, members: int | None) -> str:
    if examples is None:
        return "More are unlikely to tell, as the luck of one ensemble or test set would remain."
    needed, had = f"{examples:,} examples", f"{tally.n_examples:,}"
    if members is not None:
        needed = f"{needed} × {members:,} members"
        had = f"a pilot of {had} × {tally.n_members:,}"
    return f"Going from {had} to about {needed} has a {POWER:.0%} chance of telling."


def _rounded(value: float, digits: int, way: Callable[[float], int]) -> float:
    """To so many significant digits, up or down."""
    if value == 0:
        return 0.0
    places = digits - 1 - floor(log10(value))
    return round(way(value * 10**places) / 10**places, places)
