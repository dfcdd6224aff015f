"""What a rule does on each type of example: exact for two answers, and otherwise simulated."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.decisions.stop.induction import Step
from bayes_pe.decisions.stop.plan import StopPlan
from bayes_pe.forecast.predictors.sequences import AnswerTypes, CountTypes, ReorderedAnswers, Types
from bayes_pe.votes.standings import standings

#: Rules are scored on this many sequences for each example of the pilot, which keeps their noise
#: well under the posterior's; on at most this many votes; and on 8 to 48 sequences of each type.
_SEQUENCES, _VOTES, _REPEATS = 200, 16_000_000, (8, 48)


class Evaluator(ABC):
    """Rules come as tables, (rule, vote, column), and results go by type.

    Attributes
    ----------
    at_once : int
        How many rules of a family are worth following together, in a search among them.
    enough : int
        The moves that it takes to plan a column of the table.
    """

    at_once: int
    enough: int

    def __init__(self, plan: StopPlan, types: Types) -> None:
        self.plan, self.types = plan, types

    @abstractmethod
    def steps(self, mass: NDArray[Any], gain: NDArray[Any], cost: NDArray[Any]) -> list[Step]:
        """For planning, given each type's chance, its weight in the score and in the cost."""

    @abstractmethod
    def follow(self, tables: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The credit lost against the full vote, and the votes used; each is (type, rule)."""

    @abstractmethod
    def follow_beta(self, confidences: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """`follow` for beta rules, which also stop once the vote is decided."""

    @abstractmethod
    def used(self, table: NDArray[Any], mass: NDArray[Any]) -> NDArray[np.float64]:
        """The chance that a rule stops after 1, 2, … votes."""


class Exact(Evaluator):
    """Two answers. Groups count alike, unless the table has a column for each true class."""

    at_once, enough = 12, 0

    def __init__(self, plan: StopPlan, types: CountTypes) -> None:
        super().__init__(plan, types)
        cut, tally = plan.layout.cut, types.predictor.tally
        self._cuts = np.array([[0.5]] if cut is None else [[1 - cut], [cut]])
        truth = 0 * types.group if cut is None else tally.class_of_groups()[types.group]
        self._cell = truth * (plan.size + 1) + np.arange(len(truth)) % (plan.size + 1)

    def steps(self, mass: NDArray[Any], gain: NDArray[Any], cost: NDArray[Any]) -> list[Step]:
        steps, later = [], np.array([self._pooled(amount) for amount in (mass, gain, cost)])
        for asked in range(self.plan.size - 1, 0, -1):
            ways = _last_vote(later)
            before, after = (self._state(n) for n in (asked, asked + 1))
            credit = self._credit(asked + 1)
            ways[1] *= np.array([credit[:, :-1], credit[:, 1:]]) - self._credit(asked)
            moves = np.ravel([before, before]), np.ravel([after[:, :-1], after[:, 1:]])
            steps.append(Step.of(self.plan, asked, *moves, list(ways.reshape(3, -1))))
            later = _last_vote(later).sum(axis=1)
        return steps[::-1]

    def follow(self, tables: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return self._sum(self._stops(self._by_table(tables)))

    def follow_beta(self, confidences: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        plan, decided = self.plan, self._by_table(self.plan.decided[None])
        leads = np.array([plan.beta_leads(confidence) for confidence in confidences])

        def reached(asked: int) -> Any:
            k = np.arange(asked + 1)
            sure = abs(2 * k - asked) >= leads[:, None, np.minimum(k, asked - k)]
            return sure & plan.looks[asked - 1] | decided(asked)

        return self._sum(self._stops(reached))

    def used(self, table: NDArray[Any], mass: NDArray[Any]) -> NDArray[np.float64]:
        chances, used = self._pooled(mass)[None], []
        for stopped in reversed(list(self._stops(self._by_table(table[None])))):
            used.append(np.sum(stopped * chances))
            chances = _last_vote(chances).sum(axis=1)
        return np.array(used[::-1])

    def _stops(self, reached: Callable[[int], Any]) -> Iterator[NDArray[Any]]:
        """For n = 1, 2, …: the share of the orders of k right votes in n that stop just then."""
        going = np.ones((1, len(self._cuts), 1))
        for asked in range(1, self.plan.size + 1):
            going = _one_more(going)
            yield (stopped := going * reached(asked))
            going = going - stopped

    def _sum(self, stops: Iterator[NDArray[Any]]) -> tuple[NDArray[Any], NDArray[Any]]:
        credit = votes = np.zeros((1, 1, 1))
        for asked, stopped in enumerate(stops, 1):
            credit = _one_more(credit) + stopped * self._credit(asked)
            votes = _one_more(votes) + stopped * asked
        lost = self._credit(self.plan.size) - credit
        return lost.reshape(len(lost), -1).T[self._cell], votes.reshape(len(lost), -1).T[self._cell]

    def _by_table(self, tables: NDArray[Any]) -> Callable[[int], Any]:
        def reached(asked: int) -> Any:
            column, level = self.plan.unpack(self._state(asked))
            return level >= tables[:, asked - 1, column]

        return reached

    def _state(self, asked: int) -> NDArray[np.intp]:
        """By (true class, right votes)."""
        right, layout = np.arange(asked + 1), self.plan.layout
        both = np.array([right, asked - right])
        first = both if layout.cut is not None else both.max(axis=0, keepdims=True)
        return np.asarray(self.plan.state(asked, first, asked - first))

    def _credit(self, asked: int) -> NDArray[np.float64]:
        right = np.arange(asked + 1)
        credit = self.plan.rule.credit(right, asked - right, 0, asked - right, 1, self._cuts)
        return np.broadcast_to(credit, (len(self._cuts), asked + 1))

    def _pooled(self, amount: NDArray[Any]) -> NDArray[np.float64]:
        shape = len(self._cuts), self.plan.size + 1
        return np.bincount(self._cell, amount, shape[0] * shape[1]).reshape(shape)


def _last_vote(chances: NDArray[Any]) -> NDArray[np.float64]:
    """From chances of k right votes in n + 1: of k in the first n, then a wrong or a right one."""
    share = np.linspace(0, 1, chances.shape[-1])
    return np.stack([(chances * (1 - share))[..., :-1], (chances * share)[..., 1:]], axis=1)


def _one_more(means: NDArray[Any]) -> NDArray[np.float64]:
    """From a mean given k right votes in n, the same mean given k right votes in n + 1."""
    share = np.linspace(0, 1, means.shape[-1] + 1)
    result = np.zeros((*means.shape[:-1], len(share)))
    result[..., :-1] = means * (1 - share[:-1])
    result[..., 1:] += means * share[1:]
    return result


class Simulated(Evaluator):
    """Rules are planned on some sequences and scored on others, so none gains from their noise."""

    types: AnswerTypes | ReorderedAnswers
    at_once, enough = 1, 40

    def steps(self, mass: NDArray[Any], gain: NDArray[Any], cost: NDArray[Any]) -> list[Step]:
        state, _, credit = self._simulate("planning", 0.4)
        mass, gain, cost = (np.resize(amount, state.shape[1]) for amount in (mass, gain, cost))
        return [
            Step.of(self.plan, n, state[n - 1], state[n], [mass, gain * change, cost])
            for n, change in enumerate(np.diff(credit, axis=0), 1)
        ]

    def follow(self, tables: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return self._means([self._stops(table) for table in tables])

    def follow_beta(self, confidences: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        leads = map(self.plan.beta_leads, confidences)
        return self._means([self._stops(self.plan.decided, lead) for lead in leads])

    def used(self, table: NDArray[Any], mass: NDArray[Any]) -> NDArray[np.float64]:
        stops = self._stops(table)
        used = np.bincount(stops, np.resize(mass, len(stops)), self.plan.size)
        return np.asarray(used / used.sum())

    def _stops(self, table: NDArray[Any], leads: Any = None) -> NDArray[np.intp]:
        """The row at which each sequence stops."""
        (state, second, _), levels = self._for_scoring, np.arange(self.plan.size + 1)
        going, stops = np.arange(state.shape[1]), np.zeros(state.shape[1], np.intp)
        for row in np.flatnonzero(self.plan.looks):
            now = state[row].take(going)
            reached = (levels >= table[row, :, None]).ravel().take(now)
            if leads is not None:
                reached |= self.plan.unpack(now)[1] >= leads.take(second[row].take(going))
            if reached.any():
                stops[going[reached]], going = row, going[~reached]
        return stops

    def _means(self, stops: list[NDArray[Any]]) -> tuple[NDArray[Any], NDArray[Any]]:
        credit, shape = self._for_scoring[2], (len(stops), -1, len(self.types.group))
        lost = [credit[-1] - credit[rows, np.arange(len(rows))] for rows in stops]
        return (
            np.reshape(lost, shape).mean(axis=1, dtype=float).T,
            np.reshape(stops, shape).mean(axis=1).T + 1,
        )

    @cached_property
    def _for_scoring(self) -> tuple[NDArray[Any], ...]:
        return self._simulate("scoring", 1)

    def _simulate(self, purpose: str, share: float) -> tuple[NDArray[Any], ...]:
        """The state, the runner-up's votes and the credit, each as (vote, repeat × type)."""
        plan, types, rng = self.plan, self.types, self.types.predictor.posterior.rng(purpose)
        wanted = min(_SEQUENCES * types.predictor.tally.n_examples, _VOTES / plan.size)
        repeats = int(np.clip(share * min(wanted / len(types.group), _REPEATS[1]), *_REPEATS))
        codes = np.hstack([types.draw(plan.size, rng) for _ in range(repeats)])
        state, second = np.empty((2, *codes.shape), np.int16)
        credit = np.empty(codes.shape, np.float32)
        # Blocks this small keep their counts in the processor's cache.
        for start in range(0, codes.shape[1], 1 << 14):
            part = slice(start, start + (1 << 14))
            for row, now in enumerate(standings(codes[:, part], plan.rule)):
                state[row, part] = plan.state(row + 1, now.first, now.second)
                second[row, part], credit[row, part] = now.second, now.credit
        return state, second, credit
