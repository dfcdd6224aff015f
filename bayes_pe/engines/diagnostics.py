"""R̂ and the effective sample size, as in Vehtari et al. (2021).

These are ArviZ's figures, and a test holds them to it. Importing it takes longer than a fit.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri


def diagnose_model(
    variables: Mapping[str, NDArray[Any]], latent: Collection[str]
) -> dict[str, float]:
    """`diagnose` for what a reader sees, and apart from it the ESS of a latent ``limit``.

    That is the accuracy of an endless vote, the forecast that the counts pin down least.
    """
    report = diagnose(values for name, values in variables.items() if name not in latent)
    if "limit" in latent and np.ptp(variables["limit"]) > 1e-4:
        report["limit_ess"] = diagnose([variables["limit"]])["ess"]
    return report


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
