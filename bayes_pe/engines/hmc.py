"""Hamiltonian Monte Carlo in NumPy, with all its walkers advanced together.

One call of the density serves every walker, so Python's overhead is shared and nothing needs
compiling. The walkers start from, and are scaled by, a normal approximation.

Sixteen walkers cost little more than four, so a chain is the runs of several, end to end. One that
is stuck or still drifting then shows as autocorrelation, and lowers the effective sample size.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.engines.sample import Draws, Sample, by_chain
from bayes_pe.progress import shown

WALKERS = 16
#: The fewest draws that a walker gives to its chain, unless that has no more.
LEAST_RUN = 100
#: The most that one step changes a momentum, so that a steep wall turns a chain back and does not
#: fling it. Any force that depends on the position alone keeps the moves exact.
MAX_KICK = 1.5
#: The error in energy at which Stan and PyMC call a trajectory divergent.
DIVERGENT = 1000
#: Moves for each draw that is kept: what to try, in turn, until the diagnostics pass.
EFFORTS = (1, 2, 3, 5, 8)
#: A direction's scale goes as its draws' spread to the power 1 − this, over its gradients' spread
#: to this power. At ½ that minimises the Fisher divergence, as nutpie does. More keeps the steps
#: long beside a steep wall, at the cost of crossing the flat side more slowly.
GRADIENTS_SHARE = 2 / 3


@dataclass(frozen=True)
class _Tuning:
    """A trajectory is `length` over the step to the power `stretch`.

    That is about a quarter of a normal's orbit, which gives an independent draw, and longer where
    small steps show that the posterior is far from normal.

    Attributes
    ----------
    rescaled : tuple of int
        The moves of the warm-up after which the root is estimated again.
    first_steps, most_steps : int
        The most steps in a trajectory at the first effort, which is often enough, and after it.
    """

    warm_up: int
    rescaled: tuple[int, ...]
    acceptance: float
    length: float
    stretch: float
    first_steps: int
    most_steps: int

    def steps(self, step: float, first: bool) -> int:
        most = self.first_steps if first else self.most_steps
        return min(int(self.length / step ** (1 + self.stretch)) + 1, most)


_DENSE = _Tuning(
    25, (8, 18), acceptance=0.8, length=1.25, stretch=0.5, first_steps=5, most_steps=12
)
#: With a sparse root there are hundreds of variables, of which the worst is judged. Fewer
#: rejections then cost less than a second run, and the small steps come from the dimension alone.
_SPARSE = _Tuning(50, (30,), acceptance=0.9, length=1.7, stretch=0, first_steps=24, most_steps=24)


@dataclass(frozen=True, eq=False)
class SmoothDensity:
    """A density with a gradient, and a normal approximation to it, for HMC.

    Attributes
    ----------
    evaluate : callable
        Points as (dimension, point) -> their log-density and its gradient.
    mode, root : ndarray
        The approximation's mean, and a root of its covariance, which may be sparse.
    variables : callable
        Points and a random generator -> the model's variables.
    costly : bool
        Whether to try first with half as many trajectories, each of which gives two draws.
    """

    evaluate: Callable[[NDArray[Any]], tuple[NDArray[Any], NDArray[Any]]]
    mode: NDArray[np.float64]
    root: Any
    variables: Callable[[NDArray[Any], np.random.Generator], Draws]
    dims: Mapping[str, Sequence[str]] = field(default_factory=dict)
    costly: bool = False


class _State(NamedTuple):
    """Where the walkers are, with walkers on the last axis, and the move that brought them."""

    point: NDArray[Any]
    value: NDArray[Any]
    gradient: NDArray[Any]
    acceptance: NDArray[Any]
    diverging: NDArray[Any]
    energy: NDArray[Any]

    def take(self, walkers: NDArray[Any]) -> "_State":
        return _State(*(part[..., walkers] for part in self))


def run_hmc(
    density: SmoothDensity,
    chains: int,
    draws: int,
    rng: np.random.Generator,
    latent: Collection[str] = (),
    efforts: Sequence[int] = EFFORTS,
) -> Sample:
    """Sample, with more effort if need be."""
    tuning = _SPARSE if sparse.issparse(density.root) else _DENSE
    # With hundreds of variables the time goes on arithmetic, and longer runs are the better.
    runs = 1 if tuning is _SPARSE else max(min(WALKERS // chains, draws // LEAST_RUN), 1)
    with np.errstate(all="ignore"):
        state, root, step = _warm_up(density, max(chains, WALKERS), tuning, rng)
        state = state.take(np.arange(chains * runs))
        length = -(-draws // runs)
        ends: list[_State] = []
        for effort in _ladder(efforts, runs, density.costly):
            steps = tuning.steps(step, first=effort <= 1)
            stops = {-(-steps // 2), steps} if effort < 1 else {steps}
            seen = []
            for _ in shown(range(ceil(effort * length) - len(ends)), "Sampling"):
                passed = _move(density, state, root, step, stops, rng)
                state = passed[-1]
                ends.append(state)
                seen += [passed[0], state]
            kept = seen if effort < 1 else ends[int(effort) - 1 :: int(effort)]
            drawn = _joined(kept[:length], chains, draws)
            stats = {"acceptance_rate": drawn.acceptance, "diverging": drawn.diverging}
            stats |= {"energy": drawn.energy, "lp": drawn.value}
            stats = by_chain(stats, chains)
            variables = by_chain(density.variables(drawn.point, rng), chains)
            acceptance = float(drawn.acceptance.mean())
            tuned = {"effort": effort, "acceptance": acceptance, "step_size": step}
            sample = Sample.of_chains("hmc", variables, latent, stats, density.dims, **tuned)
            if not sample.could_be_better:
                break
            if effort <= 1 or sample.diverged:
                root = _rescale(root, drawn.point, drawn.gradient)
            if effort == 1:
                step *= 0.9
            if sample.diverged:
                ends, step = [], 0.7 * step
    return sample


def _ladder(efforts: Sequence[int], runs: int, costly: bool) -> list[float]:
    """Walkers that share a chain can go on until each has moved as often as one alone would."""
    further = [times * EFFORTS[-1] for times in (2, 4) if times <= runs]
    further = [effort for effort in further if effort > efforts[-1]]
    return [*[0.5] * (costly and runs > 1), *efforts, *further]


def _joined(states: Sequence[_State], chains: int, draws: int) -> _State:
    """The walkers' runs, end to end, with the chains' draws on the last axis."""
    parts = (np.stack(part, axis=-1) for part in zip(*states, strict=True))
    by_chains = (part.reshape(*part.shape[:-2], chains, -1)[..., :draws] for part in parts)
    return _State(*(part.reshape(*part.shape[:-2], -1) for part in by_chains))


def _warm_up(
    density: SmoothDensity, walkers: int, tuning: _Tuning, rng: np.random.Generator
) -> tuple[_State, Any, float]:
    """Walkers inside the posterior, a better root of its covariance, and a step size."""
    root, dimension = density.root, len(density.mode)
    start = density.mode[:, None] + 0.5 * (root @ rng.standard_normal((dimension, walkers)))
    state = _State(start, *density.evaluate(start), *np.zeros((3, walkers)))
    step, seen = 0.8 * dimension**-0.25, []
    for turn in shown(range(tuning.warm_up), "Warming up"):
        (state,) = _move(density, state, root, step, {tuning.steps(step, first=True)}, rng)
        gain = 1.5 if turn < 0.8 * tuning.warm_up else 0.5
        step *= np.exp((state.acceptance.mean() - tuning.acceptance) * gain)
        if turn in (2, tuning.warm_up // 5):
            state = _without_stragglers(state, rng)
        seen.append(state)
        if turn in tuning.rescaled:
            late = _joined(seen[turn // 3 :], walkers, turn)
            root = _rescale(root, late.point, late.gradient)
    return state, root, float(step)


def _move(
    density: SmoothDensity,
    start: _State,
    root: Any,
    step: float,
    stops: Collection[int],
    rng: np.random.Generator,
) -> list[_State]:
    """One trajectory each, and the draws that it gives after these numbers of steps.

    Each is accepted or not against the start, so one on the way is as valid as the last (Nishimura
    and Dunson, arXiv:1511.06925).
    """
    # A walker against a steep wall needs an occasional small step to get away.
    size = step * rng.uniform(0.5, 1.3, len(start.value))
    momentum, back = rng.standard_normal(start.point.shape), root.T
    before = 0.5 * np.einsum("dp,dp->p", momentum, momentum) - start.value
    point, drawn = start.point, []
    half_kick = (0.5 * size * (back @ start.gradient)).clip(-MAX_KICK / 2, MAX_KICK / 2)
    for taken in range(1, max(stops) + 1):
        momentum += half_kick
        point = point + size * (root @ momentum)
        value, gradient = density.evaluate(point)
        half_kick = (0.5 * size * (back @ gradient)).clip(-MAX_KICK / 2, MAX_KICK / 2)
        momentum += half_kick
        if taken in stops:
            after = 0.5 * np.einsum("dp,dp->p", momentum, momentum) - value
            error = np.where(np.isfinite(after), after - before, np.inf)
            chance = np.exp(np.fmin(-error, 0))
            keep = rng.random(len(chance)) < chance
            moved = _State(point, value, gradient, chance, error > DIVERGENT, after)
            stayed = start._replace(acceptance=chance, diverging=moved.diverging, energy=before)
            drawn.append(
                _State(*(np.where(keep, *pair) for pair in zip(moved, stayed, strict=True)))
            )
    return drawn


def _without_stragglers(state: _State, rng: np.random.Generator) -> _State:
    """Walkers that started far outside the posterior are moved onto others."""
    value = np.nan_to_num(state.value, nan=-np.inf)
    lost = value < np.median(value) - 2.5 * np.sqrt(len(state.point))
    others = rng.choice(np.flatnonzero(~lost), len(lost))
    return state.take(np.where(lost, others, np.arange(len(lost))))


def _rescale(root: Any, points: NDArray[Any], gradients: NDArray[Any]) -> Any:
    """A better root, from some draws and their gradients; if sparse, from the draws' variances."""
    count = points.shape[1]
    if sparse.issparse(root):
        from scipy.sparse.linalg import splu

        variances = splu(root.tocsc()).solve(points).var(axis=1)
        return root @ sparse.diags_array(np.sqrt((count * variances + 200) / (count + 200)))
    root = root @ np.linalg.cholesky(_covariance(np.linalg.solve(root, points)))
    values, vectors = np.linalg.eigh(_covariance(np.nan_to_num(root.T @ gradients)))
    return root @ vectors * np.clip(values, 1e-2, 1e8) ** (-GRADIENTS_SHARE / 2)


def _covariance(columns: NDArray[Any]) -> NDArray[np.float64]:
    """With its correlations shrunk, as far as the columns are too few to tell them."""
    dimension, count = columns.shape
    trust, sample = count / (count + 3 * dimension), np.atleast_2d(np.cov(columns))
    return np.asarray(trust * sample + (1 - trust) * np.diag(np.diag(sample) + 1e-6))
