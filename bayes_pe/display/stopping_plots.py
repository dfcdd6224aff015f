"""The plots of a stopping rule and of its replay."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from bayes_pe.decisions.stop.choose import StopChoice
from bayes_pe.decisions.stop.replay import Replayed
from bayes_pe.display import style
from bayes_pe.display.page import level

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVES = {
    "planned": ("rules planned from the fit", style.BLUE, "-"),
    "beta": ("beta rule (Adaptive-Consistency)", style.ORANGE, "--"),
    "fixed": ("fixed sizes", style.GREY, "-."),
}


def plot_rule(choice: StopChoice, ax: "Axes | None", ci_prob: float) -> "Axes":
    """The bar is the doubt about the loss. That about the full vote moves every curve alike."""
    ax, promise, metric = style.axes(ax), choice.at(ci_prob).promise, choice.target.metric
    goal, unit = promise.goal, f"{promise.goal.per}s"
    for name, (label, colour, line) in _CURVES.items():
        draws = choice.draws(choice.curves[name])
        x, y = draws[unit].mean(axis=0), draws["score"].mean(axis=0)
        ax.plot(np.sort(x), y[x.argsort()], line, color=colour, marker=".", label=label)
    score, loss, cost = (promise.figures[name] for name in ("score", "loss", unit))
    across = np.abs([[cost.mean - cost.lower], [cost.upper - cost.mean]])
    up = np.abs([[loss.upper - loss.mean], [loss.mean - loss.lower]])[:: metric.sign]
    label = f"this rule (cost and loss, {level(ci_prob)} intervals)"
    ax.errorbar(cost.mean, score.mean, up, across, "o", color="black", capsize=3, label=label)
    if goal.name == "within":
        bar = score.mean + metric.sign * (loss.mean - goal.amount)
        label = f"full vote, less {style.tolerance_text(metric, goal.amount)}"
        ax.axhline(bar, color=style.GREEN, ls=":", label=label if metric.sign > 0 else "tolerance")
    else:
        ax.axvline(goal.amount, color=style.GREEN, ls=":", label="budget")
    style.score_axis(ax, metric)
    style.size_axis(ax, f"Mean {unit} per example")
    style.legend(ax)
    return ax


def plot_used(found: Replayed, ax: "Axes | None", ci_prob: float) -> "Axes":
    ax, due = style.axes(ax), np.minimum(np.cumsum(found.terms.promise.used), 1)
    sizes, examples = np.arange(1, len(due) + 1), len(found.used)
    seen = np.cumsum(np.bincount(found.used - 1, minlength=len(due))) / examples
    noise = ndtri((1 + ci_prob) / 2) * np.sqrt(seen * (1 - seen) / examples)
    low, high = 100 * np.clip([seen - noise, seen + noise], 0, 1)
    ax.step(sizes, 100 * due, where="post", color=style.BLUE, label="forecast")
    label = f"this log ({level(ci_prob)} interval)"
    ax.step(sizes, 100 * seen, where="post", color=style.ORANGE, ls="--", label=label)
    ax.fill_between(sizes, low, high, step="post", color=style.ORANGE, alpha=0.2, lw=0)
    ax.set_ylabel("Examples that have stopped (%)")
    style.size_axis(ax, "Votes")
    style.legend(ax)
    return ax
