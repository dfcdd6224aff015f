"""The contents of a netCDF file of an earlier format, as today's would be."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from bayes_pe.compat import one_thread
from bayes_pe.engines.sample import Sample, by_chain
from bayes_pe.forecast.posterior import Posterior
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.models.choice import make_model
from bayes_pe.models.contract import internal
from bayes_pe.models.flexible.mixture import DIMS, Mixture
from bayes_pe.models.flexible.model import FlexibleModel
from bayes_pe.models.priors import group_sizes, log_sizes
from bayes_pe.notes import Note
from bayes_pe.storage import fits, models
from bayes_pe.storage.saved import Saved
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

#: The groups that hold draws, and what is added to their names when the fit is made again.
_DRAWN, SUFFIX = ("posterior", "latent", "sample_stats", "predictions"), "_v1"
#: What a fit keeps of its rows, and that rests on their cells.
OF_CELLS = ("listed", "patterns", "plug_in")
_NOTE = Note(
    "refitted",
    "This fit was saved with an earlier version of the model, so it was fitted again from its "
    "votes, and forecasts may differ. The saved draws are in fit.idata, in the groups whose names "
    "end in _v1. A copy that you save from it opens with no fitting.",
    "info",
)


def upgraded(saved: Saved, version: int, groups: Mapping[str, Any]) -> Saved:
    """`groups` are the file's. Formats 3 to 5 only lack kinds of result, or how votes were read."""
    model = saved.record.get("model", {})
    if version <= 6 and "recipe" in saved.record:
        # These drew from the user's seed as it stood.
        seed = saved.record["recipe"]["seed"]
        saved = replace(saved, record=saved.record | {"salted_seed": seed})
    if version <= 5 and "table" in saved.record:
        table = {"matching": saved.record["tally"].get("matching"), **saved.record["table"]}
        saved = replace(saved, record=saved.record | {"table": table})
    if "recipe" in saved.record and "others" in saved.record["tally"]:
        # Several right answers were counted otherwise, so the rows' cells have changed.
        arrays = {name: own for name, own in saved.arrays.items() if name not in OF_CELLS}
        saved = replace(saved, arrays=arrays)
        if model["form"] == "built_in":
            return _fitted_again(saved, groups)
    if version <= 6 and model.get("form") == "built_in" and model["name"] not in ("pe", "binomial"):
        if version == 1 or model["name"] not in ("flexible", "plurality"):
            return _fitted_again(saved, groups)
        return _with_simple_cases(saved)
    if version <= 6 and model.get("name") in ("pe", "binomial"):
        assert saved.sample is not None
        return replace(saved, sample=by_stratum(saved.sample))
    if version <= 5 and "votes" in saved.record:
        # Only weights said how answers were compared.
        return replace(saved, record={"matching": None, **saved.record})
    return saved


def by_stratum(sample: Sample) -> Sample:
    """The built-in models' dimension of groups was named ``group``."""
    dims = {name: ("stratum",) if "group" in own else own for name, own in sample.dims.items()}
    return replace(sample, dims=dims)


def refitted(
    tally: Tally,
    votes: Votes | None,
    fitted: Tally,
    recipe: Recipe,
    target: Target,
    saved: Mapping[str, Any],
    earlier: Mapping[str, Any],
) -> Study:
    """Today's fit to the same `fitted` tally, which keeps the `earlier` groups of draws."""
    resolved = target.resolved(anonymous=False, classes=tally.classes)
    posterior: Posterior
    if resolved.soft_metric is not None:
        assert votes is not None
        quick = replace(recipe, engine="quadrature")
        posterior = quick.run_soft(votes, fitted, resolved.soft_metric, resolved.rule)
    else:
        with one_thread():
            model = make_model(recipe.model, None, fitted, recipe.member_uncertainty)
        # Opening a file should never wait for a compiler.
        engine: Any = internal(model).fast_engine
        posterior = replace(recipe, engine=engine).fit(model, fitted)
    stale = ("notes", *(() if tally.patterns.also_right is None else OF_CELLS))
    kept = {name: value for name, value in saved.items() if name not in stale}
    kept["earlier"] = {name + SUFFIX: group for name, group in earlier.items()}
    study = Study(tally, votes, recipe, target, posterior, kept)
    # What was found about the members took the rows, and still holds.
    about_members = [note for note in saved.get("notes", ()) if note.kind == "member"]
    notes = {(note.code, note.message): note for note in (*study.notes, *about_members, _NOTE)}
    return replace(study, saved=kept | {"notes": list(notes.values())})


def _fitted_again(saved: Saved, groups: Mapping[str, Any]) -> Saved:
    """Version 1's flexible and plurality models are not today's, nor is any earlier soft model."""
    record, (tally, fitted) = saved.record, fits.tallies_of(saved)
    recipe = Recipe(models.argument(record["model"]["name"]), **record["recipe"])
    votes = fits.rows_of(saved, tally)
    target, kept = Target.from_dict(record["target"]), fits.from_the_rows(saved)
    earlier = {name: group for name, group in groups.items() if name in _DRAWN}
    return fits.pack(refitted(tally, votes, fitted, recipe, target, kept, earlier))


def _with_simple_cases(saved: Saved) -> Saved:
    """These models left the draw of members to the forecast, and still do."""
    assert saved.sample is not None
    facts = saved.record["model"]
    constants = constants_of(facts["settings"]["constants"])
    settings = facts["settings"] | {"constants": constants, "draws_members": False}
    record = saved.record | {"model": facts | {"settings": settings}}
    saved = replace(saved, record=record, sample=_joined(saved.sample, fits.tallies_of(saved)[1]))
    return replace(saved, sample=completed(fits.unpack(saved).posterior).sample)


def _joined(sample: Sample, fitted: Tally) -> Sample:
    """Version 2 kept the groups' coordinates apart from ``z``, and their shares with no rank."""
    variables = dict(sample.variables)
    if "group_z" not in variables:
        return sample
    own = variables.pop("group_z").reshape(*sample.shape, -1)
    variables["z"] = np.concatenate([variables["z"], own], axis=2)
    if "group_share" not in variables:
        return replace(sample, variables=variables)
    sizes = group_sizes(fitted)
    centre, scale = log_sizes(sizes)
    variables["share_rank"] = expit(
        (np.log(variables["group_share"] * sizes.sum()) - centre) / scale
    )
    return replace(sample, variables=variables, dims=DIMS)


def constants_of(saved: Mapping[str, Any]) -> dict[str, Any]:
    constants = dict(saved)
    constants["simple_shares"] = (0.0, 0.0, constants.pop("two_kinds"))
    constants["most_unanswered"] = sys.float_info.max
    constants["size_slope"] = 0.0
    return constants


def completed(posterior: Posterior) -> Posterior:
    """A flexible fit of formats 2 to 6, as a fit of today's model that forecasts the same.

    Its one simple case, two kinds of example, was not among its variables. Each forecast replaced a
    draw's hit rates by the two with the same mean, variance and skew, at the odds that the prior
    and the two likelihoods give. Here that choice becomes the draw's component and coordinates. The
    variables that it had keep their draws.
    """
    model, sample = posterior.model, posterior.sample
    assert isinstance(model, FlexibleModel)
    drawn = dict(posterior.draws)
    with one_thread():
        if model.simple_cases is not None:
            drawn |= _with_two_kinds(model, drawn["z"], posterior.rng("two kinds"))
        variables = model.completed(drawn, posterior.tally, posterior.rng("shares"))
    variables = by_chain(variables, sample.shape[0])
    return replace(posterior, sample=replace(sample, variables=variables, dims=DIMS))


def _with_two_kinds(
    model: FlexibleModel, z: NDArray[Any], rng: np.random.Generator
) -> dict[str, Any]:
    support, cases = model.support, model.simple_cases
    assert cases is not None
    smooth = Mixture(support, support.prior(model.scales).coordinates(z.T)).hit_rates
    (centre, matrix), part = cases.linear, cases.part("two kinds")
    points = np.zeros((len(centre), len(z)))
    matched = _gauss_rule(support.grid.rates, smooth).reshape(-1, len(z))
    points[part] = np.linalg.solve(matrix[part, part], matched - centre[part, None])

    table, effective = support.likelihood.counts.table, support.likelihood.cell_effective
    ratios = table @ cases.hit_rates("two kinds", points[part]) / (table @ smooth)
    share = cases.prior_shares[2]
    replaced = rng.random(len(z)) < expit(logit(share) + np.sum(effective * np.log(ratios), (0, 1)))
    rank = np.where(replaced, share / 2, (1 + share) / 2)
    return {"z": np.hstack([z, points.T]), "component_rank": rank}


def _gauss_rule(rates: NDArray[Any], w: NDArray[Any]) -> NDArray[np.float64]:
    """The coordinates of the two kinds with each mix's moments, as (coordinate, group, draw)."""
    p, square, cube = np.moveaxis((rates[:, None] ** [1, 2, 3]).T @ w, 1, 0)
    p, variance = p.clip(1e-9, 1 - 1e-9), np.maximum(square - p**2, 1e-12)
    lean = (cube - 3 * p * variance - p**3) / (2 * variance)
    below = np.maximum(np.sqrt(variance + lean**2) - lean, 1e-300)
    rho = np.minimum(variance / (p * (1 - p)), 1 - 1e-9)
    return np.asarray(logit([p, rho, (np.log(below / p) / np.log(rho)).clip(1e-9, 1 - 1e-9)]))
