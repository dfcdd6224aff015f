"""A comparison as a page, as JSON values and as a plot."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

from bayes_pe.decisions.compare import Contestants, with_owners
from bayes_pe.display import style
from bayes_pe.display.page import Page, Table, chance, count, level, number, sentence
from bayes_pe.display.records import note_records, plain
from bayes_pe.inference.predictors.predictor import interval
from bayes_pe.notes import Note

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def all_notes(field: Contestants) -> list[Note]:
    """The comparison's own notes, then each ensemble's, with the names that they apply to."""
    return [*field.notes, *with_owners({name: s.notes for name, s in field.studies.items()})]


def comparison_page(field: Contestants, ci_prob: float) -> Page:
    target = field.targets[0]
    metric, bounds = target.metric, f"{level(ci_prob)} interval"
    score, signed = style.score_format(metric), style.difference_format(metric)
    standings, differences = field.standings(ci_prob), field.differences(ci_prob)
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
    unit = " and regret are in points" if metric.is_share else ""
    rope = style.tolerance_text(metric, field.rope)
    baseline = field.baseline
    constant = "" if baseline is None else f" {style.constant_words(metric)} has {score(baseline)}."
    parts: list[str | Table] = [
        _verdict(field),
        Table.of(ranked, f"{sentence(target)}:"),
        Table.of(pairs, f"Differences{unit}, {how}; equal means within {rope}:"),
        *(_crossing_text(row) for row in field.crossings().itertuples()),
        f"Rule: {target.rule}.{constant}",
    ]
    return Page(f"Comparison of {len(field.names)} ensembles", parts, all_notes(field))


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
    ax = style.axes(ax)
    looks = zip(cycle(style.PALETTE), cycle(("-", "--", "-.", ":")), strict=False)
    for index, (name, (colour, dashes)) in enumerate(zip(field.names, looks, strict=False)):
        curve, sizes = field.curves[index], field.sizes[:, index]
        band = interval(field.sign * curve(curve.grid), ci_prob)
        ax.fill_between(curve.grid, band["lower"], band["upper"], color=colour, alpha=0.13, lw=0)
        if field.targets[index].members == "one":
            one = interval(field.studies[name].draws(curve.grid, field.targets[index]), ci_prob)
            ax.plot(curve.grid, one["lower"], curve.grid, one["upper"], color=colour, lw=0.6)
        ax.plot(curve.grid, band["mean"], dashes, color=colour, label=style.literal(name))
        ax.plot(sizes, field.draws[..., index].mean(axis=0), "o", color=colour)
    style.score_axis(ax, field.targets[0].metric)
    style.size_axis(ax)
    title = f"Bands: {level(ci_prob)} intervals. Dots: sizes compared."
    title += "\nThin lines: the interval for one ensemble." * (field.targets[0].members == "one")
    ax.legend(title=title, fontsize="small", title_fontsize="small", alignment="left")
    return ax


def _verdict(field: Contestants) -> str:
    name, size, probability = field.leader()
    lead = f"{name} with {count(size, 'member')}"
    within = "" if field.budget is None else f" within a budget of {number(field.budget)}"
    if field.winner() is not None:
        return f"The best{within} is {lead}, with probability {chance(probability)}."
    return f"No clear winner{within}: {lead} is the best with probability {chance(probability)}."


def _crossing_text(row: Any) -> str:
    text = f"On average {row.ahead} is never behind {row.behind} at equal size."
    if row.size == row.size:
        text = f"On average {row.ahead} overtakes {row.behind} at {count(int(row.size), 'member')}."
    if row.paper_rule == row.paper_rule:
        text += (
            f" The paper's rule, for members that are equally accurate, has "
            f"{count(int(row.paper_rule), 'member')} of the first beat any number of the second."
        )
    return text
