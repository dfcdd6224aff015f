"""The weights' posterior and the scores' draws as labelled arrays, for ArviZ and for saving."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_pe.decisions.prune.idata import labelled
from bayes_pe.decisions.weigh.outcome import Weighing

if TYPE_CHECKING:
    import xarray as xr


def accuracy(weighing: Weighing) -> "xr.DataArray":
    columns = [own.draws for own in weighing.scored.values()]
    draws = labelled(columns, "vote", list(weighing.scored)).rename("accuracy")
    return draws.assign_attrs(metric=ascii(str(weighing.problem.metric))[1:-1])


def groups(weighing: Weighing) -> dict[str, Any]:
    import xarray as xr

    drawn, predictions = weighing.sample, xr.Dataset({"accuracy": accuracy(weighing)})
    steps = {name: predictions[name] for name in ("chain", "draw")}
    members = {"member": np.array([name.replace("\0", "") for name in weighing.problem.names])}
    variables = {n: ((*steps, *drawn.dims.get(n, ())), v) for n, v in drawn.variables.items()}
    stats = {name: (tuple(steps), values) for name, values in drawn.stats.items()}
    deployed = weighing.weights_of(weighing.deployed)
    return {
        "posterior": xr.Dataset(variables, steps | members),
        "sample_stats": xr.Dataset(stats, steps),
        "predictions": predictions,
        "constant_data": xr.Dataset({"deployed": ("member", deployed)}, members),
    }
