"""A decision's draws as labelled arrays, and as the groups that ArviZ and a saved file hold."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.metrics.metric import Metric
from bayes_pe.scoring.estimate import CHAINS
from bayes_pe.version import __version__

if TYPE_CHECKING:
    import xarray as xr


def coordinate(labels: Iterable[str]) -> NDArray[np.str_]:
    """netCDF cannot hold a null character."""
    return np.array([label.replace("\0", "") for label in labels])


def labelled(
    columns: Sequence[NDArray[Any]], dim: str, labels: Iterable[str], chains: int = CHAINS
) -> "xr.DataArray":
    """The draws of several things, each with its chains end to end, as (chain, draw, `dim`)."""
    import xarray as xr

    draws = np.column_stack(columns).reshape(chains, -1, len(columns))
    coords = {"chain": np.arange(chains), "draw": np.arange(draws.shape[1])}
    return xr.DataArray(draws, coords | {dim: coordinate(labels)}, [*coords, dim])


def as_accuracy(draws: "xr.DataArray", metric: Metric, sizes: Any = None) -> "xr.DataArray":
    """`labelled` scores, under the name that every result gives them whatever the metric."""
    draws = draws.rename("accuracy").assign_attrs(metric=ascii(str(metric))[1:-1])
    return draws if sizes is None else draws.assign_coords(size=(draws.dims[-1], sizes))


def groups(
    posterior: Mapping[str, Any],
    accuracy: "xr.DataArray",
    *,
    stats: Mapping[str, NDArray[Any]] | None = None,
    constants: Mapping[str, Any] | None = None,
    coords: Mapping[str, Any] | None = None,
) -> dict[str, "xr.Dataset"]:
    """The variables are as `xarray.Dataset` takes them, and `coords` label their dimensions."""
    import xarray as xr

    steps = {name: accuracy[name] for name in ("chain", "draw")}
    # ArviZ 1.x looks for divergences in every trace, even of a sampler that can have none.
    stats = stats or {"diverging": np.zeros(accuracy.shape[:2], bool)}
    datasets = {
        "posterior": xr.Dataset(posterior, {**steps, **(coords or {})}),
        "sample_stats": xr.Dataset({n: (tuple(steps), v) for n, v in stats.items()}, steps),
        "predictions": accuracy.to_dataset(),
    }
    if constants is not None:
        datasets["constant_data"] = xr.Dataset(constants, coords)
    return datasets


def attributes(result: str, seed: int) -> dict[str, Any]:
    return {
        "inference_library": "bayes-pe",
        "inference_library_version": __version__,
        "result": result,
        "seed": str(seed),
    }
