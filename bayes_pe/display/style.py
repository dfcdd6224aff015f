"""What the plots share: colours, axes and the wording of scores."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bayes_pe.display.page import number, percent, printable, sentence
from bayes_pe.metrics.metric import Metric
from bayes_pe.votes.costs import TOKENS

if TYPE_CHECKING:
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


def constant_words(metric: Metric) -> str:
    """What a baseline is the score of."""
    own = metric.needs_probabilities
    return "Always predicting the classes' shares" if own else "Always predicting one class"


def interval_text(metric: Metric, lower: float, upper: float) -> str:
    return " to ".join(map(score_format(metric), (lower, upper)))


def difference_format(metric: Metric) -> Callable[[float], str]:
    """How a difference in this metric is written; shares differ by percentage points."""
    return (lambda v: f"{100 * v:+z.1f}") if metric.is_share else (lambda v: f"{v:+.3g}")


def tolerance_text(metric: Metric, within: float) -> str:
    return f"{100 * within:g} point{'s' * (within != 0.01)}" if metric.is_share else f"{within:g}"


def score_axis(ax: "Axes", metric: Metric) -> None:
    """Label the vertical axis with the metric and its unit."""
    from matplotlib.ticker import FuncFormatter

    name = literal(sentence(metric))
    if not metric.is_share:
        ax.set_ylabel(name)
        return
    ax.set_ylabel(f"{name} (%)")
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.6g}"))


def size_axis(ax: "Axes", label: str = "Size (members)") -> None:
    """A logarithmic horizontal axis with plain numbers."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    ax.set_xscale("log")
    low, high = ax.get_xlim()
    subs: Any = (1, 2, 5) if high / low < 3000 else (1,)
    ax.xaxis.set_major_locator(LogLocator(subs=subs))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlabel(label)
