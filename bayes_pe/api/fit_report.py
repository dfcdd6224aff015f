"""What a fit's report holds beside its page: its figures, and how to repeat it."""

from functools import partial
from typing import TYPE_CHECKING, Any

from bayes_pe.decisions.size import SizeChoice
from bayes_pe.display.forecast import with_advised
from bayes_pe.display.report import Figures
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.storage.netcdf import versions

if TYPE_CHECKING:
    from bayes_pe.api.fit_result import Fit


def advised_sizes(fit: "Fit", sizes: Any, advice: SizeChoice) -> Any:
    """The sizes that were asked for; or else the usual ones, with those that are advised."""
    return with_advised(fit.study.default_sizes(advice.target), advice) if sizes is None else sizes


def fit_figures(fit: "Fit", sizes: Any, ci_prob: float, advice: SizeChoice, asked: Any) -> Figures:
    largest = max(int(fit._ask(sizes, asked)[0].max()), advice.max_size)
    curve = partial(fit.plot, max_size=largest, recommended=advice, ci_prob=ci_prob, **asked)
    figures: dict[str, Any] = {"The forecast at each size, and what these members scored.": curve}
    if not fit.study.soft:
        caption = "Examples by their number of right votes. Bars should end near the dots."
        figures[caption] = partial(fit.plot_counts, ci_prob=ci_prob)
    if {"p", "psi"} <= fit.study.posterior.draws.keys():
        figures["The members' mean accuracy, and how much they err together."] = fit.plot_posterior
    return figures


def fit_settings(study: Study, target: Target) -> dict[str, str]:
    recipe, posterior = study.recipe, study.posterior
    priors = [
        f"{name}: {prior}" for name, prior in posterior.model.settings().get("priors", {}).items()
    ]
    return {
        "input": study.tally.source or "votes given in Python",
        "forecast": str(target),
        "rule": str(target.rule),
        "model": f"{posterior.model.name}, by={recipe.by}",
        "priors": "; ".join(priors) or "the model's own",
        "engine": f"{posterior.sample.engine}, {recipe.chains} chains × {recipe.draws} draws",
        "seed": str(recipe.seed),
        "versions": ", ".join(f"{name} {version}" for name, version in versions().items()),
    }
