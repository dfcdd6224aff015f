"""A pruning result as a page and as a plot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayes_pe.answers.codes import GIVEN
from bayes_pe.decisions.prune import METHODS, Candidate, Pruning
from bayes_pe.display import style
from bayes_pe.display.page import (
    Later,
    Page,
    TextTable,
    chance,
    count,
    level,
    number,
    percent,
    sentence,
    short,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LISTED_MEMBERS = 60


def pruning_page(pruning: Pruning, ci_prob: float) -> Page:
    """The advice, the path of sizes, and the other candidates."""
    problem = pruning.problem
    votes = problem.votes
    title = f"Pruning {count(votes.n_members, 'member')} on {count(len(votes), 'example')}"
    answer, *kept = _advice(pruning, ci_prob)
    parts: list[str | TextTable] = [*kept, _path_table(pruning, ci_prob)]
    parts += [_candidates_table(pruning, ci_prob)] if pruning.named else []

    def details() -> list[str | TextTable]:
        others = [] if pruning.named else [_candidates_table(pruning, ci_prob)]
        return [_legend(pruning), *others, _urns_table(pruning, ci_prob)]

    return Page(title, parts, pruning.notes, answer, Later(details))


def plot_frontier(pruning: Pruning, ci_prob: float, ax: "Axes | None") -> "Axes":
    """The chosen subsets' score against their size, beside random subsets and the full ensemble."""
    problem, path, full = pruning.problem, pruning.path, pruning.full
    ax, sizes = style.axes(ax), [c.size for c in path]

    def draw(candidates: Sequence[Candidate], form: str, colour: str, label: str) -> None:
        rows = [c.row(ci_prob) for c in candidates]
        errors = [[r["mean"] - r["lower"] for r in rows], [r["upper"] - r["mean"] for r in rows]]
        at = [c.size for c in candidates], [r["mean"] for r in rows]
        ax.errorbar(*at, errors, fmt=form, color=colour, label=label, capsize=2, elinewidth=0.8)

    draw(path, "o-", style.BLUE, f"chosen, on new examples ({level(ci_prob)} interval)")
    uncorrected, random = [c.uncorrected for c in path], [c.random for c in path]
    ax.plot(sizes, uncorrected, "x:", color=style.SKY, label="chosen, uncorrected")
    ax.plot(sizes, random, "s--", color=style.ORANGE, markersize=4, label="random subset")
    draw([full], "D", style.GREY, f"all {full.size:,}")
    sign = problem.metric.sign
    best = sign * max(sign * c.estimate.mean for c in pruning.near_best)
    tolerance = f"within {style.tolerance_text(problem.metric, problem.within)} of the best"
    ax.axhspan(
        best - sign * problem.within, best, color=style.GREY, alpha=0.12, lw=0, label=tolerance
    )
    if pruning.named:
        draw(pruning.named, "^", style.GREEN, "named subset")
    for candidate in pruning.named:
        text, at = style.literal(short(candidate.name)), (candidate.size, candidate.estimate.mean)
        ax.annotate(text, at, xytext=(5, -10), textcoords="offset points", fontsize="small")
    kept = pruning.recommended
    ring = {"markersize": 15, "fillstyle": "none", "color": "black", "label": "recommended"}
    ax.plot(kept.size, kept.estimate.mean, "o", **ring)  # type: ignore[arg-type]
    return style.finish(ax, problem.metric, "Size (members kept)")


def _advice(pruning: Pruning, ci_prob: float) -> list[str]:
    problem, kept, full = pruning.problem, pruning.recommended, pruning.full
    score, whole = style.score_format(problem.metric), kept.size == full.size
    tolerance = style.tolerance_text(problem.metric, problem.within)
    what = f"all {count(full.size, 'member')}" if whole else count(kept.size, "member")
    if kept in pruning.named:
        what = f"{kept.name!r} ({what})"
    near = f"be within {tolerance} of the best"
    least = "smallest" if kept.cost is None else "cheapest"
    why = {
        "budget": f"the best candidate within the budget of {number(problem.budget or 0)}",
        "sure": f"the {least} candidate that is at least {level(problem.prob)} sure to {near}",
        "likeliest": f"the likeliest, at {chance(pruning.near_best[kept])}, to {near} candidate",
        "saved": "the choice that was saved",
    }[pruning.reason]
    text = (
        f"Keep {what}: {why}. Expect {problem.metric} {score(kept.estimate.mean)} on new examples "
        f"({level(ci_prob)} interval {_interval(pruning, kept, ci_prob)})."
    )
    if kept.cost is not None:
        text += f" They cost {style.cost_text(kept.cost, GIVEN)}."
    if pruning.baseline is not None:
        text += f" {style.constant_words(problem.metric)} scores {score(pruning.baseline)}."
    if whole:
        return [text]
    more = f" and {kept.size - _LISTED_MEMBERS:,} more" if kept.size > _LISTED_MEMBERS else ""
    return [text, f"Members to keep: {', '.join(kept.names[:_LISTED_MEMBERS])}{more}"]


def _path_table(pruning: Pruning, ci_prob: float) -> TextTable:
    problem = pruning.problem
    score = style.score_format(problem.metric)
    header = ["size", "expected", f"{level(ci_prob)} interval", "uncorrected", "random"]
    header += ["P(beats random)", "P(near best)", *_cost_header(pruning), ""]
    shown = [c for c in pruning.path if c.size < pruning.full.size]
    rows = [
        [
            f"{c.size:,}",
            score(c.estimate.mean),
            _interval(pruning, c, ci_prob),
            score(c.uncorrected),
            *([score(c.random), chance(c.prob_beats_random)] if c.selected else ["–", "–"]),
            *_last_cells(pruning, c),
        ]
        for c in (*shown, pruning.full)
    ]
    caption = (
        f"{sentence(problem.metric)} on new examples of the members chosen by "
        f"{METHODS[problem.method].description}; {style.UNCORRECTED}:"
    )
    return TextTable(header, rows, caption)


def _legend(pruning: Pruning) -> str:
    problem = pruning.problem
    tolerance = style.tolerance_text(problem.metric, problem.within)
    return (
        "Expected is corrected for the choice of members, and in the row to keep for that of "
        "the size, which can put it below its neighbours. Uncorrected is the score on the "
        "examples that chose them. Random is the mean of random subsets of that size. "
        f"P(near best) is the chance of being at most {tolerance} worse than the best candidate. "
        f"Rule: {problem.rule}."
    )


def _candidates_table(pruning: Pruning, ci_prob: float) -> TextTable:
    """The method's choice at one size, beside the named subsets or else other methods' choices."""
    searched = pruning.finalists
    score = style.score_format(pruning.problem.metric)
    header = ["candidate", "size", "expected", f"{level(ci_prob)} interval", "random"]
    rows = [
        [
            short(c.name),
            f"{c.size:,}",
            score(c.estimate.mean),
            _interval(pruning, c, ci_prob),
            "–" if c is pruning.full else score(c.random),
            *_last_cells(pruning, c),
        ]
        for c in (*searched, *pruning.named, pruning.full)
    ]
    others = " and ".join(f"'{c.name}' by {METHODS[c.name].description}" for c in searched[1:])
    caption = "Candidates"
    if pruning.named:
        caption += "; named subsets are taken to be chosen without these examples"
    elif others:
        caption += f"; members are chosen for {others}"
    return TextTable([*header, "P(near best)", *_cost_header(pruning), ""], rows, f"{caption}:")


def _urns_table(pruning: Pruning, ci_prob: float) -> TextTable:
    def cells(candidate: Candidate) -> list[str]:
        row = candidate.urn.row(ci_prob)
        if np.isnan(row["urn"]):
            return ["–"] * 6
        p = [percent(row["p_mean"]), f"{percent(row['p_lower'])} to {percent(row['p_upper'])}"]
        psi = [f"{row['psi_mean']:.3f}", f"{row['psi_lower']:.3f} to {row['psi_upper']:.3f}"]
        psi = psi if candidate.size > 1 else ["–", "–"]
        return [*p, *psi, percent(row["urn"]), percent(row["plug_in"])]

    path = [c for c in pruning.path if c.selected]
    shown = (*path, *pruning.finalists[1:], *pruning.named, pruning.full)
    within = f"{level(ci_prob)} interval"
    return TextTable(
        ["candidate", "size", "p", within, "psi", within, "urn", "plug-in"],
        [[short(c.name), f"{c.size:,}", *cells(c)] for c in shown],
        "The members' mean accuracy p and how they err together, psi, corrected for selection; "
        "and a strict majority's accuracy by that urn and by the paper's plug-in:",
    )


def _cost_header(pruning: Pruning) -> list[str]:
    return [] if pruning.full.cost is None else ["cost"]


def _last_cells(pruning: Pruning, candidate: Candidate) -> list[str]:
    within = chance(pruning.near_best[candidate]) if candidate in pruning.near_best else "–"
    cost = [] if candidate.cost is None else [number(candidate.cost)]
    return [within, *cost, "keep" if candidate is pruning.recommended else ""]


def _interval(pruning: Pruning, candidate: Candidate, ci_prob: float) -> str:
    return style.interval_text(pruning.problem.metric, *candidate.estimate.interval(ci_prob))
