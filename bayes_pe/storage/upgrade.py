"""Results that were saved or pickled in an earlier form, brought up to today's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from bayes_pe.inference.engines.run import one_thread, run_engine
from bayes_pe.inference.idata import dataset
from bayes_pe.inference.models.choice import make_model
from bayes_pe.inference.models.contract import group_sizes
from bayes_pe.inference.models.flexible import FlexibleModel
from bayes_pe.inference.models.summaries import DIMS, log_sizes
from bayes_pe.inference.posterior import Posterior
from bayes_pe.inference.predictors.target import Target
from bayes_pe.inference.recipe import Recipe
from bayes_pe.inference.study import Study
from bayes_pe.notes import Note
from bayes_pe.votes import Tally, Votes

if TYPE_CHECKING:
    from bayes_pe.decisions.prune import Pruning

#: The groups that hold draws, and what is added to their names when the fit is made again.
DRAWN, SUFFIX = ("posterior", "latent", "sample_stats", "predictions"), "_v1"
_NOTE = Note(
    "refitted",
    "This fit was saved with an earlier version of the model, so it was fitted again from its "
    "tally, and forecasts may differ. The saved draws are in fit.idata, in the groups whose names "
    "end in _v1. A copy that you save from it opens with no fitting.",
    "info",
)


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
    with one_thread():
        model = make_model(recipe.model, None, fitted)
    # Opening a file should never wait for a compiler.
    posterior = run_engine(
        model, fitted, "hmc", seed=recipe.seed, chains=recipe.chains, draws=recipe.draws
    )
    kept = {name: value for name, value in saved.items() if name != "notes"}
    kept["earlier"] = {name + SUFFIX: group for name, group in earlier.items()}
    study = Study(tally, votes, recipe, target, posterior, kept)
    # What was found about the members took the rows, and still holds.
    about_members = [note for note in saved.get("notes", ()) if note.kind == "member"]
    notes = {(note.code, note.message): note for note in (*study.notes, *about_members, _NOTE)}
    return replace(study, saved=kept | {"notes": list(notes.values())})


def unpickled(study: Study) -> Study:
    """The study itself, unless it was pickled with a model that has since changed."""
    posterior = study.posterior
    if not isinstance(posterior.model, FlexibleModel) or hasattr(posterior.model, "space"):
        return replace(study, posterior=with_todays_variables(posterior))
    earlier = {"posterior": dataset(posterior.sample.variables, posterior)}
    return refitted(
        study.tally, study.votes, posterior.tally, study.recipe, study.target, study.saved, earlier
    )


def with_todays_variables(posterior: Posterior) -> Posterior:
    """Version 2 kept the groups' coordinates apart from ``z``, and their shares with no rank."""
    variables = dict(posterior.sample.variables)
    if not isinstance(posterior.model, FlexibleModel) or "group_z" not in variables:
        return posterior
    own = variables.pop("group_z").reshape(*posterior.sample.shape, -1)
    variables["z"] = np.concatenate([variables["z"], own], axis=2)
    sizes = group_sizes(posterior.tally)
    centre, scale = log_sizes(sizes)
    variables["share_rank"] = expit(
        (np.log(variables["group_share"] * sizes.sum()) - centre) / scale
    )
    return replace(posterior, sample=replace(posterior.sample, variables=variables, dims=DIMS))


def unpickled_pruning(pruning: "Pruning") -> "Pruning":
    """The first release kept no draws, so its search is run again. Its recommendation stays."""
    from bayes_pe.decisions.prune import solve

    if hasattr(pruning, "near_best"):
        return pruning
    again, before = solve(pruning.problem), pruning.recommended
    kept = next(c for c in again.near_best if (c.name, c.size) == (before.name, before.size))
    if kept is again.recommended:
        return again
    message = (
        "This result was saved by a release that set each candidate against all the members. Set "
        f"against the best candidate, the advice is to keep {again.recommended.size:,}."
    )
    notes = (*pruning.notes, Note("earlier_advice", message, "info"))
    return replace(again, recommended=kept, reason="saved", notes=notes)
