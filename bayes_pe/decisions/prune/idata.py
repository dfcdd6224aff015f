"""The candidates as labelled arrays, for ArviZ and for saving."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_pe.decisions.prune.outcome import Pruning
from bayes_pe.scoring import CHAINS, DRAWS
from bayes_pe.version import __version__

if TYPE_CHECKING:
    import xarray as xr


def accuracy(pruning: Pruning) -> "xr.DataArray":
    candidates = pruning.candidates
    draws = _labelled(pruning, [c.draws for c in candidates]).rename("accuracy")
    sizes = "candidate", [c.size for c in candidates]
    return draws.assign_coords(size=sizes).assign_attrs(
        metric=ascii(str(pruning.problem.metric))[1:-1]
    )


def groups(pruning: Pruning) -> dict[str, "xr.Dataset"]:
    import xarray as xr

    urns = [c.urn for c in pruning.candidates]
    drawn = {name: _labelled(pruning, [getattr(u, name) for u in urns]) for name in ("p", "psi")}
    points = {"size": [u.size for u in urns]}
    for name in ("p", "rho", "psi"):
        points[f"sneath_sokal_{name}"] = [getattr(u.point, name) for u in urns]
    candidate = {"candidate": drawn["p"]["candidate"]}
    return {
        "posterior": xr.Dataset(drawn),
        "sample_stats": xr.Dataset({"diverging": (("chain", "draw"), np.zeros(_SHAPE, bool))}),
        "predictions": xr.Dataset({"accuracy": accuracy(pruning)}),
        "constant_data": xr.Dataset({n: ("candidate", v) for n, v in points.items()}, candidate),
    }


def attributes(result: str, seed: int) -> dict[str, Any]:
    return {
        "inference_library": "bayes-pe",
        "inference_library_version": __version__,
        "result": result,
        "seed": str(seed),
    }


_SHAPE = CHAINS, DRAWS // CHAINS


def _labelled(pruning: Pruning, columns: list[Any]) -> "xr.DataArray":
    return labelled(columns, "candidate", [c.label for c in pruning.candidates])


def labelled(columns: list[Any], dim: str, labels: list[str]) -> "xr.DataArray":
    """A scorer's draws of several things, as (chain, draw, `dim`)."""
    import xarray as xr

    coords = {"chain": np.arange(_SHAPE[0]), "draw": np.arange(_SHAPE[1])}
    coords[dim] = np.array([label.replace("\0", "") for label in labels])
    return xr.DataArray(np.column_stack(columns).reshape(*_SHAPE, -1), coords, list(coords))
