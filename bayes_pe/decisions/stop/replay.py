"""What a rule does on a log of votes, and whether that is what was forecast."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bayes_pe.answers.labels import quoted
from bayes_pe.decisions.stop.rule import SHARES, Figure, PlannedRule
from bayes_pe.errors import InputError
from bayes_pe.metrics.metric import Metric
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.notes import Note
from bayes_pe.policy.counting import count, stops
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.tables import in_blocks, read_ballots, vote
from bayes_pe.scoring import Credit, Estimate, Scorer
from bayes_pe.votes.design import Design
from bayes_pe.votes.table import Votes

#: A figure has drifted once it is this many standard deviations from its forecast.
_DRIFT = 3.0
#: The share of examples that may lack votes without spoiling a figure.
_SHORT = 0.02
#: Orders of named members that are tried, and on how many examples.
_ORDERS, _EXAMPLES = 16, 4000


@dataclass(frozen=True, eq=False)
class ReplayOutcome:
    """A rule applied to each example's votes, in its procedure's order.

    Attributes
    ----------
    rule : PlannedRule or Procedure
        The second is one with steps, which holds its own forecast.
    used : ndarray of int, (example,)
        The votes that each example took.
    ran_out : int
        Examples whose votes ended before the rule stopped.
    estimates : mapping of (mean, standard error)
        Of the figures that the log can show.
    drifted : tuple of str or None
        The figures that are far from their forecast; None if too many examples ran out to tell.
    score : Estimate or None
        The posterior that the score's interval comes from; None without a truth.
    """

    rule: PlannedRule | Procedure
    used: NDArray[np.int64]
    ran_out: int
    estimates: Mapping[str, tuple[float, float]]
    drifted: tuple[str, ...] | None
    notes: tuple[Note, ...]
    score: Estimate | None = None

    @property
    def procedure(self) -> Procedure:
        return self.rule.procedure if isinstance(self.rule, PlannedRule) else self.rule

    @property
    def metric(self) -> Metric:
        return self.rule.metric if isinstance(self.rule, PlannedRule) else Accuracy()

    def forecast(self, ci_prob: float) -> tuple[Mapping[str, Figure], float]:
        """With the level of its intervals, which a stopping rule has fixed."""
        if isinstance(self.rule, PlannedRule):
            return self.rule.forecast.figures, self.rule.forecast.ci_prob
        return self._normal({name: (m, sd) for name, m, sd in self.rule.expected}, ci_prob), ci_prob

    def _normal(self, estimates: Mapping[str, Any], ci_prob: float) -> dict[str, Figure]:
        z, figures = float(ndtri((1 + ci_prob) / 2)), {}
        for name, (mean, sd) in estimates.items():
            least = {"loss": -np.inf, "votes": 1.0}.get(name, 0.0)
            most = self.metric.highest if name in ("score", *SHARES) else np.inf
            figures[name] = Figure(mean, sd, max(mean - z * sd, least), min(mean + z * sd, most))
        return figures

    def figures(self, ci_prob: float) -> dict[str, Figure]:
        figures = self._normal(self.estimates, ci_prob)
        if self.score is not None:
            figures["score"] = Figure(*self.estimates["score"], *self.score.interval(ci_prob))
        return figures


def replay(rule: PlannedRule, votes: Any) -> ReplayOutcome:
    _check_log(rule.procedure, votes)
    if not rule.metric.needs_truth:
        votes = votes.all_examples()
    by_example = _follow(rule.procedure, votes)
    estimates, score = _estimates(rule, votes, by_example)
    notes = list(votes.notes)
    as_logged = rule.procedure.order == "given" and votes.voters is None
    if as_logged and votes.members is not None and votes.n_members > 1:
        # The first few members cast most of the votes, and their luck is no drift.
        rng = np.random.default_rng(0)
        some = votes.take(rng.permutation(len(votes))[:_EXAMPLES])
        orders = [some.select(rng.permutation(votes.n_members).tolist()) for _ in range(_ORDERS)]
        others = [_estimates(rule, order, _follow(rule.procedure, order))[0] for order in orders]
        for name, (mean, error) in estimates.items():
            luck = np.std([other.get(name, (mean,))[0] for other in others], ddof=1)
            estimates[name] = mean, float(np.hypot(error, luck))
        if score is not None and score.top:
            score = replace(score, variance=(estimates["score"][1] / score.top) ** 2)
    size = rule.boundary.max_size
    ran_out = int(by_example["ran_out"].sum())
    if "loss" not in estimates:
        lacking = "has no truth" if rule.metric.needs_truth else "has no endless vote"
        message = f"The log {lacking}, so drift is judged by what the examples took alone."
        notes.append(Note("no_truth_to_score", message, "info"))
    elif np.mean(by_example["logged"] < size) > _SHORT:
        del estimates["loss"]
        message = f"The loss is left out: it takes all {size:,} votes on each example."
        notes.append(Note("no_full_vote", message, "info"))
    outcome = ReplayOutcome(rule, by_example["votes"], ran_out, estimates, (), tuple(notes), score)
    return _judged(outcome, size)


def replay_steps(procedure: Procedure, votes: Any) -> ReplayOutcome:
    """`votes` may be a mapping from each family to its own, of which the first gives the truth."""
    if not procedure.expected:
        raise InputError(
            "This policy holds no forecast to set a log against. Replay a stopping rule, or the "
            "policy of escalate or cascade."
        )
    by_family = isinstance(votes, Mapping) and procedure.counts is not None
    logs = dict(votes) if by_family else {"": votes}
    for log in logs.values():
        _check_log(procedure, log)
    first = logs.get((procedure.members or ("",))[0]) or next(iter(logs.values()))

    def follow(tables: Mapping[str, Votes]) -> tuple[dict[str, NDArray[Any]], Any]:
        table = read_ballots(procedure, tables if by_family else tables[""])
        return vote(procedure, table, warns=False), table.truth

    whole = {name: log.all_examples() if log.unlabelled else log for name, log in logs.items()}
    voted, truth = follow(whole)
    design = Design.of(first.all_examples())
    by_example = {"answered": ~voted["escalated"], "chance": voted["chance"], "cost": voted["cost"]}
    estimates = {name: _mean(own, design, float(own.max())) for name, own in by_example.items()}
    labelled, truth = follow(logs) if first.unlabelled else (voted, truth)
    notes = list(first.notes)
    if truth is not None and (answered := ~labelled["escalated"]).any():
        wrong = ~(labelled["decided"] & (labelled["leader"] == truth.T).any(axis=0))
        estimates["error"] = _mean(wrong[answered], Design.of(first.take(answered)))
    else:
        message = "No answer in the log has a truth, so drift is judged by the votes alone."
        notes.append(Note("no_truth_to_score", message, "info"))
    estimates = {name: estimates[name] for name, *_ in procedure.expected if name in estimates}
    ran_out = int(voted["ran_out"].sum())
    outcome = ReplayOutcome(procedure, voted["votes"], ran_out, estimates, (), tuple(notes))
    return _judged(outcome, procedure.most_votes)


def _judged(outcome: ReplayOutcome, size: int) -> ReplayOutcome:
    """With what has drifted."""
    examples, forecast = len(outcome.used), outcome.forecast(0.9)[0]
    if outcome.ran_out > _SHORT * examples:
        message = (
            f"On {outcome.ran_out:,} of {examples:,} examples the votes ended before the rule "
            f"stopped, so these figures are not the rule's. Log up to {size:,} votes on each."
        )
        notes = (*outcome.notes, Note("ran_out", message, "decision"))
        return replace(outcome, drifted=None, notes=notes)
    drifted = tuple(
        name
        for name, (mean, error) in outcome.estimates.items()
        if (due := forecast.get(name)) is not None
        and abs(mean - due.mean) > _DRIFT * np.hypot(error, due.sd) + 1e-6 * (1 + abs(mean))
    )
    message = f"Drifted from the forecast: {', '.join(drifted)}. Fit a new pilot."
    notes = (*outcome.notes, *[Note("drift", message, "decision")] * bool(drifted))
    return replace(outcome, drifted=drifted, notes=notes)


def _follow(procedure: Procedure, votes: Votes) -> dict[str, NDArray[Any]]:
    """By example: what it took and lacked, and with a truth, the credit at the stop and in full."""
    given, parts = read_ballots(procedure, votes), []
    for rows, ballots in in_blocks(procedure, given):
        used, ran_out = stops(procedure, ballots)
        stopped = ballots.first(used)
        part: dict[str, Any] = {"votes": used, "ran_out": ran_out, "logged": ballots.n_votes()}
        if ballots.costs is not None:
            part["tokens"] = stopped.cost()
        if given.truth is not None:
            part["credit"] = count(procedure, stopped).credit(given.truth[rows])
            part["full"] = count(procedure, ballots).credit(given.truth[rows])
        parts.append(part)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _check_log(procedure: Procedure, votes: Any) -> None:
    """Also refuse one whose answers would all fail, or that the columns are not for."""
    if not isinstance(votes, Votes) or votes.answers is None:
        raise InputError(
            "A replay needs each example's answers in order, as read_votes gives them from a log; "
            f"got {'counts' if isinstance(votes, Votes) else f'a {type(votes).__name__}'}."
        )
    known = procedure.matching.positions(votes.labels, procedure.classes)
    foreign = procedure.matching.classes is not None and set(known) == {None}
    if foreign or (procedure.by_class and (not known or None in known)):
        raise InputError(
            f"This rule is for the classes {quoted(procedure.classes)}, and the log has "
            f"{quoted(votes.labels) or 'none'}. Replay it on a log with the same classes."
        )


def _estimates(
    rule: PlannedRule, votes: Votes, by_example: dict[str, NDArray[Any]]
) -> tuple[dict[str, tuple[float, float]], Estimate | None]:
    """Each figure with its standard error, and with a truth, the score's posterior."""
    figures, score = {}, None
    if "credit" in by_example:
        scorer = Scorer(votes, rule.metric)
        score = scorer.estimate(Credit(by_example["credit"]))
        figures["score"] = score.mean, float(score.top * np.sqrt(score.variance))
        lost = scorer.top * scorer.price * (by_example["full"] - by_example["credit"])
        figures["loss"] = _mean(lost, Design.of_examples(scorer.share, votes.clusters))
    for name in ("votes", "tokens"):
        if name in by_example and not np.isnan(by_example[name]).any():
            figures[name] = _mean(by_example[name], Design.of(votes))
    return figures, score


def _mean(values: NDArray[Any], design: Design, step: float = 1.0) -> tuple[float, float]:
    """With its standard error, which is at least what one example a `step` off would move."""
    means = design.means(values[None].astype(float))
    heaviest = design.weights.max() / design.weights.sum() * step
    return float(means.mean[0]), float(np.sqrt(means.variance[0] + heaviest**2))
