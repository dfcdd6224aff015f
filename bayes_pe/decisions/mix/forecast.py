"""The score of any composition on new examples, with its uncertainty.

With A an example's chance of being voted right, the score is the population's mean of A. Its
variance is that of a mean of the examples' A, were they known, and the posterior variance of that
mean. `Scorer` gives the part that is the spread of E[A | votes]; the rest is added here, with the
luck of the pilots' named members.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.arguments import check_whole
from bayes_pe.decisions.compare import with_owners
from bayes_pe.decisions.mix.joint import MOST_VOTES, Joint, join
from bayes_pe.errors import InputError
from bayes_pe.inference.checks.members import member_notes
from bayes_pe.inference.checks.notes import class_notes
from bayes_pe.inference.engines.run import one_thread
from bayes_pe.inference.predictors.mixed import MixedVotes, posterior_chances
from bayes_pe.inference.predictors.target import Target
from bayes_pe.limits import MAX_SIZE
from bayes_pe.notes import Note
from bayes_pe.scoring import DRAWS, Credit, Estimate, Scorer, scorer_of
from bayes_pe.scoring.row_noise import RowNoise
from bayes_pe.seeds import stream
from bayes_pe.votes import Votes
from bayes_pe.votes.metric import PASS
from bayes_pe.votes.probabilities import notes_for

#: How many members of each family, in the families' order.
Counts = tuple[int, ...]
#: The check fails at a gap of this many standard errors, if it is also this large.
_MOST_ERRORS, _LEAST_GAP = 3.0, 0.005


@dataclass(frozen=True, eq=False)
class Forecast:
    """A composition's score. The `draws` of all compositions are joint."""

    counts: Counts
    estimate: Estimate
    draws: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Mixing:
    """The pilots and their posterior; `chances` is (family, slot, draw, example)."""

    joint: Joint
    target: Target
    seed: int
    chances: NDArray[np.float32]
    notes: tuple[Note, ...]

    @cached_property
    def scorer(self) -> Scorer:
        return scorer_of(self.joint.examples, self.target.metric, None, self.seed)

    @cached_property
    def votes(self) -> MixedVotes:
        rule, examples = self.target.rule, self.joint.examples
        cut: Any = rule.cut
        if rule.threshold is not None:
            cut = rule.cuts(examples.classes)[examples.truth]
        return MixedVotes(self.joint.slots, self.chances, rule, cut, self.seed)

    def counts_of(self, composition: Any) -> Counts:
        """A user's composition; a family that it leaves out has no members."""
        names = self.joint.names
        if not isinstance(composition, Mapping) or not set(map(str, composition)) <= set(names):
            raise InputError(
                f"A composition must map some of the families {names} to counts, as in "
                f"{ {names[0]: 24, names[1]: 40} }; got {composition!r}."
            )
        given = {str(name): count for name, count in composition.items()}
        counts = [check_whole(given.get(n, 0), f"The count of {n}", least=0) for n in names]
        check_whole(sum(counts), "A composition's size", most=MAX_SIZE)
        return tuple(counts)

    def named(self, counts: Counts) -> dict[str, int]:
        return dict(zip(self.joint.names, counts, strict=True))

    def label(self, counts: Counts) -> str:
        """As the command's ``--counts`` takes it."""
        return ",".join(f"{name}={count}" for name, count in self.named(counts).items() if count)

    def alone(self, family: int, count: int) -> Counts:
        return tuple(count * (at == family) for at in range(len(self.joint.names)))

    def credit(self, counts: Counts) -> NDArray[np.float64]:
        """Each example's expected credit, as `scorer` counts it."""
        return np.asarray(self.scorer.credit(self.votes.credit(counts).mean(axis=(0, 1))[None])[0])

    def forecast(self, counts: Counts, unseen: NDArray[Any] | None = None) -> Forecast:
        """`unseen` is as in `Credit`, for a composition that these examples chose."""
        scorer, runs = self.scorer, self.votes.credit(counts)
        outcome = runs.mean(axis=(0, 1))
        credit = Credit(scorer.credit(outcome[None])[0], unseen)
        estimate, draws = scorer.forecast(credit, f"mix {counts}")
        weights = scorer.search_weights(outcome) / (1 - scorer.bottom)

        parts = [(estimate.variance, estimate.freedom, self.target.metric.sign * draws)]
        parts.append(self._doubt(runs, outcome, weights))
        parts += [self._member_noise(counts, f, weights) for f in self.joint.marks if counts[f]]
        variance = sum(part for part, _, _ in parts)
        # Welch and Satterthwaite's degrees of freedom, for a sum of estimated variances.
        unsure = sum((part / variance) ** 2 / freedom for part, freedom, _ in parts)
        estimate = replace(estimate, variance=variance, freedom=1 / unsure if unsure else np.inf)
        noise = sum(np.sqrt(v) * (z - z.mean()) / (z.std() + 1e-300) for v, _, z in parts)
        draws[np.argsort(self.target.metric.sign * noise)] = estimate.quantiles
        return Forecast(counts, estimate, draws)

    @cached_property
    def usual(self) -> list[Forecast]:
        """The pilots together and four times that, each with the families alone at its size."""
        found = []
        for times in (1, 4):
            together = tuple(times * min(size, MOST_VOTES) for size in self.joint.sizes)
            found += [together, *(self.alone(at, sum(together)) for at in range(len(together)))]
        return [self.forecast(counts) for counts in found]

    def table(self, forecasts: list[Forecast], ci_prob: float, each: Any = None) -> pd.DataFrame:
        """A row for each; `each` is the cost of a member of each family, where that is known."""
        rows = []
        for own in forecasts:
            lower, upper = own.estimate.interval(ci_prob)
            row = {"size": sum(own.counts), "mean": own.estimate.mean, "lower": lower}
            cost = {} if each is None else {"cost": float(np.dot(each, own.counts))}
            rows.append(row | {"upper": upper} | cost)
        labels = [self.label(own.counts) for own in forecasts]
        return pd.DataFrame(rows, pd.Index(labels, name="composition"))

    @cached_property
    def check(self) -> pd.DataFrame:
        """The pilots' own vote, together and alone, against the model's repeat of it."""
        slots, votes, rows = self.joint.slots, self.votes.thinned(8000), {}
        everyone, given = range(len(self.joint.names)), self.joint.examples.weights
        weights = np.ones(len(slots.counts)) if given is None else given
        weights = weights / weights.sum()
        for families in (list(everyone), *([at] for at in everyone)):
            seen = slots.credit(slots.counts[:, families].sum(axis=1).T, votes.rule, votes.cut)
            again = votes.repeated(families)
            moves = np.bincount(self.scorer.unit, weights * (seen - again))
            limit = max(_MOST_ERRORS * float(np.linalg.norm(moves)), _LEAST_GAP)
            counts = tuple(n * (at in families) for at, n in enumerate(self.joint.sizes))
            rows[self.label(counts)] = weights @ seen, weights @ again, abs(moves.sum()) <= limit
        table = pd.DataFrame.from_dict(rows, "index", columns=["observed", "model", "passed"])
        return table.rename_axis("composition")

    def _doubt(self, runs: Any, outcome: Any, weights: Any) -> tuple[float, float, NDArray[Any]]:
        """What is not known of the examples' A: its variance, degrees of freedom and noise.

        The runs are independent given A, so their covariance is the variance of A. The posterior
        variance of the mean is at least what the examples give singly.
        """
        singly = max(float(weights**2 @ (np.mean(runs[0] * runs[1], axis=0) - outcome**2)), 0)
        means = runs @ weights
        together = max(float(np.cov(means)[0, 1]), singly)
        return singly + together, np.inf, self._normal @ (means.mean(axis=0) - means.mean())

    @cached_property
    def _normal(self) -> NDArray[np.float64]:
        return stream(self.seed, "mix doubt").standard_normal((DRAWS, self.chances.shape[2]))

    def _member_noise(
        self, counts: Counts, family: int, weights: Any
    ) -> tuple[float, float, NDArray[Any]]:
        """The same for which members a pilot got, by the jackknife that `MemberNoise` describes."""
        right, who = self.joint.marks[family]
        asked = right >= 0
        n = np.maximum(asked.sum(axis=1, keepdims=True), 1)
        residuals = asked * (right - np.sum(right > 0, axis=1, keepdims=True) / n)
        slope = (weights * self.votes.slope(counts, family))[:, None]
        moves = slope * residuals / np.sqrt(n * np.maximum(n - 1, 1))
        pulls = np.bincount(who.ravel(), moves.ravel())
        rng = stream(self.seed, f"mix members {family}")
        noise = RowNoise(np.zeros(len(pulls), int), 1, DRAWS, min(len(pulls), 256), rng)
        variance = max(float(pulls @ pulls - np.sum(moves**2)), 0)
        return variance, max(len(pulls) - 1, 2), noise(pulls)[:, 0]


def run(families: Mapping[str, Votes], asked: Mapping[str, Any], seed: int) -> Mixing:
    """See `bayes_pe.mix`."""
    joint, notes = join(families, stream(seed, "mix rows"))
    examples = joint.examples
    target = Target().changed(examples.kind, **asked).resolved(True, asked.get("rule"))
    if target.rule.soft or target.metric.name == PASS:
        what = "pass@n" if target.metric.name == PASS else "a soft vote or its probabilities"
        raise InputError(
            f"mix forecasts a vote of hard answers, and not {what}. Change rule= or metric=, or "
            "use fit on one family."
        )
    # These refuse a metric or a threshold that the votes cannot support, before any sampling.
    scorer_of(examples, target.metric, None, seed)
    target.rule.cuts(examples.classes)
    with one_thread():
        chances = posterior_chances(joint.slots, _strata(examples, target), seed)
    mixing = Mixing(joint, target, seed, chances, ())
    notes += [*_family_notes(families, target), *_scope_notes(mixing), *_misfit_notes(mixing)]
    return replace(mixing, notes=tuple(notes))


def _strata(examples: Votes, target: Target) -> NDArray[np.intp]:
    """Examples that the score weighs differently must not be assumed to be alike."""
    strata = np.zeros(len(examples), np.intp)
    if examples.truth is not None and (target.needs_classes or len(examples.classes) == 2):
        strata += examples.truth
    if (weights := examples.weights) is not None:
        above = np.searchsorted(np.quantile(weights, [1 / 3, 2 / 3]), weights, "left")
        strata = 4 * strata + above + (weights > weights.min())
    return np.unique(strata, return_inverse=True)[1]


def _family_notes(families: Mapping[str, Votes], target: Target) -> list[Note]:
    found = {}
    for name, votes in families.items():
        tally = votes.tally()
        rare = class_notes(tally) if target.needs_classes else []
        found[name] = [*notes_for(target.rule, votes.notes), *member_notes(tally, votes), *rare]
    return with_owners(found)


def _scope_notes(mixing: Mixing) -> list[Note]:
    joint = mixing.joint
    graded = [name for name, pilot in joint.pilots.items() if pilot.tally.kind == "graded"]
    if not graded or len(joint.examples.classes) == 2:
        return []
    message = (
        f"The votes of {', '.join(graded)} say only right or wrong, so the mix is scored by strict "
        "majority. With more than two possible answers, that is a lower bound on a plurality."
    )
    return [Note("strict_majority", message, "info" if graded == joint.names else "decision")]


def _misfit_notes(mixing: Mixing) -> list[Note]:
    failed = [
        f"{label} scored {row.observed:.1%} where it expects {row.model:.1%}"
        for label, row in mixing.check.iterrows()
        if not row.passed
    ]
    message = (
        f"The model does not reproduce the pilots' own vote: {'; '.join(failed)}. The forecasts "
        "may be off by as much. Check that each family's members are drawn independently."
    )
    return [Note("mix_misfit", message, "misfit")] if failed else []
