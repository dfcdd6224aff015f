"""The model of a soft vote: its score is a mix over the examples' standardised margins.

Where the members' margin for the truth has mean μ and deviation σ, the mean of n is right with a
chance near Φ(√n·μ/σ). So at size n a score is its limit, plus Σ w_δ·2Φ(−√n·δ) over the distances
δ = |μ|/σ, where w_δ is the net mass of examples that an endless vote gets wrong at that distance.
The same curves hold the 1/n of a smooth loss. The masses have a normal prior, smooth in log δ.

The data are the pilot's own scores at sizes up to its own. They are unbiased whatever shape the
members' probabilities have, and are means of many examples, so their likelihood is normal. Fresh
members' curve is the pilot's, less its members' luck.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bayes_pe.answers.codes import blocks
from bayes_pe.answers.rule import Rule
from bayes_pe.compat import heavy
from bayes_pe.engines.importance import MarginalDensity
from bayes_pe.engines.sample import Draws
from bayes_pe.metrics.metric import Metric
from bayes_pe.models.contract import InternalModel
from bayes_pe.models.priors import group_sizes, log_sizes, shares_at_rank
from bayes_pe.models.soft.curves import MemberVariance, ObservedCurves
from bayes_pe.models.soft.terms import SoftConstants, Terms
from bayes_pe.votes.tally import Tally

if TYPE_CHECKING:
    import pymc as pm

SCALES = ("amplitude", "reach", "roughness")
_DIMS = {
    "group_share": ("stratum",),
    "level": ("stratum",),
    "weights": ("stratum", "term"),
    "share_rank": ("stratum",),
    "member_rank": ("pull",),
    "weight_rank": ("stratum", "normal"),
    "noise_rank": ("stratum", "size"),
}


class SoftModel(InternalModel):
    """One metric's curve under one rule, in each group.

    The terms' weights are integrated out of the likelihood, as in a Gaussian process, and drawn
    given the rest. That draw, the members' luck and the groups' shares come from uniform ranks:
    they stand for what the pilot shows, so power-scaling must find no prior in them.
    """

    name = "soft"
    fast_engine = "quadrature"
    scores_plurality = is_default = is_restorable = True
    latent = tuple(name for name in _DIMS if name != "group_share")

    def __init__(
        self,
        curves: ObservedCurves,
        metric: Metric,
        rule: Rule,
        constants: SoftConstants | None = None,
        draws_members: bool = True,
    ) -> None:
        self.curves, self.metric, self.rule = curves, metric, rule
        self.constants = constants or SoftConstants()
        self.draws_members = draws_members and curves.named
        self.terms = Terms(curves, self.constants, quadratic=metric.is_quadratic)
        self.member_variance = MemberVariance(curves)

    def settings(self) -> dict[str, Any]:
        known = asdict(self.constants)
        priors = {name: "LogNormal(log {}, {})".format(*known[name]) for name in SCALES}
        return {"constants": known, "priors": priors, "draws_members": self.draws_members}

    def build(self, tally: Tally) -> "pm.Model":
        pm, pt, curves = heavy("pymc"), heavy("pytensor.tensor"), self.curves
        coords = {dim: range(length) for dim, length in self._lengths.items()}
        with pm.Model(
            coords=coords | {"stratum": tally.group_names, "size": curves.sizes}
        ) as graph:
            free = {name: pm.LogNormal(name, *prior) for name, prior in self._log_scales.items()}
            free["level"] = pm.Normal("level", 0, self.constants.level, dims="stratum")
            free |= {name: pm.Uniform(name, dims=_DIMS[name]) for name in self._ranks}
            design = self.terms.design(free, curves.sizes)
            score = pm.MvNormal(
                "score",
                free["level"][:, None] + self.expected,
                design @ design.mT + curves.noise,
                observed=curves.observed,
                dims=_DIMS["noise_rank"],
            )

            def quantile(rank: Any) -> Any:
                return np.sqrt(2) * pt.erfinv(2 * rank - 1)

            normal = self._given_scores(free, score, quantile, pt.linalg.solve)
            for name, value in self._reported(free, normal, quantile, tally).items():
                pm.Deterministic(name, value, dims=_DIMS.get(name))
        return graph

    def fast_density(self, tally: Tally) -> MarginalDensity:
        """Given its three scales the model is normal, so only their logs are sampled."""

        def evaluate(logs: NDArray[Any]) -> tuple[NDArray[Any], Draws]:
            scales = dict(zip(SCALES, np.exp(logs.T), strict=True))
            log_likelihood, mean, sd = self.evidence(scales, len(self.curves.sizes))
            return log_likelihood, scales | {"level_mean": mean, "level_sd": sd}

        def variables(drawn: Draws, rng: np.random.Generator) -> Draws:
            free = dict(drawn)
            free["level"] = rng.normal(free.pop("level_mean"), free.pop("level_sd"))
            normals = [
                self._given_scores(part, self.curves.observed, ndtri, np.linalg.solve)
                for part in self._in_blocks(free)
            ]
            return self._variables(free, np.concatenate(normals), tally)

        mean, sd = np.array(list(self._log_scales.values())).T
        return MarginalDensity(mean, sd, evaluate, self._draw_ranks, variables, _DIMS)

    def sample_prior(self, tally: Tally, draws: int, rng: np.random.Generator) -> Draws:
        level = rng.normal(0, self.constants.level, (draws, tally.n_groups))
        if self.curves.link.name != "log":
            # So wide a prior is flat over the levels that are scores.
            level %= self.curves.link(np.array(1.0))
        free = self._draw_ranks(draws, rng) | self.prior_scales(draws, rng) | {"level": level}
        return self._variables(free, ndtri(free["weight_rank"]), tally)

    def prior_scales(self, draws: int, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
        return {name: rng.lognormal(*prior, draws) for name, prior in self._log_scales.items()}

    def log_prior(self, draws: Draws, tally: Tally) -> Draws:
        densities = {
            name: _log_normal(np.log(draws[name]), *prior) - np.log(draws[name])
            for name, prior in self._log_scales.items()
        }
        densities["level"] = _log_normal(draws["level"], 0, self.constants.level)
        return densities | {name: np.zeros_like(draws[name]) for name in self._ranks}

    def log_likelihood(self, draws: Draws) -> NDArray[np.float64]:
        """Of each group's observed scores, as (draw, group)."""
        by_block, free = [], {name: draws[name] for name in (*SCALES, "level")}
        for part in self._in_blocks(free):
            covariance = self._covariance(part)
            miss = (self.curves.observed - self.expected - part["level"][..., None])[..., None]
            square = np.sum(miss * np.linalg.solve(covariance, miss), axis=(2, 3))
            by_block.append(-(square + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2)
        return np.concatenate(by_block)

    def evidence(self, scales: Draws, seen: int) -> tuple[NDArray[Any], ...]:
        """From the first `seen` sizes: the scales' log-likelihood, and the level's mean and sd."""
        scores, by_block = (self.curves.observed - self.expected)[:, :seen], []
        for covariance in self.covariances(scales):
            covariance = covariance[..., :seen, :seen]
            solved = np.linalg.solve(covariance, np.dstack([scores, np.ones_like(scores)])[None])
            pull = solved[..., 0].sum(axis=2)
            precision = solved[..., 1].sum(axis=2) + self.constants.level**-2
            square = np.sum(solved[..., 0] * scores, axis=2) - pull**2 / precision
            log_w = -(square + np.linalg.slogdet(covariance)[1] + np.log(precision)) / 2
            by_block.append((log_w.sum(axis=1), pull / precision, precision**-0.5))
        return tuple(np.concatenate(parts) for parts in zip(*by_block, strict=True))

    def covariances(self, scales: Draws) -> Iterator[NDArray[np.float64]]:
        """Of the observed scores about the level, in blocks of (draw, group, size, size)."""
        return map(self._covariance, self._in_blocks(scales))

    @property
    def expected(self) -> NDArray[np.float64]:
        """The prior's mean of the observed scores about the level, as (group, size)."""
        return np.asarray(self.terms.mean @ self.terms.at(self.curves.sizes).T)

    def linked(self, draws: Draws, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """The score of the pilot's members on the link's scale, as (draw, group, size)."""
        each = [draws["weights"] @ terms for terms in self.terms.at(sizes)]
        return np.asarray(draws["level"][..., None] + np.stack(each, axis=-1))

    def scores(self, draws: Draws, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """The score of fresh members, as (draw, group, size)."""
        linked = self.linked(draws, sizes)
        each = [
            self.curves.link.with_noise(linked[..., at], *self.pilot_noise(draws, size))
            for at, size in enumerate(sizes)
        ]
        return np.dstack(each)

    def pilot_noise(
        self, draws: Draws, size: float, quantile: Callable[..., Any] = ndtri
    ) -> tuple[Any, Any]:
        """The noise that takes `linked` to fresh members' score, and its variance."""
        if not self.draws_members:
            return 0.0, 0.0
        return self.member_variance.of_pilot(size, quantile(draws["member_rank"]))

    def ensemble_noise(self, draws: Draws, size: int, rng: np.random.Generator) -> tuple[Any, Any]:
        """The noise that takes the mean of all ensembles to one's score, and its variance."""
        return self.member_variance.of_one(size, draws["member_rank"][:, :1], rng)

    def responses(self, draws: Draws, sizes: NDArray[Any]) -> NDArray[np.float64]:
        """How the forecast moves with each observed score, as (group, observed size, size)."""
        typical = {name: np.median(draws[name], keepdims=True) for name in SCALES}
        shared = (
            self.terms.design(typical, self.curves.sizes) @ self.terms.design(typical, sizes).mT
        )
        level = self.constants.level**2
        return np.linalg.solve(self._covariance(typical) + level, shared + level)[0]

    def _given_scores(
        self, free: Draws, scores: Any, quantile: Callable[..., Any], solve: Callable[..., Any]
    ) -> Any:
        """The weights' standard normals given the scores, by Matheron's rule; arrays or tensors."""
        design, noise = self.terms.design(free, self.curves.sizes), self.curves.noise
        normal = quantile(free["weight_rank"])[..., None]
        drawn = (
            design @ normal + np.linalg.cholesky(noise) @ quantile(free["noise_rank"])[..., None]
        )
        miss = (scores - self.expected - free["level"][..., None])[..., None] - drawn
        return (normal + design.mT @ solve(design @ design.mT + noise, miss))[..., 0]

    def _reported(
        self, free: Draws, normal: Any, quantile: Callable[..., Any], tally: Tally
    ) -> dict[str, Any]:
        """What follows from the free variables and the weights' normals; arrays or tensors."""
        weights = self.terms.weights(free, normal)
        reported, share = {}, 1.0
        if tally.n_groups > 1:
            share = shares_at_rank(free["share_rank"], *log_sizes(group_sizes(tally)))
        first = (weights * self.terms.at(np.array([1]))).sum(axis=-1)
        for name, size, linked in (
            ("p", 1, free["level"] + first),
            ("limit", np.inf, free["level"]),
        ):
            noise = self.pilot_noise(free, size, quantile)
            reported[name] = (share * self.curves.link.with_noise(linked, *noise)).sum(axis=-1)
        if self.curves.zeros.any():
            # Past one member, the zeros' part of a log loss is forecast outside this model.
            del reported["limit"]
        if tally.n_groups > 1:
            reported["group_share"] = share
        return reported | {"weights": weights}

    def _variables(self, free: Draws, normal: NDArray[Any], tally: Tally) -> dict[str, Any]:
        return {**self._reported(free, normal, ndtri, tally), **free}

    def _covariance(self, scales: Draws) -> NDArray[np.float64]:
        design = self.terms.design(scales, self.curves.sizes)
        return np.asarray(design @ design.mT + self.curves.noise)

    def _in_blocks(self, draws: Draws) -> Iterator[Draws]:
        """Each draw has a design for each group, and all at once might not fit in memory."""
        parts = blocks(len(draws["reach"]), self.curves.means.size * self.terms.normals, 500_000)
        return ({name: values[part] for name, values in draws.items()} for part in parts)

    def _draw_ranks(self, draws: int, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
        shapes = {name: [self._lengths[dim] for dim in _DIMS[name]] for name in self._ranks}
        return {name: rng.random((draws, *shape)) for name, shape in shapes.items()}

    @property
    def _ranks(self) -> tuple[str, ...]:
        shares = ("share_rank",) if len(self.curves.means) > 1 else ()
        return (*shares, "member_rank", "weight_rank", "noise_rank")

    @property
    def _lengths(self) -> dict[str, int]:
        (groups, sizes), normals = self.curves.means.shape, self.terms.normals
        lengths = {"stratum": groups, "size": sizes, "term": normals - 1, "normal": normals}
        return lengths | {"pull": self.member_variance.normals}

    @property
    def _log_scales(self) -> Mapping[str, tuple[float, float]]:
        """The mean and deviation of each scale's log."""
        priors = {name: getattr(self.constants, name) for name in SCALES}
        return {name: (np.log(median), sd) for name, (median, sd) in priors.items()}


def _log_normal(value: NDArray[Any], mean: float, sd: float) -> NDArray[np.float64]:
    return np.asarray(-(((value - mean) / sd) ** 2 + np.log(2 * np.pi * sd**2)) / 2)
