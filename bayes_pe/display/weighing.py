"""Weights as a page, as JSON values and as plots."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_pe.answers.codes import GIVEN
from bayes_pe.decisions.weigh import Weighing
from bayes_pe.decisions.weigh.members import correlations
from bayes_pe.display import style
from bayes_pe.display.page import (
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
from bayes_pe.display.records import with_notes
from bayes_pe.metrics.recalls import Accuracy

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The most members in the page's table and in the heat map, and named in the plot: the heaviest.
_LISTED, _MAPPED, _NAMED = 15, 40, 5


def weighing_page(weighing: Weighing, members: pd.DataFrame, ci_prob: float) -> Page:
    problem, votes = weighing.problem, weighing.problem.votes
    who = "sample" if problem.anonymous else "member"
    title = f"Weighting {count(votes.n_members, who)} on {count(len(votes), 'example')}"
    method = "The weights are yours, and are taken to be chosen without these examples."
    if problem.given is None:
        method = "Expected is corrected for learning the weights, and for picking the best member."
    parts: list[str | TextTable] = [_votes_table(weighing, ci_prob)]
    if not problem.anonymous:
        parts.append(_members_table(weighing, members, ci_prob))
    if weighing.slope:
        parts.append(style.score_words(weighing.slope))
    if weighing.trust is not None:
        unlabelled = count(len(votes.unlabelled or ()), "unlabelled example")
        parts.append(
            f"The weights follow the votes on {unlabelled} "
            f"by {percent(weighing.trust, 0)}, which is as far as the labels bear them out"
            f"{', and differ by the class given' * (weighing.leaning is not None)}."
        )
    details = [f"{method} Rule: {problem.rule}."]
    return Page(title, parts, weighing.notes, _advice(weighing, ci_prob), details)


def weighing_record(weighing: Weighing, members: pd.DataFrame, ci_prob: float) -> dict[str, Any]:
    problem = weighing.problem
    record = {
        "examples": len(problem.votes),
        "recommended": weighing.recommended,
        "deployed": weighing.deployed,
        "best_member": weighing.best_member,
        "learned": problem.given is None,
        "weights": members["weight"].to_dict(),
        "summary": weighing.summary(ci_prob),
        "members": members,
        "metric": problem.metric.spec,
        "rule": problem.rule.to_dict(),
        "ci_prob": ci_prob,
        **{name: getattr(problem, name) for name in ("within", "prob", "budget", "seed")},
        "source": problem.votes.source,
    }
    if problem.scores is not None:
        record["score_slope"] = weighing.slope
    if weighing.trust is not None:
        by_class = weighing.by_class
        record |= {"unlabelled": len(problem.votes.unlabelled or ()), "trust": weighing.trust}
        record["class_weights"] = (
            by_class is not None
            and {
                name: dict(zip(problem.votes.classes, weight * own, strict=True))
                for name, weight, own in zip(problem.names, weighing.weights, by_class, strict=True)
            }
        ) or None
    return with_notes(record, weighing.notes)


def plot_weights(
    weighing: Weighing, members: pd.DataFrame, ci_prob: float, ax: "Axes | None"
) -> "Axes":
    if weighing.problem.anonymous:
        return plot_scores(weighing, ax)
    ax, shown = style.axes(ax), members.dropna(subset="accuracy")
    accuracy, weight = 100 * shown["accuracy"], 100 * shown["weight"]
    ax.hlines(weight, 100 * shown["lower"], 100 * shown["upper"], style.SKY, linewidth=0.8)
    ax.plot(accuracy, weight, "o", color=style.BLUE, markersize=4)
    ax.axhline(100 / len(weighing.weights), linestyle="--", color=style.GREY, label="equal weights")
    last = np.inf
    for name in weight.nlargest(_NAMED).index:
        # A name is left out where it would run into the one above it.
        if last - weight[name] > 0.05 * weight.max():
            last, right = weight[name], accuracy[name] > (accuracy.min() + accuracy.max()) / 2
            where: Any = {"xytext": (-3 if right else 3, 4), "ha": "right" if right else "left"}
            text, at = style.literal(short(name, 30)), (accuracy[name], last)
            ax.annotate(text, at, textcoords="offset points", fontsize="small", **where)
    ax.set_xlabel(f"Member's own accuracy (%), with its {level(ci_prob)} interval")
    ax.set_ylabel("Weight (% of the vote)")
    ax.set_ylim(-0.03 * weight.max(), 1.1 * weight.max())
    style.legend(ax)
    return ax


def plot_scores(weighing: Weighing, ax: "Axes | None") -> "Axes":
    ax, problem = style.axes(ax), weighing.problem
    assert problem.scores is not None
    cast = problem.scores.cast
    places = 50 + 50 * problem.scores.ranks[cast] / 3**0.5
    votes = pd.DataFrame({"place": places, "right": 100 * problem.votes.right()[cast]})
    means = votes.groupby(places.clip(max=99) // 10).mean()
    ax.plot(means["place"], means["right"], "o-", color=style.BLUE, label="votes of like score")
    ax.axhline(votes["right"].mean(), linestyle="--", color=style.GREY, label="all the votes")
    ax.set(xlabel="The score's percentile", ylabel="Votes that are right (%)", xlim=(0, 100))
    style.legend(ax)
    return ax


def plot_correlations(weighing: Weighing, ax: "Axes | None") -> "Axes":
    from scipy.cluster.hierarchy import leaves_list, linkage

    heaviest = np.argsort(-weighing.weights, kind="stable")[:_MAPPED]
    rho = correlations(weighing.problem, np.sort(heaviest))
    if len(rho) > 2:
        distances = 1 - rho.fillna(0).to_numpy()[np.triu_indices(len(rho), 1)]
        order = leaves_list(linkage(distances, "average", optimal_ordering=True))
        rho = rho.iloc[order, order]
    ax = style.axes(ax)
    ax.grid(False)
    ax.set_facecolor("0.8")
    image = ax.imshow(rho, cmap="RdBu_r", vmin=-1, vmax=1)
    names, size = [style.literal(short(name, 24)) for name in rho.index], min(9, 190 / len(rho))
    ax.set_yticks(range(len(rho)), [f"{name}  {at}" for at, name in enumerate(names, 1)], size=size)
    ax.set_xticks(range(len(rho)), map(str, range(1, len(rho) + 1)), size=size, rotation=90)
    ax.figure.colorbar(image, ax=ax, label="Correlation of being right (Sneath–Sokal ρ)")
    if len(rho) < len(weighing.weights):
        ax.set_title(f"The {len(rho)} members with most weight", fontsize="medium")
    return ax


def _advice(weighing: Weighing, ci_prob: float) -> str:
    problem, best = weighing.problem, weighing.best_member
    metric, chosen = problem.metric, weighing.scored[weighing.deployed]
    score = style.score_format(metric)
    decision = {
        "weighted": "Weight the vote",
        "equal": "The weights are not sure to help, but the weighted vote is what is deployed",
        "best": f"Use {best} alone",
    }[weighing.recommended]
    if weighing.recommended == "best" != weighing.deployed:
        decision = f"{best} alone would do as well or better, but your weights are deployed"
    bounds = style.interval_text(metric, *chosen.estimate.interval(ci_prob))
    odds = [chance(weighing.prob_beats("weighted", other)) for other in ("equal", "best")]
    text = (
        f"{decision}: expect {metric} {score(chosen.estimate.mean)} on new examples "
        f"({level(ci_prob)} interval {bounds}). The weighted vote beats the equal vote with "
        f"probability {odds[0]}, and {best if problem.anonymous else 'the best member'} alone with "
        f"probability {odds[1]}."
    )
    if (whole := weighing.undropped) is not None:
        text += (
            f" It keeps {count(int(np.count_nonzero(weighing.weights)), 'member')}, for "
            f"{style.cost_text(weighing.scored['weighted'].cost or 0, GIVEN)}. "
            f"All {len(problem.names):,} would score {score(whole.estimate.mean)}, for "
            f"{number(whole.cost or 0)}."
        )
    return text


def _votes_table(weighing: Weighing, ci_prob: float) -> TextTable:
    metric, table = weighing.problem.metric, weighing.summary(ci_prob)
    score = style.score_format(metric)
    best = f"best member: {short(weighing.best_member, 30)}"
    columns = {
        "vote": ["weighted", "equal", "best sample" if weighing.problem.anonymous else best],
        **style.score_columns(table, metric, ci_prob),
        "uncorrected": list(map(score, table["uncorrected"])),
        **style.cost_column(table),
    }
    return TextTable.of(columns, f"{sentence(metric)} on new examples; {style.UNCORRECTED}:")


def _members_table(weighing: Weighing, members: pd.DataFrame, ci_prob: float) -> TextTable:
    metric = weighing.problem.metric
    shown = members.sort_values("weight", ascending=False, kind="stable").head(_LISTED)
    columns = {
        "member": [short(name, 40) for name in shown.index],
        "weight": list(map(percent, shown["weight"])),
        "accuracy": list(map(percent, shown["accuracy"])),
        **style.interval_column(shown, Accuracy(), ci_prob),
        "loss without it": list(map(style.difference_format(metric), shown["loss_without"])),
        **style.cost_column(shown),
    }
    which = "Members" if len(shown) == len(members) else f"The {_LISTED} members with most weight"
    return TextTable.of(
        columns, f"{which}, uncorrected{'; the loss is in points' * metric.is_share}:"
    )
