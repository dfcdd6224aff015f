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
from bayes_pe.policy.counting import count, stops
from bayes_pe.policy.given import given_votes
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.tables import in_blocks
from bayes_pe.votes import Metric, Votes
from bayes_pe.votes.labels import quoted

#: A figure has drifted once it is this many standard deviations from its forecast.
_DRIFT = 3.0
#: The share of examples that may lack votes without spoiling a figure.
_SHORT = 0.02
#: Orders of named members that are tried, and on how many examples.
_ORDERS, _EXAMPLES = 16, 4000


@dataclass(frozen=True, eq=False)
class Replayed:
    """A rule applied to each example's votes, in its procedure's order.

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
    _check_classes(terms.procedure, votes)
    each = _follow(terms.procedure, votes)
    estimates, notes = _estimates(terms, votes, each), list(votes.notes)
    as_logged = terms.procedure.order == "given" and votes.voters is None
    if as_logged and votes.members is not None and votes.n_members > 1:
        # The first few members cast most of the votes, and their luck is no drift.
        rng = np.random.default_rng(0)
        some = votes.take(rng.permutation(len(votes))[:_EXAMPLES])
        orders = [some.select(rng.permutation(votes.n_members).tolist()) for _ in range(_ORDERS)]
        others = [_estimates(terms, order, _follow(terms.procedure, order)) for order in orders]
        for name, (mean, error) in estimates.items():
            luck = np.std([other.get(name, (mean,))[0] for other in others], ddof=1)
            estimates[name] = mean, float(np.hypot(error, luck))
    size, ran_out, promised = terms.boundary.max_size, int(each["ran_out"].sum()), terms.promise
    if "loss" not in estimates:
        message = "The log has no truth, so drift is judged by what the examples took alone."
        notes.append(Note("no_truth_to_score", message, "info"))
    elif np.mean(each["logged"] < size) > _SHORT:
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


def _follow(procedure: Procedure, votes: Votes) -> dict[str, NDArray[Any]]:
    """By example: what it took and lacked, and with a truth, the credit at the stop and in full."""
    given, parts = given_votes(procedure, votes), []
    for rows, ballots in in_blocks(procedure, given):
        used, ran_out = stops(procedure, ballots)
        stopped = ballots.first(used)
        found: dict[str, Any] = {"votes": used, "ran_out": ran_out, "logged": ballots.n_votes()}
        if ballots.costs is not None:
            found["tokens"] = stopped.cost()
        if given.truth is not None:
            found["credit"] = count(procedure, stopped).credit(given.truth[rows])
            found["full"] = count(procedure, ballots).credit(given.truth[rows])
        parts.append(found)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _check_classes(procedure: Procedure, votes: Votes) -> None:
    """Refuse a log whose answers would all be failed votes, or that the columns are not for."""
    known = procedure.matching.positions(votes.labels, procedure.classes)
    foreign = procedure.matching.classes is not None and set(known) == {None}
    if foreign or (procedure.by_class and (not known or None in known)):
        raise InputError(
            f"This rule is for the classes {quoted(procedure.classes)}, and the log has "
            f"{quoted(votes.labels) or 'none'}. Replay it on a log with the same classes."
        )


def _estimates(
    terms: Terms, votes: Votes, each: dict[str, NDArray[Any]]
) -> dict[str, tuple[float, float]]:
    weight = np.ones(len(votes)) if votes.weights is None else votes.weights
    unit = np.arange(len(votes)) if votes.clusters is None else votes.clusters.astype(str)
    unit = np.unique(unit, return_inverse=True)[1]
    found = {}
    if "credit" in each:
        values, scale = _scores(terms.metric, votes, each, weight)
        found = {name: _mean(own, scale, unit) for name, own in values.items()}
    for name in ("votes", "tokens"):
        if name in each and not np.isnan(each[name]).any():
            found[name] = _mean(each[name], weight, unit)
    return found


def _scores(
    metric: Metric, votes: Votes, each: dict[str, NDArray[Any]], weight: NDArray[Any]
) -> tuple[dict[str, NDArray[Any]], NDArray[Any]]:
    """Each example's score and loss, and its weight in their means."""
    stakes = np.ones(len(votes))
    if metric.needs_classes:
        truth = votes.truth if votes.classes and votes.truth is not None else np.zeros(0, int)
        shares = np.bincount(truth, weight[: len(truth)], len(votes.classes)) / weight.sum()
        stakes = (metric.weights(votes.classes, shares) / np.maximum(shares, 1e-300))[truth]
    lost = each["full"] - each["credit"]
    # A cost is a mean over all examples; a recall is one over those of its class.
    if metric.name == "cost":
        return {"score": stakes * (1 - each["credit"]), "loss": stakes * lost}, weight
    return {"score": each["credit"], "loss": lost}, weight * stakes


def _mean(values: NDArray[Any], weight: NDArray[Any], unit: NDArray[Any]) -> tuple[float, float]:
    """With its standard error, which is never less than what one more odd example would move."""
    weight = weight / weight.sum()
    mean = weight @ values
    errors = np.bincount(unit, weight * (values - mean))
    return float(mean), float(np.sqrt(errors @ errors + weight.max() ** 2))
