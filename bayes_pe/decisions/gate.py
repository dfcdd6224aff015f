"""Whether a claim holds, does not, or takes more examples to tell."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from bayes_pe.decisions.compare import Contestants
from bayes_pe.decisions.size import lead_over
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.tables import variance_parts
from bayes_pe.forecast.target import Target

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


def no_worse(field: Contestants, name: str, prob: float) -> Gate:
    """The claim that no other ensemble beats this one by more than the rope, at any size."""
    own, signed = field.names.index(name), field.sign * field.draws
    behind = signed - signed[..., [own]]
    regret = behind.max(axis=-1)
    at = int(np.argmin(np.mean(regret <= field.rope, axis=0)))
    size, probability = int(field.sizes[at, own]), field.prob_no_worse(name)
    if _outcome(probability, prob) != "undecided":
        return Gate(size, probability, prob, _bound(regret, prob))
    rival = int(np.argmax(np.mean(behind[:, at] > field.rope, axis=0)))
    studies = list(field.studies.values())
    parts = [variance_parts(studies[i], field.sizes[at, i], field.targets[i]) for i in (own, rival)]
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
