"""Whether to trust a fit: its counts, its exact score, a back-test, and its members."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from bayes_pe.answers.codes import ABSENT, blocks
from bayes_pe.forecast.checks.counts import CountCheck
from bayes_pe.forecast.checks.exact import ExactCheck
from bayes_pe.forecast.predictors.predictor import interval
from bayes_pe.forecast.study import Study
from bayes_pe.notes import Note
from bayes_pe.votes.table import Votes

#: The back-test fails outside this interval, so that it seldom cries wolf.
BACKTEST_PROB = 0.98
_BACKTEST_ROWS = 50_000


@dataclass(frozen=True)
class Backtest:
    """A forecast of the whole vote from `pilot` of each example's votes, and what happened."""

    pilot: int
    size: int
    mean: float
    lower: float
    upper: float
    observed: float

    @property
    def passed(self) -> bool:
        return self.lower <= self.observed <= self.upper


@dataclass(frozen=True, eq=False)
class Findings:
    """What the check found. Without a `backtest`, `skipped` says why.

    A soft vote has no `counts`. With a `peer_truth`, what is checked is agreement with one vote.
    """

    counts: CountCheck | None
    backtest: Backtest | None
    skipped: str
    notes: tuple[Note, ...]
    exact: ExactCheck | None = None
    peer_truth: bool = False

    @property
    def passed(self) -> bool:
        tested = self.backtest is None or self.backtest.passed
        return self._fits and self._agrees and tested and not self._of_kind("convergence")

    @property
    def verdict(self) -> str:
        if self._of_kind("convergence"):
            return "Do not trust this forecast yet: the sampler did not converge."
        if not self._agrees:
            return "Do not trust this forecast: it disagrees with what the votes at hand scored."
        if self.backtest is not None and not self.backtest.passed:
            also = "" if self._fits else ", and does not fit the counts"
            return f"Do not trust this forecast: the model failed its back-test{also}."
        if not self._fits:
            tested = " It passed its back-test, but trust" if self.backtest else " Trust"
            return f"The model does not fit the counts.{tested} it little beyond the pilot's size."
        verdict = f"The model fits the {'scores' if self.counts is None else 'counts'}" + (
            " and passed its back-test." if self.backtest else "."
        )
        if self._of_kind("member"):
            verdict += " But read the warning about the members before you forecast fresh ones."
        return verdict

    def to_dict(self) -> dict[str, Any]:
        counts = self.counts and {
            name: getattr(self.counts, name) for name in ("passed", "p_value", "gap", "distance")
        }
        backtest = self.backtest and asdict(self.backtest) | {"passed": self.backtest.passed}
        return {
            "passed": self.passed,
            "verdict": self.verdict,
            "counts": counts,
            "exact": self.exact and asdict(self.exact) | {"passed": self.exact.passed},
            "backtest": backtest,
            "backtest_skipped": self.skipped or None,
            "warnings": [note.to_dict() for note in self.notes],
        }

    @property
    def _fits(self) -> bool:
        return self.counts is None or self.counts.passed

    @property
    def _agrees(self) -> bool:
        return self.exact is None or self.exact.passed

    def _of_kind(self, kind: str) -> bool:
        return any(note.kind == kind for note in self.notes)


def check(study: Study) -> Findings:
    notes = tuple(note for note in study.notes if note.kind in ("member", "misfit", "convergence"))
    counts = study.fitted_count_check
    if not study.tally.has_truth:
        skipped = "no pilot shows an endless vote's answer"
    elif study.votes is None:
        skipped = "it needs the rows, and a streamed or loaded fit has only their tally"
    elif study.tally.max_votes < 5:
        skipped = "it needs at least 5 votes on an example"
    else:
        return Findings(counts, _backtest(study, study.votes), "", notes, study.exact_check)
    return Findings(counts, None, skipped, notes, study.exact_check, study.tally.peer_truth)


def _backtest(study: Study, votes: Votes) -> Backtest:
    rng = study.posterior.rng("backtest")
    if len(votes) > _BACKTEST_ROWS:
        votes = votes.take(rng.choice(len(votes), _BACKTEST_ROWS, replace=False))
    tally = votes.tally()
    # In a ragged table, test at a size that most examples reach, and on those examples.
    asked = tally.n[tally.patterns.cell[votes.counted.pattern]]
    size = max(int(np.quantile(asked, 0.25, method="lower")), min(5, int(asked.max())))
    votes = votes.take(asked >= size)
    pilot = max(size // 3, 3)
    rule = replace(study.ask().rule, threshold=None)
    few = Study.run(_thinned(votes, pilot, rng), study.recipe, rule=rule if rule.soft else None)
    target = few.ask(rule=rule)
    forecast = interval(few.draws([size], target), BACKTEST_PROB)
    mean, lower, upper = (float(forecast[name][0]) for name in ("mean", "lower", "upper"))
    # A forecast can come as near to 0 or 1 as it likes, but never reach them.
    slack = 0.5 / len(votes)
    observed = votes.accuracy(size, rule=target.rule)
    return Backtest(pilot, size, mean, max(lower - slack, 0), min(upper + slack, 1), observed)


def _thinned(votes: Votes, size: int, rng: np.random.Generator) -> Votes:
    """A random `size` of each example's votes: the same members throughout, if all are there."""
    if votes.answers is None:
        assert votes.counts is not None
        right, asked = votes.counts.astype(np.int64).T
        kept = rng.hypergeometric(right, asked - right, size)
        return replace(votes, counts=np.column_stack([kept, np.full_like(kept, size)]))
    if votes.members is not None and votes.tally().n.min() == votes.n_members:
        return votes.select(np.sort(rng.choice(votes.n_members, size, replace=False)).tolist())
    answers = np.full_like(votes.answers, ABSENT)
    for rows in blocks(*answers.shape):
        block = votes.answers[rows]
        chosen = np.argsort(rng.random(block.shape) + (block == ABSENT), axis=1)[:, :size]
        np.put_along_axis(answers[rows], chosen, np.take_along_axis(block, chosen, 1), 1)
    return replace(votes, answers=answers)
