"""An escalation as a page, as JSON values and as a plot."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_pe.decisions.escalate import EscalationChoice
from bayes_pe.display import style
from bayes_pe.display.page import Page, TextTable, caution, chance, count, level, percent, short
from bayes_pe.display.policies import draws_table
from bayes_pe.display.records import with_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The shares answered that the page's table of cuts is nearest to, and the groups that it lists.
_SHARES, _LISTED = (0.25, 0.5, 0.75, 0.9, 1.0), 20


def group_table(choice: EscalationChoice, ci_prob: float) -> pd.DataFrame:
    return _stacked(choice.by_group, choice.groups, "group", ci_prob)


def cut_table(choice: EscalationChoice, ci_prob: float) -> pd.DataFrame:
    curve = choice.curve
    return _stacked((curve.answered, curve.error), curve.cuts, "cut", ci_prob)


def escalation_page(choice: EscalationChoice, ci_prob: float) -> Page:
    votes, procedure, cuts = choice.votes, choice.procedure, cut_table(choice, ci_prob)
    shares = choice.curve.answered.mean(axis=0)
    shown = {int(np.abs(shares - share).argmin()) for share in _SHARES} | {choice.chosen or 0}
    rows = cuts.loc[choice.curve.cuts[sorted(shown)]]
    names = [
        percent(choice.curve.cuts[at]) + " (chosen)" * (at == choice.chosen) for at in sorted(shown)
    ]
    caption = (
        f"Answering where the chance of being right reaches a cut; {level(ci_prob)} intervals:"
    )
    parts: list[str | TextTable] = [_figure_table(rows, "cut", names, caption)]
    if choice.groups and choice.chosen is not None:
        groups = list(choice.groups[:_LISTED])
        caption = "By group; the promise is for all together:"
        rows = group_table(choice, ci_prob).loc[groups]
        parts.append(_figure_table(rows, "group", [short(name, 30) for name in groups], caption))
    how = "The members' votes are weighted." if procedure.weights else "Every member counts alike."
    if procedure.scale and procedure.needs_scores:
        slope = procedure.scale.slope
        how += (
            f" {style.score_words(slope)}"
            if slope
            else " Scores enter the chance, and not the vote."
        )
    title = f"Escalation from {count(len(votes), 'labelled example')}"
    details = [f"{how} Rule: {procedure.rule}."]
    return Page(title, parts, choice.notes, _advice(choice, ci_prob), details)


def size_table(table: pd.DataFrame, ci_prob: float) -> TextTable:
    caption = (
        f"Fresh members, with {level(ci_prob)} intervals; the cut is where endless labels would "
        "put it, by the margin alone:"
    )
    sizes = [f"{size:,}" for size in table.xs("error", level="figure").index]
    return _figure_table(table, "size", sizes, caption)


def _figure_table(table: pd.DataFrame, heading: str, names: list[str], caption: str) -> TextTable:
    """From rows by something and by figure."""
    cells = {name: table.xs(name, level="figure").to_numpy() for name in ("answered", "error")}
    columns = {name: [_with_interval(*row) for row in rows] for name, rows in cells.items()}
    return TextTable.of({heading: names, **columns}, caption)


def escalation_record(choice: EscalationChoice, ci_prob: float) -> dict[str, Any]:
    procedure = choice.procedure
    record = {
        "examples": len(choice.votes),
        "cut": procedure.steps[0].cut,
        "probability": choice.probability,
        "summary": draws_table(choice.draws, ci_prob),
        "overall_error": choice.overall_error.mean(),
        "labels_needed": choice.labels_needed,
        "groups": group_table(choice, ci_prob) if choice.groups else [],
        "cuts": cut_table(choice, ci_prob),
        "weights": procedure.weights
        and dict(zip(procedure.members or (), procedure.weights, strict=True)),
        "score_slope": procedure.scale and procedure.scale.slope,
        "rule": procedure.rule.to_dict(),
        "ci_prob": ci_prob,
        **{name: getattr(choice, name) for name in ("risk", "budget", "prob", "seed")},
        "source": choice.votes.source,
    }
    return with_notes(record, choice.notes)


def plot_escalation(choice: EscalationChoice, ci_prob: float, ax: "Axes | None") -> "Axes":
    ax, table = style.axes(ax), 100 * cut_table(choice, ci_prob)
    answered, error = (table.xs(name, level="figure") for name in ("answered", "error"))
    style.band(ax, answered["mean"], error, style.BLUE, 0.2, f"{level(ci_prob)} interval")
    ax.plot(answered["mean"], error["mean"], ".-", color=style.BLUE, label="each cut")
    if choice.risk is not None:
        ax.axhline(100 * choice.risk, color=style.GREEN, ls=":", label="risk allowed")
    else:
        ax.axvline(100 * (1 - (choice.budget or 0)), color=style.GREEN, ls=":", label="budget")
    if choice.chosen is not None:
        x, y = answered.iloc[[choice.chosen]], error.iloc[[choice.chosen]]
        bars = style.bar_lengths(y), style.bar_lengths(x)
        ax.errorbar(x["mean"], y["mean"], *bars, "o", color="black", capsize=3, label="chosen")
    ax.set(xlabel="Examples answered (%)", ylabel="Error among the answers (%)", xlim=(0, 102))
    ax.set_ylim(bottom=0)
    style.legend(ax)
    return ax


def _stacked(draws: Any, keys: Any, name: str, ci_prob: float) -> pd.DataFrame:
    """From the share answered and its error, each as (draw, key)."""
    each = zip(*(own.T for own in draws), strict=True)
    tables = [draws_table({"answered": share, "error": error}, ci_prob) for share, error in each]
    return pd.concat(tables, keys=list(keys), names=[name])


def _with_interval(mean: float, lower: float, upper: float) -> str:
    return "–" if np.isnan(mean) else f"{percent(mean)} ({percent(lower)} to {percent(upper)})"


def _advice(choice: EscalationChoice, ci_prob: float) -> str:
    whole = f"Answering everything would err on {percent(choice.overall_error.mean())}."
    if choice.chosen is None:
        return f"{next(n.message for n in choice.notes if n.code == 'nothing_promised')} {whole}"
    answered, error = draws_table(choice.draws, ci_prob).to_numpy()
    goal = f"the error is under {100 * (choice.risk or 0):g}%"
    if choice.risk is None:
        goal = f"at most {100 * (choice.budget or 0):.3g}% are handed over"
    return (
        f"Hand over {style.cut_words(choice.procedure.steps[0].cut)}. That answers "
        f"{percent(answered[0])} of the examples ({level(ci_prob)} interval {percent(answered[1])} "
        f"to {percent(answered[2])}), with an error of {_with_interval(*error)} among them; "
        f"{goal} with probability {chance(choice.probability)}. {whole}"
        + caution(choice.notes, fresh=False)
    )
