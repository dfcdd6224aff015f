"""Placing the cut."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from bayes_pe.answers.probabilities import notes_for
from bayes_pe.answers.rule import Rule
from bayes_pe.arguments import check_amount, check_choice, check_probability, check_seed
from bayes_pe.compat import one_thread
from bayes_pe.decisions.escalate.curve import RiskCoverage
from bayes_pe.decisions.escalate.groups import by_group
from bayes_pe.engines.hmc import run_hmc
from bayes_pe.engines.nuts import sample_graph
from bayes_pe.engines.sample import Sample
from bayes_pe.errors import InputError
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.models.chance import ChanceModel
from bayes_pe.notes import Note
from bayes_pe.policy.from_pilot import of_everyone, of_members
from bayes_pe.policy.procedure import Procedure
from bayes_pe.policy.steps import NEVER
from bayes_pe.scoring import CHAINS, DRAWS, Scorer
from bayes_pe.scoring.chance import (
    MOST_EXAMPLES,
    HeldOut,
    ballots_of,
    calibrated,
    check_answers,
    classes_with_terms,
    expected_of,
    held_out,
    shown_by,
    unhelpful_scores,
)
from bayes_pe.scoring.choosing import given_weights, label_notes
from bayes_pe.scoring.weights import cross_fit
from bayes_pe.seeds import salted, stream
from bayes_pe.votes.columns import no_truth
from bayes_pe.votes.design import Design
from bayes_pe.votes.observed import agreed, make_rule
from bayes_pe.votes.table import Votes

#: Weights must lower the mean error over all the cuts to this share of the equal vote's. A closer
#: contest is often won by luck, which then flatters the winner's error.
_WEIGHTS_HELP = 0.85
#: The cuts that a result keeps, and the least share that more labels are asked for.
_KEPT, _WORTH_ANSWERING = 50, 0.05


@dataclass(frozen=True, eq=False)
class EscalationChoice:
    """A cut, and what it is forecast to do.

    Attributes
    ----------
    risk, budget : float or None
        The goal. The budget is a share of the examples.
    chosen : int or None
        The cut's place in the `curve`; None if nothing is answered.
    groups : tuple of str
    by_group : ndarray, (figure, draw, group)
        The share answered and its error, from each group's own examples.
    labels_needed : int or None
        If nothing can be promised, and more labels could change that.
    """

    votes: Votes
    procedure: Procedure
    risk: float | None
    budget: float | None
    prob: float
    seed: int
    model: ChanceModel
    sample: Sample
    curve: RiskCoverage
    chosen: int | None
    groups: tuple[str, ...]
    by_group: NDArray[np.float32]
    labels_needed: int | None
    notes: tuple[Note, ...]

    @property
    def draws(self) -> dict[str, NDArray[np.float64]]:
        if self.chosen is None:
            return {"answered": np.zeros(DRAWS), "error": np.full(DRAWS, np.nan)}
        own = self.curve.take(self.chosen)
        return {"answered": own.answered.astype(float), "error": own.error.astype(float)}

    @property
    def overall_error(self) -> NDArray[np.float64]:
        """If nothing is handed over, so that no answer is a wrong one."""
        last = self.curve.take(-1)
        return np.asarray(1 - last.answered.astype(float) * (1 - last.error))

    @property
    def probability(self) -> float:
        """Of keeping to the goal."""
        if self.chosen is None:
            return 1.0
        return float(_keeps(self.curve, self.risk, self.budget)[self.chosen])


def choose(
    votes: Any, risk: Any, budget: Any, prob: Any, weights: Any, engine: Any, seed: Any, **rule: Any
) -> EscalationChoice:
    """See `bayes_pe.escalate`."""
    check_answers(votes, "Escalating")
    if not votes.has_truth:
        raise no_truth("no error can be promised")
    everything = votes.all_examples() if votes.unlabelled else votes
    risk, budget = _goal(risk, budget, len(everything))
    prob, seed = check_probability(prob, "prob"), check_seed(seed)
    check_choice(engine, "engine", ("hmc", "nutpie", "pymc"))
    counting = agreed(Accuracy(), make_rule(votes.kind, **rule), rule.get("rule"), votes.classes)[1]
    if votes.voters is not None and counting.soft:
        votes = votes.select(range(votes.n_members))
    own_seed = salted(seed, votes.tally())
    if len(everything) > MOST_EXAMPLES:
        rows = stream(own_seed, "rows").choice(len(everything), MOST_EXAMPLES, replace=False)
        everything = everything.take(np.sort(rows))
    with one_thread():
        procedure, model, held = _learn(votes, counting, weights, seed)
        evidence = shown_by(procedure, ballots_of(procedure, everything))
        if not evidence.decided.any():
            raise InputError(
                "The vote gives no answer on any example. Check the votes and the rule."
            )
        sample, (step,) = _sample(model, procedure, engine, own_seed), procedure.steps
        coefficients = np.zeros((DRAWS, len(step.coefficients)))
        coefficients[:, model.columns] = sample.variables["coefficient"].reshape(DRAWS, -1)
        design, rng = Design.of(everything), stream(own_seed, "examples")
        curve = RiskCoverage.of(step, evidence, design, coefficients, rng)

    sure = np.flatnonzero(_keeps(curve, risk, budget) >= prob)
    chosen = sure[-1:] if risk is not None else sure[:1]
    if risk is None and not sure.size:
        raise InputError.of(
            "budget",
            f"is too small: the vote gives no answer on {1 - curve.answered[:, -1].mean():.1%} of "
            "the examples. Raise it, or choose a rule that always answers.",
        )
    step = replace(step, cut=float(curve.cuts[chosen[0]]) if sure.size else NEVER)
    notes = [n for n in notes_for(counting, votes.notes) if n.kind != "member"]
    notes += [*label_notes(votes.tally()), *unhelpful_scores(procedure), *sample.problems]
    needed = None
    if risk is not None and not sure.size:
        needed, note = _nothing_promised(curve, risk, prob, len(votes), held.counts.sum())
        notes.append(note)
    chance = step.chance(evidence)
    groups, of_groups = by_group(step, everything, chance, votes, held)
    kept = np.union1d(np.linspace(0, len(curve.cuts) - 1, _KEPT).round().astype(int), chosen)
    choice = EscalationChoice(
        votes=votes,
        procedure=replace(procedure, steps=(step,)),
        risk=risk,
        budget=budget,
        prob=prob,
        seed=seed,
        model=model,
        sample=sample,
        curve=curve.take(kept),
        chosen=int(np.searchsorted(kept, chosen[0])) if sure.size else None,
        groups=groups,
        by_group=of_groups,
        labels_needed=needed,
        notes=tuple(notes),
    )
    expected = expected_of(choice.draws, design, chance)
    return replace(choice, procedure=replace(choice.procedure, expected=expected))


def _goal(risk: Any, budget: Any, examples: int) -> tuple[float | None, float | None]:
    if (risk is None) == (budget is None):
        raise InputError(
            "Give risk=, the most error to allow among the answers, or budget=, the share of the "
            "examples that people can review; and not both."
        )
    if risk is not None:
        return check_probability(risk, "risk"), None
    budget = check_amount(budget, "budget")
    if budget >= 1 and (budget % 1 or budget >= examples):
        raise InputError.of(
            "budget",
            f"must be a share under 1, or a whole number under these {examples:,} examples; "
            f"got {budget:g}.",
        )
    return None, budget / examples if budget >= 1 else budget


def _keeps(curve: RiskCoverage, risk: float | None, budget: float | None) -> NDArray[np.float64]:
    if risk is not None:
        return np.asarray(np.mean(curve.error <= risk, axis=0))
    return np.asarray(np.mean(1 - curve.answered <= (budget or 0) + 1e-5, axis=0))


def _learn(
    votes: Votes, rule: Rule, weights: Any, seed: int
) -> tuple[Procedure, ChanceModel, HeldOut]:
    """Of the equal vote and a weighted one, that whose clearest answers err least."""
    is_equal = isinstance(weights, str) and bool(check_choice(weights, "weights", ("equal",)))
    if weights is not None and not is_equal and votes.members is None:
        raise InputError.of("weights", "are for named members, and these votes are samples.")
    scorer, given = Scorer(votes, Accuracy()), None
    if weights is not None and not is_equal:
        given = given_weights(weights, votes.members or ())
    may_differ = votes.members is not None and votes.n_members > 1 and not votes.independent
    weight = Design.of(votes).weights
    found = []
    for by_member in (False, True)[: 1 + (may_differ and weights is None)]:
        fold, learned, scale = cross_fit(votes, scorer, rule, by_member, seed)
        procedure = of_everyone(votes, rule, seed)
        if (own := given if learned is None else learned[0]) is not None:
            procedure = of_members(
                votes, rule, own / own.sum(), None, seed, np.median(own) / own.sum()
            )
        if scale is not None and given is not None:
            scale = replace(scale, slope=0.0).of_members(np.flatnonzero(given))
        procedure = replace(procedure, scale=scale)
        held = held_out(procedure, votes, learned, fold)
        procedure, model = calibrated(procedure, held)
        wrong = 1 - procedure.steps[0].chance(held.evidence)
        shares = weight[held.example][np.argsort(wrong)]
        errors = np.cumsum(shares * np.sort(wrong)) / np.cumsum(shares)
        area = np.average(errors, weights=shares) / (_WEIGHTS_HELP if by_member else 1)
        found.append((area, (procedure, model, held)))
    return min(found, key=lambda own: own[0])[1]


def _sample(model: ChanceModel, procedure: Procedure, engine: str, seed: int) -> Sample:
    if engine == "hmc":
        return run_hmc(model.density(), CHAINS, DRAWS // CHAINS, stream(seed, "engine"))
    options: Any = {"seed": seed, "chains": CHAINS, "draws": DRAWS // CHAINS}
    return sample_graph(engine, model.build(classes_with_terms(procedure)), "chance", (), **options)


def _nothing_promised(
    curve: RiskCoverage, risk: float, prob: float, labels: int, effective: float
) -> tuple[int | None, Note]:
    """The labels that would do are the median over the draws in which any number would."""
    shares = curve.answered.mean(axis=0)
    some = shares >= min(_WORTH_ANSWERING, shares[-1])
    room = np.maximum(risk - curve.error[:, some].astype(float), 1e-9)
    by_draw = np.min(ndtri(prob) ** 2 * risk * (1 - risk) / (shares[some] * room**2), axis=1)
    possible = (curve.error[:, some] < risk).any(axis=1)
    # Even with no error among them, it takes this many answers.
    fewest = np.log1p(-prob) / np.log1p(-risk)
    message = (
        f"No answer is sure enough to keep the error under {100 * risk:g}%, so every example is "
        f"handed over. The least risk that these labels support is {curve.least_risk(prob):.1%}."
    )
    needed = None
    if possible.mean() >= 1 - prob or fewest > effective:
        typical = np.median(by_draw[possible]) if possible.any() else 0
        amount = max(typical, fewest, 1.5 * effective) * labels / effective
        needed = int(float(f"{amount:.2g}"))
        odds = "is unlikely" if possible.mean() < 0.05 else f"has a chance of {possible.mean():.0%}"
        message += (
            f" It would take about {needed:,} labels in all, if the clearest votes are that good, "
            f"which {odds}."
        )
    else:
        message += (
            " More labels are unlikely to help, since even the clearest votes err more often."
        )
    return needed, Note("nothing_promised", message, "decision")
