"""Compositions as labelled arrays, for ArviZ and for saving."""

from typing import TYPE_CHECKING

import numpy as np

from bayes_pe.decisions.mix.forecast import Forecast, Mixing
from bayes_pe.decisions.prune.idata import labelled
from bayes_pe.scoring import DRAWS
from bayes_pe.seeds import stream

if TYPE_CHECKING:
    import xarray as xr


def accuracy(mixing: Mixing, forecasts: list[Forecast]) -> "xr.DataArray":
    labels = [mixing.label(own.counts) for own in forecasts]
    draws = labelled([own.draws for own in forecasts], "composition", labels)
    sizes = "composition", [sum(own.counts) for own in forecasts]
    metric = ascii(str(mixing.target.metric))[1:-1]
    return draws.rename("accuracy").assign_coords(size=sizes).assign_attrs(metric=metric)


def groups(mixing: Mixing) -> dict[str, "xr.Dataset"]:
    import xarray as xr

    # A Bayesian bootstrap of the examples' hit rates, each time from one draw of the posterior.
    rng, rates, unit = stream(mixing.seed, "mix p"), mixing.chances[:, 0], mixing.scorer.unit
    given, p = mixing.joint.examples.weights, []
    for draw in rng.integers(rates.shape[1], size=DRAWS):
        weights = rng.exponential(size=unit.max() + 1)[unit] * (1 if given is None else given)
        p.append(rates[:, draw] @ weights / weights.sum())
    return {
        "posterior": xr.Dataset(
            {"p": labelled(list(np.transpose(p)), "family", mixing.joint.names)}
        ),
        "predictions": xr.Dataset({"accuracy": accuracy(mixing, mixing.usual)}),
    }
