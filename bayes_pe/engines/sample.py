"""What every engine returns, and the one gate of diagnostics that it must pass.

R̂ and the effective sample size are those of Vehtari et al. (2021). They are ArviZ's figures, and a
test holds them to it. Importing it takes longer than a fit.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from bayes_pe.notes import Note

#: The limits of Vehtari et al. (2021), which ArviZ and Stan also warn at.
MAX_R_HAT, MIN_ESS = 1.01, 400
MAX_CELL_MASS = 0.1
#: Our HMC draws a new step for each trajectory and rejects one that diverges, so a few do no harm.
MAX_DIVERGING = {"hmc": 0.005}

#: Arrays of draws by variable name. Chains are joined: the first axis is the draw.
Draws = Mapping[str, Any]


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

    @classmethod
    def of_chains(
        cls,
        engine: str,
        variables: Mapping[str, NDArray[Any]],
        latent: Collection[str],
        stats: Mapping[str, NDArray[Any]],
        dims: Mapping[str, Sequence[str]],
        **tuning: float,
    ) -> Self:
        """Markov chains, diagnosed on the variables that a reader sees.

        A latent ``limit`` gets an ESS of its own. It is the accuracy of an endless vote, the
        forecast that the counts pin down least.
        """
        report = diagnose(values for name, values in variables.items() if name not in latent)
        if "limit" in latent and np.ptp(variables["limit"]) > 1e-4:
            report["limit_ess"] = diagnose([variables["limit"]])["ess"]
        report["divergences"] = int(np.sum(stats.get("diverging", 0)))
        return cls(engine, variables, report | tuning, stats, dims)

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
        report = self.diagnostics
        notes = []
        if not report.get("r_hat", 1) <= MAX_R_HAT:
            notes.append(
                ("r_hat", f"The chains disagree (R̂ = {report['r_hat']:.3f})", "more draws=")
            )
        ess = min(report.get("ess", MIN_ESS), report.get("limit_ess", MIN_ESS))
        if not ess >= MIN_ESS:
            notes.append(("low_ess", f"The draws are worth only {ess:.0f}", "more draws="))
        if report.get("heaviest_cell", 0) > MAX_CELL_MASS:
            notes.append(("coarse_grid", "The quadrature grid is too coarse", "engine='nutpie'"))
        if self.diverged:
            text = f"{report['divergences']} transitions diverged"
            notes.append(("divergences", text, "target_accept=0.99"))
        # Only NUTS runs a model with the user's priors.
        also = "; with priors of your own, tighten them" * (self.engine in ("nutpie", "pymc"))
        return [
            Note(code, f"{text}, so the intervals may be off. Try {fix}{also}.", "convergence")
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


def diagnose(variables: Iterable[NDArray[Any]]) -> dict[str, float]:
    """The worst rank-normalised, folded, split R̂ and bulk ESS of (chain, draw, ...) arrays."""
    flat = np.concatenate([v.reshape(*v.shape[:2], -1) for v in variables], axis=2, dtype=float)
    flat = flat[..., np.ptp(flat, axis=(0, 1)) > 0]
    if not flat.size:
        return {"ess": 1.0}
    half = flat.shape[1] // 2
    split = np.concatenate([flat[:, :half], flat[:, -half:]])
    bulk, tails = (_normal_scores(v) for v in (split, np.abs(split - np.median(flat, (0, 1)))))
    r_hat = np.fmax(_r_hat(bulk), _r_hat(tails))
    return {"r_hat": float(r_hat.max()), "ess": float(_ess(bulk).min())}


def _normal_scores(values: NDArray[Any]) -> NDArray[np.float64]:
    ranks = pd.DataFrame(values.reshape(-1, values.shape[2])).rank().to_numpy()
    return np.asarray(ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(values.shape))


def _variances(chains: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The variance within chains, and the estimate that adds their disagreement."""
    within = chains.var(axis=1, ddof=1).mean(axis=0)
    return within, within * (1 - 1 / chains.shape[1]) + chains.mean(axis=1).var(axis=0, ddof=1)


def _r_hat(chains: NDArray[Any]) -> NDArray[np.float64]:
    within, total = _variances(chains)
    return np.asarray(np.sqrt(total / np.maximum(within, 1e-12)))


def _ess(chains: NDArray[Any]) -> NDArray[np.float64]:
    """From Geyer's initial monotone sequence of the autocorrelations, summed in pairs."""
    (within, total), draws = _variances(chains), chains.shape[1]
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * draws, axis=1)
    covariance = np.fft.irfft(np.mean(np.abs(spectrum) ** 2, axis=0), axis=0)[:draws] / draws
    rho = 1 - (within - covariance) / total
    rho[0] = 1
    pairs = rho[: draws // 2 * 2].reshape(draws // 2, 2, -1).sum(axis=1)
    last = np.sum(np.minimum.accumulate(pairs[: (draws - 3) // 2]) > 0, axis=0)
    kept = np.minimum.accumulate(pairs) * (np.arange(len(pairs))[:, None] < last)
    time = 2 * kept.sum(axis=0) - 1 + np.maximum(rho[2 * last, np.arange(len(last))], 0)
    count = len(chains) * draws
    return np.asarray(count / np.maximum(time, 1 / np.log10(count)))
