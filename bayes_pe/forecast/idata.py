"""A fit as labelled arrays, for ArviZ and for saving."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe import compat
from bayes_pe.engines.sample import by_chain
from bayes_pe.errors import InputError
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.sampling import one_thread
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.limits import MAX_SIZE
from bayes_pe.models.contract import group_sizes
from bayes_pe.models.soft.model import SoftModel
from bayes_pe.version import __version__

if TYPE_CHECKING:
    import xarray as xr


def labelled(values: NDArray[Any], posterior: Posterior, **coords: Any) -> "xr.DataArray":
    """Joined draws as (chain, draw, ...), with the later axes named and labelled by `coords`."""
    import xarray as xr

    chains, draws = posterior.sample.shape
    coords = {"chain": np.arange(chains), "draw": np.arange(draws), **coords}
    return xr.DataArray(values.reshape(chains, draws, *values.shape[1:]), coords, list(coords))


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

    posterior, target = study.posterior, study.ask()
    sample, latent = posterior.sample, posterior.model.latent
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
    if isinstance(posterior.model, SoftModel):
        curves = posterior.model.curves
        coords = {"stratum": _group_names(posterior), "size": curves.sizes}
        groups["observed_data"] = xr.Dataset({"score": (list(coords), curves.observed)}, coords)
        rng, roots = posterior.rng("predictive"), np.linalg.cholesky(curves.noise)
        scores = posterior.model.linked(posterior.draws, curves.sizes)
        scores += (roots @ rng.standard_normal((*scores.shape, 1)))[..., 0]
        predicted = labelled(scores, posterior, **coords)
        groups["posterior_predictive"] = predicted.to_dataset(name="score")
        log_likelihood = posterior.model.log_likelihood(posterior.draws)
        by_group = labelled(log_likelihood, posterior, stratum=coords["stratum"])
        groups["log_likelihood"] = by_group.to_dataset(name="score")
    attrs = attributes(study)
    groups = {name: group.assign_attrs(attrs) for name, group in groups.items() if group.data_vars}
    return groups | study.saved.get("earlier", {})


def inference_data(study: Study) -> Any:
    posterior, groups = study.posterior, small_groups(study)
    if study.listed is not None:
        per_example: dict[str, NDArray[Any]] = {
            "log_likelihood": _log_likelihood(posterior)[:, study.listed],
            "posterior_predictive": _replicates(posterior, study.listed),
        }
        for name, values in per_example.items():
            array = labelled(values, posterior, example=np.arange(len(study.listed)))
            groups[name] = array.to_dataset(name="k")
    return compat.inference_data(groups | _prior_groups(posterior), attributes(study))


def loo(study: Study) -> Any:
    """See `Fit.loo`."""
    posterior, tally = study.posterior, study.posterior.tally
    own = _log_likelihood(posterior)
    scored = _whatever_the_class(posterior) if tally.split_by[1] else own
    # Where the likelihood is capped, leaving an example out takes away only a part of one.
    power = np.divide(
        posterior.model.worth(tally),
        tally.effective,
        out=np.ones(len(tally.k)),
        where=tally.effective > 0,
    )
    cells = labelled(power * own, posterior, example=np.arange(len(tally.k)))
    return compat.loo_by_example(cells, scored, study.cells)


def dataset(variables: Mapping[str, NDArray[Any]], posterior: Posterior) -> "xr.Dataset":
    import xarray as xr

    arrays, names = {}, _group_names(posterior)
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
    model, chains = posterior.model, posterior.sample.shape[0]
    try:
        with one_thread():
            groups = {
                "prior": posterior.prior_variables,
                "log_prior": model.log_prior(posterior.graph_draws, posterior.tally),
            }
    except InputError:
        return {}
    return {name: dataset(by_chain(drawn, chains), posterior) for name, drawn in groups.items()}


def _group_names(posterior: Posterior) -> list[str]:
    return [name.replace("\0", "") for name in posterior.tally.group_names]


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


def _log_likelihood(posterior: Posterior) -> NDArray[np.float64]:
    return posterior.model.log_prob(posterior.graph_draws, *posterior.tally.cells.T)


def _whatever_the_class(posterior: Posterior) -> NDArray[np.float64]:
    """Each cell's log-probability given its group but not its true class, as (draw, cell)."""
    tally = posterior.tally
    whole = tally.regroup(groups=True, classes=False).groups_of(tally)
    shares = posterior.rng("shares").dirichlet(group_sizes(tally), posterior.n_draws)
    result = np.full((posterior.n_draws, len(tally.k)), -np.inf)
    for code, group in enumerate(whole):
        cells = np.flatnonzero(whole[tally.group] == group)
        n, k = tally.cells[cells, 1:].T
        share = (
            np.maximum(shares[:, [code]], 1e-300) / shares[:, whole == group].sum(axis=1)[:, None]
        )
        part = np.log(share) + posterior.model.log_prob(posterior.graph_draws, 0 * n + code, n, k)
        result[:, cells] = np.logaddexp(result[:, cells], part)
    return result


def _replicates(posterior: Posterior, listed: NDArray[Any]) -> NDArray[np.int32]:
    """A new count for each example, as (draw, example)."""
    rng, cells = posterior.rng("predictive"), posterior.tally.cells[listed, :2]
    counts = np.empty((posterior.n_draws, len(listed)), np.int32)
    for group, n in np.unique(cells, axis=0):
        examples = np.flatnonzero((cells == (group, n)).all(axis=1))
        edges, chances = posterior.count_chances(posterior.graph_draws, group, n)
        times = rng.multinomial(len(examples), chances)
        ordered = np.tile(np.arange(times.shape[1]), len(times)).repeat(times.ravel())
        ranges = rng.permuted(ordered.reshape(len(times), -1), axis=1)
        counts[:, examples] = (
            ranges if len(edges) > n + 1 else rng.integers(edges[ranges], edges[ranges + 1])
        )
    return counts
