"""The model of a soft vote: its score is a mix over the examples' standardised margins.

Where the members' margin for the truth has mean μ and deviation σ, the mean of n is right with a
chance near Φ(√n·μ/σ). So at size n a score is its limit, plus Σ w_δ·2Φ(−√n·δ) over the distances
δ = |μ|/σ, where w_δ is the net mass of examples that an endless vote gets wrong at that distance.
The same curves hold the 1/n of a smooth loss. The masses have a normal prior, smooth in log δ.

The data are the pilot's own scores at sizes up to its own. They are unbiased whatever shape the
members' probabilities have, and are means of many examples, so their likelihood is normal.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, softmax

from bayes_pe.errors import InputError
from bayes_pe.inference.compat import heavy
from bayes_pe.inference.models.contract import Model
from bayes_pe.inference.models.curves import Curves
from bayes_pe.inference.sample import Draws, Sample, by_chain, stream
from bayes_pe.votes import Metric, Rule, Tally

if TYPE_CHECKING:
    import pymc as pm

MARGINS = np.geomspace(0.02, 2.5, 13)
SCALES = ("amplitude", "reach", "roughness")
#: The fast engine's importance sampling of the scales: the most rounds that search for their
#: posterior, the draws in each, and the draws that are then weighed.
_MOST_ROUNDS, _SEARCHED, _TRIED = 12, 200, 1200


@dataclass(frozen=True)
class SoftConstants:
    """A pair is the median and the deviation of the log of a log-normal prior."""

    #: Beside how far examples' values move: the deviation of the part that all masses share, and
    #: the size of the rest.
    trend: float = 3.0
    amplitude: tuple[float, float] = (0.3, 0.6)
    #: As a share of the margins' spread, the δ below which the masses thin out as δ², as those of a
    #: smooth density do.
    reach: tuple[float, float] = (0.3, 0.7)
    #: How far the smallest sizes depart from the mix, as ties and skewed members make them.
    roughness: tuple[float, float] = (0.1, 1.2)
    #: The length over which masses are alike in log δ, and the deviation of each one's own part.
    length: float = 1.5
    lumps: float = 0.1
    #: The deviation of the limit's prior, on the link's scale.
    limit: float = 3.0


class SoftModel(Model):
    """One metric's curve under one rule, in each group."""

    name = "soft"
    fast_engine = "quadrature"
    scores_plurality = True

    def __init__(
        self, curves: Curves, metric: Metric, rule: Rule, constants: SoftConstants | None = None
    ) -> None:
        self.curves, self.metric, self.rule = curves, metric, rule
        self.constants = constants or SoftConstants()

    def settings(self) -> dict[str, Any]:
        known = asdict(self.constants)
        priors = {name: "LogNormal(log {}, {})".format(*known[name]) for name in SCALES}
        return {"constants": known, "priors": priors}

    def build(self, tally: Tally) -> "pm.Model":
        pm, curves, known = heavy("pymc"), self.curves, self.constants
        with pm.Model(coords={"group": tally.group_names, "size": curves.sizes}) as graph:
            priors = {name: getattr(known, name) for name in SCALES}
            scales = {name: pm.LogNormal(name, np.log(m), sd) for name, (m, sd) in priors.items()}
            limit = pm.Normal("limit", 0, known.limit, dims="group")
            # The masses are integrated out, as in a Gaussian process.
            terms = self._terms(curves.sizes) @ self._loadings(scales)
            covariance = curves.noise + curves.movement[:, None, None] ** 2 * (terms @ terms.T)
            mean = limit[:, None] + np.zeros(len(curves.sizes))
            pm.MvNormal("score", mean, covariance, observed=curves.observed, dims=("group", "size"))
        return graph

    def log_prob(self, draws: Draws, group: Any, n: Any, k: Any) -> NDArray[np.float64]:
        raise InputError(
            "The soft model describes a curve of scores, and has no likelihood for one example. "
            "Use fit.check() to test it, or fit the hard vote."
        )

    def sample(self, tally: Tally, chains: int, draws: int, rng: np.random.Generator) -> Sample:
        """Given its three scales the model is normal, so only draws of those are weighed."""
        medians, widths = np.array([getattr(self.constants, name) for name in SCALES]).T
        centre, spread = np.log(medians), widths

        def weighed(count: int) -> tuple[Any, ...]:
            normal = rng.standard_normal((count, len(SCALES)))
            logs = centre + spread * normal
            tried = dict(zip(SCALES, np.exp(logs.T), strict=True))
            log_w, *limit = self.evidence(tried, len(self.curves.sizes))
            log_w += np.sum(normal**2 - ((logs - np.log(medians)) / widths) ** 2, axis=1) / 2
            return softmax(log_w), logs, tried, *limit

        for turn in range(_MOST_ROUNDS):
            weights, logs, *_ = weighed(_SEARCHED)
            # The next round is drawn around this one's posterior, and wider.
            centre, ess = weights @ logs, 1 / (weights @ weights)
            spread = np.sqrt(1.5 * weights @ (logs - centre) ** 2 + spread**2 / ess / 2)
            if turn and ess > _SEARCHED / 5:
                break
        weights, _, tried, means, deviations = weighed(_TRIED)
        picked, ess = rng.choice(_TRIED, chains * draws, p=weights), 1 / (weights @ weights)
        found = {name: values[picked] for name, values in tried.items()}
        found["limit"] = rng.normal(means[picked], deviations[picked])
        # The limit is drawn afresh each time, so only the scales' own draws repeat.
        report = {"ess": float(chains * draws), "scales_ess": float(ess)}
        report["heaviest_cell"] = float(weights.max())
        return Sample("quadrature", by_chain(found, chains), report, {}, {"limit": ("group",)})

    def evidence(self, scales: Mapping[str, Any], seen: int) -> tuple[NDArray[Any], ...]:
        """From the first `seen` sizes: the scales' log-likelihood, and the limit's mean and sd."""
        log_w, means, deviations = 0.0, [], []
        for group, scores in enumerate(self.curves.observed[:, :seen]):
            covariance = self.covariance(scales, group)[:, :seen, :seen]
            solved = np.linalg.solve(covariance, np.column_stack([scores, 1 + 0 * scores])[None])
            pull, precision = solved.sum(axis=1).T + np.array([[0], [self.constants.limit**-2]])
            square = solved[..., 0] @ scores - pull**2 / precision
            log_w -= (square + np.linalg.slogdet(covariance)[1] + np.log(precision)) / 2
            means.append(pull / precision)
            deviations.append(precision**-0.5)
        return np.asarray(log_w), np.transpose(means), np.transpose(deviations)

    def covariance(self, scales: Mapping[str, Any], group: int) -> NDArray[np.float64]:
        """Of a group's observed scores about the limit, as (draw, size, size)."""
        terms = self._scaled(scales, self.curves.sizes) * self.curves.movement[group]
        return np.asarray(terms @ terms.mT + self.curves.noise[group])

    def sample_prior(self, tally: Tally, draws: int, rng: np.random.Generator) -> Draws:
        limit = rng.normal(0, self.constants.limit, (draws, tally.n_groups))
        if self.curves.link.name == "arcsine":
            # So wide a prior is flat over the angles that are scores.
            limit %= np.pi / 2
        return {**self._prior_scales(draws, rng), "limit": limit}

    def widen(self, draws: Draws, seed: int, observed: bool) -> Draws:
        """Add each term's weight given the rest, by Matheron's rule: (draw, group, term)."""
        curves, rng, weights = self.curves, stream(seed, "masses"), []
        loadings = self._loadings(_columns(draws))
        scaled = self._terms(curves.sizes) @ loadings
        for group, movement in enumerate(curves.movement):
            z = rng.standard_normal((*scaled.shape[::2], 1))
            if observed:
                terms, root = movement * scaled, np.linalg.cholesky(curves.noise[group])
                miss = (curves.observed[group] - draws["limit"][:, [group]])[..., None] - terms @ z
                miss -= root @ rng.standard_normal(miss.shape)
                z += terms.mT @ np.linalg.solve(terms @ terms.mT + curves.noise[group], miss)
            weights.append(movement * (loadings @ z)[..., 0])
        return {**draws, "weights": np.stack(weights, axis=1)}

    def linked(self, draws: Draws, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """The score on the link's scale, as (draw, group, size)."""
        each = [draws["weights"] @ terms for terms in self._terms(sizes)]
        return np.asarray(draws["limit"][..., None] + np.stack(each, axis=-1))

    def accuracy(
        self, draws: Draws, sizes: NDArray[Any], rule: Rule, cuts: NDArray[Any]
    ) -> NDArray[np.float64]:
        return self.curves.link.inverse(self.linked(draws, sizes))

    def responses(self, draws: Draws, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """How the forecast moves with each observed score, as (group, observed size, size)."""
        typical = {name: np.median(draws[name], keepdims=True) for name in SCALES}
        shared = self._scaled(typical, self.curves.sizes)[0] @ self._scaled(typical, sizes)[0].T
        level = self.constants.limit**2
        return np.array(
            [
                np.linalg.solve(self.covariance(typical, g)[0] + level, moved**2 * shared + level)
                for g, moved in enumerate(self.curves.movement)
            ]
        )

    def _prior_scales(self, count: int, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
        priors = {name: getattr(self.constants, name) for name in SCALES}
        return {name: rng.lognormal(np.log(m), sd, count) for name, (m, sd) in priors.items()}

    def _terms(self, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """(size, term): each margin's curve, then the zigzag of ties, then each observed size."""
        n = sizes[:, None].astype(float)
        if self.metric.name == "brier":
            return 1 / n
        rough = np.hstack([(-1) ** n / n, (n == self.curves.sizes) / np.sqrt(n)]) / n
        return np.hstack([2 * ndtr(-np.sqrt(n) * MARGINS), rough])

    def _loadings(self, scales: Mapping[str, Any]) -> Any:
        """Times standard normals, the terms' weights under the prior: (..., term, normal).

        The scales may be a graph's, or draws as (draw, 1, 1).
        """
        known, rough = self.constants, 1 + len(self.curves.sizes)
        if self.metric.name == "brier":
            # It is exactly a + b/n, and b is at most how far the examples move.
            return 0 * scales["amplitude"] + np.array([[known.trend]])
        margins = np.append(MARGINS, np.ones(rough))[:, None]
        thinning = 1 / (1 + (scales["reach"] * self.curves.spread / margins) ** 2)
        shared, smooth, own = self._patterns
        masses = thinning * (known.trend * shared + scales["amplitude"] * smooth)
        return masses + scales["roughness"] * own

    @cached_property
    def _patterns(self) -> NDArray[np.float64]:
        """Of the masses that all margins share, of the rest of them, and of the other terms."""
        count, terms = len(MARGINS), self._terms(self.curves.sizes).shape[1]
        apart = np.log(MARGINS[:, None] / MARGINS) / self.constants.length
        alike = np.exp(-(apart**2) / 2) + self.constants.lumps**2 * np.eye(count)
        patterns = np.zeros((3, terms, terms + 1))
        patterns[0, :count, -1], patterns[1, :count, :count] = 1, np.linalg.cholesky(alike)
        patterns[2, count:, count:-1] = np.eye(terms - count)
        return patterns

    def _scaled(self, scales: Mapping[str, Any], sizes: NDArray[Any]) -> NDArray[np.float64]:
        """Times standard normals, a curve of the prior: (draw, size, term)."""
        return np.asarray(self._terms(sizes) @ self._loadings(_columns(scales)))


def _columns(draws: Draws) -> dict[str, NDArray[Any]]:
    return {name: draws[name][:, None, None] for name in SCALES}
