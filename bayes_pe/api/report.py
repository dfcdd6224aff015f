"""What goes into a fit's report."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from bayes_pe.display.forecast import gain_text, size_text
from bayes_pe.display.page import count, level
from bayes_pe.display.report import report_html
from bayes_pe.display.style import interval_text, score_format
from bayes_pe.storage.netcdf import versions

if TYPE_CHECKING:
    from bayes_pe.api.fitting import Fit
    from bayes_pe.api.results import SizeRecommendation


def fit_report(
    fit: "Fit",
    sizes: Any,
    ci_prob: float,
    advice: "SizeRecommendation",
    facts: Mapping[str, str],
    asked: Mapping[str, Any],
) -> str:
    study, check, target = fit.study, fit.check(), fit.study.ask(**asked)
    table = fit.summary(sizes, ci_prob, **asked)
    largest, score = int(table.index.max()), score_format(target.metric)
    row = table.iloc[table.index.argmax()]
    page = fit.page(sizes, ci_prob, **asked)
    warnings = sum(note.kind != "info" for note in page.notes)
    answer = [
        f"With {count(largest, 'member')}, expect {target.metric} {score(row['mean'])} "
        f"({level(ci_prob)} interval {interval_text(target.metric, row['lower'], row['upper'])}). "
        f"The vote as cast has {score(study.as_cast(target))}.",
        gain_text(study, table.index.to_numpy(), target, ci_prob),
        size_text(advice),
        check.verdict + (f" See {count(warnings, 'warning')} below." if warnings else ""),
    ]
    reach = max(largest, advice.nearest)
    plots = {
        "accuracy": partial(
            fit.plot, max_size=reach, recommended=advice.size, ci_prob=ci_prob, **asked
        ),
    }
    if not study.soft:
        plots["counts"] = partial(fit.plot_counts, ci_prob=ci_prob)
    if {"p", "psi"} <= study.posterior.draws.keys():
        plots["posterior"] = partial(fit.plot_posterior)
    recipe, posterior = study.recipe, study.posterior
    priors = posterior.model.settings().get("priors", {})
    repeat = {
        **facts,
        "input": study.tally.source or "votes given in Python",
        "forecast": str(target),
        "rule": str(target.rule),
        "model": f"{posterior.model.name}, by={recipe.by}",
        "priors": "; ".join(f"{name}: {prior}" for name, prior in priors.items())
        or "the model's own",
        "engine": f"{posterior.sample.engine}, {recipe.chains} chains × {recipe.draws} draws",
        "seed": str(recipe.seed),
        "versions": ", ".join(f"{name} {version}" for name, version in versions().items()),
    }
    return report_html(list(filter(None, answer)), page, check.page(), dict(plots), repeat)
