"""A stopping rule and its replay, in words and tables."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from bayes_pe.decisions.stop.terms import Figure, Terms
from bayes_pe.display.page import Page, TextTable, caution, chance, count, level, number, percent
from bayes_pe.display.policy import order_text
from bayes_pe.display.style import score_format, tolerance_text
from bayes_pe.metrics.metric import Metric

if TYPE_CHECKING:
    import pandas as pd

    from bayes_pe.decisions.stop.replay import Replayed


def figures_frame(figures: Mapping[str, Figure]) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(list(figures.values()), pd.Index(list(figures), name="figure"))
    return table.drop(columns="sd")


def rule_page(terms: Terms) -> Page:
    promise, metric, size = terms.promise, terms.metric, terms.boundary.max_size
    goal, unit = promise.goal, f"{promise.goal.per}s"
    if goal.name == "within":
        aim = f"is within {tolerance_text(metric, goal.amount)} of the full vote"
    else:
        aim = f"keeps to a mean of {number(goal.amount)} {unit}"
    cost, fixed = promise.figures[unit].mean, promise.fixed[unit].mean
    if not promise.worthwhile:
        verdict = f"Stopping early is not worth it: use a fixed size of {promise.fixed_size:,}."
    elif goal.name == "within":
        verdict = f"That is {percent(cost / fixed, 0)} of the cheapest fixed size that does so."
    else:
        verdict = f"The best fixed size that does so is {promise.fixed_size:,}."
    names = list(promise.figures)
    table = {
        "": [_title(name, metric) for name in names],
        "this rule": _cells(promise.figures, names, metric),
        f"fixed size {promise.fixed_size:,}": _cells(promise.fixed, names, metric),
    }
    whose = "These members" if promise.members == "these" else "Fresh members made the same way"
    caption = f"{whose}, on new examples; {level(promise.ci_prob)} intervals:"
    half, most, nearly_all = np.searchsorted(np.cumsum(promise.used), [0.5, 0.9, 0.99]) + 1
    batches = f", {batch:,} at a time" if (batch := terms.procedure.batch) > 1 else ""
    taken = number(round(cost, 1) if cost >= 1 else cost)
    answer = (
        f"{'Stop early: the' if promise.worthwhile else verdict + ' The best'} rule {aim} with "
        f"probability {chance(promise.probability)}, and takes {taken} {unit} an example. "
        f"{verdict * promise.worthwhile}"
    )
    details = [
        f"Half of the examples stop within {count(half, 'vote')}, 90% within {most:,} and 99% "
        f"within {nearly_all:,}.",
        f"Rule: {terms.procedure.rule}.",
    ]
    title = f"Stopping rule for at most {count(size, 'vote')}{batches}"
    answer = f"{answer.strip()} {order_text(terms.procedure)}".strip() + caution(promise.notes)
    return Page(title, [TextTable.of(table, caption)], promise.notes, answer, details)


def replay_page(found: "Replayed", figures: Mapping[str, Figure], ci_prob: float) -> Page:
    promise, metric, names = found.terms.promise, found.terms.metric, list(figures)
    if found.drifted is None:
        verdict = "Drift cannot be judged: too many examples ran out of votes."
    elif found.drifted:
        verdict = f"Drift: the log is far from the forecast ({', '.join(found.drifted)})."
    else:
        verdict = "No drift: the log agrees with the forecast, to within the noise of both."
    table = {
        "": [_title(name, metric) for name in names],
        f"this log ({level(ci_prob)})": _cells(figures, names, metric),
        f"forecast ({level(promise.ci_prob)})": _cells(promise.figures, names, metric),
    }
    title = f"Replay of a stopping rule on {count(len(found.used), 'example')}"
    return Page(
        title, [TextTable.of(table)], found.notes, verdict, [f"Rule: {found.terms.procedure.rule}."]
    )


def _title(name: str, metric: Metric) -> str:
    loss = "loss (points)" if metric.is_share else "loss"
    return {"score": str(metric), "loss": loss}.get(name, f"mean {name}")


def _cells(figures: Mapping[str, Figure], names: list[str], metric: Metric) -> list[str]:
    formats: dict[str, Callable[[float], str]] = {
        "score": score_format(metric),
        "loss": (lambda v: f"{100 * v:z.2f}") if metric.is_share else number,
        "votes": lambda v: f"{v:,.1f}",
        "tokens": number,
    }
    return [
        "{0} ({2} to {3})".format(*map(formats[name], figures[name])) if name in figures else "–"
        for name in names
    ]
