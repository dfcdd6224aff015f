"""The answers that members would give, one after another, on each type of example.

Whatever a stopping rule does is a mean over types, so each posterior draw only weighs them. Where
they are `settled`, for stability, each one's likeliest answer is its truth.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSTAINED, blocks
from bayes_pe.errors import InputError
from bayes_pe.forecast.corrections import MemberNoise, Untempering
from bayes_pe.forecast.posterior import CountPosterior
from bayes_pe.forecast.predictors.predictor import Predictor
from bayes_pe.models.flexible.mixture import Mixture
from bayes_pe.models.flexible.model import MixturePredictive
from bayes_pe.models.likeliest import likeliest, stands_for
from bayes_pe.votes.standings import STRAY, TRUTH, right_codes
from bayes_pe.votes.subsample import log_choose
from bayes_pe.votes.tally import Tally

#: Types that stand for a mix with rivals or abstentions, and the fewest for one group.
TYPES, LEAST_TYPES = 4096, 128
#: A wrong answer that this many others are likelier than is taken never to come twice.
RIVALS = 62


@dataclass(frozen=True, eq=False)
class Types:
    """Types of example, in order of group.

    Attributes
    ----------
    weights : ndarray, (draw, type)
        They sum to 1 in each group.
    disagreement : ndarray, (type,)
        The chance that two votes are not the same answer.
    """

    predictor: Predictor
    group: NDArray[np.intp]
    weights: NDArray[np.float64]
    disagreement: NDArray[np.float64]

    def means(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """(draw, group, column), from (type, column)."""
        ends = np.searchsorted(self.group, np.arange(1, self.group[-1] + 1))
        parts = zip(np.split(self.weights, ends, axis=1), np.split(values, ends), strict=True)
        return np.stack([weights @ own for weights, own in parts], axis=1)

    def forecast(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """`means` of values between 0 and 1, after the steps that a forecast of accuracy takes."""
        modelled = self.means(values)
        draws = self._untempered(modelled)
        if not self.predictor.member_uncertainty or self.predictor.posterior.model.draws_members:
            return draws
        return self._member_noise(modelled, draws)

    @cached_property
    def _untempered(self) -> Untempering:
        return Untempering(_posterior(self.predictor))

    @cached_property
    def _member_noise(self) -> MemberNoise:
        return MemberNoise(_posterior(self.predictor))


class CountTypes(Types):
    """Two answers, under any model: a type is the number of right votes in the full vote.

    Votes are exchangeable, so given that number every order of them is as likely.
    """

    @classmethod
    def of(cls, predictor: Predictor, size: int, settled: bool) -> Self:
        group, k = np.divmod(np.arange(predictor.tally.n_groups * (size + 1)), size + 1)
        fresh: Any = _posterior(predictor).fresh
        if settled:
            fresh = fresh.mixture.folded()
        weights = np.exp(fresh.log_prob(group, size, k))
        return cls.weighed(predictor, size, weights)

    @classmethod
    def weighed(cls, predictor: Predictor, size: int, weights: NDArray[Any]) -> Self:
        group, k = np.divmod(np.arange(weights.shape[1]), size + 1)
        return cls(predictor, group, weights, 2 * k * (size - k) / max(size * (size - 1), 1))


@dataclass(frozen=True, eq=False)
class AnswerTypes(Types):
    """A sample of the plurality model's types, which leans to those whose vote is close.

    Attributes
    ----------
    answers, chances : ndarray, (5, type)
        For failures, the right answer, its leading rival, the runners-up and the tail: how many
        such answers there are, and the chance that a vote goes to a given one.
    divided : ndarray, (type, right answer), or None
        Where several answers are right, the share of the right votes that each gets.
    """

    answers: NDArray[np.int64]
    chances: NDArray[np.float64]
    divided: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, predictor: Predictor, settled: bool) -> Self:
        posterior = _posterior(predictor)
        fresh = posterior.fresh
        if not isinstance(fresh, MixturePredictive) or not fresh.model.scores_plurality:
            raise InputError.of(
                "model",
                f"{posterior.model.name!r} does not say which answer comes next when there "
                "are more than two, or some fail. Fit with model='auto' to stop early.",
            )
        mixture = fresh.mixture
        answers, chances = _all_types(mixture, settled)
        second, first = np.sort(chances[1:4], axis=0)[1:]
        close = closeness(first, second)
        rng, picks, weights = posterior.rng("types"), [], []
        splitting, shapes = posterior.splitting, []
        for group, share in enumerate(predictor.shares.mean(axis=0)):
            averaged = mixture.averaged(group)
            times = stands_for(mixture.support.grid, mixture.support.rivals) if settled else 1.0
            wanted = (averaged * times).ravel() * close
            number = max(round(TYPES * share), LEAST_TYPES)
            steps = (np.arange(number) + rng.random(number)) / number * wanted.sum()
            picked = np.minimum(np.searchsorted(np.cumsum(wanted), steps), len(wanted) - 1)
            own = _weights_of(mixture, group, picked) / (averaged.ravel() * close)[picked] + 1e-300
            if splitting is not None:
                rates = chances[1, picked] / np.maximum(1 - chances[0, picked], 1e-12)
                shape, relative = splitting.draw_shapes(group, rates, rng)
                shapes.append(shape)
                own *= relative
            picks.append(picked)
            weights.append(own / own.sum(axis=1, keepdims=True))
        groups, kept = np.arange(len(picks)).repeat([len(p) for p in picks]), np.concatenate(picks)
        answers, chances = answers[:, kept], chances[:, kept]
        disagreement = 1 - np.sum(answers[1:] * chances[1:] ** 2, axis=0)
        divided = None
        if splitting is not None:
            divided = splitting.shapes.by_answer()[np.concatenate(shapes)]
            disagreement += chances[1] ** 2 * (1 - np.sum(divided**2, axis=1))
        return cls(predictor, groups, np.hstack(weights), disagreement, answers, chances, divided)

    def draw(self, size: int, rng: np.random.Generator) -> NDArray[np.int8]:
        """One sequence of each type, as (vote, type), in the codes that `standings` takes."""
        ends = np.cumsum(self.answers * self.chances, axis=0)[:-1].astype(np.float32)
        uniform = rng.random((size, len(self.group)), np.float32)
        each = np.maximum(self.chances[3:], 1e-12).astype(np.float32)
        runners = np.clip((uniform - ends[2]) / each[0] + 1, 0, self.answers[3].astype(np.float32))
        rank = runners + np.maximum(uniform - ends[3], 0) / each[1] + (uniform >= ends[3])
        rank = np.minimum(rank, RIVALS).astype(np.int8) * (uniform >= ends[2])
        codes = np.where(rank < RIVALS, rank + (STRAY + 1), np.int8(STRAY))
        codes[uniform < ends[1]] = TRUTH
        if self.divided is not None:
            starts = ends[0] + self.chances[1] * self.divided.cumsum(axis=1).T[:-1]
            for code, start in zip(right_codes(len(starts) + 1)[1:], starts, strict=True):
                codes[(uniform >= start) & (uniform < ends[1])] = code
        codes[uniform < ends[0]] = ABSTAINED
        return np.asarray(codes)


class Reordered(Types):
    """The members at hand, asked in a random order.

    The types are the pilot's own patterns of votes, so no model of votes is needed. They are
    weighed by the Bayesian bootstrap, and for what the pilot has not met, each group gets one more
    example: a vote between two answers, in which every number of right votes is as likely.

    No members are drawn, and nothing was tempered, so a forecast takes no further step.
    """

    def forecast(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return self.means(values)


class ReorderedCounts(Reordered, CountTypes):
    """Two answers: the right votes among some of an example's are hypergeometric."""

    @classmethod
    def of(cls, predictor: Predictor, size: int, settled: bool) -> Self:
        posterior, weights, k = predictor.posterior, [], np.arange(size + 1)
        rng = posterior.rng("reordered")
        for group in range(predictor.tally.n_groups):
            votes, effective = _patterns(predictor.tally, group, size, settled)
            n, right = votes.sum(axis=1)[:, None], votes[:, 1:2]
            ways = log_choose(right, k) + log_choose(n - right, size - k)
            chances = np.exp(ways - log_choose(n, size))
            own = rng.standard_gamma(effective, (posterior.n_draws, len(effective))) @ chances
            weights.append(own / own.sum(axis=1, keepdims=True))
        return cls.weighed(predictor, size, np.hstack(weights))


@dataclass(frozen=True, eq=False)
class ReorderedAnswers(Reordered):
    """A pattern stands several times if it is common or close, and so is tried in more orders.

    Attributes
    ----------
    votes : ndarray of int, (type, answer)
        The failed votes, those for each right answer, and those for each wrong one, largest first.
    """

    votes: NDArray[np.int64]

    @classmethod
    def of(cls, predictor: Predictor, size: int, settled: bool) -> Self:
        posterior, kept, weights = predictor.posterior, [], []
        rng = posterior.rng("reordered")
        for group, share in enumerate(predictor.shares.mean(axis=0)):
            votes, effective = _patterns(predictor.tally, group, size, settled)
            second, first = np.sort(votes[:, 1:] / votes.sum(axis=1)[:, None], axis=1).T[-2:]
            due = effective * closeness(first, second)
            due *= max(TYPES * share, LEAST_TYPES) / due.sum()
            copies = (due + rng.random(len(due))).astype(int)
            mass = (effective / np.where(due < 1, due, copies)).repeat(copies)
            # A pattern that was kept by lot stands for others too, which adds to the variance.
            shape = 1 / (1 / mass + np.maximum(1 - due, 0).repeat(copies))
            own = rng.gamma(shape, mass / shape, (posterior.n_draws, len(mass)))
            kept.append(votes.repeat(copies, axis=0))
            weights.append(own / own.sum(axis=1, keepdims=True))
        groups, votes = np.arange(len(kept)).repeat([len(own) for own in kept]), np.vstack(kept)
        n, cast = votes.sum(axis=1), votes[:, 1:]
        disagreement = 1 - np.sum(cast * (cast - 1), axis=1) / np.maximum(n * (n - 1), 1)
        return cls(predictor, groups, np.hstack(weights), disagreement, votes)

    def draw(self, size: int, rng: np.random.Generator) -> NDArray[np.int8]:
        """As `AnswerTypes.draw`: the start of a shuffle of each type's votes."""
        right = right_codes(self.predictor.tally.right_votes.shape[1])
        rank = np.arange(self.votes.shape[1] - 1 - len(right))
        wrong = np.where(rank < RIVALS, rank + STRAY + 1, STRAY)
        codes = np.array([ABSTAINED, *right, *wrong], np.int8)
        urns, n = np.tile(codes, len(self.votes)).repeat(self.votes.ravel()), self.votes.sum(axis=1)
        start, drawn = np.cumsum(n) - n, np.empty((size, len(n)), np.int8)
        for asked in range(size):
            picked = start + rng.integers(asked, n)
            drawn[asked], urns[picked] = urns[picked], urns[start + asked]
        return drawn


def _patterns(
    tally: Tally, group: int, size: int, settled: bool
) -> tuple[NDArray[Any], NDArray[Any]]:
    """A group's patterns and the prior's, as `ReorderedAnswers.votes`; their effective sizes."""
    patterns, right = tally.patterns, np.arange(size + 1)
    own = tally.group[patterns.cell] == group
    hits, wrong = tally.right_votes, np.pad(patterns.wrong, [(0, 0), (0, not patterns.wrong.size)])
    if settled:
        hits, wrong = np.hsplit(tally.ranked, [1])
    seen = np.column_stack([patterns.abstained, hits, wrong])[own]
    prior = np.zeros((size + 1, seen.shape[1]), int)
    prior[:, 1], prior[:, 1 + hits.shape[1]] = right, size - right
    effective = tally.effective_patterns[own]
    return np.vstack([seen, prior]), np.append(effective, np.full(size + 1, 1 / (size + 1)))


def closeness(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.float64]:
    """How much a type is worth sampling, by the shares of its two leading answers.

    Few of the types hold nearly all the votes that an early stop can change.
    """
    return np.asarray(0.04 + (1 + 9 * (first - second) ** 2 / (first + second + 1e-12)) ** -2)


def _posterior(predictor: Predictor) -> CountPosterior:
    """Sequences are of hard votes."""
    assert isinstance(predictor.posterior, CountPosterior)
    return predictor.posterior


def _all_types(mixture: Mixture, settled: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    """`answers` and `chances` of every type, in the order of `Mixture.averaged`."""
    support, lone = mixture.support, np.array([[1], [0], [0]])
    answers, shares = (lone, lone) if (r := support.rivals) is None else (r.answers, r.shares)
    shape = len(support.grid.rates), len(support.abstaining), shares.shape[1]
    node, level, rivals = np.indices(shape).reshape(3, -1)
    rate, failing = support.grid.rates[node], support.abstaining[level]
    if settled:
        rates, shapes = likeliest(support.grid, support.rivals)
        rate, rivals = rates[node, rivals], shapes[node, rivals]
    wrong = (1 - failing) * (1 - rate) * (shares * (answers > 0))[:, rivals]
    return (
        np.vstack([np.ones((2, len(node)), int), answers[:, rivals]]),
        np.vstack([failing, (1 - failing) * rate, wrong]),
    )


def _weights_of(mixture: Mixture, group: int, types: NDArray[Any]) -> NDArray[np.float64]:
    """Each draw's weight of some types, as (draw, type)."""
    ordinals = list(mixture.ordinals(group).values())
    shape = len(mixture.support.hats), *(ordinal.shape[1] for ordinal in ordinals)
    node, *levels = np.unravel_index(types, shape)
    total, hats = np.zeros((len(types), mixture.hit_rates.shape[2])), mixture.support.hats[node]
    # A few types at a time stay in the processor's cache.
    for part in blocks(len(types), total.shape[1], 50_000):
        for knot in np.flatnonzero(hats[part].any(axis=0)):
            a, b, c = (w[knot, level[part]] for w, level in zip(ordinals, levels, strict=True))
            total[part] += hats[part, knot, None] * a * b * c
        total[part] *= mixture.hit_rates[group, node[part]]
    return total.T
