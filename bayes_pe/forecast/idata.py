"""A fit as labelled arrays, for ArviZ and for saving."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe import compat
from bayes_pe.compat import one_thread
from bayes_pe.engines.sample import by_chain
from bayes_pe.errors import InputError
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.posterior import labelled as labelled
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.limits import MAX_SIZE
from bayes_pe.version import __version__

if TYPE_CHECKING:
    import xarray as xr


def attributes(study: Study) -> dict[str, Any]:
    sample = study.posterior.sample
    return {
        "inference_library": "bayes-pe",
        "inference_library_version": __version__,
        "model": study.posterior.model.name,
        "engine": sample.engine,
        "seed": str(study.recipe.seed),
        "diagnostics": json.dumps(sample.diagnostics),
    }


def small_groups(study: Study) -> dict[str, "xr.Dataset"]:
    """The groups whose size does not grow with draws × examples."""
    import xarray as xr

    posterior, target = study.posterior, study.ask(metric=study.own_metric)
    sample, latent = posterior.sample, posterior.internal.latent
    if posterior.tally.patterns.also_right is not None and "limit" in sample.variables:
        # The graph's limit is of right votes that pool.
        limit = study.draws(np.array([MAX_SIZE]), Target()).reshape(sample.shape)
        sample = replace(sample, variables={**sample.variables, "limit": limit})
    sizes = study.default_sizes(target)
    forecast = labelled(study.draws(sizes, target), posterior, size=sizes)
    # PyMC looks for every sampled variable in the posterior; those that mean little come last.
    shown = sorted(sample.variables, key=lambda name: name in latent)
    groups = {
        "posterior": dataset({name: sample.variables[name] for name in shown}, posterior),
        "latent": dataset({n: v for n, v in sample.variables.items() if n in latent}, posterior),
        # ArviZ 1.x looks for divergences in every trace; independent draws have none.
        "sample_stats": dataset(
            {"diverging": np.zeros(sample.shape, bool), **sample.stats}, posterior
        ),
        "predictions": xr.Dataset(
            {"accuracy": forecast.assign_attrs(target=ascii(str(target))[1:-1])}
        ),
    }
    if study.listed is not None:
        example = {"example": np.arange(len(study.listed))}
        _, n, k = posterior.tally.cells[study.listed].T
        groups["observed_data"] = xr.Dataset({"k": ("example", k)}, example)
        groups["constant_data"] = xr.Dataset({"n": ("example", n), **_strata(study)}, example)
    groups |= posterior.data_groups()
    attrs = attributes(study)
    groups = {name: group.assign_attrs(attrs) for name, group in groups.items() if group.data_vars}
    return groups | study.saved.get("earlier", {})


def inference_data(study: Study) -> Any:
    posterior, groups = study.posterior, small_groups(study)
    if study.listed is not None:
        groups |= study.count_posterior.example_groups(study.listed)
    return compat.inference_data(groups | _prior_groups(posterior), attributes(study))


def loo(study: Study) -> Any:
    """See `Fit.loo`."""
    return study.posterior.loo(study.cells)


def dataset(variables: Mapping[str, NDArray[Any]], posterior: Posterior) -> "xr.Dataset":
    import xarray as xr

    arrays, names = {}, posterior.group_names
    for name, values in variables.items():
        known = posterior.sample.dims.get(name, ())
        coords: dict[str, Any] = {}
        for axis, length in enumerate(values.shape[2:]):
            dim = known[axis] if axis < len(known) else f"{name}_dim_{axis}"
            named = dim in ("stratum", "group") and length == len(names)
            coords[dim] = names if named else np.arange(length)
        arrays[name] = labelled(values.reshape(-1, *values.shape[2:]), posterior, **coords)
    return xr.Dataset(arrays)


def _prior_groups(posterior: Posterior) -> dict[str, "xr.Dataset"]:
    """None if the prior is improper, or was not saved."""
    model, chains = posterior.internal, posterior.sample.shape[0]
    try:
        with one_thread():
            groups = {
                "prior": posterior.prior_variables,
                "log_prior": model.log_prior(posterior.draws, posterior.tally),
            }
    except InputError:
        return {}
    return {name: dataset(by_chain(drawn, chains), posterior) for name, drawn in groups.items()}


def _strata(study: Study) -> dict[str, tuple[str, NDArray[np.str_]]]:
    """Each listed example's group and true class, where the votes have them."""
    tally, cells = study.posterior.tally, study.cells
    if study.patterns is not None:
        tally, cells = study.tally, study.tally.patterns.cell[study.patterns]
    labels = np.array(
        [[str(part).replace("\0", "") for part in stratum] for stratum in tally.strata]
    )
    columns = zip(("group", "class"), labels[tally.group[cells]].T, tally.split_by, strict=True)
    return {name: ("example", column) for name, column, known in columns if known}
