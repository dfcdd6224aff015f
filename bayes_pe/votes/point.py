"""The paper's plug-in estimate: one p and one ψ, with no interval."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import blocks
from bayes_pe.arguments import check_choice, check_sizes
from bayes_pe.errors import InputError
from bayes_pe.pickling import Stored
from bayes_pe.urn import clip_psi, diversity, majority_accuracy
from bayes_pe.votes.columns import no_truth
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

#: A mean correlation above this differs from 1 only by rounding error.
_IDENTICAL = 1 - 1e-11


@dataclass(frozen=True)
class PointEstimate(Stored):
    """The urn's two parameters, read off the votes by `point_estimate`.

    Attributes
    ----------
    p : float
        Mean member accuracy.
    rho : float
        The measure's mean over pairs of members.
    psi : float
        rho/(1 − rho), raised to its lower bound at the pilot's size; infinite when rho is 1.
    measure : str
        The measure's name; ``"moments"`` when counts stood in for Sneath–Sokal's pairs.

    Examples
    --------
    >>> PointEstimate(p=0.7, rho=0.2, psi=0.25, measure="sneath_sokal").accuracy([1, 5]).round(3)
    array([0.7  , 0.765])
    """

    p: float
    rho: float
    psi: float
    measure: str

    def accuracy(self, sizes: Any) -> Any:
        """The chance that more than half of fresh members are right; a tie counts half.

        Parameters
        ----------
        sizes : int or sequence of int
            Ensemble sizes. A negative ψ is raised to the lower bound at each.

        Returns
        -------
        float, or ndarray for a sequence of sizes
        """
        n = check_sizes(sizes)
        accuracy = majority_accuracy(n, self.p, clip_psi(self.p, self.psi, n))
        return accuracy if np.ndim(sizes) else float(accuracy[0])

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON values. JSON has no infinity, so an infinite ψ is None."""
        psi = self.psi if np.isfinite(self.psi) else None
        return {"p": self.p, "rho": self.rho, "psi": psi, "measure": self.measure}


def point_estimate(votes: Votes | Tally, measure: str = "sneath_sokal") -> PointEstimate:
    """Estimate p and ψ as Lim and Durrant do: ψ = r/(1 − r), with r a mean over pairs of members.

    Parameters
    ----------
    votes : Votes or Tally
        Row weights are honoured, and an abstention counts as wrong.
    measure : {"sneath_sokal", "yule", "cosine", "jaccard", "binomial"}
        The correlation of being right, which is the paper's choice; Yule's Q; the cosine of the
        votes coded ±1 for right and wrong; the Jaccard index of the examples got right; or r = 0.
        Yule's Q and Jaccard take time in examples × members², the others in examples × members.

    Returns
    -------
    PointEstimate

    Notes
    -----
    Pairs that do not define the measure, as when one member is always right, are left out.
    Without pairs to average (a tally, counts, anonymous votes, absent members, or no defined pair)
    the measure is taken between two votes drawn from the same example. For Sneath–Sokal that is
    the moment estimate. If that is undefined too, as with one member, r is 0.

    Examples
    --------
    >>> votes = Votes.from_correct([[1, 1, 1], [1, 1, 0], [1, 0, 1], [0, 0, 0], [1, 1, 1]])
    >>> estimate = point_estimate(votes)
    >>> round(estimate.p, 3), round(estimate.rho, 3)
    (0.667, 0.464)
    >>> estimate.accuracy([1, 25]).round(3)
    array([0.667, 0.694])
    """
    check_choice(measure, "measure", diversity.MEASURES)
    if not isinstance(votes, Votes | Tally):
        raise InputError(
            f"votes must be Votes or a Tally; got {type(votes).__name__}. "
            "Build one with Votes.from_predictions, from_correct or from_counts."
        )
    if not votes.has_truth:
        raise no_truth("the members' accuracy is not known")
    tally = votes.tally() if isinstance(votes, Votes) else votes
    weight = tally.weight * (tally.n > 0)
    if not weight.any():
        raise InputError("votes holds no vote on any example with weight. Give at least one.")
    p = min(float(np.average(tally.k / np.maximum(tally.n, 1), weights=weight)), 1.0)

    rho = _over_pairs(votes, measure) if isinstance(votes, Votes) else np.nan
    if np.isnan(rho):
        rho = diversity.of_pooled_pairs(diversity.MEASURES[measure], tally.n, tally.k, weight)
        measure = "moments" if measure == "sneath_sokal" else measure
    if rho > _IDENTICAL:
        return PointEstimate(p, 1.0, np.inf, measure)
    rho = 0.0 if np.isnan(rho) else max(rho, -1.0)
    return PointEstimate(p, rho, float(clip_psi(p, rho / (1 - rho), tally.max_votes)), measure)


def _over_pairs(votes: Votes, measure: str) -> float:
    """The measure's mean over pairs of named members; NaN where the counts must stand in."""
    tally = votes.tally()
    # These two are linear in the pair's rates, so the counts give their mean exactly.
    if measure in ("cosine", "binomial") or tally.members is None:
        return np.nan
    if tally.n.min() < votes.n_members:
        return np.nan

    def table() -> Iterator[tuple[NDArray[np.bool_], NDArray[np.float64]]]:
        for rows in blocks(len(votes), votes.n_members):
            right = votes.right(rows)
            yield right, np.ones(len(right)) if votes.weights is None else votes.weights[rows]

    accuracy = tally.members.right / tally.members.asked
    if measure == "sneath_sokal":
        return diversity.mean_sneath_sokal(table, accuracy)
    return diversity.mean_over_pairs(diversity.MEASURES[measure], table, accuracy)
