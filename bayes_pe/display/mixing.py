"""A mix as a page, as JSON values and as a plot."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_pe.decisions.mix.forecast import Counts, Forecast, Mixing
from bayes_pe.decisions.mix.search import Choice
from bayes_pe.display import style
from bayes_pe.display.page import (
    Page,
    TextTable,
    caution,
    chance,
    count,
    level,
    number,
    sentence,
    short,
)
from bayes_pe.display.records import note_records, plain
from bayes_pe.forecast.predictors.predictor import interval
from bayes_pe.forecast.sizes import beyond_pilots
from bayes_pe.limits import MAX_SIZE

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def choice_page(choice: Choice, unit: str, ci_prob: float) -> Page:
    mixing, best = choice.mixing, choice.best
    limits = [] if choice.size is None else [count(choice.size, "member")]
    limits += (
        [] if choice.budget is None else [f"a budget of {style.cost_text(choice.budget, unit)}"]
    )
    opening = (
        f"For {' and '.join(limits)}, use {_words(mixing, best.counts)}. "
        f"{_expect(mixing, best, ci_prob)}, allowing for the search."
    )
    if choice.runner_up is not None:
        opening += f" {_against(mixing, best, choice.runner_up, ci_prob)}"
    return _page(
        mixing, opening, [best, *choice.others], choice.table(ci_prob), unit, ci_prob, best
    )


def listed_page(
    mixing: Mixing, forecasts: list[Forecast], each: Any, ci_prob: float, unit: str
) -> Page:
    sign = mixing.target.metric.sign
    first, *rest = sorted(forecasts, key=lambda own: -sign * own.estimate.mean)
    words, expect = _words(mixing, first.counts), _expect(mixing, first, ci_prob)
    opening = f"The vote is of {words}. {expect}."
    if rest:
        opening = (
            f"Of these {len(forecasts)}, use {words}. {expect}, with no allowance for picking it. "
            f"{_against(mixing, first, rest[0], ci_prob)}"
        )
    return _page(
        mixing, opening, forecasts, mixing.table(forecasts, ci_prob, each), unit, ci_prob, first
    )


def choice_record(choice: Choice, ci_prob: float) -> dict[str, Any]:
    rows = _rows(choice.mixing, [choice.best, *choice.others], choice.table(ci_prob))
    best = {name: value for name, value in rows[0].items() if name != "prob_best_better"}
    best |= {"uncorrected": choice.uncorrected, "tried": choice.tried}
    limits = {"budget": choice.budget, "size": choice.size}
    return _record(choice.mixing, {"best": best, "compositions": rows, **limits}, ci_prob)


def listed_record(
    mixing: Mixing, forecasts: list[Forecast], each: Any, ci_prob: float
) -> dict[str, Any]:
    rows = _rows(mixing, forecasts, mixing.table(forecasts, ci_prob, each))
    found = {"best": None, "compositions": rows, "budget": None, "size": None}
    return _record(mixing, found, ci_prob)


def plot_choice(choice: Choice, unit: str, ax: "Axes | None", ci_prob: float) -> "Axes":
    priced = choice.budget is not None and choice.each is not None and choice.each.all()
    ax = plot_mixes(choice.mixing, [choice.best], choice.each if priced else None, ax, ci_prob)
    if priced:
        ax.set_xlabel(f"Cost of an example (in {unit})")
    return ax


def plot_mixes(
    mixing: Mixing, marked: list[Forecast], each: Any, ax: "Axes | None", ci_prob: float
) -> "Axes":
    """A curve for each family alone and for the proportions of each marked composition."""
    ax, names = style.axes(ax), mixing.joint.names
    each = np.ones(len(names)) if each is None else each
    dearest = max(each @ own.counts for own in marked)
    curves = {mixing.alone(at, 1): f"{name} alone" for at, name in enumerate(names)}
    mixed = [own.counts for own in marked if np.count_nonzero(own.counts) > 1]
    curves |= {counts: f"in the proportions of {_words(mixing, counts)}" for counts in mixed}
    for (counts, label), colour in zip(curves.items(), cycle(style.PALETTE)):
        alone = sum(counts) == 1
        points = _scaled(counts, float(dearest / (each @ counts)))
        table = mixing.table([mixing.forecast(own) for own in points], ci_prob, each)
        ax.fill_between(
            table["cost"], table["lower"], table["upper"], color=colour, alpha=0.12, lw=0
        )
        look: Any = {
            "color": colour,
            "label": style.literal(short(label, 80)),
            "lw": 1.2 if alone else 2,
        }
        ax.plot(table["cost"], table["mean"], ".--" if alone else "-", **look)
    table = mixing.table(marked, ci_prob, each)
    cost, mean, lower, upper = table[["cost", "mean", "lower", "upper"]].to_numpy().T
    ax.errorbar(cost, mean, [mean - lower, upper - mean], fmt="o", color="black", label="forecast")
    style.score_axis(ax, mixing.target.metric)
    style.size_axis(ax)
    style.legend(ax, f"Bands and bars: {level(ci_prob)} intervals")
    return ax


def _scaled(counts: Counts, most: float) -> list[Counts]:
    """These proportions, from one of the smallest family up to `most` times the counts."""
    least = 1 / min(filter(None, counts))
    scaled = np.outer(np.geomspace(least, max(most, least), 9), counts)
    whole = np.floor(scaled + 1e-9).astype(int).clip(max=MAX_SIZE)
    return sorted({tuple(row) for row in whole.tolist()})


def _words(mixing: Mixing, counts: Counts) -> str:
    parts = [f"{n:,} of {name}" for name, n in mixing.named(counts).items() if n]
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _expect(mixing: Mixing, own: Forecast, ci_prob: float) -> str:
    metric = mixing.target.metric
    bounds = style.interval_text(metric, *own.interval(ci_prob))
    return (
        f"Its expected {metric} on new examples is {style.score_format(metric)(own.estimate.mean)} "
        f"({level(ci_prob)} interval {bounds})"
    )


def _against(mixing: Mixing, own: Forecast, other: Forecast, ci_prob: float) -> str:
    metric = mixing.target.metric
    signed, lead = style.difference_format(metric), interval(own.draws - other.draws, ci_prob)
    worse = chance(1 - mixing.scorer.chance_ahead(own.draws, other.draws))
    return (
        f"Against {_words(mixing, other.counts)}, that is "
        f"{signed(own.estimate.mean - other.estimate.mean)}{' points' * metric.is_share} "
        f"({signed(float(lead['lower']))} to {signed(float(lead['upper']))}), and the chance "
        f"that it is worse is {worse}."
    )


def _page(
    mixing: Mixing,
    opening: str,
    forecasts: list[Forecast],
    table: pd.DataFrame,
    unit: str,
    ci_prob: float,
    advised: Forecast,
) -> Page:
    joint, metric = mixing.joint, mixing.target.metric
    rows = list(table.itertuples())
    columns = {
        "size": [f"{size:,}" for size in table["size"]],
        "expected": list(map(style.score_format(metric), table["mean"])),
        f"{level(ci_prob)} interval": [style.interval_text(metric, r.lower, r.upper) for r in rows],
    }
    if "cost" in table:
        columns["cost"] = list(map(number, table["cost"]))
    cells = [
        [*(f"{n:,}" for n in own.counts), *rest]
        for own, *rest in zip(forecasts, *columns.values(), strict=True)
    ]
    seen = mixing.check.iloc[0]
    closing = (
        f"Rule: {mixing.target.rule}. The pilots ({_words(mixing, joint.sizes)}) vote "
        f"{seen['observed']:.1%} of their {len(joint.examples):,} examples right together, where "
        f"the model expects {seen['model']:.1%}."
    )
    cost = f"; the cost is in {unit}" * ("cost" in table)
    shown = TextTable([*joint.names, *columns], cells, f"{sentence(mixing.target)}{cost}:")
    notes = (*mixing.notes, *beyond_pilots(joint.tallies, advised.counts))
    return Page(
        f"Mix of {len(joint.names)} families", [shown], notes, opening + caution(notes), [closing]
    )


def _rows(mixing: Mixing, forecasts: list[Forecast], table: pd.DataFrame) -> list[dict[str, Any]]:
    rows = zip(forecasts, plain(table), strict=True)
    return [{"counts": mixing.named(own.counts), **row} for own, row in rows]


def _record(mixing: Mixing, found: dict[str, Any], ci_prob: float) -> dict[str, Any]:
    facts = {
        "families": mixing.named(mixing.joint.sizes),
        "examples": len(mixing.joint.examples),
        "check": mixing.check,
        "diagnostics": mixing.report,
        "ci_prob": ci_prob,
        "target": mixing.target.to_dict(),
        "seed": mixing.seed,
    }
    return dict(plain(found | facts | note_records(mixing.notes)))
