"""From the families' votes to a mix's posterior, its diagnostics and its notes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.compat import one_thread
from bayes_pe.decisions.mix.fits import FamilyFits
from bayes_pe.decisions.mix.forecast import MixPosterior
from bayes_pe.decisions.mix.pilots import AlignedPilots, join
from bayes_pe.engines.gibbs import Chains, run_gibbs
from bayes_pe.engines.sample import Sample, diagnose
from bayes_pe.errors import InputError
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.forecast.sizes import with_owners
from bayes_pe.forecast.target import Target
from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import Note
from bayes_pe.scoring.choosing import check_needs_truth
from bayes_pe.seeds import stream
from bayes_pe.votes.columns import no_truth
from bayes_pe.votes.table import Votes


def run(families: Mapping[str, Votes], asked: Mapping[str, Any], recipe: Recipe) -> MixPosterior:
    """See `bayes_pe.mix`."""
    check_needs_truth(Metric.parse(asked.get("metric") or "accuracy"), "Mixing")
    if not all(votes.has_truth for votes in families.values()):
        raise no_truth("a mix cannot be scored")
    pilots, tables, notes = join(families, stream(recipe.seed, "mix rows"))
    examples = pilots.examples
    target = Target().changed(examples.kind, **asked)
    target = target.resolved(True, examples.classes, asked.get("rule"))
    if target.rule.soft or not target.rule.elects:
        what = "a soft vote or its probabilities" if target.rule.soft else target.metric
        raise InputError(
            f"mix forecasts a vote of hard answers, and not {what}. Change rule= or metric=, or "
            "use fit on one family."
        )
    # These refuse a metric or a threshold that the votes cannot support, before any sampling.
    pilots.scorer(target, recipe.seed)
    target.rule.cuts(examples.classes)

    if target.needs_classes:
        truth = next(table.truth for table in tables if table.classes)
        tables = [replace(table, truth=truth) for table in tables]
    fits = FamilyFits.run(tables, target, recipe)
    with one_thread():
        posterior, sample = _sampled(pilots, target, fits, recipe)
    studies = zip(pilots.names, fits.studies, strict=True)
    notes += with_owners({name: _of_a_family(study.notes) for name, study in studies})
    notes += [*sample.problems, *_scope_notes(pilots), *_misfit_notes(posterior)]
    return replace(posterior, notes=tuple(notes), diagnostics=sample.diagnostics)


def _sampled(
    pilots: AlignedPilots, target: Target, fits: FamilyFits, recipe: Recipe
) -> tuple[MixPosterior, Sample]:
    """Run the chains until the forecasts that `idata` holds pass the diagnostics."""
    strata, rng = _strata(pilots.examples, target), stream(fits.seed, "mix chains")
    chains = Chains(pilots.slots, strata, recipe.chains, rng)
    for effort, states in run_gibbs(chains, recipe.draws):
        chances = states.reshape(*states.shape[:2], -1, len(strata))
        posterior = MixPosterior(pilots, target, recipe.seed, chances, (), fits)
        mixes = [
            posterior.forecast(mix).draws for mix in posterior.usual if np.count_nonzero(mix) > 1
        ]
        variables = {"accuracy": np.transpose(mixes).reshape(*posterior.shape, -1)}
        report = {"engine": "gibbs", **diagnose(variables.values()), "effort": effort}
        sample = Sample("gibbs", variables, report)
        if not sample.could_be_better:
            break
    return posterior, sample


def _strata(examples: Votes, target: Target) -> NDArray[np.intp]:
    """Examples that the score weighs differently must not be assumed to be alike."""
    strata = np.zeros(len(examples), np.intp)
    if examples.truth is not None and (target.needs_classes or len(examples.classes) == 2):
        strata += examples.truth
    if (weights := examples.weights) is not None:
        above = np.searchsorted(np.quantile(weights, [1 / 3, 2 / 3]), weights, "left")
        strata = 4 * strata + above + (weights > weights.min())
    return np.unique(strata, return_inverse=True)[1]


def _of_a_family(notes: tuple[Note, ...]) -> list[Note]:
    """The rule is the whole mix's, so `_scope_notes` speaks of it."""
    return [note for note in notes if note.code != "strict_majority"]


def _scope_notes(pilots: AlignedPilots) -> list[Note]:
    graded = [name for name, tally in pilots.tallies.items() if tally.kind == "graded"]
    if not graded or len(pilots.examples.classes) == 2:
        return []
    message = (
        f"The votes of {', '.join(graded)} say only right or wrong, so the mix is scored by strict "
        "majority. With more than two possible answers, that is a lower bound on a plurality."
    )
    return [Note("strict_majority", message, "info" if graded == pilots.names else "decision")]


def _misfit_notes(posterior: MixPosterior) -> list[Note]:
    failed = [
        f"{label} scored {row.observed:.1%} where it expects {row.model:.1%}"
        for label, row in posterior.check.iterrows()
        if not row.passed
    ]
    message = (
        f"The model does not reproduce the pilots' own vote: {'; '.join(failed)}. The forecasts "
        "may be off by as much. Check that each family's members are drawn independently."
    )
    return [Note("mix_misfit", message, "misfit")] if failed else []
