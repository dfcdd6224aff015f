"""How the numerical libraries are imported and run.

It is the one place that knows how PyMC 5 with ArviZ 0.x differs from PyMC 6 with ArviZ 1.x.
"""

import os
import sys
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logsumexp
from threadpoolctl import ThreadpoolController

if TYPE_CHECKING:
    import xarray as xr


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


@cache
def _threads() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """The fast engines multiply small matrices, for which BLAS threads cost more than they give."""
    return _threads().limit(limits=1, user_api="blas")


def _is_new() -> bool:
    return not heavy("arviz").__version__.startswith("0.")


def inference_data(groups: Mapping[str, Any], attrs: Mapping[str, Any]) -> Any:
    """The container that the installed ArviZ takes, from xarray datasets."""
    if not _is_new():
        from bayes_pe.old_arviz import InferenceData

        return InferenceData(attrs=dict(attrs), **groups)
    import xarray as xr

    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=dict(attrs)), **groups})


def with_fixed_dims(graph: Any, names: set[str]) -> Any:
    """The graph, made safe for a trace whose constant data has these names.

    PyMC 5 takes such data for the changed length of the dimension of that name, and would draw
    every variable along it from its prior.
    """
    shared = sorted(names & graph.coords.keys())
    if not shared or not heavy("pymc").__version__.startswith("5."):
        return graph
    return heavy("pymc.model.transform.optimization").freeze_dims_and_data(graph, shared, [])


def loo_by_example(cells: "xr.DataArray", scored: NDArray[Any], place: NDArray[Any]) -> Any:
    """ArviZ's LOO with a value for each example, whose cell is its `place`.

    Leaving out any of a cell's examples gives the same result, so the work is done by cell. `cells`
    is the log-likelihood that leaving one out takes from the posterior, and `scored`, as (draw,
    cell), is the log-probability that it is then scored by.
    """
    import xarray as xr

    az, new = heavy("arviz"), _is_new()
    groups = dict.fromkeys(("posterior", "log_likelihood"), cells.to_dataset(name="k"))
    result = az.loo(inference_data(groups, {}), pointwise=True, reff=1.0)
    if new:
        log_w = result.log_weights.transpose(*cells.dims).to_numpy().reshape(scored.shape)
    else:
        log_w = az.psislw(-cells.to_numpy().reshape(scored.shape).T)[0].T
    pointwise = (logsumexp(scored + log_w, axis=0) - logsumexp(log_w, axis=0))[place]
    fitted = (logsumexp(scored, axis=0) - np.log(len(scored)))[place]
    coords = {"example": pd.RangeIndex(len(place))}
    values = {
        "elpd" if new else "elpd_loo": float(pointwise.sum()),
        "p" if new else "p_loo": float(np.sum(fitted - pointwise)),
        "se": float(np.sqrt(len(place) * pointwise.var())),
        "n_data_points": len(place),
        "elpd_i" if new else "loo_i": xr.DataArray(pointwise, coords),
        "pareto_k": xr.DataArray(result.pareto_k.to_numpy()[place], coords),
    }
    for name, value in (values | ({"log_weights": None} if new else {})).items():
        if new:
            setattr(result, name, value)
        else:
            result[name] = value
    return result
