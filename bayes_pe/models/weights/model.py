"""A model of the members' weights: the more weight behind an answer, the likelier it is the truth.

    P(truth = c) ∝ exp(Σ_j w_j · [member j said c])
    w_j = total · softmax(slope · skill)_j · own_j,    own_j ~ Gamma(likeness, likeness)

The weights compete in one likelihood, so members that err together share what one of them would
get. `skill` is each member's log-odds of being right, shrunk towards the panel's, and `likeness`
maximises the evidence. With few examples the skills are near level and every `own` is near 1.

A point is (log own, slope, log total). The mode in those coordinates has each gamma factor at
about its mean, which a mode in the weights themselves would put at 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logit, softmax

from bayes_pe.compat import heavy
from bayes_pe.engines.hmc import SmoothDensity
from bayes_pe.votes.design import Design, cluster_effect
from bayes_pe.votes.weighted import WeightedBallots, dense

if TYPE_CHECKING:
    import pymc as pm

#: The slope's normal prior.
SLOPE, SLOPE_SD = 2.0, 2.0
#: The log total's normal prior is centred where an example's votes weigh `CAST`.
CAST, LOG_TOTAL_SD = 3.0, 1.0
#: A class that no member gave cannot win the vote, so the weights are not spent on ruling it out:
#: it enters the likelihood at this share of its odds.
UNVOTED = 0.3
#: A member's skill borrows this many examples of the panel's, at the least and at the most.
BORROWED = 12, 200
#: Skill counts half with this many examples: with fewer, even the panel's spread is mostly luck.
HALF_TRUSTED = 25
#: Under a score of the mean probability, no truth is given less than this.
FLOOR = 1e-3
#: With more members than this, only the diagonal of the information is worked out.
MOST_COUPLED = 1200
#: The normal prior of the log likeness. Below the least, a gamma is too skewed for its mode.
LOG_LIKENESS, LOG_LIKENESS_SD, LEAST_LIKENESS = np.log(2.0), 1.5, 0.2
#: How often the curvature is worked out anew, and the slope, in posterior standard deviations,
#: at which a search ends. Leaving out a fold moves a mode some thirty times as far.
_ROUNDS, _TOLERANCE = 3, 0.01


class WeightModel:
    """The model, for several weightings of the examples at once.

    Parameters
    ----------
    counts : ndarray, (weighting, example)
        The power to which each example's probability is raised. One row serves any number of
        points.
    """

    def __init__(self, ballots: WeightedBallots, counts: NDArray[np.float64]) -> None:
        self.ballots, self.counts = ballots, counts
        examples = counts.sum(axis=1, keepdims=True)
        self.skill = _skill(counts @ ballots.right.T, counts @ ballots.cast.T)
        self.skill *= examples / (examples + HALF_TRUSTED)
        votes_each = max(ballots.cast.sum() / ballots.n_examples, 1)
        self.centre = np.array([SLOPE, np.log(CAST * ballots.n_members / votes_each)])
        self.spread = np.array([SLOPE_SD, LOG_TOTAL_SD])
        #: A score of the mean probability makes that mean the likelihood.
        self.pooled = ballots.soft is not None and ballots.soft.metric.needs_probabilities
        voted = ballots.totals(np.ones((1, ballots.n_members)))[0] > 0
        with np.errstate(divide="ignore"):
            self.offset = np.log(ballots.answers * np.where(voted, 1, UNVOTED))
        self._table = ballots.table if self.pooled else ballots.leads

    def weights(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """(point, member) from (point, coordinate)."""
        logs = points[:, :-2] + points[:, -1:]
        return np.asarray(np.exp(np.minimum(logs, 30)) * self._shares(points))

    def log_density(self, points: NDArray[Any], likeness: Any) -> tuple[Any, Any]:
        """The log posterior, less what depends on `likeness` alone, and its gradient."""
        weights, z = self.weights(points), (points[:, -2:] - self.centre) / self.spread
        value, gradient = self.log_likelihood(weights)
        pulls, own = gradient * weights, np.exp(np.minimum(points[:, :-2], 30))
        shared = np.column_stack([(pulls * self._leads(points)).sum(axis=1), pulls.sum(axis=1)])
        value -= likeness * self.departure(points) + 0.5 * (z**2).sum(axis=1)
        pulls += np.reshape(likeness, (-1, 1)) * (1 - own)
        return value, np.hstack([pulls, shared - z / self.spread])

    @staticmethod
    def departure(points: NDArray[Any]) -> NDArray[np.float64]:
        """How far the members' own factors are from 1: what `likeness` multiplies in the prior."""
        logs = np.minimum(points[:, :-2], 30)
        return np.asarray((np.expm1(logs) - logs).sum(axis=1))

    def log_likelihood(self, weights: NDArray[Any]) -> tuple[Any, Any]:
        """Its value for each row of weights, and its gradient in them."""
        logs, slopes = self._by_example(weights)
        slopes *= self.counts[:, None]
        gradient = slopes.reshape(len(weights), -1) @ self._table.T
        return (logs * self.counts).sum(axis=1), np.asarray(gradient, float)

    def log_chances(self, weights: NDArray[Any]) -> NDArray[np.float64]:
        """Of each example's truth, as (row of weights, example)."""
        return np.asarray(self._by_example(weights)[0], float)

    def pulls(self, weights: NDArray[Any]) -> Any:
        """Each example's gradient at one set of weights, as (member, example); it may be sparse."""
        slopes, examples = self._by_example(weights[None])[1][0], self.ballots.n_examples
        cells = np.arange(slopes.size)
        return self._table @ sparse.csr_array((slopes.ravel(), (cells, cells % examples)))

    def information(self, weights: NDArray[Any]) -> Any:
        """The likelihood's curvature in the weights, from the outer products of the `pulls`."""
        pulls = self.pulls(weights) * np.sqrt(self.counts[0])
        if len(weights) > MOST_COUPLED:
            return sparse.diags_array((pulls * pulls).sum(axis=1), format="csr")
        return dense(pulls @ pulls.T)

    def normal(self, point: NDArray[Any], likeness: float, information: Any) -> tuple[Any, Any]:
        """A root of the covariance at a mode, and the information's eigenvalues in log weights."""
        weights, leads = self.weights(point[None])[0], self._leads(point[None])[0]
        prior = np.append(np.full(len(weights), likeness), self.spread**-2)
        shared = np.column_stack([leads, np.ones(len(leads))])
        if sparse.issparse(information):
            values = information.diagonal() * weights**2
            curvature = np.append(values, values @ shared**2)
            return sparse.diags_array((curvature + prior) ** -0.5, format="csr"), values
        in_logs = information * np.outer(weights, weights)
        across = in_logs @ shared
        curvature = np.block([[in_logs, across], [across.T, shared.T @ across]])
        root = np.linalg.inv(np.linalg.cholesky(curvature + np.diag(prior))).T
        return root, np.linalg.eigvalsh(in_logs).clip(min=0)

    def variables(self, points: NDArray[Any]) -> dict[str, NDArray[np.float64]]:
        """The graph's variables. ``weight`` sums to 1."""
        weights = self.weights(points)
        return {
            "own": np.exp(points[:, :-2]),
            "slope": points[:, -2],
            "log_total": points[:, -1],
            "weight": weights / weights.sum(axis=1, keepdims=True),
        }

    def build(self, likeness: float, names: tuple[str, ...]) -> "pm.Model":
        """The PyMC graph, for the first weighting of the examples."""
        pm, pt = heavy("pymc"), heavy("pytensor.tensor")
        votes, shape = sparse.coo_array(self.ballots.table), self.offset.shape
        with pm.Model(coords={"member": names}) as graph:
            own = pm.Gamma("own", likeness, likeness, dims="member")
            slope = pm.Normal("slope", self.centre[0], self.spread[0])
            log_total = pm.Normal("log_total", self.centre[1], self.spread[1])
            weights = pt.exp(log_total) * pt.special.softmax(slope * self.skill[0], axis=0) * own
            pm.Deterministic("weight", weights / weights.sum(), dims="member")
            totals = pt.zeros(votes.shape[1])[votes.col].inc(weights[votes.row] * votes.data)
            totals = totals.reshape(shape)
            if self.pooled:
                logs = pt.log(totals[0] / (totals.sum(axis=0) + 1e-100) + FLOOR)
            else:
                scores = totals * self.ballots.tilt + np.maximum(self.offset, -1e4)
                logs = pt.special.log_softmax(scores, axis=0)[0]
            pm.Potential("truth", (logs * self.counts[0]).sum())
        return graph

    def _shares(self, points: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(softmax(points[:, -2:-1] * self.skill, axis=1))

    def _leads(self, points: NDArray[Any]) -> NDArray[np.float64]:
        """The slope's effect on each log weight."""
        return np.asarray(self.skill - (self._shares(points) * self.skill).sum(1, keepdims=True))

    def _by_example(self, weights: NDArray[Any]) -> tuple[Any, Any]:
        """The truth's log-probability, and its gradient in the totals of `_table`."""
        kind = self._table.dtype
        totals = (weights.astype(kind) @ self._table).reshape(len(weights), -1, len(self.counts.T))
        if self.pooled:
            cast = totals.sum(axis=1) + 1e-100
            mean = totals[:, 0] / cast
            scale = (cast > 1e-99) / (cast * (mean + FLOOR))
            totals[:] = -(mean * scale)[:, None]
            totals[:, 0] += scale
            return np.log(mean + FLOOR), totals
        if sparse.issparse(self._table):
            totals = totals[:, 1:] - totals[:, :1]
        totals += (self.offset[1:] - self.offset[0]).astype(kind)
        top = totals.max(axis=1, initial=0)
        odds = np.exp(totals - top[:, None], out=totals)
        whole = odds.sum(axis=1) + np.exp(-top)
        odds /= -whole[:, None]
        if sparse.issparse(self._table):
            odds = np.concatenate([-odds.sum(axis=1, keepdims=True), odds], axis=1)
        return -top - np.log(whole), odds


def _skill(right: NDArray[Any], cast: NDArray[Any]) -> NDArray[np.float64]:
    """Log-odds of being right, under the beta prior that matches the members' moments."""
    total = cast.sum(axis=1, keepdims=True) + 1
    mean = (right.sum(axis=1, keepdims=True) + 0.5) / total
    noise = mean * (1 - mean)
    excess = ((right - mean * cast) ** 2 / np.maximum(cast, 1e-9) - noise) * (cast > 0)
    variance = np.maximum(excess.sum(axis=1, keepdims=True) / total, 1e-9)
    examples = np.clip(noise / variance - 1, *BORROWED)
    return np.asarray(logit((right + examples * mean) / (cast + examples)))


@dataclass(frozen=True, eq=False)
class WeightMode:
    """The mode on all the examples.

    Attributes
    ----------
    model : WeightModel
        With one weighting of the examples.
    point : ndarray
        The model's coordinates, and then the log of the likeness's excess over its least.
    """

    model: WeightModel
    point: NDArray[np.float64]

    @classmethod
    def find(cls, ballots: WeightedBallots, counts: NDArray[Any], clusters: Any) -> "WeightMode":
        """Search from the prior's centre. Related examples count for less."""
        model = WeightModel(ballots, counts[None])
        mode = cls(model, np.array([*np.zeros(ballots.n_members), *model.centre, LOG_LIKENESS]))
        for turn in range(_ROUNDS):
            point = mode.climb(model, _TOLERANCE * (1 if turn == _ROUNDS - 1 else 20))[0]
            if turn == 0 and clusters is not None:
                pulls = model.pulls(model.weights(point[None, :-1])[0])
                effect = _cluster_effect(pulls, Design.of_examples(counts, clusters))
                model = WeightModel(ballots, counts[None] / effect)
            mode = cls(model, point)
        return mode

    @property
    def likeness(self) -> float:
        return float(LEAST_LIKENESS + np.exp(self.point[-1]))

    @cached_property
    def information(self) -> Any:
        return self.model.information(self.model.weights(self.point[None, :-1])[0])

    @cached_property
    def _normal(self) -> tuple[Any, Any]:
        return self.model.normal(self.point[:-1], self.likeness, self.information)

    def climb(self, model: WeightModel, tolerance: float = _TOLERANCE) -> NDArray[np.float64]:
        """The mode for each of a model's weightings of the examples, starting from this one.

        They are searched as one sum, in coordinates that this mode's curvature makes round. The
        evidence is Laplace's: the density at the mode, less ½ Σ log(1 + eigenvalue / likeness).
        """
        from scipy.optimize import minimize

        root, values = self._normal
        settled = np.sum(values / (values + self.likeness))
        last = (settled / 2 + LOG_LIKENESS_SD**-2) ** -0.5

        def place(flat: NDArray[Any]) -> NDArray[np.float64]:
            steps = flat.reshape(len(model.counts), -1)
            return np.asarray(
                self.point + np.hstack([steps[:, :-1] @ root.T, last * steps[:, -1:]])
            )

        def loss(flat: NDArray[Any]) -> tuple[float, NDArray[np.float64]]:
            points = place(flat)
            excess = np.exp(np.minimum(points[:, -1], 30))
            likeness, z = LEAST_LIKENESS + excess, (points[:, -1] - LOG_LIKENESS) / LOG_LIKENESS_SD
            value, gradient = model.log_density(points[:, :-1], likeness)
            ratios = values / likeness[:, None]
            value -= 0.5 * (np.log1p(ratios).sum(axis=1) + z**2)
            slope = (ratios / (1 + ratios)).sum(axis=1) / (2 * likeness)
            slope = excess * (slope - model.departure(points[:, :-1])) - z / LOG_LIKENESS_SD
            return -value.sum(), -np.column_stack([gradient @ root, last * slope]).ravel()

        options = {"gtol": tolerance, "ftol": 0, "maxiter": 500}
        start = np.zeros(len(model.counts) * len(self.point))
        return place(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)

    def density(self) -> SmoothDensity:
        """The graph's posterior, for HMC."""

        def evaluate(points: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
            value, gradient = self.model.log_density(points.T, self.likeness)
            return value, gradient.T

        return SmoothDensity(
            evaluate,
            self.point[:-1],
            self._normal[0],
            lambda points, _: self.model.variables(points.T),
            dict.fromkeys(("own", "weight"), ("member",)),
        )


def _cluster_effect(pulls: Any, design: Design) -> float:
    """Of the differences between members' pulls, which are (member, example)."""

    def squares(matrix: Any) -> float:
        return float((matrix * matrix).sum() - (matrix.sum(axis=0) ** 2).sum() / matrix.shape[0])

    apart = max(squares(pulls * design.weights), 1e-12)
    clusters = design.n_units(np.ones(len(design.weights)))
    return float(cluster_effect(apart, squares(design.by_unit(pulls)), clusters))
