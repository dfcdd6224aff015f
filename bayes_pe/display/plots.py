"""The plots of one fit. Each takes and returns Matplotlib axes."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayes_pe.decisions.size import SizeChoice
from bayes_pe.display import style
from bayes_pe.display.page import level
from bayes_pe.errors import InputError
from bayes_pe.forecast.predictors.predictor import interval
from bayes_pe.forecast.sizes import ScoreBySize
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.models.contract import UrnModel
from bayes_pe.urn import psi_lower_bound

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVES = 40


def plot_accuracy(
    study: Study,
    target: Target,
    max_size: int,
    chosen: SizeChoice | int | None,
    ax: "Axes | None",
    ci_prob: float,
) -> "Axes":
    ax = style.axes(ax)
    at_hand = study.predictor(target).observed_until
    sizes = ScoreBySize(study, target, max_size).grid
    draws, whose = study.draws(sizes, target, own_noise=False), f"{target.members} members"
    if target.members == "one":
        one, inner = interval(study.draws(sizes, target), ci_prob), interval(draws, ci_prob)
        unit = "run" if target.rerun else "ensemble"
        whose, look = f"mean over {unit}s", {"color": style.YELLOW, "alpha": 0.4, "lw": 0}
        for end, label in (("lower", f"one {unit}, {level(ci_prob)} interval"), ("upper", None)):
            ax.fill_between(sizes, one[end], inner[end], label=label, **look)  # type: ignore[arg-type]
    for prob, alpha in ((ci_prob, 0.15), (0.5, 0.3))[: 1 + (ci_prob > 0.5)]:
        style.band(ax, sizes, interval(draws, prob), style.BLUE, alpha, f"{level(prob)} interval")
    ax.plot(sizes, draws.mean(axis=0), color=style.BLUE, label=f"forecast, {whose}")
    if study.tally.two_sided and target.is_plain:
        ax.plot(
            sizes, study.plug_in.accuracy(sizes), "--", color=style.ORANGE, label="paper's plug-in"
        )
    seen = np.unique([*sizes[sizes <= at_hand], min(at_hand, max_size)])
    if not np.isnan(observed := study.observed(seen, target)).all():
        ax.plot(seen, observed, "o", color="black", markersize=4, label="observed")
    if max_size > at_hand:
        ax.axvline(at_hand, color=style.GREY, ls=":", label=f"extrapolation starts ({at_hand:,})")
    if isinstance(chosen, SizeChoice):
        if chosen.likely is not None:
            label = f"probably enough ({chosen.likely:,})"
            ax.axvline(chosen.likely, color=style.GREEN, label=label)
        chosen = chosen.size
    if chosen is not None:
        ax.axvline(chosen, color=style.GREEN, ls="-.", label=f"recommended ({chosen:,})")
    style.finish(ax, target.metric)
    if cost := study.tally.cost_per_vote:
        to_cost, to_size = partial(np.multiply, cost), partial(np.multiply, 1 / cost)
        top = ax.secondary_xaxis("top", functions=(to_cost, to_size))
        top.set_xlabel(f"Cost of an example (in {study.tally.cost_unit})")
    return ax


def plot_prior(
    study: Study, target: Target, max_size: int, ax: "Axes | None", ci_prob: float
) -> "Axes":
    ax, sizes = style.axes(ax), ScoreBySize(study, target, max_size).grid
    prior = study.prior_draws(sizes, target)
    for name, draws, colour, alpha in (
        ("prior", prior, style.GREY, 0.15),
        ("forecast", study.draws(sizes, target), style.BLUE, 0.6),
    ):
        label = f"{name}, {level(ci_prob)} interval"
        style.band(ax, sizes, interval(draws, ci_prob), colour, alpha, label)
    ax.plot(sizes, prior[:_CURVES].T, color=style.GREY, lw=0.6)[0].set_label("draws of the prior")
    return style.finish(ax, target.metric)


def plot_counts(study: Study, ax: "Axes | None", ci_prob: float) -> "Axes":
    ax, check, tally = style.axes(ax), study.count_check, study.tally.without_peer()
    most, counted = tally.max_votes, "Right" if study.tally.has_truth else "Agreeing"
    same = tally.n.min() == most
    x = check.shares * (most if same else 100)
    band = interval(100 * check.predicted, ci_prob)
    width = 0.85 * np.diff(x).max(initial=0.5)
    ax.bar(x, 100 * check.observed, width, color=style.SKY, label="observed")
    name = study.posterior_for(Target()).model.name
    errors = style.bar_lengths(band)
    label = f"predicted by {style.literal(name)} ({level(ci_prob)} interval)"
    ax.errorbar(x, band["mean"], errors, fmt="o", color="black", markersize=3, lw=1, label=label)
    ax.set_xlabel(f"{counted} votes on an example ({f'of {most:,}' if same else '% of its votes'})")
    ax.set_ylabel("Examples (%)")
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    style.legend(ax)
    return ax


def plot_posterior(study: Study, ax: "Axes | None") -> "Axes":
    model, draws = study.posterior.model, study.posterior.draws
    if not isinstance(model, UrnModel) and not {"p", "psi"} <= draws.keys():
        raise InputError.of(
            "model", f"{model.name!r} has no 'p' and 'psi'. Plot fit.idata in ArviZ."
        )
    urn = model.urn(draws) if isinstance(model, UrnModel) else (draws["p"], draws["psi"])
    p, psi = np.broadcast_arrays(*(np.reshape(value, (len(value), -1)) for value in urn))
    ax, point, most = style.axes(ax), study.plug_in, max(study.tally.max_votes, 2)
    ax.plot(100 * p.ravel(), psi.ravel(), ".", color=style.BLUE, alpha=0.15, markersize=4)
    ax.plot([], [], ".", color=style.BLUE, label="posterior draws")
    if np.isfinite(point.psi):
        name = "Sneath–Sokal" if point.measure == "sneath_sokal" else "moment"
        ax.plot(
            100 * point.p,
            point.psi,
            "X",
            color=style.ORANGE,
            markersize=10,
            label=f"{name} estimate",
        )
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    grid = np.linspace(max(left, 0), min(right, 100), 200)
    bound = psi_lower_bound(grid / 100, most)
    # The edge of the valid region is drawn only where the draws come near it.
    if bottom - bound.max() < 0.2 * (top - bottom):
        bottom = min(bottom, bound.min() - 0.05 * (top - bottom))
        label = f"not valid for {most:,} members"
        ax.fill_between(grid, bottom, bound, color=style.GREY, alpha=0.3, lw=0, label=label)
    ax.set(xlim=(grid[0], grid[-1]), ylim=(bottom, top))
    score = "accuracy" if study.tally.has_truth else "agreement with another"
    ax.set(xlabel=f"p: mean member {score} (%)", ylabel="ψ: erring together (no unit)")
    style.legend(ax)
    return ax
