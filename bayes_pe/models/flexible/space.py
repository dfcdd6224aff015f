"""The types of example that the flexible model mixes for one tally, and its prior over mixes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, xlog1py, xlogy

from bayes_pe.models.flexible.constants import Constants
from bayes_pe.models.flexible.laplace import Prior
from bayes_pe.models.flexible.likelihood import Factor, Likelihood
from bayes_pe.models.flexible.observations import Observations
from bayes_pe.models.flexible.population import Ladder, TiltedBeta, cosines
from bayes_pe.models.hit_rates import HitRates, Moments
from bayes_pe.models.rivals import RivalShapes, rivals_among
from bayes_pe.votes.subsample import log_choose

#: The rates at which an example's votes can abstain.
ABSTAINING = np.sin(np.linspace(0, np.pi / 2, 17)) ** 2
#: The tilt is laid out for an urn at least this wide.
_LEAST_PSI = 0.02
#: Many groups share these many nodes and cosines of their own, or sampling would take minutes.
_MOST_NODES, _MOST_WAVES = 2000, 100
#: Past this many groups, the tilt is laid out and first fitted with them pooled.
FEW_GROUPS = 8


@dataclass(frozen=True, eq=False)
class Space:
    """Hit rates, and where the votes have them, rates of abstention and shapes of rivals."""

    constants: Constants
    observed: Observations
    moments: Moments
    grid: HitRates
    rivals: RivalShapes | None
    abstaining: NDArray[np.float64]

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
        grid, found, rows = self.grid, self.moments, self.observed.rows
        if self.groups > FEW_GROUPS:
            # A tilt laid out for each of many groups would fit the noise in their moments.
            found = Moments.of(0 * rows[:, 0], rows[:, 1], rows[:, 2], self.observed.effective)
        floor, base = np.interp(found.p, grid.rates, grid.psi)[:, None], grid.beta_terms[:, :2]
        urn = TiltedBeta(base[None], grid.beta_terms[:, 2:], floor)
        widest = np.clip(found.psi + 3 * found.psi_error, _LEAST_PSI, 20)
        w = urn.weights(np.column_stack([logit(found.p), np.log(widest)])[..., None])[0]
        return replace(
            urn, terms=np.array([np.hstack([base, self._tilt(own)]) for own in w[..., 0]])
        )

    @cached_property
    def knots(self) -> NDArray[np.float64]:
        """Hit rates across those that the examples probably have."""
        found = self.moments
        spread = np.sqrt(found.p * (1 - found.p) * (np.maximum(found.psi, 0) + 2 * found.psi_error))
        low, high = max(np.min(found.p - 2 * spread), 0), min(np.max(found.p + 2 * spread), 1)
        needed = self.rivals is not None or len(self.abstaining) > 1
        return np.linspace(low, high, self.constants.knots if needed else 1)

    @cached_property
    def hats(self) -> NDArray[np.float64]:
        """The chance that each hit rate picks each knot, as (node, knot)."""
        units = np.eye(len(self.knots))
        return np.column_stack([np.interp(self.grid.rates, self.knots, unit) for unit in units])

    @cached_property
    def ladders(self) -> dict[str, Ladder]:
        levels = {"abstention": len(self.abstaining)}
        if self.rivals is not None:
            levels |= dict(zip(("lead", "packing"), self.rivals.shape, strict=True))
        return {name: self._ladder(count, name) for name, count in levels.items() if count > 1}

    @cached_property
    def traits(self) -> dict[str, list[Ladder]]:
        """The ladders of ``abstention`` and of the ``rivals``, where the votes have them."""
        names = {"abstention": ["abstention"], "rivals": ["lead", "packing"]}
        return {
            trait: [self.ladders[name] for name in own if name in self.ladders]
            for trait, own in names.items()
            if own[0] in self.ladders
        }

    def prior(self, scales: Mapping[str, float]) -> Prior:
        """With the scales of the ``tilt``, the ``ladder`` tilts, a ``group`` and each bell."""
        (mean, shared, own), (of_shared, of_own) = self._blocks
        shared = shared * [scales.get(name, 1.0) for name in of_shared]
        own = own * [scales.get(name, 1.0) for name in of_own]
        if self.groups == 1:
            shared, own = np.hypot(shared, own * (of_own != "group")), 0 * own
        return Prior(mean, shared, own, self.groups)

    def scale_names(self, prior: Prior) -> NDArray[np.str_]:
        """Which of the scales multiplies each dimension of a point."""
        of_shared, of_own = self._blocks[1]
        return np.concatenate([of_shared, np.tile(of_own[prior.varying], self.groups)])

    @cached_property
    def likelihood(self) -> Likelihood:
        rows, ladders, traits = self.observed.rows, self.traits, []
        counts = Factor.of(rows[:, :3], lambda g, n, k: self.grid.pmf(g, n[:, None], k[:, None]))
        if "abstention" in ladders:
            factor = Factor.of(rows[:, [0, 1, 3]], lambda _, *votes: self.abstentions(*votes))
            traits.append((factor, ladders["abstention"]))
        if (rivals := self.rivals) is not None:
            factor = Factor.of(rows[:, [0, 4, 5, 6]], lambda _, *votes: rivals.top_two(*votes))
            traits.append((factor, ladders["rivals"]))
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

    def _ladder(self, levels: int, name: str) -> Ladder:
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
        return Ladder(np.hstack([np.kron(*term) for term in terms]), levels)

    @cached_property
    def _blocks(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """By coordinate: its mean and its shared and own deviations; then those two's scales."""
        known, half = self.constants, np.sqrt(0.5)
        rows: list[Any] = [(*pair, 1, "", "group") for pair in (known.logit_p, known.log_psi)]
        # The two spikes come last, and are the last detail that a group gives up.
        own_waves = _MOST_WAVES // self.groups - 2
        for wave in range(known.waves + 2):
            own = half * (wave < own_waves or (wave >= known.waves and own_waves >= 0))
            rows.append((0, np.sqrt(1 - own**2), own, "tilt", "tilt"))
        for name, ladder in self.ladders.items():
            # Groups differ only in the bell's first term, which moves its centre.
            rows.append((getattr(known, f"{name}_mean", 0), 1, 0.3, name, name))
            rows += [(0, 1, 0, name, "")] * 4
            rows += [(0, 1, 0, "ladder", "")] * (ladder.width - 5)
        return np.array([row[:3] for row in rows], float).T, np.array([row[3:] for row in rows]).T
