"""The contents of a netCDF file of an earlier format, as today's would be."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from bayes_pe.engines.sample import Sample
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.forecast.sampling import one_thread, run_engine
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.models.choice import make_model
from bayes_pe.models.contract import group_sizes
from bayes_pe.models.flexible.summaries import DIMS, log_sizes
from bayes_pe.notes import Note
from bayes_pe.storage import fits, tables
from bayes_pe.storage.saved import Saved
from bayes_pe.storage.upgrade.flexible import completed, constants_of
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
        if version == 1 or model["name"] == "soft":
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
    soft: bool,
) -> Study:
    """Today's fit to the same `fitted` tally, which keeps the `earlier` groups of draws."""
    if soft:
        asks = target.resolved(anonymous=False, classes=tally.classes)
        assert votes is not None
        assert asks.soft_metric is not None
        quick = replace(recipe, engine="quadrature")
        posterior = quick.run_soft(votes, fitted, asks.soft_metric, asks.rule)
    else:
        with one_thread():
            model = make_model(recipe.model, None, fitted, recipe.member_uncertainty)
        # Opening a file should never wait for a compiler.
        engine: Any = model.fast_engine
        posterior = run_engine(
            model, fitted, engine, seed=recipe.seed, chains=recipe.chains, draws=recipe.draws
        )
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
    soft = record["model"]["name"] == "soft"
    recipe = Recipe("auto" if soft else record["model"]["name"], **record["recipe"])
    votes = tables.unpack(saved.arrays, record["table"], tally.notes) if soft else None
    target, kept = Target.from_dict(record["target"]), fits.from_the_rows(saved)
    earlier = {name: group for name, group in groups.items() if name in _DRAWN}
    return fits.pack(refitted(tally, votes, fitted, recipe, target, kept, earlier, soft))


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
