"""What passes between a model and an engine: a density goes in, and a sample comes out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.notes import Note

#: The limits of Vehtari et al. (2021), which ArviZ and Stan also warn at.
MAX_R_HAT, MIN_ESS = 1.01, 400
MAX_CELL_MASS = 0.1
#: Our HMC draws a new step for each trajectory and rejects one that diverges, so a few do no harm.
MAX_DIVERGING = {"hmc": 0.005}

#: Posterior draws by variable name. Chains are joined: the first axis is the draw.
Draws = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class GridDensity:
    """Independent densities of one or two logits, one for each group, for quadrature.

    Attributes
    ----------
    parts : sequence of callable
        Points as (point, dimension) -> their log-density, up to a constant. NaN counts as −∞.
    variables : callable
        Draws as (draw, group, dimension) -> the model's variables.
    """

    parts: Sequence[Callable[[NDArray[Any]], NDArray[Any]]]
    dimension: int
    variables: Callable[[NDArray[Any]], Draws]
    dims: Mapping[str, Sequence[str]]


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


@dataclass(frozen=True, eq=False)
class Sample:
    """What an engine returns.

    Attributes
    ----------
    variables, stats : mapping of str to ndarray, (chain, draw, ...)
        The model's variables, and the sampler's statistics.
    diagnostics : dict
        JSON-able; any of ``r_hat``, ``ess``, ``limit_ess`` and ``divergences`` are judged.
    dims : mapping of str to list of str
        Names of each variable's axes after chain and draw, where they are known.
    """

    engine: str
    variables: Mapping[str, NDArray[Any]]
    diagnostics: dict[str, Any]
    stats: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    dims: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int]:
        chains, draws = next(iter(self.variables.values())).shape[:2]
        return chains, draws

    @property
    def diverged(self) -> bool:
        count = self.diagnostics.get("divergences", 0)
        return bool(count and count > MAX_DIVERGING.get(self.engine, 0) * np.prod(self.shape))

    @property
    def problems(self) -> list[Note]:
        found = self.diagnostics
        notes = []
        if not found.get("r_hat", 1) <= MAX_R_HAT:
            notes.append(
                ("r_hat", f"The chains disagree (R̂ = {found['r_hat']:.3f})", "more draws=")
            )
        if not (ess := min(found.get("ess", MIN_ESS), found.get("limit_ess", MIN_ESS))) >= MIN_ESS:
            notes.append(("low_ess", f"The draws are worth only {ess:.0f}", "more draws="))
        if found.get("heaviest_cell", 0) > MAX_CELL_MASS:
            notes.append(("coarse_grid", "The quadrature grid is too coarse", "engine='nutpie'"))
        if self.diverged:
            text = f"{found['divergences']} transitions diverged"
            notes.append(("divergences", text, "target_accept=0.99"))
        # Only NUTS runs a model with the user's priors.
        own = "; with priors of your own, tighten them" * (self.engine in ("nutpie", "pymc"))
        return [
            Note(code, f"{text}, so the intervals may be off. Try {fix}{own}.", "convergence")
            for code, text, fix in notes
        ]

    @property
    def could_be_better(self) -> bool:
        """Whether it has a problem that is not just the few draws that were asked for."""
        too_few = ("r_hat", "low_ess") if np.prod(self.shape) < 2 * MIN_ESS else ()
        return any(note.code not in too_few for note in self.problems)


def by_chain(variables: Draws, chains: int) -> dict[str, NDArray[Any]]:
    """Cut a run of draws into chains."""
    return {name: v.reshape(chains, -1, *v.shape[1:]) for name, v in variables.items()}
