"""A policy, a stopping rule and its replay. A page of the first two needs only NumPy."""

from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_pe.decisions.stop.rule import SHARES, Figure, PlannedRule
from bayes_pe.display import style
from bayes_pe.display.page import (
    Page,
    TextTable,
    caution,
    chance,
    count,
    level,
    number,
    percent,
    short,
)
from bayes_pe.display.records import with_notes
from bayes_pe.metrics.metric import Metric
from bayes_pe.policy.procedure import Procedure

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from bayes_pe.decisions.stop.choose import StopChoice
    from bayes_pe.decisions.stop.replay import ReplayOutcome

_LISTED = 15
_CURVES = {
    "planned": ("rules planned from the fit", style.BLUE, "-"),
    "beta": ("beta rule (Adaptive-Consistency)", style.ORANGE, "--"),
    "fixed": ("fixed sizes", style.GREY, "-."),
}


def policy_page(procedure: Procedure) -> Page:
    members, columns = procedure.members or (), {}
    if procedure.weights is not None:
        columns["weight"] = [percent(w / sum(procedure.weights)) for w in procedure.weights]
    if procedure.class_weights is not None and len(procedure.classes) <= 6:
        for name, factors in zip(
            procedure.classes, zip(*procedure.class_weights, strict=True), strict=True
        ):
            columns[f"× for {short(name, 10)}"] = [f"{factor:.2f}" for factor in factors]
    if procedure.counts is not None:
        columns["votes"] = [f"{votes:,}" for votes in procedure.counts]
    if procedure.costs is not None:
        columns["cost"] = list(map(number, procedure.costs))
    names = {"member" if procedure.counts is None else "family": [short(m, 40) for m in members]}
    shown = {name: cells[:_LISTED] for name, cells in (names | columns).items()}
    caption = f"The first {_LISTED}:" if len(members) > _LISTED else ""
    parts = [TextTable.of(shown, caption)] if members else []
    if len(procedure.steps) > 1:
        parts.insert(0, TextTable.of(style.step_columns(procedure)))
    text = _asking(procedure)
    if procedure.scale and procedure.needs_scores:
        text += " Each vote needs its score."
    if procedure.hands_over:
        text += f" Hand over {style.cut_words(procedure.steps[-1].cut)}."
    return Page("", parts, answer=f"{text} Rule: {procedure.rule}.")


def rule_page(rule: PlannedRule) -> Page:
    forecast, metric, size = rule.forecast, rule.metric, rule.boundary.max_size
    goal, unit = forecast.goal, f"{forecast.goal.per}s"
    if goal.name == "within":
        aim = f"is within {style.tolerance_text(metric, goal.amount)} of the full vote"
    else:
        aim = f"keeps to a mean of {number(goal.amount)} {unit}"
    cost, fixed = forecast.figures[unit].mean, forecast.fixed[unit].mean
    if not forecast.worthwhile:
        verdict = f"Stopping early is not worth it: use a fixed size of {forecast.fixed_size:,}."
    elif goal.name == "within":
        verdict = f"That is {percent(cost / fixed, 0)} of the cheapest fixed size that does so."
    else:
        verdict = f"The best fixed size that does so is {forecast.fixed_size:,}."
    names = list(forecast.figures)
    table = {
        "": [_title(name, metric) for name in names],
        "this rule": _cells(forecast.figures, names, metric),
        f"fixed size {forecast.fixed_size:,}": _cells(forecast.fixed, names, metric),
    }
    whose = "These members" if forecast.members == "these" else "Fresh members made the same way"
    caption = f"{whose}, on new examples; {level(forecast.ci_prob)} intervals:"
    half, most, nearly_all = np.searchsorted(np.cumsum(forecast.used), [0.5, 0.9, 0.99]) + 1
    batches = f", {batch:,} at a time" if (batch := rule.procedure.batch) > 1 else ""
    taken = number(round(cost, 1) if cost >= 1 else cost)
    answer = (
        f"{'Stop early: the' if forecast.worthwhile else verdict + ' The best'} rule {aim} with "
        f"probability {chance(forecast.probability)}, and takes {taken} {unit} an example. "
        f"{verdict * forecast.worthwhile}"
    )
    details = [
        f"Half of the examples stop within {count(half, 'vote')}, 90% within {most:,} and 99% "
        f"within {nearly_all:,}.",
        f"Rule: {rule.procedure.rule}.",
    ]
    title = f"Stopping rule for at most {count(size, 'vote')}{batches}"
    order = " Each example must ask the members in a random order." * rule.procedure.unlike
    answer = answer.strip() + order + caution(forecast.notes)
    parts = [] if metric.needs_truth else [style.stability_words(forecast.members)]
    return Page(title, [TextTable.of(table, caption), *parts], forecast.notes, answer, details)


def replay_page(replay: "ReplayOutcome", ci_prob: float) -> Page:
    (forecast, its_level), metric = replay.forecast(ci_prob), replay.metric
    figures = replay.figures(ci_prob)
    names = list(figures)
    if replay.drifted is None:
        verdict = "Drift cannot be judged: too many examples ran out of votes."
    elif replay.drifted:
        verdict = f"Drift: the log is far from the forecast ({', '.join(replay.drifted)})."
    else:
        verdict = "No drift: the log agrees with the forecast, to within the noise of both."
    table = {
        "": [_title(name, metric) for name in names],
        f"this log ({level(ci_prob)})": _cells(figures, names, metric),
        f"forecast ({level(its_level)})": _cells(forecast, names, metric),
    }
    what = "policy" if replay.procedure.steps else "stopping rule"
    title = f"Replay of a {what} on {count(len(replay.used), 'example')}"
    details = [f"Rule: {replay.procedure.rule}."]
    return Page(title, [TextTable.of(table)], replay.notes, verdict, details)


def replay_table(replay: "ReplayOutcome", ci_prob: float) -> "pd.DataFrame":
    forecast = figures_table(replay.forecast(ci_prob)[0])["mean"]
    return figures_table(replay.figures(ci_prob)).assign(forecast=forecast)


def replay_record(replay: "ReplayOutcome", ci_prob: float) -> dict[str, Any]:
    record = {
        "examples": len(replay.used),
        "ran_out": replay.ran_out,
        "drifted": replay.drifted,
        "ci_prob": ci_prob,
        "metric": replay.metric.spec,
        "rule": replay.procedure.rule.to_dict(),
        "figures": replay_table(replay, ci_prob).to_dict("index"),
    }
    return with_notes(record, replay.notes)


def figures_table(figures: Mapping[str, Figure]) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(list(figures.values()), pd.Index(list(figures), name="figure"))
    return table.drop(columns="sd")


def draws_table(draws: Mapping[Any, Any], ci_prob: float) -> "pd.DataFrame":
    """As `figures_table`. A draw of NaN, in which a figure does not exist, is left out."""
    kept = {name: own[~np.isnan(own)] for name, own in draws.items()}
    nothing = Figure(*[np.nan] * 4)
    return figures_table({n: Figure.of(v, ci_prob) if v.size else nothing for n, v in kept.items()})


def plot_rule(choice: "StopChoice", ci_prob: float, ax: "Axes | None") -> "Axes":
    """The bar is the doubt about the loss. That about the full vote moves every curve alike."""
    ax, forecast, metric = style.axes(ax), choice.at(ci_prob).forecast, choice.target.metric
    goal, unit = forecast.goal, f"{forecast.goal.per}s"
    for name, (label, colour, line) in _CURVES.items():
        draws = choice.figures(choice.curves[name])
        x, y = draws[unit].mean(axis=0), draws["score"].mean(axis=0)
        ax.plot(np.sort(x), y[x.argsort()], line, color=colour, marker=".", label=label)
    score, loss, cost = (forecast.figures[name] for name in ("score", "loss", unit))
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
    return style.finish(ax, metric, f"Mean {unit} per example")


def plot_replay(replay: "ReplayOutcome", ci_prob: float, ax: "Axes | None") -> "Axes":
    if isinstance(replay.rule, PlannedRule):
        return _plot_used(replay, replay.rule, ci_prob, style.axes(ax))
    ax, seen = style.axes(ax), replay.figures(ci_prob)
    due = replay.forecast(ci_prob)[0]
    # A cost is shown as a share of the most that an example can take.
    procedure = replay.procedure
    most = np.sum(np.multiply(procedure.costs or 1, procedure.counts or 1))
    units = np.array([100 / (most if name == "cost" else 1) for name in seen])
    for shift, figures, colour, label in (
        (-0.1, due, style.BLUE, "forecast"),
        (0.1, seen, style.ORANGE, "this log"),
    ):
        mean, _, lower, upper = units * np.transpose([figures[name] for name in seen])
        places, bars = np.arange(len(seen)) + shift, np.abs([mean - lower, upper - mean])
        ax.errorbar(mean, places, None, bars, "o", color=colour, capsize=3, label=label)
    names = [{"cost": "cost, of the most"}.get(n, _title(n, replay.metric)) for n in seen]
    ax.set_yticks(range(len(seen)), names)
    ax.set(xlabel=f"Percent, with {level(ci_prob)} intervals", ylim=(len(seen) - 0.5, -0.5))
    style.legend(ax)
    return ax


def _plot_used(replay: "ReplayOutcome", rule: PlannedRule, ci_prob: float, ax: "Axes") -> "Axes":
    due = np.minimum(np.cumsum(rule.forecast.used), 1)
    sizes, examples = np.arange(1, len(due) + 1), len(replay.used)
    seen = np.cumsum(np.bincount(replay.used - 1, minlength=len(due))) / examples
    noise = NormalDist().inv_cdf((1 + ci_prob) / 2) * np.sqrt(seen * (1 - seen) / examples)
    low, high = 100 * np.clip([seen - noise, seen + noise], 0, 1)
    ax.step(sizes, 100 * due, where="post", color=style.BLUE, label="forecast")
    label = f"this log ({level(ci_prob)} interval)"
    ax.step(sizes, 100 * seen, where="post", color=style.ORANGE, ls="--", label=label)
    ax.fill_between(sizes, low, high, step="post", color=style.ORANGE, alpha=0.2, lw=0)
    ax.set_ylabel("Examples that have stopped (%)")
    style.size_axis(ax, "Votes")
    style.legend(ax)
    return ax


def _asking(procedure: Procedure) -> str:
    if len(procedure.steps) > 1:
        return f"Ask in up to {len(procedure.steps)} steps, until the answer is sure enough."
    if procedure.counts is not None:
        return f"Ask for {count(sum(procedure.counts), 'vote')} on each example."
    if procedure.max_size is None:
        who = (
            "every member" if procedure.members is None else count(len(procedure.members), "member")
        )
        return f"Ask {who}{', and weight their votes' * (procedure.weights is not None)}."
    votes = count(procedure.max_size, "vote")
    order = ", in a random order for each example" * (procedure.order == "random")
    if procedure.boundary is None:
        return f"Ask for {votes}{order}."
    batches = f", {procedure.batch:,} at a time" * (procedure.batch > 1)
    return f"Ask for up to {votes}{batches}{order}, and stop once the lead is enough."


def _title(name: str, metric: Metric) -> str:
    loss = "loss (points)" if metric.is_share else "loss"
    titles = {"score": str(metric), "loss": loss, "answered": "answered", "error": "error"}
    return titles.get(name, f"mean {name}")


def _cells(figures: Mapping[str, Figure], names: list[str], metric: Metric) -> list[str]:
    formats: dict[str, Callable[[float], str]] = {
        "score": style.score_format(metric),
        "loss": (lambda v: f"{100 * v:z.2f}") if metric.is_share else number,
        "votes": lambda v: f"{v:,.1f}",
        "tokens": number,
        "cost": number,
        **dict.fromkeys(SHARES, percent),
    }
    return [
        "{0} ({2} to {3})".format(*map(formats[name], figures[name])) if name in figures else "–"
        for name in names
    ]
