"""A plan of labels as a page, as JSON values, as a plot and as a sheet to fill in."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayes_pe.build.design_cells import DESIGN, TRUTH, DesignCell
from bayes_pe.decisions.label import Labelling
from bayes_pe.decisions.label.examples import places_of
from bayes_pe.display import style
from bayes_pe.display.page import Page, TextTable, count, level, number, percent
from bayes_pe.display.records import with_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plan_page(plan: Labelling, ci_prob: float) -> Page:
    widths, strata, known = plan.widths(ci_prob), plan.strata(), len(plan.places) - plan.new
    share = plan.question.metric.is_share
    chosen, random = (
        [f"{100 * width:.1f}" if share else f"{width:.2g}" for width in row]
        for row in widths.to_numpy()
    )
    unit = " points" * share
    answer = (
        f"Label {count(plan.new, 'example')}. The {level(ci_prob)} interval for {_subject(plan)} "
        f"should then be about {chosen[0]}{unit} wide ({chosen[1]} to {chosen[2]}, by how right "
        f"the votes prove), where random labels would give {random[0]}. Each is worth about "
        f"{plan.worth:.1f} random ones."
    )
    columns = {
        "examples": [f"{size:,.0f}" for size in strata["examples"]],
        "leader's share": [percent(lead, 0) for lead in strata["lead"]],
        **({"labelled": [f"{n:,}" for n in strata["known"]]} if known else {}),
        "to label": [f"{n:,}" for n in strata["new"]],
        "chance": [percent(min(chance, 1)) for chance in strata["chance"]],
    }
    basis = (
        f"the {count(known, 'label')} so far" if known else "a guess at how right such votes are"
    )
    details = [
        f"The width rests on {basis}; the interval itself will not. Rule: {plan.question.rule}."
    ]
    title = f"Labels for {number(plan.total)} examples"
    table = TextTable.of(columns, "Each stratum is sampled at random:")
    return Page(title, [table], plan.notes, answer, details)


def _subject(plan: Labelling) -> str:
    question, names = plan.question, list(plan.ensembles)
    if question.goal == "size":
        small, large = question.sizes
        return f"the gain in {question.metric} from {small:,} to {large:,} votes"
    if question.goal == "score":
        return f"the vote's {question.metric}"
    between = " and ".join(names) if len(names) == 2 else "the least certain pair"
    return f"the difference in {question.metric} between {between}"


def plan_record(plan: Labelling, ci_prob: float) -> dict[str, Any]:
    question = plan.question
    record = {
        "examples": plan.total,
        "goal": question.goal,
        "sizes": question.sizes or None,
        "rows": plan.places[: plan.new],
        "labelled": len(plan.places) - plan.new,
        "summary": plan.widths(ci_prob),
        "worth": plan.worth,
        "strata": plan.strata(),
        "metric": question.metric.spec,
        "rule": question.rule.to_dict(),
        "ci_prob": ci_prob,
        "seed": plan.seed,
    }
    return with_notes(record, plan.notes)


def plot_plan(plan: Labelling, ci_prob: float, ax: "Axes | None") -> "Axes":
    ax, strata = style.axes(ax), plan.strata()
    labels = strata["new"] + strata["known"]
    for shift, values, colour, label in (
        (-0.2, strata["examples"] / plan.total, style.GREY, "share of the examples"),
        (0.2, labels / labels.sum(), style.BLUE, "share of the labels"),
    ):
        ax.bar(pd.RangeIndex(len(strata)) + shift, 100 * values, 0.4, color=colour, label=label)
    ax.set_xticks(range(len(strata)), [percent(lead, 0) for lead in strata["lead"]])
    ax.set(xlabel="Stratum, by its leading answers' share of the votes", ylabel="Share (%)")
    style.legend(ax)
    return ax


def sheet_ids(plan: Labelling) -> list[str] | None:
    """The plan's examples' ids, if those tell all the examples apart."""
    votes = next(iter(plan.ensembles.values())).all_examples()
    if votes.ids is None or not pd.Index(votes.ids).is_unique:
        return None
    places = places_of(votes)
    return [str(name) for name in votes.ids[pd.Index(places).get_indexer(plan.places)]]


def sheet(
    plan: Labelling, ids: Sequence[str] | None, own: pd.DataFrame, of: int, replaces: str | None
) -> pd.DataFrame:
    """`own` has the input's columns for the plan's rows, which are among `of` in all."""
    rows = zip(plan.places.tolist(), plan.stratum.tolist(), plan.size.tolist(), strict=True)
    cells = [
        DesignCell(
            place + 1,
            max(of, place + 1),
            stratum,
            size,
            plan.total,
            ids[at] if ids else None,
            replaces,
        )
        for at, (place, stratum, size) in enumerate(rows)
    ]
    own = own.reset_index(drop=True)
    own.columns = [f"input {c}" if c.casefold() in (TRUTH, DESIGN) else c for c in own.columns]
    if ids is None and "row" not in own:
        own.insert(0, "row", plan.places + 1)
    own.insert(0, TRUTH, plan.truths)
    return own.assign(**{DESIGN: list(map(str, cells))})
