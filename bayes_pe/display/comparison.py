"""A comparison as a page, as JSON values and as a plot."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_pe.decisions.compare import Contestants
from bayes_pe.display import style
from bayes_pe.display.page import (
    Later,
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
from bayes_pe.forecast.sizes import with_owners
from bayes_pe.notes import Note

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = style.BLUE, style.ORANGE, style.GREEN, style.PINK, "black", style.YELLOW, style.SKY
_DASHES, _MARKERS = ("-", "--", "-.", ":"), "osD^vPX"
#: The ratio of sizes between neighbouring bars; and how near two mean accuracies count as equal.
_ASIDE, _EQUAL_MEMBERS = 1.09, 0.005


def all_notes(field: Contestants) -> list[Note]:
    """The comparison's own notes, then each ensemble's, with the names that they apply to."""
    return [*field.notes, *with_owners({name: s.notes for name, s in field.studies.items()})]


def comparison_page(field: Contestants, ci_prob: float) -> Page:
    target = field.targets[0]
    metric, bounds = target.metric, f"{level(ci_prob)} interval"
    score, signed = style.score_format(metric), style.difference_format(metric)
    standings = field.standings(ci_prob)
    ranked = {
        "ensemble": list(standings.index),
        "size": [f"{size:,}" for size in standings["size"]],
        "expected": list(map(score, standings["mean"])),
        bounds: [style.interval_text(metric, r.lower, r.upper) for r in standings.itertuples()],
        "P(best)": list(map(chance, standings["prob_best"])),
        "regret": [signed(regret).lstrip("+") for regret in standings["expected_regret"]],
    }
    if "cost" in standings:
        ranked["cost"] = list(map(number, standings["cost"]))
    baseline = field.baseline
    constant = "" if baseline is None else f" {style.constant_words(metric)} has {score(baseline)}."
    cost = f"; the cost is in {field.unit}" * ("cost" in standings)
    parts = [
        TextTable.of(
            ranked, f"{sentence(target)}{'; regret is in points' * metric.is_share}{cost}:"
        )
    ]
    details = Later(
        lambda: [
            _differences_table(field, ci_prob),
            _crossings_table(field),
            f"Regret is the expected shortfall from the best. Rule: {target.rule}.{constant}",
        ]
    )
    notes = all_notes(field)
    answer = _verdict(field, ci_prob) + caution(notes, target.members != "these")
    return Page(f"Comparison of {len(field.names)} ensembles", parts, notes, answer, details)


def comparison_record(field: Contestants, ci_prob: float) -> Any:
    name, size, probability = field.leader()
    record = {
        "best": {"ensemble": name, "size": size, "prob_best": probability},
        "winner": field.winner(),
        "paired": field.paired,
        "baseline": field.baseline,
        "ensembles": field.standings(ci_prob),
        "differences": field.differences(ci_prob),
        "overtakes": field.crossings(),
        "budget": field.budget,
        "rope": field.rope,
        "ci_prob": ci_prob,
        "target": field.targets[0].to_dict(),
    }
    return plain(record | note_records(all_notes(field)))


def plot_comparison(field: Contestants, ax: "Axes | None", ci_prob: float) -> "Axes":
    """Bands hide one another, so past two ensembles the intervals are bars, side by side."""
    ax, ensembles = style.axes(ax), len(field.names)
    looks = zip(cycle(_COLOURS), cycle(_DASHES), cycle(_MARKERS), strict=False)
    for at, (name, (colour, dashes, marker)) in enumerate(zip(field.names, looks, strict=False)):
        curve, target = field.curves[at], field.targets[at]
        band = interval(field.sign * curve(curve.grid), ci_prob)
        if ensembles == 2:
            ax.fill_between(
                curve.grid, band["lower"], band["upper"], color=colour, alpha=0.13, lw=0
            )
        if ensembles == 2 and target.members == "one":
            one = interval(field.studies[name].draws(curve.grid, target), ci_prob)
            ax.plot(curve.grid, one["lower"], curve.grid, one["upper"], color=colour, lw=0.6)
        look: Any = {"color": colour, "marker": marker}
        label = style.literal(short(name, 40))
        ax.plot(curve.grid, band["mean"], dashes, markevery=[], label=label, **look)
        found = interval(field.draws[..., at], ci_prob)
        errors = np.abs([found["mean"] - found["lower"], found["upper"] - found["mean"]])
        aside = field.sizes[:, at] * _ASIDE ** ((at - (ensembles - 1) / 2) * min(1, 5 / ensembles))
        ax.errorbar(aside, found["mean"], errors, linestyle="", capsize=2, elinewidth=1, **look)
    style.score_axis(ax, field.targets[0].metric)
    style.size_axis(ax)
    title = f"Bars: {level(ci_prob)} intervals at the sizes compared, set a little apart"
    thin = ensembles == 2 and field.targets[0].members == "one"
    style.legend(ax, title + "\nThin lines: the interval for one ensemble" * thin)
    return ax


def _verdict(field: Contestants, ci_prob: float) -> str:
    """The leader, its chance of being the best, and its lead over the runner-up."""
    name, size, probability = field.leader()
    metric, lead = field.targets[0].metric, f"{name} with {count(size, 'member')}"
    within = ""
    if field.budget is not None:
        within = f" for a budget of {style.cost_text(field.budget, field.unit)}"
    text = f"No clear winner{within}: {lead} is the best with probability {chance(probability)}."
    if field.winner() is not None:
        text = f"The best{within} is {lead}, with probability {chance(probability)}."
    draws, at = field.draws[:, -1], field.names.index(name)
    second = next(i for i in np.argsort(-field.sign * draws.mean(axis=0)) if i != at)
    own, gap = interval(draws[:, at], ci_prob), interval(draws[:, at] - draws[:, second], ci_prob)
    mean, lower, upper = (style.difference_format(metric)(float(v)) for v in gap.values())
    return (
        f"{text} Expect {metric} {style.score_format(metric)(float(own['mean']))}: {mean}"
        f"{' points' * metric.is_share} against {field.names[second]} ({level(ci_prob)} interval "
        f"{lower} to {upper})."
    )


def _differences_table(field: Contestants, ci_prob: float) -> TextTable:
    metric, differences = field.targets[0].metric, field.differences(ci_prob)
    signed, bounds = style.difference_format(metric), f"{level(ci_prob)} interval"
    rows = list(differences.itertuples())
    pairs = {
        "A": list(differences["a"]),
        "B": list(differences["b"]),
        "sizes": [f"{r.size_a:,} v {r.size_b:,}" for r in rows],
        "A − B": list(map(signed, differences["mean"])),
        bounds: [f"{signed(r.lower)} to {signed(r.upper)}" for r in rows],
        "P(A better)": list(map(chance, differences["prob_a_better"])),
        "P(equal)": list(map(chance, differences["prob_equivalent"])),
    }
    how = "paired by example" if field.paired else "not all paired"
    rope = style.tolerance_text(metric, field.rope)
    unit = " in points" * metric.is_share
    return TextTable.of(pairs, f"Differences{unit}, {how}; equal means within {rope}:")


def _crossings_table(field: Contestants) -> TextTable:
    """The paper's rule is for equally accurate members, and is shown only where they are."""
    rows = []
    for row in field.crossings().itertuples():
        p = [field.studies[name].plug_in.p for name in (row.ahead, row.behind)]
        applies = row.paper_rule == row.paper_rule and abs(p[0] - p[1]) <= _EQUAL_MEMBERS
        start = f"{int(row.size) if row.size == row.size else 1:,}"
        rows.append([row.ahead, row.behind, start, f"{int(row.paper_rule):,}" if applies else "–"])
    largest = min(curve.grid[-1] for curve in field.curves)
    caption = f"The size, up to {largest:,}, from which A stays ahead in expectation, if only just"
    if all(row[-1] == "–" for row in rows):
        return TextTable(["A", "B", "A leads from"], [row[:-1] for row in rows], f"{caption}:")
    caption += "; and at which, by the paper's rule, it beats any number of B:"
    return TextTable(["A", "B", "A leads from", "paper's rule"], rows, caption)
