"""Compositions as labelled arrays, for ArviZ and for saving."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_pe.decisions.mix.forecast import Forecast, Mixing
from bayes_pe.decisions.prune import idata as pruning

if TYPE_CHECKING:
    import xarray as xr


def accuracy(mixing: Mixing, forecasts: list[Forecast]) -> "xr.DataArray":
    labels = [mixing.label(own.counts) for own in forecasts]
    draws = _labelled(mixing, [own.draws for own in forecasts], "composition", labels)
    sizes = "composition", [sum(own.counts) for own in forecasts]
    metric = ascii(str(mixing.target.metric))[1:-1]
    return draws.rename("accuracy").assign_coords(size=sizes).assign_attrs(metric=metric)


def attributes(mixing: Mixing) -> dict[str, Any]:
    diagnostics = json.dumps(mixing.diagnostics or {})
    return pruning.attributes("mix", mixing.seed) | {"engine": "gibbs", "diagnostics": diagnostics}


def groups(mixing: Mixing) -> dict[str, "xr.Dataset"]:
    import xarray as xr

    names = mixing.joint.names
    p = _labelled(mixing, list(map(mixing.member_accuracy, range(len(names)))), "family", names)
    # ArviZ 1.x looks for divergences in every trace; Gibbs's sampler has none.
    diverging = xr.zeros_like(p.isel(family=0, drop=True), bool)
    return {
        "posterior": p.to_dataset(name="p"),
        "sample_stats": diverging.to_dataset(name="diverging"),
        "predictions": accuracy(mixing, list(map(mixing.forecast, mixing.usual))).to_dataset(),
    }


def _labelled(mixing: Mixing, columns: list[Any], dim: str, labels: list[str]) -> "xr.DataArray":
    import xarray as xr

    chains, draws = mixing.shape
    coords = {"chain": np.arange(chains), "draw": np.arange(draws)}
    coords[dim] = np.array([label.replace("\0", "") for label in labels])
    return xr.DataArray(np.column_stack(columns).reshape(chains, draws, -1), coords, list(coords))
