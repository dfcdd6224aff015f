"""What a rule does on a log of votes, and whether that is what was forecast."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bayes_pe.decisions.stop.terms import Figure, Terms
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.votes import ABSENT, ABSTAINED, Votes
from bayes_pe.votes.codes import blocks
from bayes_pe.votes.labels import quoted
from bayes_pe.votes.standings import STRAY, TRUTH, standings

#: A figure has drifted once it is this many standard deviations from its forecast.
_DRIFT = 3.0
#: The share of examples that may lack votes without spoiling a figure.
_SHORT = 0.02
#: Orders of named members that are tried, and on how many examples.
_ORDERS, _EXAMPLES = 16, 4000


@dataclass(frozen=True, eq=False)
class Replayed:
    """A rule applied to each example's votes, in the order logged.

    Attributes
    ----------
    used : ndarray of int, (example,)
        The votes that each example took.
    ran_out : int
        Examples whose votes ended before the rule stopped.
    estimates : mapping of (mean, standard error)
        Of the figures that the log can show.
    drifted : tuple of str or None
        The figures that are far from their forecast; None if too many examples ran out to tell.
    """

    terms: Terms
    used: NDArray[np.int64]
    ran_out: int
    estimates: Mapping[str, tuple[float, float]]
    drifted: tuple[str, ...] | None
    notes: tuple[Note, ...]

    def figures(self, ci_prob: float) -> dict[str, Figure]:
        z, found = float(ndtri((1 + ci_prob) / 2)), {}
        for name, (mean, sd) in self.estimates.items():
            least = {"loss": -np.inf, "votes": 1.0}.get(name, 0.0)
            most = 1.0 if name == "score" and self.terms.metric.name != "cost" else np.inf
            found[name] = Figure(mean, sd, max(mean - z * sd, least), min(mean + z * sd, most))
        return found


def replay(terms: Terms, votes: Any) -> Replayed:
    if not isinstance(votes, Votes) or votes.answers is None:
        raise InputError(
            "A replay needs each example's answers in order, as read_votes gives them from a log; "
            f"got {'counts' if isinstance(votes, Votes) else f'a {type(votes).__name__}'}."
        )
    each = _follow(terms, votes)
    estimates, notes = _estimates(terms, votes, each), list(votes.notes)
    if votes.members is not None and votes.voters is None and votes.n_members > 1:
        # The first few members cast most of the votes, and their luck is no drift.
        rng = np.random.default_rng(0)
        some = votes.take(rng.permutation(len(votes))[:_EXAMPLES])
        orders = [some.select(rng.permutation(votes.n_members).tolist()) for _ in range(_ORDERS)]
        others = [_estimates(terms, order, _follow(terms, order)) for order in orders]
        for name, (mean, error) in estimates.items():
            luck = np.std([other.get(name, (mean,))[0] for other in others], ddof=1)
            estimates[name] = mean, float(np.hypot(error, luck))
    size, ran_out, promised = terms.boundary.max_size, int(each["ran_out"].sum()), terms.promise
    if each["short"].mean() > _SHORT:
        del estimates["loss"]
        message = f"The loss is left out: it takes all {size:,} votes on each example."
        notes.append(Note("no_full_vote", message, "info"))
    drifted: tuple[str, ...] | None = tuple(
        name
        for name, (mean, error) in estimates.items()
        if (due := promised.figures.get(name)) is not None
        and abs(mean - due.mean) > _DRIFT * np.hypot(error, due.sd) + 1e-6
    )
    if ran_out > _SHORT * len(votes):
        drifted = None
        message = (
            f"On {ran_out:,} of {len(votes):,} examples the votes ended before the rule stopped, "
            f"so these figures are not the rule's. Log up to {size:,} votes on each."
        )
        notes.append(Note("ran_out", message, "decision"))
    elif drifted:
        message = f"Drifted from the forecast: {', '.join(drifted)}. Fit a new pilot."
        notes.append(Note("drift", message, "decision"))
    return Replayed(terms, each["votes"], ran_out, estimates, drifted, tuple(notes))


def _follow(terms: Terms, votes: Votes) -> dict[str, NDArray[Any]]:
    """By example: the credit at the stop and in full, what it took, and what it lacked."""
    parts = [_follow_block(terms, votes.take(rows)) for rows in blocks(len(votes), votes.n_members)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _follow_block(terms: Terms, votes: Votes) -> dict[str, NDArray[Any]]:
    assert votes.answers is not None
    boundary, cut, each = terms.boundary, terms.boundary.layout.cut, np.arange(len(votes))
    order = np.argsort(votes.answers == ABSENT, axis=1, kind="stable")[:, : boundary.max_size]
    answers, right = (np.take_along_axis(t, order, 1) for t in (votes.answers, votes.right()))
    truth = 0 if cut is None else _true_columns(terms, votes)
    cuts = 0.5 if cut is None else np.where(truth, cut, 1 - cut)
    codes = np.where(right, TRUTH, np.where(answers < 0, ABSTAINED, STRAY + _ranks(answers)))
    reached, credit = [], []
    for asked, now in enumerate(standings(codes.T, terms.rule, cuts), 1):
        first, second = now.first, now.second
        if cut is not None:
            counts = np.array([now.right, first + second - now.right])
            first, second = counts[truth, each], counts[1 - truth, each]
        reached.append(boundary.reached(asked, first, second))
        credit.append(now.credit)
    last, credits = np.maximum((answers != ABSENT).sum(axis=1) - 1, 0), np.array(credit)
    stops = np.array(reached) & (np.arange(len(reached))[:, None] <= last)
    stop = np.where(stops.any(axis=0), stops.argmax(axis=0), last)
    found = {"credit": credits[stop, each], "full": credits[last, each], "votes": stop + 1}
    if votes.costs is not None:
        costs = np.take_along_axis(np.broadcast_to(votes.costs, votes.answers.shape), order, 1)
        found["tokens"] = np.cumsum(costs, axis=1)[each, stop]
    return found | {"ran_out": ~stops.any(axis=0), "short": last + 1 < boundary.max_size}


def _ranks(answers: NDArray[Any]) -> NDArray[np.intp]:
    """Each row's distinct answers, numbered from 1."""
    order, ranks = np.argsort(answers, axis=1), np.empty(answers.shape, np.intp)
    ordered = np.take_along_axis(answers, order, 1)
    np.put_along_axis(
        ranks, order, 1 + np.cumsum(np.diff(ordered, prepend=ordered[:, :1]) != 0, 1), 1
    )
    return ranks


def _true_columns(terms: Terms, votes: Votes) -> NDArray[np.intp]:
    columns = terms.matching.positions(votes.classes, terms.classes)
    if not columns or None in columns:
        raise InputError(
            f"This rule is for the classes {quoted(terms.classes)}, and the log has "
            f"{quoted(votes.classes) or 'none'}. Replay it on a log with the same classes."
        )
    return np.asarray(np.array(columns)[votes.truth])


def _estimates(
    terms: Terms, votes: Votes, each: dict[str, NDArray[Any]]
) -> dict[str, tuple[float, float]]:
    metric, weight = terms.metric, np.ones(len(votes)) if votes.weights is None else votes.weights
    stakes = np.ones(len(votes))
    if metric.needs_classes:
        truth = votes.truth if votes.classes and votes.truth is not None else np.zeros(0, int)
        shares = np.bincount(truth, weight[: len(truth)], len(votes.classes)) / weight.sum()
        stakes = (metric.weights(votes.classes, shares) / np.maximum(shares, 1e-300))[truth]
    lost = each["full"] - each["credit"]
    # A cost is a mean over all examples; a recall is one over those of its class.
    values, scale = (
        ({"score": stakes * (1 - each["credit"]), "loss": stakes * lost}, weight)
        if metric.name == "cost"
        else ({"score": each["credit"], "loss": lost}, weight * stakes)
    )
    unit = np.arange(len(votes)) if votes.clusters is None else votes.clusters.astype(str)
    unit = np.unique(unit, return_inverse=True)[1]
    found = {name: _mean(own, scale, unit) for name, own in values.items()}
    for name in ("votes", "tokens"):
        if name in each and not np.isnan(each[name]).any():
            found[name] = _mean(each[name], weight, unit)
    return found


def _mean(values: NDArray[Any], weight: NDArray[Any], unit: NDArray[Any]) -> tuple[float, float]:
    """With its standard error, which is never less than what one more odd example would move."""
    weight = weight / weight.sum()
    mean = weight @ values
    errors = np.bincount(unit, weight * (values - mean))
    return float(mean), float(np.sqrt(errors @ errors + weight.max() ** 2))
