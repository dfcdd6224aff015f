"""A forecast, a recommended size and a check, in words and tables."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.rule import Rule, Settled
from bayes_pe.decisions.size import SizeChoice
from bayes_pe.display.page import (
    Later,
    Page,
    TextTable,
    caution,
    chance,
    count,
    level,
    number,
    percent,
    sentence,
)
from bayes_pe.display.records import with_notes
from bayes_pe.display.style import (
    constant_words,
    cost_column,
    cost_text,
    difference_format,
    interval_text,
    score_columns,
    score_format,
    stability_words,
    tolerance_text,
)
from bayes_pe.forecast import tables
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.tables import precision
from bayes_pe.forecast.target import Target
from bayes_pe.forecast.verdict import BACKTEST_PROB, Findings
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.votes.tally import Tally


def forecast_page(
    study: Study,
    sizes: NDArray[Any],
    target: Target,
    ci_prob: float,
    choice: SizeChoice | None = None,
) -> Page:
    """With a `choice`, that is the answer, and the table marks its sizes."""
    tally, score = study.tally, score_format(target.metric)
    who = "member" if tally.members is not None else "vote"
    title = f"Forecast from {count(tally.n_examples, 'example')} × {_votes_text(tally)}"
    opening = f"The vote as cast has {target.metric} {score(study.as_cast(target))}."
    if not target.metric.needs_truth:
        opening = stability_words(target.members)
    baseline = study.baseline(target)
    if baseline is not None:
        opening += f" {constant_words(target.metric)} has {score(baseline)}."

    table = tables.by_size(study, sizes, target, ci_prob)
    columns = {
        "size": [f"{size:,}" for size in sizes],
        **score_columns(table, target.metric, ci_prob),
        "observed": list(map(score, study.observed(sizes, target))),
    }
    if not (target.metric.needs_truth or target.members == "these"):
        del columns["observed"]
    if tally.two_sided and target.is_plain:
        columns["plug-in"] = list(map(percent, table["plug_in"]))
    if "pass_at_n" in table:
        columns["pass@n"] = list(map(percent, table["pass_at_n"]))
    columns |= cost_column(table)
    columns |= {} if choice is None else advice_column(choice, sizes)
    usual = target.rule in (Rule(), Rule("soft"), Settled()) or (
        tally.two_sided and target.rule == Rule("majority")
    )
    vote = f"; {'soft' if target.rule.soft else 'hard'} vote" if usual else f"; {target.rule}"
    vote += "; pass@n is the chance that any vote is right" * ("pass_at_n" in table)
    unit = f"; the cost is in {tally.cost_unit}" * ("cost" in table)
    parts: list[str | TextTable] = [TextTable.of(columns, f"{sentence(target)}{vote}{unit}:")]
    parts.append(f"{opening} {_gain_text(study, sizes, target, ci_prob)}".strip())
    largest = sizes.max(keepdims=True)
    if tally.split_by[0]:
        parts.append(_group_table(study, largest, target, ci_prob))
    details = Later(lambda: [_width_text(study, largest, target), _method_text(study, target)])
    notes, last = study.notes_on(sizes, target), table.iloc[sizes.argmax()]
    answer = (
        f"With {count(int(sizes.max()), who)}, expect {target.metric} {score(last['mean'])} "
        f"({level(ci_prob)} interval {interval_text(target.metric, last['lower'], last['upper'])})."
        f"{caution(notes, target.members != 'these')}"
    )
    page = Page(title, parts, notes, answer, details)
    return page if choice is None else _advised(page, choice)


def _votes_text(tally: Tally) -> str:
    """The votes on an example, which in a crowd are far fewer than the members."""
    fewest, most = int(tally.n.min()), tally.max_votes
    if tally.members is not None and fewest == tally.n_members:
        return count(fewest, "member")
    votes = count(most, "vote") if fewest == most else f"{fewest:,} to {most:,} votes"
    return votes if tally.members is None else f"{votes}, by {count(tally.n_members, 'member')}"


def with_advised(sizes: NDArray[Any], choice: SizeChoice) -> NDArray[np.int64]:
    """The sizes of a table, with the likely and the recommended one among them."""
    return np.unique([*sizes, *filter(None, (choice.likely, choice.size))])


def advice_column(choice: SizeChoice, sizes: NDArray[Any]) -> dict[str, list[str]]:
    """A column that marks the advised sizes, if a table has any of them."""
    marks = {choice.likely: "probably enough"}
    if choice.met:
        sure = choice.goal in ("within", "target")
        marks[choice.size] = f"{level(choice.prob)} sure" if sure else "recommended"
    cells = [marks.get(size, "") for size in sizes]
    return {"advice": cells} if any(cells) else {}


def _advised(page: Page, choice: SizeChoice) -> Page:
    """A forecast's page, with a recommended size as its answer."""
    answer = size_text(choice) + caution(page.notes, choice.target.members != "these")
    details = Later(lambda: [_considered_text(choice), *page.details])
    return replace(page, answer=answer, details=details, notes=(*page.notes, *choice.notes))


def size_page(choice: SizeChoice) -> Page:
    details = [_considered_text(choice), f"Rule: {choice.target.rule}."]
    parts = [] if choice.target.metric.needs_truth else [stability_words(choice.target.members)]
    return Page("", parts, choice.notes, size_text(choice), details)


def forecast_record(
    study: Study, sizes: NDArray[Any], target: Target, ci_prob: float
) -> dict[str, Any]:
    tally, posterior = study.tally, study.posterior_for(target)
    sample = posterior.sample
    table = tables.by_size(study, sizes, target, ci_prob)
    grouped = tally.split_by[0]
    # pass@n and pass^n elect no answer, so accuracy is by the fit's own rule.
    electing = target.rule if target.rule.elects else study.target.rule
    record = {
        "examples": tally.n_examples,
        "members": tally.n_members,
        "observed_accuracy": study.as_cast(Target(rule=electing)) if tally.has_truth else None,
        "observed": study.as_cast(target) if tally.has_truth else None,
        "baseline": study.baseline(target),
        "forecast": table.assign(observed=study.observed(sizes, target)),
        "gain": _gains(study, sizes, target, ci_prob).assign(over=tally.max_votes),
        "groups": tables.by_group(study, sizes, target, ci_prob, "group") if grouped else None,
        "uncertainty": precision(study, sizes, target),
        "ci_prob": ci_prob,
        "target": target.to_dict(),
        "point_estimate": study.plug_in.to_dict(),
        "model": posterior.model.name,
        "engine": sample.engine,
        "diagnostics": sample.diagnostics,
        "seed": study.recipe.seed,
        "source": tally.source,
    }
    return with_notes(record, study.notes_on(sizes, target))


def _gain_text(study: Study, sizes: NDArray[Any], target: Target, ci_prob: float) -> str:
    """What the largest size gains over the pilot; nothing if it is no larger."""
    gains, signed = _gains(study, sizes, target, ci_prob), difference_format(target.metric)
    if gains.empty:
        return ""
    size, unit = gains.index.max(), " points" if target.metric.is_share else ""
    mean, lower, upper = map(signed, gains.loc[[size]].iloc[0])
    return (
        f"Going from the pilot's {study.tally.max_votes:,} to {size:,} changes {target.metric} by "
        f"{mean}{unit} ({level(ci_prob)} interval {lower} to {upper})."
    )


def size_text(choice: SizeChoice) -> str:
    """The recommendation as one paragraph: the size that is probably enough, then the sure one."""
    metric = choice.target.metric
    text = f"{_likely_text(choice)} {_goal_text(choice)}".strip()
    bounds = interval_text(metric, choice.lower, choice.upper)
    expect = (
        "Expect" if choice.likely in (None, choice.nearest) else f"With {choice.nearest:,}, expect"
    )
    text += f" {expect} {metric} {score_format(metric)(choice.mean)} (90% interval {bounds})"
    text += "." if choice.cost is None else f", for {cost_text(choice.cost, choice.unit)}."
    if choice.at_hand is not None and choice.nearest > choice.at_hand:
        text += (
            f" That is more than the {choice.at_hand:,} that exist: it takes new ones like them."
        )
    if choice.peak is not None:
        text += f" The vote is best at {count(choice.peak, 'member')}; more make it worse."
    return text


def _likely_text(choice: SizeChoice) -> str:
    """Nothing, where that size meets the goal as well."""
    if choice.likely is None or (choice.met and choice.likely == choice.size):
        return ""
    metric = choice.target.metric
    enough = (
        f"{count(choice.likely, 'member')} {'is' if choice.likely == 1 else 'are'} probably enough"
    )
    if choice.goal == "target":
        return f"{enough}: the fewest that are more likely than not to reach the target."
    if choice.limited:
        rivals = f"no size that this crowd of {choice.at_hand:,} can fill"
    else:
        rivals = "no size within the budget" if choice.goal == "budget" else "no size"
    margin = tolerance_text(metric, choice.within / 2)
    return f"{enough}: {rivals} is expected to be over {margin} better."


def _goal_text(choice: SizeChoice) -> str:
    metric, members = choice.target.metric, count(choice.nearest, "member")
    if choice.goal == "cost":
        return f"Use {members}: the best {metric} after a cost of {choice.amount:g} for each."
    if choice.goal == "budget":
        return f"Use {members}: the best {metric} that a budget of {number(choice.amount)} buys."
    if choice.goal == "target":
        goal = f"reach {metric} {score_format(metric)(choice.amount)}"
    else:
        goal = f"be within {tolerance_text(metric, choice.within)} of the best {metric}"
    sure = f"{level(choice.prob)} sure to {goal}"
    sure += ", counting the seed's luck" * (choice.target.members == "one")
    if choice.met and choice.likely in (None, choice.size):
        return f"Use {members}: the fewest that are {sure}."
    if choice.met:
        return f"Use {members} to be {sure}."
    odds = chance(choice.probability)
    odds = f"nearly {odds}" if odds == level(choice.prob) else odds
    if choice.likely == choice.nearest:
        return f"No size is {sure}; this one's chance is {odds}."
    return f"No size is {sure}. The nearest is {members} ({odds})."


def _considered_text(choice: SizeChoice) -> str:
    which = "for" if choice.target.members == "one" else "of"
    return f"Sizes up to {choice.max_size:,} {which} {choice.target.whose} were considered."


def size_record(choice: SizeChoice) -> dict[str, Any]:
    record = {
        name: value for name, value in vars(choice).items() if name not in ("notes", "_procedure")
    }
    record = {"likely": choice.likely} | record
    return with_notes(record | {"target": choice.target.to_dict()}, choice.notes)


def check_page(findings: Findings) -> Page:
    counts, backtest = findings.counts, findings.backtest
    peers = "With no truth, one of each example's own votes stands in for it in these checks."
    parts = [peers] * findings.peer_truth
    if counts is not None:
        parts.append(
            f"Counts: {'passed' if counts.passed else 'failed'}. The model's histogram of right "
            f"votes misplaces {percent(counts.distance)} of examples (p = {counts.p_value:.2g}), "
            f"and its running total is off by up to {counts.gap:.1f} standard errors."
        )
    if (exact := findings.exact) is not None:
        where = "" if exact.group is None else f" in {exact.group}"
        parts.append(
            f"Exact score: {'passed' if exact.passed else 'failed'}. The forecast is furthest from "
            f"the votes at hand at size {exact.size:,}{where}: {exact.text(exact.forecast)} "
            f"against {exact.text(exact.observed)}, or {exact.gap:.1f} standard errors."
        )
    if backtest is None:
        parts.append(f"Back-test: not run, because {findings.skipped}.")
    else:
        parts.append(
            f"Back-test: {'passed' if backtest.passed else 'failed'}. From {backtest.pilot} votes "
            f"on each example, the forecast for {backtest.size} was {percent(backtest.mean)} "
            f"({level(BACKTEST_PROB)} interval {percent(backtest.lower)} to "
            f"{percent(backtest.upper)}); they scored {percent(backtest.observed)}."
        )
    return Page(findings.verdict, parts, findings.notes)


def _gains(study: Study, sizes: NDArray[Any], target: Target, ci_prob: float) -> pd.DataFrame:
    pilot = study.tally.max_votes
    return tables.gains(study, pilot, sizes[sizes > pilot], target, ci_prob)


def _group_table(study: Study, size: NDArray[Any], target: Target, ci_prob: float) -> TextTable:
    metric = target.metric if target.metric.rule else Accuracy()
    target = replace(target, metric=metric, test_size=None)
    table = tables.by_group(study, size, target, ci_prob, "group")
    columns = {
        "group": list(table.index.get_level_values(0)),
        "examples": [f"{examples:,}" for examples in table["examples"]],
        **score_columns(table, metric, ci_prob),
    }
    return TextTable.of(columns, f"{sentence(metric)} by group at size {size[0]:,}:")


def _width_text(study: Study, size: NDArray[Any], target: Target) -> str:
    if not study.predictor(target).member_uncertainty:
        return ""
    row = precision(study, size, replace(target, test_size=None)).iloc[0]
    if target.members == "one":
        return (
            f"At size {size[0]:,}, {row['from_examples']:.0%} of the variance comes from the "
            f"examples, and {row['from_members']:.0%} from the draw of the pilot's members and "
            "of the new ensemble's."
        )
    halving = "4 times the examples and 4 times the members"
    for part in ("examples", "members"):
        if row[f"more_{part}"] > 0:
            halving = f"about {row[f'more_{part}']:,.0f} more {part}"
    return (
        f"At size {size[0]:,}, {row['from_examples']:.0%} of the variance comes from the examples "
        f"and {row['from_members']:.0%} from the draw of members. Halving the interval takes "
        f"{halving}."
    )


def _method_text(study: Study, target: Target) -> str:
    posterior, plug_in = study.posterior_for(target), study.plug_in
    split = list(compress(("group", "class"), posterior.tally.split_by))
    model = posterior.model.name + (f" by {' and '.join(split)}" if split else "")
    ragged = np.ptp(study.tally.n) > 0
    votes = (
        f" Examples have {study.tally.n.min()} to {study.tally.max_votes} votes." if ragged else ""
    )
    score = "accuracy" if study.tally.has_truth else "agreement"
    return (
        f"Rule: {target.rule}.{votes} Members: {score} {percent(plug_in.p)}, correlation "
        f"{plug_in.rho:.3f}. Model: {model}; engine {posterior.sample.engine}; "
        f"seed {study.recipe.seed}."
    )
