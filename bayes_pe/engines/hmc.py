"""Hamiltonian Monte Carlo in NumPy, with all chains advanced together.

One call of the density serves every chain, so Python's overhead is shared and nothing needs
compiling. The chains start from, and are scaled by, a normal approximation.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.engines.sample import Draws, Sample, by_chain

#: Warm-up is short and wide: this many walkers, of which the chains then carry on.
WALKERS, WARMUP = 16, 50
ACCEPTANCE = 0.8
#: With a sparse root there are hundreds of variables, of which the worst is judged. Fewer
#: rejections then cost less than a second run, and the small steps come from the dimension alone.
SPARSE_ACCEPTANCE, SPARSE_TRAJECTORY = 0.9, 1.7
#: A trajectory is this long over √step: about a quarter of a normal's orbit, which gives an
#: independent draw, and longer where small steps show that the posterior is far from normal.
TRAJECTORY, MAX_STEPS = 1.25, 24
#: The most that one step changes a momentum, so that a steep wall turns a chain back and does not
#: fling it. Any force that depends on the position alone keeps the moves exact.
MAX_KICK = 1.5
#: The error in energy at which Stan and PyMC call a trajectory divergent.
DIVERGENT = 1000
#: Moves for each draw that is kept: what to try, in turn, until the diagnostics pass.
EFFORTS = (1, 2, 3, 5, 8)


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
    """

    evaluate: Callable[[NDArray[Any]], tuple[NDArray[Any], NDArray[Any]]]
    mode: NDArray[np.float64]
    root: Any
    variables: Callable[[NDArray[Any], np.random.Generator], Draws]
    dims: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass
class _State:
    point: NDArray[Any]
    value: NDArray[Any]
    gradient: NDArray[Any]

    def take(self, walkers: NDArray[Any]) -> "_State":
        return _State(self.point[:, walkers], self.value[walkers], self.gradient[:, walkers])


def run_hmc(
    density: SmoothDensity,
    chains: int,
    draws: int,
    rng: np.random.Generator,
    latent: Collection[str] = (),
    efforts: Sequence[int] = EFFORTS,
) -> Sample:
    """Sample, with more effort if need be."""
    with np.errstate(all="ignore"):
        state, root, step = _warm_up(density, max(chains, WALKERS), rng)
        state = state.take(np.arange(chains))
        moves: list[tuple[NDArray[Any], ...]] = []
        for effort in efforts:
            while len(moves) < effort * draws:
                found = _move(density, state, root, step, rng)
                moves.append((*found, state.value.copy(), state.point.T.copy()))
            # Each is (chain, draw, move, ...).
            rates, diverging, energy, lp, points = (
                np.stack(part, axis=1).reshape(chains, draws, effort, *part[0].shape[1:])
                for part in zip(*moves, strict=True)
            )
            stats = {"acceptance_rate": rates.mean(axis=2), "diverging": diverging[..., -1]}
            stats |= {"energy": energy[..., -1], "lp": lp[..., -1]}
            kept = points[:, :, -1].reshape(chains * draws, -1).T
            variables = by_chain(density.variables(kept, rng), chains)
            tuning = {"effort": effort, "acceptance": float(rates.mean()), "step_size": step}
            sample = Sample.of_chains("hmc", variables, latent, stats, density.dims, **tuning)
            if not sample.could_be_better:
                break
            if effort == 1 or sample.diverged:
                root = _rescale(root, kept)
            if effort == 1:
                step *= 0.9
            if sample.diverged:
                moves, step = [], 0.7 * step
    return sample


def _warm_up(
    density: SmoothDensity, walkers: int, rng: np.random.Generator
) -> tuple[_State, Any, float]:
    """Walkers inside the posterior, a better root of its covariance, and a step size."""
    root, dimension = density.root, len(density.mode)
    target = SPARSE_ACCEPTANCE if sparse.issparse(root) else ACCEPTANCE
    start = density.mode[:, None] + 0.5 * (root @ rng.standard_normal((dimension, walkers)))
    state, step, seen = _State(start, *density.evaluate(start)), 0.8 * dimension**-0.25, []
    for turn in range(WARMUP):
        chances = _move(density, state, root, step, rng)[0]
        step *= np.exp((chances.mean() - target) * (1.5 if turn < 0.8 * WARMUP else 0.5))
        if turn in (2, WARMUP // 5):
            state = _without_stragglers(state, rng)
        seen.append(state.point.copy())
        if turn == WARMUP * 3 // 5:
            root = _rescale(root, np.hstack(seen[WARMUP // 5 :]))
    return state, root, float(step)


def _move(
    density: SmoothDensity,
    state: _State,
    root: Any,
    step: float,
    rng: np.random.Generator,
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """One trajectory each. Returns the chances of acceptance, who diverged, and the energies."""
    # A walker against a steep wall needs an occasional small step to get away.
    size = step * rng.uniform(0.5, 1.3, len(state.value))
    momentum, back = rng.standard_normal(state.point.shape), root.T
    before = 0.5 * np.einsum("dp,dp->p", momentum, momentum) - state.value
    point, value, gradient, kick = state.point, state.value, state.gradient, 0.5 * size
    length = SPARSE_TRAJECTORY if sparse.issparse(root) else TRAJECTORY / step**0.5
    for _ in range(min(int(length / step) + 1, MAX_STEPS)):
        momentum += (kick * (back @ gradient)).clip(-MAX_KICK, MAX_KICK)
        point = point + size * (root @ momentum)
        (value, gradient), kick = density.evaluate(point), size
    momentum += (0.5 * size * (back @ gradient)).clip(-MAX_KICK, MAX_KICK)
    after = 0.5 * np.einsum("dp,dp->p", momentum, momentum) - value
    error = np.where(np.isfinite(after), after - before, np.inf)
    chance = np.exp(np.fmin(-error, 0))
    keep = rng.random(len(chance)) < chance
    for old, new in ((state.point, point), (state.value, value), (state.gradient, gradient)):
        np.copyto(old, new, where=keep)
    return chance, error > DIVERGENT, np.where(keep, after, before)


def _without_stragglers(state: _State, rng: np.random.Generator) -> _State:
    """Walkers that started far outside the posterior are moved onto others."""
    value = np.nan_to_num(state.value, nan=-np.inf)
    lost = value < np.median(value) - 2.5 * np.sqrt(len(state.point))
    others = rng.choice(np.flatnonzero(~lost), len(lost))
    return state.take(np.where(lost, others, np.arange(len(lost))))


def _rescale(root: Any, points: NDArray[Any]) -> Any:
    """Blend the covariance of some draws into the approximation's; if sparse, their variances."""
    dimension, count = points.shape
    if sparse.issparse(root):
        from scipy.sparse.linalg import splu

        variances = splu(root.tocsc()).solve(points).var(axis=1)
        return root @ sparse.diags_array(np.sqrt((count * variances + 200) / (count + 200)))
    trust = count / (count + 6 * dimension)
    sample = np.atleast_2d(np.cov(np.linalg.solve(root, points)))
    return root @ np.linalg.cholesky(trust * sample + (1 - trust) * np.eye(dimension))
