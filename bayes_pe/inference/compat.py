"""The one place that knows how PyMC 5 with ArviZ 0.x differs from PyMC 6 with ArviZ 1.x."""

import os
import sys
import tempfile
import warnings
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def heavy(name: str) -> Any:
    """Import PyMC, nutpie or ArviZ, whose imports fail when they cannot make a cache folder."""
    if name not in sys.modules:
        _redirect_unwritable_caches()
    with warnings.catch_warnings():
        # ArviZ 0.x announces its successor on import.
        warnings.simplefilter("ignore", FutureWarning)
        return import_module(name)


def _writable(folder: str) -> bool:
    try:
        Path(folder).expanduser().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=Path(folder).expanduser()):
            return True
    except (OSError, RuntimeError):
        return False


@cache
def _spare_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="bayes-pe-", ignore_cleanup_errors=True)


@cache
def _redirect_unwritable_caches() -> None:
    if not _writable(os.environ.get("XDG_CACHE_HOME") or "~/.cache"):
        os.environ["XDG_CACHE_HOME"] = _spare_folder().name
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    if "compiledir" not in flags and not _writable("~/.pytensor"):
        os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={_spare_folder().name}".lstrip(",")


def _is_new() -> bool:
    return not heavy("arviz").__version__.startswith("0.")


def inference_data(groups: Mapping[str, Any], attrs: Mapping[str, Any]) -> Any:
    """The container that the installed ArviZ takes, from xarray datasets."""
    if not _is_new():
        return heavy("arviz").InferenceData(attrs=dict(attrs), **groups)
    import xarray as xr

    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=dict(attrs)), **groups})


def weighted_loo(idata: Any, examples: NDArray[Any], place: NDArray[Any] | None) -> Any:
    """LOO per example, from a container whose log-likelihood has one entry per cell.

    Leaving out any of a cell's examples gives the same result, so the cells' pointwise values are
    weighted by `examples`. With `place`, each example's cell, they are also listed per example.
    """
    import xarray as xr

    result = heavy("arviz").loo(idata, pointwise=True, reff=1.0)
    new = _is_new()
    pointwise = np.asarray(result.elpd_i if new else result.loo_i)
    log_lik = np.asarray(idata["log_likelihood"]["k"]).reshape(-1, len(examples))
    top = log_lik.max(axis=0)
    lppd = top + np.log(np.exp(log_lik - top).mean(axis=0))
    elpd, total = float(examples @ pointwise), int(examples.sum())
    values = {
        "elpd" if new else "elpd_loo": elpd,
        "p" if new else "p_loo": float(examples @ lppd) - elpd,
        "se": float(np.sqrt(examples @ (pointwise - elpd / total) ** 2)),
        "n_data_points": total,
    }
    if place is not None:
        for name in ("elpd_i" if new else "loo_i", "pareto_k"):
            values[name] = xr.DataArray(  # type: ignore[assignment]
                np.asarray(getattr(result, name))[place],
                coords={"example": np.arange(len(place))},
                name=name,
            )
        if new:
            values["log_weights"] = None  # type: ignore[assignment]
    for name, value in values.items():
        if new:
            setattr(result, name, value)
        else:
            result[name] = value
    return result
