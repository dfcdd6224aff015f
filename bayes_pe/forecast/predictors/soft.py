"""The scores of a soft vote, and their check. Each example is a pattern of its own."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, softmax, stdtr

from bayes_pe.answers.codes import ABSENT
from bayes_pe.answers.rule import AnyRight, Rule
from bayes_pe.compat import one_thread
from bayes_pe.forecast.checks.exact import ALARM, ExactCheck
from bayes_pe.forecast.posterior import Posterior, SoftPosterior
from bayes_pe.forecast.predictors.predictor import Predictor
from bayes_pe.metrics.metric import Metric
from bayes_pe.metrics.probability import LEAST
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.models.soft.curves import ZERO_LOSS
from bayes_pe.models.soft.means import Examples, Link
from bayes_pe.models.soft.model import SoftModel
from bayes_pe.notes import Note
from bayes_pe.votes.mistakes import Mistakes
from bayes_pe.votes.soft import SoftBallots, least_probability
from bayes_pe.votes.subsample import any_right
from bayes_pe.votes.table import Votes

#: Draws of the prior's scales that the held-out check weighs.
_SCALES_TRIED = 400


class Soft(Predictor):
    """Each group's mean of the examples' values: their credit, or a score of the probabilities.

    Of the posterior, only its tally, seed and number of draws are used.
    """

    def __init__(self, posterior: Posterior, votes: Votes, metric: Metric) -> None:
        super().__init__(posterior)
        self.votes, self.metric, self.link = votes, metric, Link.of(metric)
        self.examples = Examples.of(votes, self.tally, metric)

    def scored(self, rule: Rule) -> Rule:
        return replace(rule, vote="soft", abstain="skip")

    def pattern_of(self, votes: Votes) -> NDArray[np.intp]:
        return np.arange(len(votes))

    def notes(self, sizes: NDArray[Any]) -> list[Note]:
        return []

    @property
    def pattern_groups(self) -> NDArray[Any]:
        return self.examples.group

    def mistakes(self, sizes: NDArray[Any], rule: Rule) -> Mistakes:
        return SoftBallots(self.votes, self.metric, self.scored(rule)).mistakes(sizes)

    def _values(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        return SoftBallots(self.votes, self.metric, rule).means(sizes)

    def _on_test_set(
        self, accuracy: NDArray[Any], sizes: NDArray[Any], test_size: int
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        if not self.metric.needs_probabilities:
            return super()._on_test_set(accuracy, sizes, test_size)
        values = self._values(np.minimum(sizes, self.observed_until), self.scored(Rule()))
        variance = self.examples.means(values**2) - self.examples.means(values) ** 2
        mean = self.examples.scores(values, self.link)[0]
        normal = self.posterior.rng("test set").standard_normal((len(accuracy), 1, 1))
        variance = variance.clip(0) / test_size * self.link.slope(mean) ** 2
        linked = self.link(np.maximum(accuracy, LEAST))
        return self.link.with_noise(linked, normal * np.sqrt(variance), variance), self.shares


class SoftFresh(Soft):
    """New members made the same way, from the soft model.

    Parameters
    ----------
    fitted : callable
        A rule -> the posterior of this metric's curve under it.
    one : bool
        Add the luck of a single ensemble.
    zeros : Predictor, optional
        For log loss, of whether each member gives the truth any probability. An example on which
        all give it none costs 36, and their share falls as pass@n rises, so it is forecast as that.
        One member's log loss is whole in the soft model.
    """

    def __init__(
        self,
        posterior: Posterior,
        votes: Votes,
        metric: Metric,
        fitted: Callable[[Rule], SoftPosterior],
        member_uncertainty: bool,
        one: bool,
        zeros: Predictor | None,
    ) -> None:
        super().__init__(posterior, votes, metric)
        self.fitted, self.member_uncertainty, self.varies = fitted, member_uncertainty, one
        self.observed_until, self._zeros = self.tally.usual_votes, zeros

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """The graph's, in the fit that was asked for if that is of this metric."""
        if self.tally.n_groups == 1:
            return np.ones((self.posterior.n_draws, 1))
        main = self.posterior.model
        rule = main.rule if isinstance(main, SoftModel) and main.metric == self.metric else Rule()
        return np.asarray(self.posterior_for(rule).draws["group_share"])

    def posterior_for(self, rule: Rule) -> SoftPosterior:
        return self.fitted(self.scored(rule))

    def of_patterns(self, sizes: NDArray[Any], rule: Rule) -> NDArray[np.float64]:
        """Student's predictive for each example's mean margin over its leading rival.

        Members fail on it as often as they did, and with no vote cast it is not right.
        """
        ballots = SoftBallots(self.votes, Accuracy(), rule)
        rival = 1 + ballots.table[1:].sum(axis=1).argmax(axis=0)
        truth_and_rival = np.array([np.zeros_like(rival), rival])[:, None]
        pair = np.take_along_axis(ballots.table, truth_and_rival, axis=0)
        margins, votes = ballots.lead(pair), np.maximum(ballots.cast.sum(axis=0), 1)
        mean, freedom = margins.sum(axis=0) / votes, np.maximum(votes - 1, 1)
        variance = np.sum((margins - mean) ** 2 * ballots.cast, axis=0) / freedom
        voting = ballots.cast.sum(axis=0) / np.maximum(ballots.asked.sum(axis=0), 1)
        spread = np.sqrt(variance * (1 / np.maximum(sizes[:, None] * voting, 1) + 1 / votes))
        any_cast = 1 - (1 - voting) ** sizes[:, None]
        return np.asarray(any_cast * stdtr(freedom, mean / (spread + 1e-12))).T

    def _accuracy(self, sizes: NDArray[Any], rule: Rule, members: bool) -> NDArray[np.float64]:
        posterior = self.posterior_for(rule)
        model = posterior.model
        with one_thread():
            scores = model.linked(posterior.draws, sizes)
            for at, size in enumerate(sizes):
                noise, variance = self._member_noise(rule, size) if members else (0.0, 0.0)
                scores[..., at] = self.link.with_noise(scores[..., at], noise, variance)
                if self._zeros is not None and size > 1:
                    slope = model.member_variance.on_zeros(size)
                    factor = np.exp(slope * noise - slope**2 * variance / 2)
                    share = np.minimum(self._share_of_zeros(size) * factor, 1)
                    scores[..., at] += self._beyond_curve * share
        return scores

    def _member_noise(self, rule: Rule, size: int) -> tuple[Any, Any]:
        """The members' noise on the link's scale, and its variance."""
        posterior = self.posterior_for(rule)
        model = posterior.model
        parts = [model.pilot_noise(posterior.draws, size)] if self.member_uncertainty else []
        if self.varies:
            parts.append(model.ensemble_noise(posterior.draws, size, posterior.rng(f"one {size}")))
        return sum(noise for noise, _ in parts), sum(variance for _, variance in parts)

    def _share_of_zeros(self, size: int) -> NDArray[np.float64]:
        """Of examples on which votes are cast and all give the truth 0, as (draw, 1).

        The marks are also all wrong where every vote fails, which costs little. The pilot shows
        exactly what part of the whole that is, and at its own size it is none.
        """
        assert self._zeros is not None
        sizes, (weights, some, cast, asked) = np.array([size]), self._with_zeros
        all_wrong, all_failed = (weights @ (1 - any_right(k, asked, sizes)) for k in (some, cast))
        missed = 1 - self._zeros.by_group(sizes, AnyRight(), False)[self._paired, :, 0]
        return np.asarray(missed * (1 - all_failed / (all_wrong + 1e-300)))

    @cached_property
    def _with_zeros(self) -> tuple[NDArray[Any], ...]:
        """Of the examples with a zero: their weights, right marks, votes cast and votes asked."""
        marks, answers = giving_truth_a_chance(self.votes).answers, self.votes.answers
        assert marks is not None
        assert answers is not None
        rows = (marks == 0).any(axis=1)
        counted = marks[rows] == 1, answers[rows] >= 0, answers[rows] != ABSENT
        return self.examples.design.weights[rows], *(own.sum(axis=1) for own in counted)

    @cached_property
    def _paired(self) -> NDArray[np.intp]:
        """The same examples raise both parts of a log loss, so draws are paired by rank."""
        assert self._zeros is not None
        posterior, two = self.posterior_for(Rule()), np.array([2])
        rest = posterior.model.linked(posterior.draws, two)[..., 0] @ self.examples.shares
        order = np.argsort(-self._zeros.by_group(two, AnyRight(), False).ravel())
        return np.asarray(order[rest.argsort().argsort()])

    def _moves(self, sizes: NDArray[Any], rule: Rule, weights: NDArray[Any]) -> NDArray[Any]:
        posterior, group = self.posterior_for(rule), self.examples.group
        model, curves = posterior.model, posterior.model.curves
        forecast = self.link.inverse(model.linked(posterior.draws, sizes)).mean(axis=0)
        slopes = self.link.slope(curves.means)[..., None] / self.link.slope(forecast)[:, None]
        responses = (model.responses(posterior.draws, sizes) * slopes)[group]
        moved = np.einsum("ek,eks->es", self.examples.residuals(curves.values), responses)
        moves = self._per_unit_weight(moved, weights)
        if self._zeros is not None:
            solved = self._zeros._moves(sizes, AnyRight(), weights)
            moves -= self._beyond_curve * solved[self._zero_patterns] * (sizes > 1)
        return moves

    @cached_property
    def _zero_patterns(self) -> NDArray[np.intp]:
        assert self._zeros is not None
        return self._zeros.pattern_of(giving_truth_a_chance(self.votes))

    @property
    def _beyond_curve(self) -> float:
        """What an example whose truth gets no probability costs, beyond what the curve holds."""
        return float(-np.log(least_probability(self.votes)) - ZERO_LOSS)

    def _check(self, rule: Rule) -> ExactCheck:
        """The nearer to failing of two tests."""
        tests = self._check_reported(rule), _check_held_out(self.posterior_for(rule))
        nearer = max(tests, key=lambda test: test.gap / test.limit)
        return replace(nearer, is_share=self.metric.is_share)

    def _check_reported(self, rule: Rule) -> ExactCheck:
        """What is reported, against the score that a user would work out, at each size fitted.

        Both come from the same examples, so they should differ by less than the exact score's
        noise. A log loss also rests on a few costly examples, whose noise only the forecast knows.
        """
        curves, examples = self.posterior_for(rule).model.curves, self.examples
        draws = examples.shares @ self.by_group(curves.sizes, rule, members=False)
        forecast, observed = draws.mean(axis=0), examples.shares @ curves.exact
        on_link = np.diagonal(curves.noise, axis1=1, axis2=2)
        variances = on_link / curves.link.slope(curves.means) ** 2
        variance = np.maximum(examples.shares**2 @ variances, draws.var(axis=0))
        gaps = np.abs(forecast - observed) / np.sqrt(variance + examples.effective.sum() ** -2)
        at = np.argmax(gaps)
        figures = forecast[at], observed[at], gaps[at], -ndtri(ALARM / 4 / len(gaps))
        return ExactCheck(None, int(curves.sizes[at]), *map(float, figures))


def _check_held_out(posterior: SoftPosterior) -> ExactCheck:
    """A model that was fitted to the exact scores is better tested on one that it has not seen.

    Each group's score with all the members is forecast from its scores with up to a third of them.
    The noise is the predictive's, in which the two share their examples.
    """
    tally, model, curves = posterior.tally, posterior.model, posterior.model.curves
    seen = max(int(np.sum(3 * curves.sizes <= curves.sizes[-1])), 1)
    scales = model.prior_scales(_SCALES_TRIED, posterior.rng("guard"))
    weights, predicted = softmax(model.evidence(scales, seen)[0]), []
    scores = curves.observed - model.expected
    for covariance in model.covariances(scales):
        joint = covariance + model.constants.level**2
        slopes = np.linalg.solve(joint[..., :seen, :seen], joint[..., :seen, -1:])[..., 0]
        variances = joint[..., -1, -1] - np.sum(slopes * joint[..., :seen, -1], axis=2)
        predicted.append([np.sum(slopes * scores[:, :seen], axis=2), variances])
    means, variances = np.concatenate(predicted, axis=1)
    mean = weights @ means
    noise = np.sqrt(np.maximum(weights @ (variances + (means - mean) ** 2), 0) + 1e-12)
    gaps = np.abs(scores[:, -1] - mean) / noise
    group = int(np.argmax(gaps))
    gap, forecast = gaps[group], curves.link.inverse(mean + model.expected[:, -1])[group]
    return ExactCheck(
        tally.group_names[group] if tally.n_groups > 1 else None,
        int(curves.sizes[-1]),
        float(forecast),
        float(curves.examples.means(curves.values)[group, -1]),
        float(gap),
        float(-ndtri(ALARM / 4 / tally.n_groups)),
    )


def giving_truth_a_chance(votes: Votes) -> Votes:
    """Marks that call a vote right if it gives the truth any probability.

    A failed vote cannot save an example from the zeros of other members, so beside one it is wrong.
    """
    assert votes.answers is not None
    some = votes.probabilities[np.arange(len(votes)), :, votes.truth] > least_probability(votes)
    no_zeros = np.all(some | (votes.answers < 0), axis=1, keepdims=True)
    marks = np.where(votes.answers == ABSENT, ABSENT, some | no_zeros)
    return replace(
        votes,
        kind="graded",
        answers=marks.astype(np.int8),
        truth=None,
        labels=(),
        groups=None,
        soft_votes=None,
    )
