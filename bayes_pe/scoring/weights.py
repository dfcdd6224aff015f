"""What each vote should count for, by its member and by its score, with and without each fold."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, logsumexp, softmax

from bayes_pe.answers.rule import Rule
from bayes_pe.models.weights.model import LOG_TOTAL_SD, WeightMode, WeightModel
from bayes_pe.policy.scores import FINITE, ScoreScale
from bayes_pe.scoring.folds import fold_weightings, kept_in
from bayes_pe.scoring.scorer import Scorer
from bayes_pe.votes.design import Design
from bayes_pe.votes.table import Votes
from bayes_pe.votes.weighted import WeightedBallots

#: The slopes that a score may have, and their prior. Half of it is on no effect, and most of the
#: rest on higher being better.
_SLOPES = np.array([-3, -2, -1, -0.5, 0, 0.25, 0.5, 1, 1.5, 2, 3, 4])
_SLOPE_PRIOR = np.array([1, 1, 1, 1, 18, 2, 2, 2, 2, 2, 2, 2])
_LOG_TOTALS = np.linspace(-1.5, 1.5, 7)
_QUANTILES = np.linspace(0, 1, 21)
#: Members' scores are ranked apart if chance would leave their mean ranks so unlike this seldom.
_UNLIKE = 1e-4
#: A member needs this many scores for quantiles of its own.
_FEWEST = 20
#: The times that the folds are dealt for `cross_fit`.
_DEALINGS = 2


@dataclass(frozen=True, eq=False)
class Scores:
    """The votes' scores as ranks, and how far the labels show that they should count.

    Attributes
    ----------
    scale : ScoreScale
        With the slope from all the examples.
    ranks, cast : ndarray, (example, vote)
    slopes : ndarray, (weighting,)
    """

    scale: ScoreScale
    ranks: NDArray[np.float64]
    cast: NDArray[np.bool_]
    slopes: NDArray[np.float64]

    @classmethod
    def of(cls, votes: Votes, scale: ScoreScale, slopes: NDArray[Any]) -> "Scores":
        assert votes.scores is not None
        assert votes.answers is not None
        return cls(scale, scale.ranks(votes.scores, _voters(votes)), votes.answers >= 0, slopes)

    def applied(self, ballots: WeightedBallots, slope: float | None = None) -> WeightedBallots:
        """By default, at the slope that is deployed."""
        scale = self.scale if slope is None else replace(self.scale, slope=slope)
        return ballots.scaled(scale.factors(self.ranks, self.cast)) if scale.slope else ballots


def has_scores(votes: Votes) -> bool:
    if votes.scores is None or votes.answers is None:
        return False
    return not np.isnan(votes.scores[votes.answers >= 0]).all()


def member_weights(
    ballots: WeightedBallots, matters: NDArray[Any], clusters: Any, used: NDArray[np.bool_]
) -> tuple[WeightModel, NDArray[np.float64]]:
    """The model on each weighting's `used` examples, and its modes. `matters` is by example."""
    mode = WeightMode.find(ballots, _as_counts(matters), clusters)
    model = WeightModel(ballots, mode.model.counts * used)
    return model, mode.climb(model)


def learn_scores(
    votes: Votes, ballots: WeightedBallots, counts: NDArray[Any], weights: Any = None
) -> Scores:
    """Each weighting's slope is its posterior median, under the likelihood of the members' weights.

    `counts` is as in `WeightModel`, and `weights` are on its scale; by default they are equal.
    """
    scores, logs = Scores.of(votes, _scale(votes), np.zeros(0)), []
    for slope in _SLOPES:
        model = WeightModel(scores.applied(ballots, slope), counts[:1])
        usual = np.full(ballots.n_members, np.exp(model.centre[1]) / ballots.n_members)
        tried = np.exp(_LOG_TOTALS)[:, None] * (usual if weights is None else weights)
        by_total = counts @ model.log_chances(tried).T - 0.5 * (_LOG_TOTALS / LOG_TOTAL_SD) ** 2
        logs.append(logsumexp(by_total, axis=1))
    chances = softmax(np.transpose(logs) + np.log(_SLOPE_PRIOR), axis=1)
    slopes = _SLOPES[np.argmax(chances.cumsum(axis=1) >= 0.5, axis=1)]
    # If no slope is deployed, none is to be scored.
    slopes *= slopes[0] != 0
    return replace(scores, scale=replace(scores.scale, slope=float(slopes[0]) + 0.0), slopes=slopes)


def learn_vote(
    votes: Votes,
    ballots: WeightedBallots,
    matters: NDArray[Any],
    used: NDArray[np.bool_],
    by_member: bool,
) -> tuple[WeightModel | None, NDArray[np.float64], Scores | None]:
    """As `member_weights`, if they are learned `by_member`; and what the scores add."""
    model, points, scores = None, np.zeros((0, 0)), None
    if by_member:
        model, points = member_weights(ballots, matters, votes.clusters, used)
    if has_scores(votes):
        if model is None:
            scores = learn_scores(votes, ballots, _independent(votes, matters) * used)
        else:
            scores = learn_scores(votes, ballots, model.counts, model.weights(points[:, :-1])[0])
        if by_member and scores.scale.slope:
            model, points = member_weights(scores.applied(ballots), matters, votes.clusters, used)
    return model, points, scores


class CrossFit(NamedTuple):
    """A vote that was learned for accuracy. `weights` are (weighting, member), or None if equal."""

    fold: NDArray[np.intp]
    weights: NDArray[np.float64] | None
    scale: ScoreScale | None


def cross_fit(votes: Votes, scorer: Scorer, rule: Rule, by_member: bool, seed: int) -> CrossFit:
    """`learn_vote`, for a decision that builds on the vote."""
    matters, fold = fold_weightings(votes, scorer, scorer.weights, seed, "Learning the vote")
    fold = fold[:_DEALINGS]
    if not (by_member or has_scores(votes)):
        return CrossFit(fold, None, None)
    ballots = WeightedBallots(votes, rule, scorer.metric)
    model, points, scores = learn_vote(votes, ballots, matters[0], kept_in(fold), by_member)
    weights = None if model is None else model.weights(points[:, :-1])
    return CrossFit(fold, weights, None if scores is None else scores.scale)


def _as_counts(matters: NDArray[Any]) -> NDArray[np.float64]:
    """Unequal examples are worth Kish's number of equal ones."""
    return np.asarray(matters * matters.sum() / (matters**2).sum())


def _independent(votes: Votes, matters: NDArray[Any]) -> NDArray[np.float64]:
    """`_as_counts`, less what clusters take from the share of right votes."""
    design = Design.of_examples(matters, votes.clusters)
    return np.asarray(matters / matters.sum() * design.means(votes.right().mean(1)[None]).effective)


def _voters(votes: Votes) -> NDArray[np.intp]:
    return np.arange(votes.n_members) if votes.voters is None else votes.voters


def _scale(votes: Votes) -> ScoreScale:
    """One for all, unless Kruskal and Wallis's test shows that named members' scores differ."""
    assert votes.scores is not None
    assert votes.answers is not None
    known = (votes.answers >= 0) & ~np.isnan(votes.scores)
    scores = votes.scores[known].clip(-FINITE, FINITE)
    member = np.broadcast_to(_voters(votes), known.shape)[known]
    numbers, parts = np.bincount(member, minlength=votes.n_members), [scores]
    ranks = pd.Series(scores).rank().to_numpy() - (len(scores) + 1) / 2
    if votes.members is not None and np.all((numbers >= _FEWEST) | (numbers == 0)) and ranks.any():
        scored = numbers > 0
        spread = np.sum(np.bincount(member, ranks, len(numbers))[scored] ** 2 / numbers[scored])
        if chdtrc(max(scored.sum() - 1, 1), spread / ranks.var()) < _UNLIKE:
            parts = [scores[member == at] if own else scores for at, own in enumerate(scored)]
    quantiles = (np.quantile(own, _QUANTILES, method="nearest") for own in parts)
    return ScoreScale(tuple(tuple(own.tolist()) for own in quantiles))
