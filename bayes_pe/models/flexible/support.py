"""The types of example that the flexible model mixes for one tally, and its prior over them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, xlog1py, xlogy

from bayes_pe.answers.keyed import distinct, stack, sum_by
from bayes_pe.engines.laplace import PooledPrior
from bayes_pe.models.flexible.constants import Constants
from bayes_pe.models.flexible.likelihood import Factor, Likelihood, Ordinal, TiltedBeta, cosines
from bayes_pe.models.hit_rates import HitRates, Moments, hats
from bayes_pe.models.rivals import EXACT, RivalShapes, leaders, rivals_among
from bayes_pe.votes.subsample import log_choose
from bayes_pe.votes.tally import Tally

#: The rates at which an example's votes can abstain.
ABSTAINING = np.sin(np.linspace(0, np.pi / 2, 17)) ** 2
#: The tilt is laid out for an urn at least this wide.
_LEAST_PSI = 0.02
#: Many groups share these many nodes and cosines of their own, or sampling would take minutes.
_MOST_NODES, _MOST_WAVES = 2000, 100
#: Past this many groups, the tilt is laid out and first fitted with them pooled.
FEW_GROUPS = 8


@dataclass(frozen=True, eq=False)
class Observations:
    """A tally as the likelihood reads it: distinct kinds of example, in order of group.

    Attributes
    ----------
    rows : ndarray of int, (row, 7)
        The group; the votes cast, right and abstained; then the wrong votes that are used, and
        those of them that the two leading wrong answers got.
    effective : ndarray, (row,)
    """

    rows: NDArray[np.int64]
    effective: NDArray[np.float64]

    @classmethod
    def of_counts(cls, tally: Tally, effective: NDArray[Any]) -> Self:
        """Right and wrong alone: an abstention is one more wrong vote."""
        return cls(np.pad(tally.cells, ((0, 0), (0, 4))), effective)

    @classmethod
    def of_answers(cls, tally: Tally, effective: NDArray[Any], most: int) -> Self:
        """With abstentions, and the wrong answers of a systematic sample of `most` examples."""
        patterns = tally.patterns
        effective = tally.among_patterns(effective)
        counts, picked, used = counts_of(tally), np.arange(len(effective)), effective
        if not most:
            picked, used = picked[:0], used[:0]
        elif effective.sum() > most or patterns.wrong.sum(axis=1).max() > EXACT:
            # Each example gets a sample of its own votes, though it shares its pattern.
            picks = min(most, tally.n_examples)
            step = effective.sum() / picks
            picked = np.searchsorted(np.cumsum(effective), (np.arange(picks) + 0.5) * step)
            used = np.full(picks, min(step, 1.0))
        rows = np.column_stack([counts[picked], leaders(patterns.wrong[picked])])
        # Every example gives its counts once: with its wrong answers, or in a row without them.
        rows, place = distinct(stack([rows, counts[picked], counts]))
        effective = sum_by(place, np.concatenate([used, -used, effective]), len(rows))
        kept = np.abs(effective) > 1e-9
        kept[np.unique(rows[:, 0], return_index=True)[1]] = True
        return cls(rows[kept], effective[kept])


def counts_of(tally: Tally) -> NDArray[np.int64]:
    """Each pattern's group, and its votes cast, right and abstained."""
    (group, n, k), abstained = tally.cells[tally.patterns.cell].T, tally.patterns.abstained
    return np.column_stack([group, n - abstained, k, abstained])


class Normal(NamedTuple):
    """The prior of `size` coordinates: a part that all groups share, plus one for each group.

    Each part's deviation is multiplied by the scale that it names, which the evidence sets.
    """

    mean: float = 0.0
    sd: float = 1.0
    scale: str = ""
    group_sd: float = 0.0
    group_scale: str = ""
    size: int = 1


@dataclass(frozen=True, eq=False)
class Support:
    """Hit rates, and where the votes have them, rates of abstention and shapes of rivals."""

    constants: Constants
    observed: Observations
    moments: Moments
    grid: HitRates
    rivals: RivalShapes | None
    abstaining: NDArray[np.float64]
    #: What each group adds to the prior mean of its logit p; see `class_offsets`.
    offsets: NDArray[np.float64] | float = 0.0

    @classmethod
    def of(cls, observed: Observations, wrong_answers: int, constants: Constants) -> Self:
        group, n, k, abstained = observed.rows[:, :4].T
        moments, most = Moments.of(group, n, k, observed.effective), int((n + abstained).max())
        nodes = int(np.clip(_MOST_NODES // len(moments.p), 24, constants.nodes))
        return cls(
            constants,
            observed,
            moments,
            HitRates.around(moments, most, nodes, constants.negative_at),
            rivals_among(wrong_answers) if wrong_answers > 1 else None,
            ABSTAINING if abstained.any() else ABSTAINING[:1],
        )

    def of_counts(self) -> Self:
        """The same hit rates, with no other trait."""
        return replace(self, rivals=None, abstaining=ABSTAINING[:1])

    @property
    def groups(self) -> int:
        return len(self.grid.runs)

    @cached_property
    def hit_rates(self) -> TiltedBeta:
        grid, moments = self.grid, self.moments
        if self.groups > FEW_GROUPS:
            # A tilt laid out for each of many groups would fit the noise in their moments.
            n, k = self.observed.rows[:, 1:3].T
            moments = Moments.of(np.zeros_like(n), n, k, self.observed.effective)
        floor, base = np.interp(moments.p, grid.rates, grid.psi)[:, None], grid.beta_terms[:, :2]
        urn = TiltedBeta(base[None], grid.beta_terms[:, 2:], floor)
        widest = np.clip(moments.psi + 3 * moments.psi_error, _LEAST_PSI, 20)
        w = urn.weights(np.column_stack([logit(moments.p), np.log(widest)])[..., None])[0]
        return replace(
            urn, terms=np.array([np.hstack([base, self._tilt(own)]) for own in w[..., 0]])
        )

    @cached_property
    def knots(self) -> NDArray[np.float64]:
        """Hit rates across those that the examples probably have."""
        p, psi = self.moments.p, np.maximum(self.moments.psi, 0) + 2 * self.moments.psi_error
        spread = np.sqrt(p * (1 - p) * psi)
        low, high = max(np.min(p - 2 * spread), 0), min(np.max(p + 2 * spread), 1)
        needed = self.rivals is not None or len(self.abstaining) > 1
        return np.linspace(low, high, self.constants.knots if needed else 1)

    @cached_property
    def hats(self) -> NDArray[np.float64]:
        """The chance that each hit rate picks each knot, as (node, knot)."""
        return hats(self.grid.rates, self.knots)

    @cached_property
    def ordinals(self) -> dict[str, Ordinal]:
        levels = {"abstention": len(self.abstaining)}
        if self.rivals is not None:
            levels |= dict(zip(("lead", "packing"), self.rivals.shape, strict=True))
        return {name: self._ordinal(count, name) for name, count in levels.items() if count > 1}

    @cached_property
    def traits(self) -> dict[str, list[Ordinal]]:
        """The ordinals of ``abstention`` and of the ``rivals``, where the votes have them."""
        names = {"abstention": ["abstention"], "rivals": ["lead", "packing"]}
        return {
            trait: [self.ordinals[name] for name in own if name in self.ordinals]
            for trait, own in names.items()
            if own[0] in self.ordinals
        }

    def prior(self, scales: Mapping[str, float]) -> PooledPrior:
        """With the scales of the ``tilt``, the ``ladder`` tilts, a ``group`` and each bell."""
        each = self._coordinates
        shared = each["sd"] * [scales.get(name, 1.0) for name in each["scale"]]
        own = each["group_sd"] * [scales.get(name, 1.0) for name in each["group_scale"]]
        if self.groups == 1:
            shared = np.hypot(shared, own * (each["group_scale"] != "group"))
            own = np.zeros_like(own)
        return PooledPrior(each["mean"], shared, own, self.groups, self.offsets)

    def scale_names(self, prior: PooledPrior) -> NDArray[np.str_]:
        """Which of the scales multiplies each dimension of a point."""
        of_groups = self._coordinates["group_scale"][prior.varying]
        return np.concatenate([self._coordinates["scale"], np.tile(of_groups, self.groups)])

    @cached_property
    def likelihood(self) -> Likelihood:
        rows, ordinals, traits = self.observed.rows, self.traits, []
        counts = Factor.of(rows[:, :3], lambda g, n, k: self.grid.pmf(g, n[:, None], k[:, None]))
        if "abstention" in ordinals:
            factor = Factor.of(rows[:, [0, 1, 3]], lambda _, *votes: self.abstentions(*votes))
            traits.append((factor, ordinals["abstention"]))
        if (rivals := self.rivals) is not None:
            factor = Factor.of(rows[:, [0, 4, 5, 6]], lambda _, *votes: rivals.top_two(*votes))
            traits.append((factor, ordinals["rivals"]))
        return Likelihood(self.hit_rates, counts, self.hats, traits, self.observed.effective)

    def pmf(self, group: int, n: Any, k: Any) -> NDArray[np.float64]:
        """P(k right of n asked) as (..., abstention, hit rate)."""
        return self.grid.pmf(group, n, k, 1 - self.abstaining[:, None])

    def draw(self, rng: np.random.Generator, group: int, n: Any, types: Any) -> NDArray[np.int64]:
        """A count from `pmf` for each type, given by its flat position there."""
        level, nodes = np.divmod(types, len(self.grid.rates))
        return self.grid.draw(rng, group, n, nodes, 1 - self.abstaining[level])

    def base_coordinates(self, p: Any, psi: Any) -> list[Any]:
        """The first two of a point, for an urn near this p and ψ; arrays or tensors alike."""
        known, floor = self.constants, self.hit_rates.floor.min()
        logs = np.log(p / (1 - p)), np.log(psi**2 + floor**2) / 2
        pairs = zip(logs, (known.logit_p, known.log_psi), strict=True)
        return [(value - mean) / deviation for value, (mean, deviation) in pairs]

    def abstentions(self, cast: NDArray[Any], abstained: NDArray[Any]) -> NDArray[np.float64]:
        """The chance of each row's abstentions at each rate."""
        cast, abstained = cast[:, None], abstained[:, None]
        log_order = xlogy(abstained, self.abstaining) + xlog1py(cast, -self.abstaining)
        return np.exp(log_choose(cast + abstained, cast) + log_order)

    def _tilt(self, w: NDArray[Any]) -> NDArray[np.float64]:
        """Cosines that vary most where the urn with the weights `w` has its examples."""
        grid, known = self.grid, self.constants
        # Half linear, half arcsine: detail near the ends, where real counts pile up.
        x = grid.rates / 2 + np.arcsin(np.sqrt(grid.rates)) / np.pi
        span = np.interp([0.002, 0.998], np.cumsum(w) - w / 2, x)
        inside = np.clip(x, *span)
        tilt = cosines(0.2 * x + 0.8 * np.interp(x, span, [0, 1]), known.waves, known.smoothness)
        # Each loses the part that the urn could give, so that it leaves the mean and the variance
        # alone. Otherwise the two trade off along a curved ridge, which samples badly.
        like_urn = np.column_stack([np.interp(inside, x, grid.beta_terms[:, j]) for j in (0, 1)])
        powers = grid.rates[:, None] ** [1, 2]
        moves = (powers - w @ powers).T * w
        return np.asarray(tilt - like_urn @ np.linalg.lstsq(moves @ like_urn, moves @ tilt)[0])

    def _ordinal(self, levels: int, name: str) -> Ordinal:
        """The bell's terms are x, −x², and x times each way that its centre can move."""
        x, across = np.linspace(-1, 1, levels)[:, None], np.linspace(0, 1, len(self.knots))
        bends = np.cos(np.pi * np.outer(across, [2, 3])) * np.ptp(self.knots) / [5, 8]
        shifts = self.constants.slope * np.column_stack([self.knots - self.moments.p.mean(), bends])
        flat = np.ones((len(across), 1))
        tilt = (
            np.eye(levels)
            if name == "packing"
            else cosines((x[:, 0] + 1) / 2, min(4, levels // 4), 0.1)
        )
        terms = [(x, flat), (-(x**2), flat), (x, shifts), (tilt, flat)]
        return Ordinal(np.hstack([np.kron(*term) for term in terms]), levels)

    def _priors(self) -> dict[str, Normal]:
        """Of a group's coordinates, in their order."""
        known, half = self.constants, np.sqrt(0.5)
        shared = Normal(scale="tilt", group_scale="tilt")
        partly_pooled = shared._replace(sd=np.sqrt(1 - half**2), group_sd=half)
        # The two spikes are the last detail that a group gives up.
        spare = _MOST_WAVES // self.groups - 2
        own_waves = int(np.clip(spare, 0, known.waves))
        priors = {
            "logit p": Normal(*known.logit_p, group_sd=1, group_scale="group"),
            "log psi": Normal(*known.log_psi, group_sd=1, group_scale="group"),
            "long waves": partly_pooled._replace(size=own_waves),
            "short waves": shared._replace(size=known.waves - own_waves),
            "spikes": (partly_pooled if spare >= 0 else shared)._replace(size=2),
        }
        for name, ordinal in self.ordinals.items():
            # Groups differ only in the centre of a trait's bell.
            centre = getattr(known, f"{name}_mean", 0)
            priors |= {
                f"{name} centre": Normal(centre, scale=name, group_sd=0.3, group_scale=name),
                f"{name} width": Normal(scale=name),
                f"{name} drift": Normal(scale=name, size=3),
                f"{name} tilt": Normal(scale="ladder", size=ordinal.width - 5),
            }
        return priors

    @cached_property
    def _coordinates(self) -> dict[str, NDArray[Any]]:
        """Each field of the priors, by coordinate."""
        priors = self._priors().values()
        sizes = [prior.size for prior in priors]
        columns = zip(Normal._fields, zip(*priors, strict=True), strict=True)
        return {name: np.repeat(column, sizes) for name, column in columns}


def class_offsets(tally: Tally, constants: Constants) -> NDArray[np.float64] | float:
    """Members learn a rare class worst, so its prior is not that of the usual class.

    With three or more classes, logit p is linear in the log of a class's size. The slope is the
    mode of a logistic regression with a normal residual for each class, by penalised
    quasi-likelihood (Breslow and Clayton, 1993). An example's votes count as two trials.
    """
    if not tally.split_by[1] or len(tally.classes) < 3 or not constants.size_slope:
        return 0.0
    trials = 2 * tally.by_class(tally.effective)
    right = 2 * tally.by_class(tally.effective * tally.k / np.maximum(tally.n, 1))
    seen = trials > 1e-6
    log_size = np.log(trials[seen] / trials[seen].max())
    design = np.column_stack([np.ones(len(log_size)), log_size - log_size.mean()])
    precision = np.diag(np.array([2 * constants.logit_p[1], constants.size_slope]) ** -2.0)
    coefficients = np.zeros(2)
    for _ in range(30):
        p = expit(design @ coefficients)
        information = trials[seen] * p * (1 - p)
        kept = 1 / (1 + information * constants.size_residual**2)
        score = design.T @ (kept * (right[seen] - trials[seen] * p)) - precision @ coefficients
        coefficients += np.linalg.solve(design.T * (kept * information) @ design + precision, score)
    offsets = np.zeros(len(seen))
    offsets[seen] = coefficients[1] * design[:, 1]
    return np.asarray(offsets[tally.class_of_groups()])
