"""What a search maximises. Each objective follows one subset per weighting of the examples."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import RIGHT
from bayes_pe.decisions.prune.ballots import Ballots, Count
from bayes_pe.metrics.probability import Brier
from bayes_pe.urn import clip_psi, majority_accuracy

#: Cells that are valued at a time, so that they stay in the processor's cache.
_CACHED_CELLS = 1 << 17
#: The width of the smoothed vote's step, in units of √size votes.
_BLUR = 0.8
#: With this many examples the vote's own score counts as much as its smoothed form.
_EVEN_EXAMPLES = 1000


class Objective:
    """A value for subsets that change one member at a time.

    Parameters
    ----------
    weights : ndarray, (subset, example)
        Each row sums to 1.
    """

    def __init__(self, ballots: Ballots, weights: NDArray[np.float64]) -> None:
        self.ballots, self.weights = ballots, weights.astype(np.float32)
        self.held = np.zeros((len(weights), ballots.n_members), bool)
        self.size = 0

    def change(self, members: NDArray[np.intp], step: int) -> None:
        """Add one member to each subset (`step` 1) or take it out (−1)."""
        self.held[np.arange(len(members)), members] = step > 0
        self.size += step

    def values(self) -> NDArray[np.float64]:
        """The value of each subset with each member added, as (subset, member)."""
        raise NotImplementedError


class MeanAccuracy(Objective):
    """The members' mean score, each on its own."""

    def __init__(self, ballots: Ballots, weights: NDArray[np.float64]) -> None:
        super().__init__(ballots, weights)
        self.accuracy = self.own_scores(weights)

    def own_scores(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each member's score under each weighting, as (subset, member)."""
        return self.ballots.total(RIGHT, weights).clip(0, 1)

    def values(self) -> NDArray[np.float64]:
        so_far = self.accuracy.sum(axis=1, where=self.held, keepdims=True)
        return np.asarray((so_far + self.accuracy) / (self.size + 1))


class UrnAccuracy(MeanAccuracy):
    """The majority accuracy of the urn that has the subset's p and mean Sneath–Sokal ρ."""

    def __init__(self, ballots: Ballots, weights: NDArray[np.float64]) -> None:
        super().__init__(ballots, weights)
        variance = self.accuracy * (1 - self.accuracy)
        self.varies = variance > 1e-5
        self.scale = self.varies / np.sqrt(np.maximum(variance, 1e-5))
        self.standardised = np.zeros(weights.shape, np.float32)

    def change(self, members: NDArray[np.intp], step: int) -> None:
        super().change(members, step)
        at = np.arange(len(members))[:, None], members[:, None]
        right = self.ballots.marks[RIGHT][:, members].T
        self.standardised += step * self.scale[at] * (right - self.accuracy[at])

    def values(self) -> NDArray[np.float64]:
        # The sum of J standardised columns has variance J + J(J − 1)ρ.
        weighted = self.weights * self.standardised
        variance = (weighted * self.standardised).sum(axis=1, dtype=float, keepdims=True)
        variance = variance + 2 * self.scale * self.ballots.total(RIGHT, weighted) + self.varies
        varying = self.varies.sum(axis=1, where=self.held, keepdims=True) + self.varies
        rho = np.clip((variance - varying) / np.maximum(varying * (varying - 1), 1), -1, 1 - 1e-9)
        # An even size scores as the odd size below it, where the new member's ρ would not count.
        p, size = super().values().clip(0, 1), (self.size + 1) | 1
        accuracy = majority_accuracy(size, p, clip_psi(p, rho / (1 - rho), size))
        # Once the urn promises a perfect vote, only p still tells members apart.
        return np.asarray(accuracy + 1e-3 * p)


class VoteScore(Objective):
    """The score of the subset's vote, by the rule itself."""

    def __init__(self, ballots: Ballots, weights: NDArray[np.float64]) -> None:
        super().__init__(ballots, weights)
        self.count = Count(ballots, len(weights))

    def change(self, members: NDArray[np.intp], step: int) -> None:
        super().change(members, step)
        self.count.change(members, step)

    def values(self) -> NDArray[np.float64]:
        return self.count.totals_after(self.value_of, self.weights)

    def value_of(
        self, right: Any, wrong: Any, abstained: Any, rival: Any, tied: Any
    ) -> NDArray[Any]:
        credit = self.ballots.rule.credit(right, wrong, abstained, rival, tied, self.ballots.cut)
        return credit.astype(np.float32)


class SmoothedVoteScore(VoteScore):
    """The vote's score, blended with a smooth function of the right answer's lead.

    The score alone sees only the examples that one vote would flip, so it chases noise. The smooth
    part also values a wider lead or a narrower loss. Its square root keeps some pull on examples
    that are being lost, and its share fades as examples accumulate and the noise falls.
    """

    def __init__(self, ballots: Ballots, weights: NDArray[np.float64]) -> None:
        super().__init__(ballots, weights)
        self._share = smooth_share(self.weights)

    def value_of(
        self, right: Any, wrong: Any, abstained: Any, rival: Any, tied: Any
    ) -> NDArray[Any]:
        rule = self.ballots.rule
        if rule.by_share:
            counted = right + wrong + (abstained if rule.abstain == "wrong" else 0)
            lead = 2 * (right - np.asarray(self.ballots.cut, np.float32) * counted)
        else:
            lead = right - rival
        exact = super().value_of(right, wrong, abstained, rival, tied)
        return smoothed(exact, lead, self.size + 1, self._share)


def smooth_share(weights: NDArray[Any]) -> NDArray[Any]:
    """How much the smooth part counts, for each weighting of the examples."""
    examples = 1 / (weights**2).sum(axis=1, keepdims=True)
    return np.asarray(1 / (1 + np.sqrt(examples / _EVEN_EXAMPLES)))


def smoothed(exact: NDArray[Any], lead: NDArray[Any], size: int, share: Any) -> NDArray[Any]:
    """Credit, blended with a smooth function of a lead in votes."""
    scaled = lead.astype(np.float32) / np.float32(_BLUR * np.sqrt(size))
    smooth = 2 / np.sqrt(1 + np.exp(np.minimum(-scaled, 80)))
    return np.asarray(exact + share * (smooth - exact))


class SoftCount:
    """As `Count`, for a soft vote. `sums` is (class, subset, example)."""

    def __init__(self, ballots: Ballots, subsets: int) -> None:
        assert ballots.soft is not None
        self.soft = ballots.soft
        self.sums = np.zeros((len(self.soft.table), subsets, ballots.n_examples))

    def change(self, members: NDArray[np.intp], step: int) -> None:
        self.sums += step * self.soft.table[:, members]

    def credit(self) -> NDArray[np.float64]:
        """Each example's outcome, which `Scorer.credit` reads."""
        return self.soft.outcome(self.sums)

    def elected(self) -> NDArray[np.float64]:
        return self.soft.elected(self.sums)


class SoftScore(Objective):
    """The score of the subset's soft vote. For AUC it is the Brier score, which adds by example."""

    def __init__(self, ballots: Ballots, weights: NDArray[np.float64]) -> None:
        super().__init__(ballots, weights)
        self.count = SoftCount(ballots, len(weights))
        self.soft, self._table = copy(self.count.soft), self.count.soft.table.astype(np.float32)
        if self.soft.metric.ranks_examples:
            self.soft.metric = Brier()

    def change(self, members: NDArray[np.intp], step: int) -> None:
        super().change(members, step)
        self.count.change(members, step)

    def values(self) -> NDArray[np.float64]:
        sums, result = self.count.sums.astype(np.float32), np.empty(self.held.shape)
        step = max(_CACHED_CELLS // self._table[:, 0].size, 1)
        for subset, weights in enumerate(self.weights):
            for start in range(0, result.shape[1], step):
                after = sums[:, [subset]] + self._table[:, start : start + step]
                result[subset, start : start + step] = self.value_of(after, subset) @ weights
        return result

    def value_of(self, sums: NDArray[Any], subset: int) -> NDArray[Any]:
        outcome = self.soft.outcome(sums)
        return -outcome if self.soft.metric.needs_probabilities else outcome


class SmoothedSoftScore(SoftScore):
    """As `SmoothedVoteScore`, with a step as wide as the members differ. A loss needs none."""

    def __init__(self, ballots: Ballots, weights: NDArray[np.float64]) -> None:
        super().__init__(ballots, weights)
        self._share = smooth_share(self.weights)
        self._spread = np.sqrt(self.soft.lead(self._table).var(axis=0).mean()) + np.float32(1e-6)

    def value_of(self, sums: NDArray[Any], subset: int) -> NDArray[Any]:
        exact = super().value_of(sums, subset)
        if self.soft.metric.needs_probabilities:
            return exact
        lead = self.soft.lead(sums) / self._spread
        return smoothed(exact, lead, self.size + 1, self._share[subset])


class OwnSoftScore(MeanAccuracy):
    """The members' mean score, each by its own probabilities."""

    def own_scores(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return SoftScore(self.ballots, weights).values()
