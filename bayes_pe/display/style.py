"""What pages and plots share: the wording of scores, their columns, colours and axes."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import TOKENS
from bayes_pe.display.page import level, number, percent, sentence, short
from bayes_pe.errors import printable
from bayes_pe.metrics.metric import Metric
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.steps import ANY_ANSWER, NEVER

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

#: Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PINK, SKY, YELLOW = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#E69F00",
)
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, YELLOW)
GREY = "#555555"
#: Width and height in inches, with room for the legend.
FIGURE = 7, 4.8
SIZE = "Size (members)"
#: Why a table has two scores for one vote.
UNCORRECTED = "uncorrected is on these examples, which flatter whatever was chosen on them"


def axes(ax: "Axes | None") -> "Axes":
    """The axes given, or new ones."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=FIGURE, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.2)
    return ax


def legend(ax: "Axes", title: str | None = None) -> None:
    """A legend under the axis's label, where it covers no data."""
    from matplotlib.transforms import ScaledTranslation

    longest = max(map(len, ax.get_legend_handles_labels()[1]), default=0)
    below = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
    ax.legend(
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=below,
        borderaxespad=0,
        ncols=3 if longest <= 18 else 2 if longest <= 40 else 1,
        title=title,
        alignment="left",
        frameon=False,
        fontsize="small",
        title_fontsize="small",
    )


def literal(text: str) -> str:
    """A user's label, safe from Matplotlib's maths and from its hiding of labels that start "_"."""
    text = printable(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def score_format(metric: Metric) -> Callable[[float], str]:
    """How a value of this metric is written."""
    return percent if metric.is_share else number


def cost_text(amount: float, unit: str) -> str:
    """A cost with its unit, as `cost_unit` gives it."""
    if unit == TOKENS:
        return f"{number(amount)} tokens an example"
    return f"{number(amount)} an example (in {unit})"


def stability_words(members: str) -> str:
    """What every page of stability must say."""
    whole = "all these members" if members == "these" else "an endless vote"
    return (
        f"Stability is not accuracy. It is the chance of giving the answer of {whole}, which may "
        "be wrong. It bounds only what is lost: 95% stable is at most 5 points less accurate."
    )


def score_words(slope: float) -> str:
    """What the slope of a `ScoreScale` does."""
    times, (more, less) = np.exp(abs(slope) * 3**0.5), ("upper", "lower")[:: 1 if slope > 0 else -1]
    return (
        f"Scores count: a vote at their {more} quartile weighs {times:.3g} times as much as one at "
        f"their {less} quartile."
    )


def cut_words(cut: float) -> str:
    """The examples that a step passes on."""
    if cut <= ANY_ANSWER:
        return "only an example with no answer"
    return "every example" if cut >= NEVER else f"an answer whose chance is under {percent(cut)}"


def step_columns(procedure: Procedure) -> dict[str, list[str]]:
    """Whom each step of a cascade adds, and when it answers."""
    names, asks, before = procedure.members or (), [], np.zeros(len(procedure.members or ()), int)
    for step in procedure.steps:
        added = [
            short(name, 30) + f" × {more}" * (procedure.counts is not None)
            for name, more in zip(names, step.asks - before, strict=True)
            if more
        ]
        asks.append(", ".join(added) if len(added) <= 3 else f"{len(added):,} members")
        before = np.array(step.asks)
    words = {0.0: "any", ANY_ANSWER: "any, if it has an answer", NEVER: "none"}
    cuts = [words.get(step.cut, f"{percent(step.cut)} or more") for step in procedure.steps]
    steps = [str(at) for at in range(1, len(asks) + 1)]
    return {"step": steps, "ask": asks, "answer at a chance of": cuts}


def constant_words(metric: Metric) -> str:
    """What a baseline is the score of."""
    soft = metric.needs_probabilities
    return "Always predicting the classes' shares" if soft else "Always predicting one class"


def interval_text(metric: Metric, lower: float, upper: float) -> str:
    return " to ".join(map(score_format(metric), (lower, upper)))


def interval_column(table: "pd.DataFrame", metric: Metric, ci_prob: float) -> dict[str, list[str]]:
    """From a table's ``lower`` and ``upper``."""
    bounds = table[["lower", "upper"]].to_numpy()
    return {f"{level(ci_prob)} interval": [interval_text(metric, *ends) for ends in bounds]}


def score_columns(table: "pd.DataFrame", metric: Metric, ci_prob: float) -> dict[str, list[str]]:
    """A table's ``mean`` and its interval."""
    expected = list(map(score_format(metric), table["mean"]))
    return {"expected": expected, **interval_column(table, metric, ci_prob)}


def cost_column(table: "pd.DataFrame") -> dict[str, list[str]]:
    """Nothing, if the table has no ``cost``."""
    return {"cost": list(map(number, table["cost"]))} if "cost" in table else {}


def difference_format(metric: Metric) -> Callable[[float], str]:
    """How a difference in this metric is written; shares differ by percentage points."""
    return (lambda v: f"{100 * v:+z.1f}") if metric.is_share else (lambda v: f"{v:+.3g}")


def tolerance_text(metric: Metric, within: float) -> str:
    return f"{100 * within:g} point{'s' * (within != 0.01)}" if metric.is_share else f"{within:g}"


def band(ax: "Axes", x: Any, bounds: Any, colour: str, alpha: float, label: Any = None) -> None:
    """Shade from the ``lower`` to the ``upper`` of `bounds`."""
    ax.fill_between(
        x, bounds["lower"], bounds["upper"], color=colour, alpha=alpha, lw=0, label=label
    )


def bar_lengths(bounds: Any) -> NDArray[np.float64]:
    """How far the ``lower`` and ``upper`` of `bounds` are from its ``mean``, for `errorbar`."""
    return np.abs([bounds["mean"] - bounds["lower"], bounds["upper"] - bounds["mean"]])


def finish(ax: "Axes", metric: Metric, across: str = SIZE, title: str | None = None) -> "Axes":
    """The axes and the legend of a score against a size or a cost."""
    _score_axis(ax, metric)
    size_axis(ax, across)
    legend(ax, title)
    return ax


def _score_axis(ax: "Axes", metric: Metric) -> None:
    """Label the vertical axis with the metric and its unit."""
    from matplotlib.ticker import FuncFormatter

    name = literal(sentence(metric))
    if not metric.is_share:
        ax.set_ylabel(name)
        return
    ax.set_ylabel(f"{name} (%)")
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.6g}"))


def size_axis(ax: "Axes", label: str) -> None:
    """A logarithmic horizontal axis with plain numbers."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    ax.set_xscale("log")
    low, high = ax.get_xlim()
    subs: Any = (1, 2, 5) if high / low < 3000 else (1,)
    ax.xaxis.set_major_locator(LogLocator(subs=subs))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlabel(label)
