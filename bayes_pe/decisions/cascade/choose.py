"""From a pilot and a goal to the cascade that is deployed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.probabilities import notes_for
from bayes_pe.arguments import check_amount, check_probability, check_seed
from bayes_pe.compat import one_thread
from bayes_pe.decisions.cascade.judge import Draws, Forecaster, Goal, Stages, pick
from bayes_pe.decisions.cascade.pilot import CascadePilot, pilot_of
from bayes_pe.decisions.cascade.search import LADDER, Aim, Chain, additions, frontier, search
from bayes_pe.decisions.cascade.stages import Asks, Stage, Trials
from bayes_pe.errors import InputError
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.notes import Note
from bayes_pe.policy.chance import asked_by, only
from bayes_pe.policy.counting import Ballots, count
from bayes_pe.policy.hashing import keys_of
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.scores import ScoreScale
from bayes_pe.policy.steps import NEVER
from bayes_pe.scoring import DRAWS, Scorer
from bayes_pe.scoring.chance import HeldOut, calibrated, unhelpful_scores
from bayes_pe.scoring.weights import CrossFit, cross_fit
from bayes_pe.seeds import salted, stream
from bayes_pe.votes.columns import no_truth
from bayes_pe.votes.observed import make_rule

WITHIN = 0.01
#: A review costs this many times the reference, unless it has a price.
REVIEW = 10
NOT_WORTH_IT = "cascade_not_worth_it"
#: What costs less than this share of the reference is cheaper by more than rounding.
_CHEAPER = 0.999
#: A cascade is worth its trouble if it costs at most this share of a simpler way.
_WORTH_IT = 0.8
#: A simpler way does as well if it loses at most this share of the tolerance more.
_AS_GOOD = 0.25


@dataclass(frozen=True, eq=False)
class CascadeChoice:
    """A cascade, and what it is forecast to do.

    Attributes
    ----------
    amount : float
        Of the `goal`.
    reference : mapping of name to int
        The votes of each member or family in it.
    weighted : bool
        Whether the reference is the weighted vote.
    labelled : bool
        If not, an answer counts as right where it agrees with the reference.
    draws : mapping of figure to ndarray, (draw,)
    stops : ndarray, (step,)
        The share of examples that end at each.
    judged : mapping of figure to ndarray, (draw, chain)
        The ``cost``, and the ``loss`` or ``error``, of the chains that were set against the goal.
    """

    procedure: Procedure
    goal: Goal
    amount: float
    prob: float
    review: float | None
    seed: int
    examples: int
    reference: Mapping[str, int]
    weighted: bool
    labelled: bool
    draws: Draws
    stops: NDArray[np.float64]
    judged: Draws
    probability: float
    notes: tuple[Note, ...]

    @property
    def worthwhile(self) -> bool:
        return all(note.code != NOT_WORTH_IT for note in self.notes)


def choose(
    given: Any,
    *,
    costs: Any,
    prices: Any,
    reference: Any,
    goals: Mapping[Goal, Any],
    review: Any,
    prob: Any,
    seed: Any,
    **rule: Any,
) -> CascadeChoice:
    """See `bayes_pe.cascade`."""
    goal, amount = _goal(goals, review)
    prob, seed = check_probability(prob, "prob"), check_seed(seed)
    counting = make_rule("classes", **rule)
    if counting.soft:
        raise InputError.of("rule", "must count answers. Give their probabilities in scores=.")
    pilot = pilot_of(given, costs, prices, counting, seed)
    labelled = pilot.votes.has_truth
    if goal == "risk" and not labelled:
        raise no_truth("no error can be promised")
    with one_thread():
        return _choose(pilot, reference, goal, amount, review, prob, seed)


def _goal(goals: Mapping[Goal, Any], review: Any) -> tuple[Goal, float]:
    named = [name for name, amount in goals.items() if amount is not None]
    if len(named) > 1:
        raise InputError(f"Give {named[0]}= or {named[1]}=, and not both.")
    if review is not None and named != ["risk"]:
        raise InputError.of("review_cost", "is for a person as the last step. Give risk= too.")
    if not named:
        return "within", WITHIN
    check = check_probability if named == ["risk"] else check_amount
    return named[0], check(goals[named[0]], named[0])


def _choose(
    pilot: CascadePilot,
    reference: Any,
    goal: Goal,
    amount: float,
    review: Any,
    prob: float,
    seed: int,
) -> CascadeChoice:
    labelled = pilot.votes.has_truth
    named = None if reference is None else pilot.counts_of(reference)
    if not labelled:
        named = _dearest(pilot) if named is None else named
        pilot = _with_truth_of(pilot, named)
    own_seed = salted(seed, pilot.votes.tally())
    scorer, rng = Scorer(pilot.votes, Accuracy(), own_seed), stream(own_seed, "cascade")
    learned = cross_fit(pilot.by_family, scorer, pilot.everyone.rule, True, seed)
    most = pilot.sizes if named is None else np.minimum(pilot.sizes, np.maximum(named, LADDER[-1]))
    trials = Trials.of(pilot, learned, most)
    searched = trials = _without_idle_scores(trials if labelled else trials.agreeing_with(named))
    if not labelled:
        # The search now sees the very thing that is promised, so other examples must judge it.
        searches = np.isin(learned.fold[0], np.unique(learned.fold[0])[::3])
        searched, trials = trials.of_examples(searches), trials.of_examples(~searches)
        scorer = Scorer(pilot.votes.take(~searches), Accuracy(), own_seed)
    weighted, equal = Stages(searched, trials, rng), Stages(searched.equal(), trials.equal(), rng)

    of_reference, asks = _best_vote(weighted, equal, most) if named is None else (equal, named)
    baseline = of_reference.run(Chain((asks,), (0.0,)))
    if not labelled:
        baseline = replace(baseline, credit=1.0 * (trials.truth[:, 0] >= 0))
    full_cost, aim = float(baseline.cost @ trials.shares), Aim()
    if goal == "risk":
        review = REVIEW * full_cost if review is None else check_amount(review, "review_cost")
        aim = Aim(amount, review)

    adds = additions(weighted.searched, most, pilot.prices, asks)
    met = search(weighted.searched, adds, pilot.prices, aim)
    chains = frontier([own for own in met if goal != "within" or own.cost < _CHEAPER * full_cost])
    forecaster = Forecaster(trials, scorer, baseline, goal, rng)
    runs = [weighted.run(chain) for chain in chains]
    lucks = np.zeros(len(chains))
    # Under a risk the chains answer different examples, and that bound is far above their luck.
    if chains and labelled and goal != "risk":
        lucks = weighted.luck(met, chains, rng)
    judged = [forecaster.draws(run, str(at), lucks[at]) for at, run in enumerate(runs)]
    at, probability = pick(judged, goal, amount, prob)
    if at is None:
        stages, chain = of_reference, _fall_back(goal, asks, adds[0], judged)
        run = baseline if goal == "within" else stages.run(chain)
        draws = forecaster.draws(run, "reference")
    else:
        stages, chain, run, draws = weighted, chains[at], runs[at], judged[at]

    notes = [n for n in notes_for(pilot.everyone.rule, pilot.notes) if n.kind != "member"]
    notes += unhelpful_scores(trials.procedure)
    if goal == "within":
        as_good = [
            own for own in met if at is not None and own.error <= chain.error + _AS_GOOD * amount
        ]
        notes += _little_saved(pilot, float(run.cost @ trials.shares), full_cost, as_good)
    if goal == "risk" and at is None:
        message = (
            f"No cascade is sure to keep its error under {100 * amount:g}%, so every example is "
            "handed over. Raise the risk, or let escalate say how many labels it would take."
        )
        notes.append(Note("nothing_promised", message, "decision"))
    shown = ("cost", "error", "answered") if goal == "risk" else ("cost", "loss")
    by_figure = {name: np.array([own[name] for own in judged], np.float32) for name in shown}
    expected = forecaster.expected(run, draws, labelled)
    return CascadeChoice(
        procedure=replace(_deployed(pilot, learned, stages, chain), expected=expected),
        goal=goal,
        amount=amount,
        prob=prob,
        review=review,
        seed=seed,
        examples=len(pilot.votes),
        reference={name: n for name, n in zip(pilot.names, asks, strict=True) if n},
        weighted=of_reference is weighted,
        labelled=labelled,
        draws=draws,
        stops=np.bincount(run.step, trials.shares * run.answered, len(chain.cuts)),
        judged={name: own.reshape(-1, DRAWS).T for name, own in by_figure.items()},
        probability=probability,
        notes=tuple(notes),
    )


def _dearest(pilot: CascadePilot) -> Asks:
    """All the votes of the member or family that costs most, or of those that share that place."""
    whole = pilot.prices * pilot.sizes
    return tuple((pilot.sizes * (whole >= whole.max() * (1 - 1e-9))).tolist())


def _with_truth_of(pilot: CascadePilot, reference: Asks) -> CascadePilot:
    """The reference's answer stands in for the truth that the weights are learned from."""
    votes, procedure = pilot.votes, pilot.everyone
    assert votes.answers is not None
    widths = None if procedure.counts is None else tuple(np.bincount(pilot.family).tolist())
    asked = asked_by(replace(procedure, counts=widths), reference, pilot.family)
    counted = count(procedure, only(Ballots(votes.answers, len(votes.labels)), asked))
    truth = counted.winners(keys_of, procedure.seed)[0].clip(0)
    return replace(pilot, votes=replace(votes, truth=truth.astype(votes.answers.dtype)))


def _without_idle_scores(trials: Trials) -> Trials:
    """Scores stay if they help the vote, or the chance of any family's first answer."""
    procedure = trials.procedure
    if procedure.scale is None or procedure.scale.slope:
        return trials
    for asks in np.eye(trials.family.max() + 1, dtype=int).tolist():
        stage = Stage(trials, tuple(asks))
        held = HeldOut(stage.evidence, trials.example, stage.credit, trials.counts)
        if calibrated(procedure, held)[0].needs_scores:
            return trials
    procedure = replace(procedure, scale=ScoreScale(()))
    return replace(trials, procedure=procedure, ballots=replace(trials.ballots, ranks=None))


def _best_vote(weighted: Stages, equal: Stages, most: NDArray[Any]) -> tuple[Stages, Asks]:
    """One family alone, or else all of them weighted. The winner's luck only raises the bar."""
    tried = [(equal, tuple(asks)) for asks in np.diag(most).tolist()]
    tried.append((weighted, tuple(most.tolist())))
    scores = [stages.whole(asks).credit @ stages.trials.shares for stages, asks in tried]
    return tried[int(np.argmax(np.round(scores, 9)))]


def _fall_back(goal: Goal, reference: Asks, cheapest: Asks, judged: list[Draws]) -> Chain:
    """The reference itself; or under a risk, a policy that answers nothing."""
    if goal == "budget":
        least = min(own["cost"].mean() for own in judged)
        raise InputError.of(
            "budget", f"is too small: the cheapest vote costs {least:,.4g}. Raise it."
        )
    return Chain((cheapest,), (NEVER,)) if goal == "risk" else Chain((reference,), (0.0,))


def _little_saved(
    pilot: CascadePilot, cost: float, full_cost: float, as_good: list[Chain]
) -> list[Note]:
    """Unless it saves enough on the reference, and on any one family that is about `as_good`."""
    singles = [own for own in as_good if np.count_nonzero(own.stages[-1]) == 1]
    alone = min(singles, key=lambda own: own.cost, default=None)
    if cost >= _CHEAPER * full_cost:
        message = "A cascade is not worth it: none that costs less is sure to do nearly as well."
    elif cost > _WORTH_IT * full_cost:
        message = f"A cascade saves little: it costs {cost / full_cost:.0%} of the reference."
    elif alone is not None and cost > _WORTH_IT * alone.cost:
        name = pilot.names[int(np.argmax(alone.stages[-1]))]
        message = (
            f"A cascade saves little: {name} alone does about as well, for "
            f"{alone.cost / full_cost:.0%} of the reference's cost."
        )
    else:
        return []
    return [Note(NOT_WORTH_IT, message, "decision")]


def _deployed(pilot: CascadePilot, learned: CrossFit, stages: Stages, chain: Chain) -> Procedure:
    """With only the members that the chain asks."""
    procedure, last = stages.trials.procedure, np.array(chain.stages[-1])
    kept = np.flatnonzero(last)
    steps = tuple(
        replace(stages.searched(asks).step, cut=cut, asks=tuple(np.array(asks)[kept].tolist()))
        for asks, cut in zip(chain.stages, chain.cuts, strict=True)
    )
    weights = None
    if learned.weights is not None and stages.trials.ballots.weights is not None and len(kept) > 1:
        weights = tuple((learned.weights[0, kept] / learned.weights[0, kept].sum()).tolist())
    # A policy whose pilot had scores takes them, even if it has no use for them.
    scale = procedure.scale or (learned.scale and ScoreScale(()))
    return replace(
        procedure,
        members=tuple(pilot.names[at] for at in kept),
        counts=None if procedure.counts is None else tuple(last[kept].tolist()),
        costs=tuple(pilot.prices[kept].tolist()),
        weights=weights,
        scale=scale and scale.of_members(kept),
        steps=steps,
    )
