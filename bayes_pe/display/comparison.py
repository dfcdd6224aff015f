"""A comparison as a page, as JSON values and as a plot."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_pe.decisions.compare import JointScores
from bayes_pe.display import style
from bayes_pe.display.page import (
    Later,
    Page,
    TextTable,
    caution,
    chance,
    count,
    level,
    sentence,
    short,
)
from bayes_pe.display.records import with_notes
from bayes_pe.forecast.predictors.predictor import interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = style.BLUE, style.ORANGE, style.GREEN, style.PINK, "black", style.YELLOW, style.SKY
_DASHES, _MARKERS = ("-", "--", "-.", ":"), "osD^vPX"
#: The ratio of sizes between neighbouring bars; and how near two mean accuracies count as equal.
_ASIDE, _EQUAL_MEMBERS = 1.09, 0.005


def comparison_page(scores: JointScores, ci_prob: float) -> Page:
    target = scores.targets[0]
    metric = target.metric
    score, signed = style.score_format(metric), style.difference_format(metric)
    standings = scores.standings(ci_prob)
    ranked = {
        "ensemble": list(standings.index),
        "size": [f"{size:,}" for size in standings["size"]],
        **style.score_columns(standings, metric, ci_prob),
        "P(best)": list(map(chance, standings["prob_best"])),
        "regret": [signed(regret).lstrip("+") for regret in standings["expected_regret"]],
        **style.cost_column(standings),
    }
    baseline = scores.baseline
    constant = "" if baseline is None else f" {style.constant_words(metric)} has {score(baseline)}."
    cost = f"; the cost is in {scores.unit}" * ("cost" in standings)
    parts = [
        TextTable.of(
            ranked, f"{sentence(target)}{'; regret is in points' * metric.is_share}{cost}:"
        )
    ]
    details = Later(
        lambda: [
            _differences_table(scores, ci_prob),
            _crossings_table(scores),
            f"Regret is the expected shortfall from the best. Rule: {target.rule}.{constant}",
        ]
    )
    notes = scores.all_notes
    answer = _verdict(scores, ci_prob) + caution(notes, target.members != "these")
    return Page(f"Comparison of {len(scores.names)} ensembles", parts, notes, answer, details)


def comparison_record(scores: JointScores, ci_prob: float) -> dict[str, Any]:
    name, size, probability = scores.leader()
    record = {
        "best": {"ensemble": name, "size": size, "prob_best": probability},
        "winner": scores.winner(),
        "paired": scores.paired,
        "baseline": scores.baseline,
        "ensembles": scores.standings(ci_prob),
        "differences": scores.differences(ci_prob),
        "overtakes": scores.crossings(),
        "budget": scores.budget,
        "rope": scores.rope,
        "ci_prob": ci_prob,
        "target": scores.targets[0].to_dict(),
    }
    return with_notes(record, scores.all_notes)


def plot_comparison(scores: JointScores, ci_prob: float, ax: "Axes | None") -> "Axes":
    """Bands hide one another, so past two ensembles the intervals are bars, side by side."""
    ax, ensembles = style.axes(ax), len(scores.names)
    looks = zip(cycle(_COLOURS), cycle(_DASHES), cycle(_MARKERS), strict=False)
    for at, (name, (colour, dashes, marker)) in enumerate(zip(scores.names, looks, strict=False)):
        curve, target = scores.curves[at], scores.targets[at]
        band = interval(scores.sign * curve(curve.grid), ci_prob)
        if ensembles == 2:
            style.band(ax, curve.grid, band, colour, 0.13)
        if ensembles == 2 and target.members == "one":
            one = interval(scores.studies[name].draws(curve.grid, target), ci_prob)
            ax.plot(curve.grid, one["lower"], curve.grid, one["upper"], color=colour, lw=0.6)
        look: Any = {"color": colour, "marker": marker}
        label = style.literal(short(name, 40))
        ax.plot(curve.grid, band["mean"], dashes, markevery=[], label=label, **look)
        compared = interval(scores.draws[..., at], ci_prob)
        errors = style.bar_lengths(compared)
        aside = scores.sizes[:, at] * _ASIDE ** ((at - (ensembles - 1) / 2) * min(1, 5 / ensembles))
        ax.errorbar(aside, compared["mean"], errors, linestyle="", capsize=2, elinewidth=1, **look)
    title = f"Bars: {level(ci_prob)} intervals at the sizes compared, set a little apart"
    if ensembles == 2 and scores.targets[0].members == "one":
        title += "\nThin lines: the interval for one ensemble"
    return style.finish(ax, scores.targets[0].metric, title=title)


def _verdict(scores: JointScores, ci_prob: float) -> str:
    """The leader, its chance of being the best, and its lead over the runner-up."""
    name, size, probability = scores.leader()
    metric, lead = scores.targets[0].metric, f"{name} with {count(size, 'member')}"
    within = ""
    if scores.budget is not None:
        within = f" for a budget of {style.cost_text(scores.budget, scores.unit)}"
    text = f"No clear winner{within}: {lead} is the best with probability {chance(probability)}."
    if scores.winner() is not None:
        text = f"The best{within} is {lead}, with probability {chance(probability)}."
    draws, at = scores.draws[:, -1], scores.names.index(name)
    second = next(i for i in np.argsort(-scores.sign * draws.mean(axis=0)) if i != at)
    score, gap = interval(draws[:, at], ci_prob), interval(draws[:, at] - draws[:, second], ci_prob)
    mean, lower, upper = (style.difference_format(metric)(float(v)) for v in gap.values())
    return (
        f"{text} Expect {metric} {style.score_format(metric)(float(score['mean']))}: {mean}"
        f"{' points' * metric.is_share} against {scores.names[second]} ({level(ci_prob)} interval "
        f"{lower} to {upper})."
    )


def _differences_table(scores: JointScores, ci_prob: float) -> TextTable:
    metric, differences = scores.targets[0].metric, scores.differences(ci_prob)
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
    how = "paired by example" if scores.paired else "not all paired"
    rope = style.tolerance_text(metric, scores.rope)
    unit = " in points" * metric.is_share
    return TextTable.of(pairs, f"Differences{unit}, {how}; equal means within {rope}:")


def _crossings_table(scores: JointScores) -> TextTable:
    """The paper's rule is for equally accurate members, and is shown only where they are."""
    rows = []
    for row in scores.crossings().itertuples():
        p = [scores.studies[name].plug_in.p for name in (row.ahead, row.behind)]
        applies = row.paper_rule == row.paper_rule and abs(p[0] - p[1]) <= _EQUAL_MEMBERS
        start = f"{int(row.size) if row.size == row.size else 1:,}"
        rows.append([row.ahead, row.behind, start, f"{int(row.paper_rule):,}" if applies else "–"])
    largest = min(curve.grid[-1] for curve in scores.curves)
    caption = f"The size, up to {largest:,}, from which A stays ahead in expectation, if only just"
    if all(row[-1] == "–" for row in rows):
        return TextTable(["A", "B", "A leads from"], [row[:-1] for row in rows], f"{caption}:")
    caption += "; and at which, by the paper's rule, it beats any number of B:"
    return TextTable(["A", "B", "A leads from", "paper's rule"], rows, caption)
