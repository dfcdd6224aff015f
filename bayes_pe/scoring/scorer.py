"""From each example's credit to a score on new examples, with its uncertainty."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_pe.metrics.metric import Metric
from bayes_pe.scoring.copula import Copula
from bayes_pe.scoring.estimate import DRAWS, Estimate, of_shares, with_prior
from bayes_pe.votes.design import Design
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

#: Parts of the examples whose moves are held at a time.
_PARTS = 64
#: The most times that the folds are dealt.
MOST_REPEATS = 5


@dataclass(frozen=True, eq=False)
class Credit:
    """What a subset earned on each example.

    Attributes
    ----------
    seen : ndarray, (example,)
        The subset's own credit, which is optimistic if these examples chose it.
    unseen : ndarray, (repeat, example), or None
        The credit of the subsets that were chosen in the same way without that example. None when
        the examples chose nothing.
    """

    seen: NDArray[np.float64]
    unseen: NDArray[np.float64] | None = None

    @cached_property
    def fair(self) -> NDArray[np.float64]:
        """Each example's credit, free of selection."""
        return self.seen if self.unseen is None else self.unseen.mean(axis=0)


class Scorer:
    """A metric as a weighted mean of the examples' losses, which lie between 0 and 1.

    Examples fall into strata whose weight the metric fixes: one per class for recall and balanced
    accuracy, and otherwise a single one. Each stratum's prior is worth one example. For plain
    accuracy this gives Jeffreys's interval.

    An example of a `Tally` is a pattern, which stands for all those that have it.

    Attributes
    ----------
    share, price : ndarray, (example,)
        Its share of the metric's mean, and what an error on it costs as a share of the dearest.
    weights : ndarray, (example,)
        Their product: how much of the metric rides on its credit.
    bottom, effective_share : float
        The lowest score, and the share of the examples that the prior's one is set against.
    is_linear : bool
        Whether an example's credit is its outcome.
    needs_answers : bool
        Whether an outcome should say which class is elected; see `ConfusionScorer`.
    """

    bottom = 0.0
    effective_share = 1.0
    is_linear = True
    needs_answers = False

    def __init__(
        self, votes: Votes | Tally, metric: Metric, seed: int = 0, draws: int = DRAWS
    ) -> None:
        self.metric = metric
        self.design, self.truth, self.n_examples = _rows(votes)
        given = self.design.weights / self.design.weights.sum()
        self.class_shares = np.bincount(self.truth, given, max(len(votes.classes), 1))
        class_weights = metric.weights(votes.classes, self.class_shares)
        present = self.class_shares > 0
        per_share = class_weights / np.where(present, self.class_shares, 1)

        if metric.is_stratified:
            stratum, stratum_weights = self.truth, class_weights
            self.top, prices = 1.0, np.ones(len(present))
        else:
            stratum, stratum_weights = 0 * self.truth, np.ones(1)
            self.top = float(per_share.max())
            prices = per_share / self.top if self.top else np.ones(len(present))
        self.price, self.prices = prices[self.truth], prices[present]
        totals = np.bincount(stratum, given, len(stratum_weights))
        self.share = given * (stratum_weights / np.where(totals > 0, totals, 1))[stratum]
        self.weights = self.share * self.price

        counted = stratum_weights > 0
        self._stratum_weights = stratum_weights[counted]
        self._strata = _domains(stratum, len(counted))[counted]
        self.n_units = int(self.design.n_units(1.0 * (self.share > 0)))
        units = self.design.moves(given).size
        self.copula = Copula((1 + 2 * MOST_REPEATS) * units, draws, seed)
        self._alone = None
        if isinstance(votes, Votes) and votes.unlabelled is not None:
            self._alone = Scorer(votes.take(slice(None)), metric)

    @property
    def clustered(self) -> bool:
        return self.design.clusters is not None

    @property
    def unit(self) -> NDArray[np.intp]:
        """Each example's cluster, or its own position. Units are independent."""
        return self.design.unit

    def credit(self, outcomes: NDArray[Any]) -> NDArray[np.float64]:
        """Each example's credit, from what the votes came to there: (subset, example)."""
        return outcomes

    def credit_of_values(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """The same from `SoftBallots.values`, which can be averaged over subsets."""
        return self.credit(values)

    def search_weights(self, outcome: NDArray[Any]) -> NDArray[np.float64]:
        """How much each example's outcome counts, for votes near those with this `outcome`."""
        return np.asarray(self.weights)

    def score(self, credit: NDArray[Any]) -> float:
        """The metric of each example's credit."""
        return self.bottom + (self.top - self.bottom) * self._from_loss(self.weights @ (1 - credit))

    def as_cast(self, credit: NDArray[Any]) -> float:
        """`score` on the labelled examples alone, which the unlabelled ones do not move."""
        weights = self._alone.weights if self._alone else self.weights
        return self.bottom + (self.top - self.bottom) * self._from_loss(weights @ (1 - credit))

    def estimate(self, credit: Credit) -> Estimate:
        """The metric on new examples."""
        return self._posterior(credit)[0]

    def forecast(self, credit: Credit, name: str) -> tuple[Estimate, NDArray[np.float64]]:
        """The metric on new examples, and its draws.

        All credits' draws are joint: a Gaussian copula, made from one noise for each unit. The
        prior's one example is the credit's own, by `name`, so that two subsets that have never
        disagreed are not certain to be alike.
        """
        estimate, moves, of_prior = self._posterior(credit)
        loss = self.copula.shared(moves.ravel()) + np.sqrt(of_prior) * self.copula.own(name)
        return estimate, estimate.ranked_as(-self.metric.sign * loss)

    def by_part(self, credit: NDArray[Any], part: NDArray[Any], name: str) -> NDArray[np.float64]:
        """Draws of the mean credit in each part of the examples, as (draw, part).

        Each is what `forecast` would give for that part alone, and they are joint with its draws.
        """
        domains, design = _domains(part, part.max() + 1), self.design
        means = design.means(credit, domains)
        totals = domains @ design.weights
        residuals = domains * ((means.mean[part] - credit) / totals[part])
        moves = sparse.csr_array(design.by_unit(residuals))
        starts = range(0, len(totals), _PARTS)
        losses = np.hstack(
            [self.copula.shared(moves[at : at + _PARTS].toarray().T) for at in starts]
        )
        of_prior = with_prior(means.mean, means.effective, 0.5, 0.25)[2]
        losses += np.sqrt(of_prior) * np.transpose(
            [self.copula.own(f"{name} {at}") for at in range(len(totals))]
        )
        estimates = zip(of_shares(means), losses.T, strict=True)
        return np.column_stack([estimate.ranked_as(-loss) for estimate, loss in estimates])

    def covariance(self, credits: NDArray[Any]) -> NDArray[np.float64]:
        """Of the mean credits of some votes that the examples did not choose: (vote, example)."""
        scale = self._stratum_weights * np.sqrt(self.design.correction(self._strata))
        moves = self.design.moves(self._residuals(self.price * credits, scale))
        of_prior = (self.prices**2).mean() / (2 * self.effective(credits[0])) ** 2
        return np.asarray(moves @ moves.T + of_prior * np.eye(len(credits)))

    def effective(self, credit: NDArray[Any]) -> float:
        """How many equal and independent examples the score of a credit rests on."""
        examples = self.design.means(self.price * credit, self._strata).effective
        return float(self.effective_share / (self._stratum_weights**2 @ (1 / examples)))

    def share_of_range(self, difference: float) -> float:
        """A difference of two scores, in the unit of an `Estimate`'s moments."""
        return difference / (self.top - self.bottom) if self.top else 0.0

    def chance_ahead(self, draws: NDArray[Any], other: NDArray[Any], slack: float = 0.0) -> float:
        """The share of draws that score better than `other` less `slack`; a tie counts half."""
        return float(np.mean(np.sign(self.metric.sign * (draws - other) + slack) + 1) / 2)

    def _from_loss(self, loss: Any) -> float:
        return float(np.clip(loss if self.metric.sign < 0 else 1 - loss, 0, 1))

    def _posterior(self, credit: Credit) -> tuple[Estimate, NDArray[np.float64], float]:
        """Also how far each unit moves the loss, as (source, unit), and the prior's variance."""
        strata, weights = self._strata, self._stratum_weights
        loss = self.price * (1 - credit.fair)
        means = self.design.means(loss, strata)
        # A class with few examples borrows its prior from the other classes.
        errors = (means.mean.sum() - means.mean + 1) / (len(weights) + 1)
        prior, square = errors * self.prices.mean(), errors * (self.prices**2).mean()
        examples = means.effective * self.effective_share
        centres, kept, added = with_prior(means.mean, examples, prior, square - prior**2)

        sources = [loss]
        if (unseen := credit.unseen) is not None:
            # Folds train on one another's examples, so an unstable search makes them err together.
            sources += [*self.price * (unseen - credit.fair) / np.sqrt(len(unseen) - 1)]
            # The chosen subset is one outcome of the search, and not its mean. A difference of two
            # outcomes has twice the variance of one.
            sources += [*self.price * (unseen - credit.seen) / np.sqrt(2 * len(unseen))]
        scale = weights * np.sqrt(kept * self.design.correction(strata))
        residuals = self._residuals(np.array(sources), scale)
        moves = self.design.moves(residuals)
        sampling = float(weights**2 @ (kept * means.variance))
        if self.design.calibration is not None:
            # What is known of all the examples ties the classes' means together.
            sampling = float(moves[0] @ moves[0])
        if self.clustered and len(weights) > 1:
            # A cluster that spans classes moves their means together.
            by_class = self.design.by_unit(strata * residuals[0])
            sampling *= max(moves[0] @ moves[0] / ((by_class * by_class).sum() + 1e-300), 1)
        of_prior = float(weights**2 @ added)
        variance = sampling + float(np.vdot(moves[1:], moves[1:])) + of_prior
        freedom = max(self.n_units - 1, 1) if self.clustered else np.inf
        centre, mean = self._from_loss(weights @ centres), self.score(credit.fair)
        return Estimate(mean, centre, variance, self.top, freedom, self.bottom), moves, of_prior

    def _residuals(self, values: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.float64]:
        """How far a unit of weight on each row moves the strata's means, summed with `weights`."""
        strata, given = self._strata, self.design.weights
        totals = strata @ given
        means = (values * given) @ strata.T / totals
        return np.asarray((values - means @ strata) * ((weights / totals) @ strata))


def _rows(votes: Votes | Tally) -> tuple[Design, NDArray[np.intp], int]:
    """The design, each row's true class, and how many examples the rows stand for."""
    if isinstance(votes, Votes):
        truth = votes.truth if votes.classes else np.zeros(len(votes))
        return votes.design, np.asarray(truth, np.intp), len(votes)
    group = votes.group[votes.patterns.cell]
    truth = votes.class_of_groups()[group] if votes.split_by[1] else 0 * group
    return votes.design, np.asarray(truth, np.intp), votes.n_examples


def _domains(part: NDArray[Any], parts: int) -> Any:
    """(part, row), with 1 where the row is in the part. One part alone is quicker dense."""
    if parts == 1:
        return np.ones((1, len(part)))
    rows = np.arange(len(part))
    return sparse.csr_array((np.ones(len(part)), (part, rows)), (parts, len(part)))
