"""A cascade as a page, as JSON values and as a plot."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.decisions.cascade import CascadeChoice
from bayes_pe.display import style
from bayes_pe.display.page import Page, TextTable, chance, count, level, number, percent, short
from bayes_pe.display.policies import draws_table
from bayes_pe.display.records import with_notes
from bayes_pe.metrics.recalls import Accuracy

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def figures(choice: CascadeChoice) -> dict[str, NDArray[np.float64]]:
    """The draws, under the names that the user sees."""
    if choice.labelled:
        return choice.draws
    draws = choice.draws
    return {"agreement": 1 - draws["loss"]} | {
        n: draws[n] for n in ("loss", "cost", "reference cost")
    }


def step_table(choice: CascadeChoice) -> pd.DataFrame:
    steps = choice.procedure.steps
    members = choice.procedure.members or ()
    columns = {
        "asks": [
            {name: n for name, n in zip(members, step.asks, strict=True) if n} for step in steps
        ],
        "cut": [step.cut for step in steps],
        "answers": choice.stops,
    }
    return pd.DataFrame(columns, pd.RangeIndex(1, len(steps) + 1, name="step"))


def cascade_page(choice: CascadeChoice, ci_prob: float) -> Page:
    table = draws_table(figures(choice), ci_prob)
    steps = style.step_columns(choice.procedure) | {"examples": list(map(percent, choice.stops))}
    if choice.goal == "risk":
        person = str(len(choice.stops) + 1), "a person", "any", percent(1 - choice.stops.sum())
        steps = {
            name: [*cells, last] for (name, cells), last in zip(steps.items(), person, strict=True)
        }
    cells = [list(map(_format(str(name)), row)) for name, row in table.iterrows()]
    columns = {
        "figure": ["loss (points)" if name == "loss" else name for name in table.index],
        "expected": [row[0] for row in cells],
        f"{level(ci_prob)} interval": [f"{row[1]} to {row[2]}" for row in cells],
    }
    parts: list[str | TextTable] = [
        TextTable.of(steps, "Each step counts all the votes so far:"),
        TextTable.of(columns, "On new examples; a cost is an example's mean:"),
    ]
    if not choice.labelled:
        parts.append(
            "There is no truth, so this says nothing of accuracy: only how often it agrees."
        )
    scale = choice.procedure.scale
    scores = style.score_words(scale.slope) if scale and scale.slope else ""
    scores += " The figures allow for the search."
    details = [f"{scores} Rule: {choice.procedure.rule}.".strip()]
    title = f"Cascade from {count(choice.examples, 'example')}"
    return Page(title, parts, choice.notes, _advice(choice, table), details)


def cascade_record(choice: CascadeChoice, ci_prob: float) -> dict[str, Any]:
    record = {
        "examples": choice.examples,
        "steps": step_table(choice),
        "summary": draws_table(figures(choice), ci_prob),
        "probability": choice.probability,
        "worthwhile": choice.worthwhile,
        "reference": choice.reference,
        "reference_weighted": choice.weighted,
        **{
            goal: choice.amount if goal == choice.goal else None
            for goal in ("within", "budget", "risk")
        },
        "review_cost": choice.review,
        "rule": choice.procedure.rule.to_dict(),
        "ci_prob": ci_prob,
        **{name: getattr(choice, name) for name in ("labelled", "prob", "seed")},
    }
    return with_notes(record, choice.notes)


def plot_cascade(choice: CascadeChoice, ci_prob: float, ax: "Axes | None") -> "Axes":
    ax, figure = style.axes(ax), "error" if choice.goal == "risk" else "loss"

    def bill(draws: Any) -> Any:
        return np.mean(
            draws["cost"] + (choice.review or 0) * (1 - draws.get("answered", 1)), axis=0
        )

    if choice.judged["cost"].size:
        order = np.argsort(costs := bill(choice.judged))
        others = draws_table(dict(enumerate(100 * choice.judged[figure].T[order])), ci_prob)
        style.band(ax, costs[order], others, style.BLUE, 0.2, f"{level(ci_prob)} interval")
        ax.plot(costs[order], others["mean"], ".-", color=style.BLUE, label="best at each cost")
    own = draws_table({figure: 100 * choice.draws[figure]}, ci_prob)
    bars = style.bar_lengths(own)
    ax.errorbar(
        bill(choice.draws), own["mean"], bars, None, "o", color="black", capsize=3, label="chosen"
    )
    if choice.goal == "budget":
        ax.axvline(choice.amount, color=style.GREEN, ls=":", label="budget")
    else:
        ax.axhline(100 * choice.amount, color=style.GREEN, ls=":", label=f"{figure} allowed")
    if choice.goal == "risk":
        ax.set(xlabel="Mean cost of an example, with reviews", ylabel="Error among the answers (%)")
    else:
        ax.plot(
            choice.draws["reference cost"].mean(), 0, "s", color=style.ORANGE, label="reference"
        )
        ax.set(xlabel="Mean cost of an example", ylabel="Loss against the reference (points)")
    ax.set_xlim(left=0)
    style.legend(ax)
    return ax


def _format(figure: str) -> Any:
    if figure == "loss":
        return lambda value: f"{100 * value:z.2f}"
    return number if "cost" in figure else percent


def _reference(choice: CascadeChoice) -> str:
    if choice.weighted:
        return "the weighted vote of all"
    names = [short(name, 30) + f" × {n}" * (n > 1) for name, n in choice.reference.items()]
    if len(names) == 1:
        return names[0]
    return f"the vote of {' and '.join(names) if len(names) <= 3 else count(len(names), 'member')}"


def _advice(choice: CascadeChoice, table: pd.DataFrame) -> str:
    means, odds = table["mean"], chance(choice.probability)
    asks = style.step_columns(choice.procedure)["ask"]
    order = f"Ask {asks[0]}" + "".join(f"; if unsure, {more}" for more in asks[1:])
    told = {note.code: note.message for note in choice.notes}
    if choice.goal == "risk":
        return told.get("nothing_promised") or (
            f"{order}; if still unsure, a person. That answers {percent(means['answered'])} of the "
            f"examples, with an error under {100 * choice.amount:g}% with probability {odds}. "
            f"The votes cost {number(means['cost'])} an example, and a review is taken to cost "
            f"{number(choice.review or 0)}."
        )
    share, reference = means["cost"] / (means["reference cost"] or 1), _reference(choice)
    spent = f"That costs {number(means['cost'])} an example, {percent(share, 0)} of {reference}"
    promise = f"is within {style.tolerance_text(Accuracy(), choice.amount)} of its accuracy"
    if choice.goal == "budget":
        score = table.index[0]
        promise = f"has {score} {percent(means[score])}. It keeps to {number(choice.amount)}"
    elif not choice.labelled:
        promise = f"gives its answer on at least {100 * (1 - choice.amount):g}% of the examples"
    text = f"{order}. {spent}, and {promise} with probability {odds}."
    return f"{told.get('cascade_not_worth_it', '')} {text}".strip()
