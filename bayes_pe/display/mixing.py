"""A mix as a page, as JSON values and as a plot."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_pe.decisions.mix.forecast import Counts, MixForecast, MixPosterior
from bayes_pe.decisions.mix.search import MixChoice, MixList
from bayes_pe.display import style
from bayes_pe.display.page import (
    Page,
    TextTable,
    caution,
    chance,
    count,
    level,
    sentence,
    short,
)
from bayes_pe.display.records import plain, with_notes
from bayes_pe.forecast.predictors.predictor import interval
from bayes_pe.forecast.sizes import beyond_pilots
from bayes_pe.limits import MAX_SIZE

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def choice_page(choice: MixChoice, ci_prob: float) -> Page:
    posterior, best = choice.posterior, choice.best
    limits = [] if choice.size is None else [count(choice.size, "member")]
    if choice.budget is not None:
        limits.append(f"a budget of {style.cost_text(choice.budget, choice.unit)}")
    opening = (
        f"For {' and '.join(limits)}, use {_words(posterior, best.counts)}. "
        f"{_expect(posterior, best, ci_prob)}, allowing for the search."
    )
    if choice.runner_up is not None:
        opening += f" {_against(posterior, best, choice.runner_up, ci_prob)}"
    return _page(choice, opening, best, ci_prob)


def listed_page(mixes: MixList, ci_prob: float) -> Page:
    posterior, sign = mixes.posterior, mixes.posterior.target.metric.sign
    first, *rest = sorted(mixes.forecasts, key=lambda mix: -sign * mix.estimate.mean)
    words, expect = _words(posterior, first.counts), _expect(posterior, first, ci_prob)
    opening = f"The vote is of {words}. {expect}."
    if rest:
        opening = (
            f"Of these {len(mixes.forecasts)}, use {words}. {expect}, with no allowance for "
            f"picking it. {_against(posterior, first, rest[0], ci_prob)}"
        )
    return _page(mixes, opening, first, ci_prob)


def choice_record(choice: MixChoice, ci_prob: float) -> dict[str, Any]:
    record = listed_record(choice, ci_prob)
    best = record["compositions"][0] | {"uncorrected": choice.uncorrected, "tried": choice.tried}
    del best["prob_best_better"]
    return record | dict(plain({"best": best, "budget": choice.budget, "size": choice.size}))


def listed_record(mixes: MixList, ci_prob: float) -> dict[str, Any]:
    posterior = mixes.posterior
    rows = zip(mixes.forecasts, plain(mixes.table(ci_prob)), strict=True)
    record = {
        "best": None,
        "compositions": [{"counts": posterior.named(mix.counts), **row} for mix, row in rows],
        "budget": None,
        "size": None,
        "families": posterior.named(posterior.pilots.sizes),
        "examples": len(posterior.pilots.examples),
        "check": posterior.check,
        "diagnostics": posterior.report,
        "ci_prob": ci_prob,
        "target": posterior.target.to_dict(),
        "seed": posterior.seed,
    }
    return with_notes(record, mixes.notes)


def plot_choice(choice: MixChoice, ci_prob: float, ax: "Axes | None") -> "Axes":
    priced = choice.budget is not None and choice.costs is not None and choice.costs.all()
    ax = _plot(choice.posterior, [choice.best], choice.costs if priced else None, ci_prob, ax)
    if priced:
        ax.set_xlabel(f"Cost of an example (in {choice.unit})")
    return ax


def plot_listed(mixes: MixList, ci_prob: float, ax: "Axes | None") -> "Axes":
    return _plot(mixes.posterior, mixes.forecasts, None, ci_prob, ax)


def _plot(
    posterior: MixPosterior,
    marked: list[MixForecast],
    costs: Any,
    ci_prob: float,
    ax: "Axes | None",
) -> "Axes":
    """A curve for each family alone and for the proportions of each marked composition."""
    ax, names = style.axes(ax), posterior.pilots.names
    costs = np.ones(len(names)) if costs is None else costs
    dearest = max(costs @ mix.counts for mix in marked)
    curves = {posterior.alone(at, 1): f"{name} alone" for at, name in enumerate(names)}
    mixed = [mix.counts for mix in marked if np.count_nonzero(mix.counts) > 1]
    curves |= {counts: f"in the proportions of {_words(posterior, counts)}" for counts in mixed}
    for (counts, label), colour in zip(curves.items(), cycle(style.PALETTE)):
        alone = sum(counts) == 1
        points = _scaled(counts, float(dearest / (costs @ counts)))
        table = posterior.table([posterior.forecast(mix) for mix in points], ci_prob, costs)
        style.band(ax, table["cost"], table, colour, 0.12)
        look: Any = {
            "color": colour,
            "label": style.literal(short(label, 80)),
            "lw": 1.2 if alone else 2,
        }
        ax.plot(table["cost"], table["mean"], ".--" if alone else "-", **look)
    table = posterior.table(marked, ci_prob, costs)
    errors = style.bar_lengths(table)
    ax.errorbar(table["cost"], table["mean"], errors, fmt="o", color="black", label="forecast")
    title = f"Bands and bars: {level(ci_prob)} intervals"
    return style.finish(ax, posterior.target.metric, title=title)


def _scaled(counts: Counts, most: float) -> list[Counts]:
    """These proportions, from one of the smallest family up to `most` times the counts."""
    least = 1 / min(filter(None, counts))
    scaled = np.outer(np.geomspace(least, max(most, least), 9), counts)
    whole = np.floor(scaled + 1e-9).astype(int).clip(max=MAX_SIZE)
    return sorted({tuple(row) for row in whole.tolist()})


def _words(posterior: MixPosterior, counts: Counts) -> str:
    parts = [f"{n:,} of {name}" for name, n in posterior.named(counts).items() if n]
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _expect(posterior: MixPosterior, mix: MixForecast, ci_prob: float) -> str:
    metric = posterior.target.metric
    bounds = style.interval_text(metric, *mix.interval(ci_prob))
    return (
        f"Its expected {metric} on new examples is {style.score_format(metric)(mix.estimate.mean)} "
        f"({level(ci_prob)} interval {bounds})"
    )


def _against(posterior: MixPosterior, mix: MixForecast, other: MixForecast, ci_prob: float) -> str:
    metric = posterior.target.metric
    signed, lead = style.difference_format(metric), interval(mix.draws - other.draws, ci_prob)
    worse = chance(1 - posterior.scorer.chance_ahead(mix.draws, other.draws))
    return (
        f"Against {_words(posterior, other.counts)}, that is "
        f"{signed(mix.estimate.mean - other.estimate.mean)}{' points' * metric.is_share} "
        f"({signed(float(lead['lower']))} to {signed(float(lead['upper']))}), and the chance "
        f"that it is worse is {worse}."
    )


def _page(mixes: MixList, opening: str, advised: MixForecast, ci_prob: float) -> Page:
    posterior, pilots, table = mixes.posterior, mixes.posterior.pilots, mixes.table(ci_prob)
    columns = {
        "size": [f"{size:,}" for size in table["size"]],
        **style.score_columns(table, posterior.target.metric, ci_prob),
        **style.cost_column(table),
    }
    cells = [
        [*(f"{n:,}" for n in mix.counts), *rest]
        for mix, *rest in zip(mixes.forecasts, *columns.values(), strict=True)
    ]
    seen = posterior.check.iloc[0]
    closing = (
        f"Rule: {posterior.target.rule}. The pilots ({_words(posterior, pilots.sizes)}) vote "
        f"{seen['observed']:.1%} of their {len(pilots.examples):,} examples right together, where "
        f"the model expects {seen['model']:.1%}."
    )
    cost = f"; the cost is in {mixes.unit}" * ("cost" in table)
    shown = TextTable([*pilots.names, *columns], cells, f"{sentence(posterior.target)}{cost}:")
    notes = (*posterior.notes, *beyond_pilots(pilots.tallies, advised.counts))
    return Page(
        f"Mix of {len(pilots.names)} families", [shown], notes, opening + caution(notes), [closing]
    )
