"""What chains do on the labelled examples, and which of them keeps to a goal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bayes_pe.decisions.cascade.search import Chain
from bayes_pe.decisions.cascade.stages import Asks, Stage, Trials
from bayes_pe.scoring import DRAWS, Credit, Scorer
from bayes_pe.scoring.chance import expected_of
from bayes_pe.scoring.estimate import of_shares

Goal = Literal["within", "budget", "risk"]
Draws = dict[str, NDArray[Any]]
#: The rows that the search sees.
_ROWS = 1800
_BOOTSTRAPS = 200
#: The dearer chains that must pass with the one that is chosen.
_DEARER = 2


@dataclass(frozen=True, eq=False)
class Run:
    """A chain on every row: the credit, the cost, the chance and the step where each one ends."""

    credit: NDArray[Any]
    cost: NDArray[np.float64]
    chance: NDArray[np.float64]
    step: NDArray[np.intp]
    answered: NDArray[np.bool_]


class Stages:
    """Those of the rows that the search sees, whose chances are deployed, and of those judged."""

    def __init__(self, searched: Trials, trials: Trials, rng: np.random.Generator) -> None:
        self.trials = trials
        self.whole: Callable[[Asks], Stage] = cache(partial(Stage, trials))
        if len(searched.example) > _ROWS:
            searched = searched.take(np.sort(rng.choice(len(searched.example), _ROWS, False)))
        self.searched = self.whole if searched is trials else cache(partial(Stage, searched))
        self._chances = cache(self._chance)

    def luck(
        self, met: list[Chain], chains: list[Chain], rng: np.random.Generator
    ) -> NDArray[np.float64]:
        """How far the search may flatter the accuracy of each of the `chains`.

        Each is the best-looking of all that were `met` at up to its cost. A multiplier bootstrap
        adds the labels' noise to their believed errors, picks the best again, and sees how much of
        its lead was noise. The beliefs were fitted to the labels, so they hold at most that much.
        """
        met = list({own[:2]: own for own in met}.values())
        trials = self.searched(met[0].stages[0]).trials
        errors = np.transpose([self._seen_errors(chain) for chain in met])
        moves = (errors - trials.shares @ errors) * trials.shares[:, None]
        examples, example = np.unique(trials.example, return_inverse=True)
        half = rng.standard_normal((_BOOTSTRAPS // 2, len(examples)))[:, example] @ moves
        noise = np.vstack([half, -half]) * np.sqrt(len(examples) / (self.trials.example.max() + 1))
        cost, believed = np.transpose([own[2:] for own in met])
        best = [np.where(cost <= own.cost, believed + noise, np.inf).argmin(1) for own in chains]
        return np.asarray(np.maximum(-noise[np.arange(len(noise)), best].mean(axis=1), 0))

    def _seen_errors(self, chain: Chain) -> NDArray[np.float64]:
        """On the search's rows."""
        errors: Any = 0.0
        for asks, cut in zip(chain.stages[::-1], chain.cuts[::-1], strict=True):
            stage = self.searched(asks)
            errors = np.where(not cut or stage.chance >= cut, 1 - stage.credit, errors)
        return np.asarray(errors)

    def run(self, chain: Chain) -> Run:
        credit, cost, chance = np.zeros((3, len(self.trials.example)))
        step, going = np.zeros(len(cost), np.intp), np.ones(len(cost), bool)
        for at, (asks, cut) in enumerate(zip(chain.stages, chain.cuts, strict=True)):
            stage, own = self.whole(asks), self._chances(asks)
            credit[going], cost[going] = stage.credit[going], stage.cost[going]
            chance[going], step[going] = own[going], at
            going &= own < cut
        return Run(credit, cost, chance, step, ~going)

    def _chance(self, asks: Asks) -> NDArray[np.float64]:
        return self.searched(asks).unseen_chance(self.whole(asks).evidence, self.trials.fold)


@dataclass(frozen=True, eq=False)
class Forecaster:
    """Draws of what a `Run` does on new examples, beside the `reference`."""

    trials: Trials
    scorer: Scorer
    reference: Run
    goal: Goal
    rng: np.random.Generator

    def draws(self, run: Run, name: str, luck: float = 0.0) -> Draws:
        """Two runs of one `name` are the same vote. The search's `luck` is taken off."""
        by_example, design = self.trials.by_example, self.scorer.design
        costs = design.means(np.array([by_example(own.cost) for own in (run, self.reference)]))
        noise = np.sqrt(costs.variance)[:, None] * self.rng.standard_normal(DRAWS)
        cost, full_cost = np.maximum(costs.mean[:, None] + noise, 0)
        if self.goal == "risk":
            return self._of_answers(run) | {"cost": cost}
        score = self.scorer.forecast(Credit(by_example(run.credit)), name)[1]
        score = np.maximum(score - luck, 0)
        best = self.scorer.forecast(Credit(by_example(self.reference.credit)), "reference")[1]
        return {
            "accuracy": score,
            "reference accuracy": best,
            "loss": best - score,
            "cost": cost,
            "reference cost": full_cost,
        }

    def expected(self, run: Run, draws: Draws, labelled: bool) -> tuple[Any, ...]:
        """As in `Procedure.expected`."""
        shown: Draws = {
            name: draws[name] for name in ("answered", "cost", "error") if name in draws
        }
        if labelled and "accuracy" in draws:
            shown["error"] = 1 - draws["accuracy"]
        return expected_of(shown, self.scorer.design, self.trials.by_example(run.chance))

    def _of_answers(self, run: Run) -> Draws:
        # The first rows are the examples as they were given.
        design = self.scorer.design
        answered, wrong = (
            1.0 * own[: len(design.weights)] for own in (run.answered, 1 - run.credit)
        )
        if not answered.any():
            return {"answered": np.zeros(DRAWS), "error": np.full(DRAWS, np.nan)}
        means = design.means(np.array([answered, wrong]), np.array([np.ones(len(wrong)), answered]))
        share, error = (self.rng.permutation(own.quantiles) for own in of_shares(means))
        return {"answered": share, "error": error}


def pick(judged: list[Draws], goal: Goal, amount: float, prob: float) -> tuple[int | None, float]:
    """The cheapest chain that keeps to the goal, or the best within a budget; and its chance.

    One that passes where dearer ones fail, though they are believed to be better, passed by luck.
    """
    figure = {"within": "loss", "budget": "cost", "risk": "error"}[goal]
    chances = np.array([np.mean(own[figure] <= amount * (1 + 1e-9)) for own in judged])
    passes = chances >= prob
    if goal != "budget" and judged:
        passes = sliding_window_view(np.append(passes, [True] * _DEARER), _DEARER + 1).all(axis=1)
    if not (sure := np.flatnonzero(passes)).size:
        return None, 1.0
    at = int(sure[-1] if goal == "budget" else sure[0])
    return at, float(chances[at])
