"""A fit as plain arrays and JSON, and back with no sampling."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from bayes_pe.forecast.recipe import Recipe
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.storage import models, tables, tallies
from bayes_pe.storage.saved import Saved, pack_notes, unpack_notes
from bayes_pe.votes.point import PointEstimate
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

_RECIPE = ("by", "engine", "member_uncertainty", "seed", "chains", "draws", "tune", "target_accept")


def pack(study: Study) -> Saved:
    posterior = study.posterior
    arrays, tally = tallies.pack(study.tally)
    urn, model = models.pack(posterior)
    record = {
        "tally": tally,
        "model": model,
        "recipe": {name: getattr(study.recipe, name) for name in _RECIPE},
        "salted_seed": posterior.seed,
        "told_apart": posterior.tally.split_by,
        "target": study.target.to_dict(),
        "plug_in": asdict(study.plug_in),
        "notes": pack_notes(study.notes),
    }
    if posterior.needs_rows:
        rows, record["table"] = tables.pack(study.rows("Saving a soft fit"), soft=True)
        arrays |= rows
    if study.listed is not None:
        arrays["listed"] = study.listed
        if study.patterns is not None:
            arrays["patterns"] = study.patterns
    return Saved(arrays | urn, record, posterior.sample, study.saved.get("earlier", {}))


def unpack(
    saved: Saved,
    own_model: Any = None,
    priors: Mapping[str, Any] | None = None,
    votes: Votes | None = None,
) -> Study:
    """The other arguments are what a file does not keep."""
    record, facts = saved.record, saved.record["model"]
    tally, fitted = tallies_of(saved)
    target = Target.from_dict(record["target"])
    votes = rows_of(saved, tally) if votes is None else votes
    posterior = models.unpack(saved, fitted, votes, target, own_model, priors)
    built_in = facts["form"] == "built_in" or priors is not None
    model: Any = models.argument(facts["name"]) if built_in else posterior.model
    recipe = Recipe(model, priors, **record["recipe"])
    return Study(tally, votes, recipe, target, posterior, from_the_rows(saved))


def tallies_of(saved: Saved) -> tuple[Tally, Tally]:
    """The whole tally, and the one that the model was fitted to."""
    tally = tallies.unpack(saved.arrays, saved.record["tally"])
    by_group, by_class = saved.record["told_apart"]
    return tally, tally.regroup(groups=by_group, classes=by_class).without_peer()


def rows_of(saved: Saved, tally: Tally) -> Votes | None:
    """Each example's votes, where the model needs them."""
    if "table" not in saved.record:
        return None
    return tables.unpack(saved.arrays, saved.record["table"], tally.notes)


def from_the_rows(saved: Saved) -> dict[str, Any]:
    """`Study.saved`."""
    arrays = {name: saved.arrays[name] for name in ("listed", "patterns") if name in saved.arrays}
    return arrays | {
        "plug_in": PointEstimate(**saved.record["plug_in"]),
        "notes": list(unpack_notes(saved.record["notes"])),
        "earlier": saved.earlier,
    }
