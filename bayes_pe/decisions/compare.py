"""Which ensemble is better, by how much, and from what size on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.labels import normalise
from bayes_pe.arguments import check_amount, check_choice, check_sizes
from bayes_pe.errors import InputError
from bayes_pe.forecast.pairing import joint_draws, match_all
from bayes_pe.forecast.predictors.predictor import interval
from bayes_pe.forecast.sizes import ScoreBySize, beyond_pilots, largest_size, with_owners
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import Note
from bayes_pe.pickling import former_names
from bayes_pe.scoring.choosing import label_notes
from bayes_pe.seeds import salted, stream
from bayes_pe.votes.costs import for_each, member_costs, shared_unit
from bayes_pe.votes.table import Votes


@dataclass(frozen=True, eq=False)
class JointScores:
    """Joint draws of several ensembles' scores.

    Attributes
    ----------
    sizes : ndarray, (scenario, ensemble)
        A scenario is one size for each ensemble.
    draws : ndarray, (draw, scenario, ensemble)
    costs : list of float or None
        The cost of one vote in each ensemble, in `unit`.
    """

    studies: Mapping[str, Study]
    targets: list[Target]
    sizes: NDArray[np.int64]
    draws: NDArray[np.float64]
    costs: list[float | None]
    budget: float | None
    rope: float
    paired: bool
    notes: tuple[Note, ...]
    unit: str
    seed: int

    @property
    def names(self) -> list[str]:
        return list(self.studies)

    @property
    def all_notes(self) -> tuple[Note, ...]:
        """The comparison's own `notes`, then each ensemble's, with the names that they apply to."""
        of_fits = {name: study.notes for name, study in self.studies.items()}
        return *self.notes, *with_owners(of_fits)

    @property
    def sign(self) -> int:
        return self.targets[0].metric.sign

    @property
    def baseline(self) -> float | None:
        """The score of a constant prediction, on the first ensemble whose classes are known."""
        scores = (study.baseline(self.targets[0]) for study in self.studies.values())
        return next((score for score in scores if score is not None), None)

    def standings(self, ci_prob: float) -> pd.DataFrame:
        signed = self.sign * self.draws
        regret = signed.max(axis=-1, keepdims=True) - signed
        best = (regret == 0) / (regret == 0).sum(axis=-1, keepdims=True)
        columns = {"size": self.sizes, **interval(self.draws, ci_prob)}
        columns |= {"prob_best": best.mean(axis=0), "expected_regret": regret.mean(axis=0)}
        if None not in self.costs:
            columns["cost"] = self.sizes * np.array(self.costs)
        index = pd.Index(self.names * len(self.sizes), name="ensemble")
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)

    def differences(self, ci_prob: float) -> pd.DataFrame:
        rows = []
        for scenario, sizes in enumerate(self.sizes):
            for (i, a), (j, b) in combinations(enumerate(self.names), 2):
                lead = self.draws[:, scenario, i] - self.draws[:, scenario, j]
                row = {"a": a, "b": b, "size_a": sizes[i], "size_b": sizes[j]}
                row |= interval(lead, ci_prob)
                row["prob_a_better"] = np.mean(np.sign(self.sign * lead) + 1) / 2
                rows.append(row | {"prob_equivalent": np.mean(np.abs(lead) <= self.rope)})
        return pd.DataFrame(rows)

    def leader(self) -> tuple[str, int, float]:
        """In the last scenario: the best on average, its size, and its chance of being the best."""
        table = self.standings(0.9).iloc[-len(self.names) :]
        at = int(np.argmin(table["expected_regret"]))
        return self.names[at], int(table["size"].iloc[at]), float(table["prob_best"].iloc[at])

    def winner(self, prob: float = 0.95) -> str | None:
        name, _, probability = self.leader()
        return name if probability >= prob else None

    def prob_no_worse(self, name: Any) -> float:
        """The chance that no other is better by more than the rope, in the least sure scenario."""
        signed = self.sign * self.draws
        tested = signed[..., self.names.index(check_choice(str(name), "the ensemble", self.names))]
        return float(np.mean(tested >= signed.max(axis=-1) - self.rope, axis=0).min())

    @cached_property
    def curves(self) -> list[ScoreBySize]:
        """Every ensemble's curve, up to the largest size that all can reach."""
        cases = list(zip(self.studies.values(), self.targets, strict=True))
        largest = min(largest_size(study, target, None, None, None) for study, target in cases)
        return [ScoreBySize(study, target, largest, own_noise=False) for study, target in cases]

    def crossings(self) -> pd.DataFrame:
        """For each pair: from what equal size on the one that ends ahead stays ahead."""
        rows, studies = [], list(self.studies.values())
        grid = max(self.curves, key=lambda curve: curve.step).grid
        # With the compared sizes among them, no crossing can disagree with the standings.
        grid = np.union1d(grid, self.sizes[self.sizes <= grid[-1]])
        means = [curve(grid).mean(axis=0) for curve in self.curves]
        for pair in combinations(range(len(studies)), 2):
            ahead, behind = sorted(pair, key=lambda index: -means[index][-1])
            trailing = grid[means[ahead] < means[behind] - 1e-9]
            size = self._passing(ahead, behind, trailing[-1]) if trailing.size else np.nan
            r, other = studies[ahead].plug_in.rho, studies[behind].plug_in.rho
            applies = other > r and not any(self.targets[index].rule.soft for index in pair)
            rule = np.floor((1 - r) / (other - r)) + 1 if applies else np.nan
            rows.append((self.names[ahead], self.names[behind], size, rule))
        return pd.DataFrame(rows, columns=["ahead", "behind", "size", "paper_rule"])

    def _passing(self, ahead: int, behind: int, after: int) -> int | None:
        first, second = self.curves[ahead], self.curves[behind]

        def leads(sizes: Any) -> NDArray[np.bool_]:
            lead = first(sizes).mean(axis=0) - second(sizes).mean(axis=0)
            return np.asarray((lead >= -1e-9) & (np.asarray(sizes) > after))

        return max(self.curves, key=lambda curve: curve.step).first(leads)


def compare(
    studies: Mapping[str, Study],
    options: Mapping[str, Any],
    *,
    sizes: Any,
    costs: Any,
    prices: Any,
    budget: Any,
    rope: Any,
    seed: int,
) -> JointScores:
    """See `bayes_pe.compare`."""
    names, all_studies = list(studies), list(studies.values())
    targets = [study.ask(**options) for study in all_studies]
    _check_one_positive(names, targets)
    if len({(replace(t.metric, label=None), t.members, t.test_size) for t in targets}) > 1:
        raise InputError("These fits forecast different things. Give one metric= and members=.")
    tallies = {name: study.tally for name, study in studies.items()}
    vote_costs = member_costs(tallies, costs, prices)

    if budget is not None:
        if sizes is not None:
            raise InputError("Give sizes= or budget=, not both: the budget sets the sizes.")
        cases = zip(all_studies, targets, vote_costs, strict=True)
        curves = [
            ScoreBySize(s, t, largest_size(s, t, None, budget, c), own_noise=False)
            for s, t, c in cases
        ]
        chosen = [[curve.highest() for curve in curves]]
    elif isinstance(sizes, Mapping):
        chosen = [check_sizes(for_each(sizes, names, "sizes")).tolist()]
    else:
        equal = min(study.tally.max_votes for study in all_studies) if sizes is None else sizes
        chosen = [[size] * len(names) for size in check_sizes(equal)]

    matches, notes = match_all(studies)
    # With two answers, a plurality and a strict majority are the same rule.
    hard = [(s.tally, t.rule) for s, t in zip(all_studies, targets, strict=True) if not t.rule.soft]
    differing = {rule.vote for tally, rule in hard if tally.kind == "graded" or not tally.two_sided}
    if len(differing) > 1:
        message = (
            "Some of these are scored by plurality and some, which say only right or wrong, by "
            "strict majority. Give every vote's answer, or score all with rule='majority'."
        )
        notes.append(Note("different_rules", message, "decision"))
    if 0 < len(hard) < len(targets):
        soft = ", ".join(name for name, t in zip(names, targets, strict=True) if t.rule.soft)
        message = f"The vote is soft for {soft}, and hard for the rest. Give rule= for all."
        notes.append(Note("different_rules", message, "decision"))
    table = np.array(chosen, np.int64)
    rng = stream(salted(seed, *tallies.values()), "pairing")
    return JointScores(
        studies=studies,
        targets=targets,
        sizes=table,
        draws=joint_draws(all_studies, targets, table, matches, rng),
        costs=vote_costs,
        budget=None if budget is None else float(budget),
        rope=check_amount(rope, "rope"),
        paired=len(matches) == len(names) * (len(names) - 1) // 2,
        notes=(*notes, *beyond_pilots(tallies, table.max(axis=0))),
        unit=shared_unit(tallies, costs, prices),
        seed=seed,
    )


def for_a_difference(votes: Any, metric: Any) -> Any:
    """Without the unlabelled examples, unless they are what is scored.

    They would correct each ensemble's score by its own votes. The two corrections add noise to the
    difference, of which the votes explain next to nothing.
    """
    if not (isinstance(votes, Votes) and votes.unlabelled):
        return votes
    if not Metric.parse(metric or "accuracy").needs_truth:
        return votes
    return replace(votes, without_truth=None, notes=(*votes.notes, *label_notes(votes.tally())))


def _check_one_positive(names: list[str], targets: list[Target]) -> None:
    """Votes whose classes are in different orders do not agree on which is the positive one."""
    of_metrics = [target.metric.label for target in targets]
    of_thresholds = [t.rule.positive if t.rule.threshold is not None else None for t in targets]
    for labels in (of_metrics, of_thresholds):
        said = {name: c for name, c in zip(names, labels, strict=True) if c is not None}
        if len(set(map(normalise, said.values()))) > 1:
            listed = ", ".join(f"{label!r} for {name}" for name, label in said.items())
            raise InputError(
                f"These fits are scored on different classes: {listed}. Name one in --metric "
                "(metric=) or --positive (positive=), or read all with the same classes."
            )


__getattr__ = former_names(__name__)
