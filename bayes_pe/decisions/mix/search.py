"""The best composition for a size or a budget, scored without the help that the search gave it."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.arguments import check_amount, check_whole
from bayes_pe.decisions.mix.forecast import Counts, MixForecast, MixPosterior
from bayes_pe.errors import InputError
from bayes_pe.forecast.checks.members import are_unlike, member_notes
from bayes_pe.forecast.families import common_matching
from bayes_pe.limits import MAX_SIZE
from bayes_pe.notes import Note
from bayes_pe.pickling import former_names
from bayes_pe.policy.from_pilot import counted_by, of_families
from bayes_pe.policy.procedure import Procedure
from bayes_pe.scoring import deal_folds, kept_in
from bayes_pe.seeds import stream
from bayes_pe.votes.costs import member_costs, shared_unit

#: The most ways to share out the members, and the finest share.
_MOST_SHARES, _MOST_STEPS = 160, 32
#: Draws × examples that the search compares compositions on.
_PARTICLES = 16_000
#: A cost that rounding puts just over the budget is within it.
_SLACK = 1 + 1e-12


@dataclass(frozen=True, eq=False)
class MixList:
    """Some compositions, and what their members cost.

    Attributes
    ----------
    costs : ndarray or None
        The cost of a member of each family, in `unit`.
    """

    posterior: MixPosterior
    forecasts: list[MixForecast]
    costs: NDArray[np.float64] | None
    unit: str

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.posterior.notes

    def table(self, ci_prob: float) -> pd.DataFrame:
        return self.posterior.table(self.forecasts, ci_prob, self.costs)


@dataclass(frozen=True, eq=False)
class MixChoice(MixList):
    """What a search found: the `best`, then any other that is one family alone within the limits.

    Attributes
    ----------
    uncorrected : float
        The best one's score on the examples that chose it.
    tried : int
        How many compositions were compared.
    """

    uncorrected: float
    budget: float | None
    size: int | None
    tried: int

    @property
    def best(self) -> MixForecast:
        """Cross-fitted: each example is scored by the composition that was chosen without it."""
        return self.forecasts[0]

    @property
    def runner_up(self) -> MixForecast | None:
        """The best of the families alone, other than the choice."""
        sign = self.posterior.target.metric.sign
        return max(self.forecasts[1:], key=lambda mix: sign * mix.estimate.mean, default=None)

    @property
    def procedure(self) -> Procedure:
        """Where a family's members are unlike, each example takes a random few of them."""
        posterior, examples = self.posterior, self.posterior.pilots.examples
        tallies = posterior.pilots.tallies
        unlike = any(
            are_unlike(tally, (*tally.notes, *member_notes(tally, None)))
            for tally in tallies.values()
        )
        like = Procedure(
            counted_by(examples.kind, posterior.target.rule),
            common_matching(list(tallies.values())),
            examples.classes,
            order="random" if unlike else "given",
            unlike=unlike,
            seed=posterior.seed,
        )
        return of_families(tallies, self.best.counts, self.costs, like)

    def table(self, ci_prob: float) -> pd.DataFrame:
        chance_ahead = self.posterior.scorer.chance_ahead
        ahead = [chance_ahead(self.best.draws, other.draws) for other in self.forecasts[1:]]
        return super().table(ci_prob).assign(prob_best_better=[np.nan, *ahead])


def listed(posterior: MixPosterior, compositions: Any, costs: Any, prices: Any) -> MixList:
    """A user's composition, or several; by default the usual ones."""
    each, unit = _priced(posterior, costs, prices)
    counts = posterior.usual
    if compositions is not None:
        several = isinstance(compositions, list | tuple) and len(compositions) > 0
        counts = list(map(posterior.counts_of, compositions if several else [compositions]))
    return MixList(posterior, list(map(posterior.forecast, counts)), each, unit)


def search(posterior: MixPosterior, size: Any, budget: Any, costs: Any, prices: Any) -> MixChoice:
    """See `MixResult.best`."""
    each, unit = _priced(posterior, costs, prices)
    if size is None and budget is None:
        size = sum(posterior.pilots.sizes)
    if size is not None:
        size = check_whole(size, "size", most=MAX_SIZE)
    # What one member of each family uses of each limit, as (limit, family).
    uses = np.full((1, len(posterior.pilots.names)), 1 / (size or MAX_SIZE))
    if budget is not None:
        budget = check_amount(budget, "budget")
        uses = np.vstack([uses, _share_of_budget(each, budget, size)])
    alone = [c for family in np.eye(uses.shape[1]) if any(c := _most(family, uses))]
    tried = _candidates(uses, exact=budget is None, parity=posterior.target.rule.ties == "wrong")

    scorer, quick = posterior.scorer, posterior.votes.thinned(_PARTICLES)
    credit = scorer.credit(np.array([quick.credit(counts).mean(axis=(0, 1)) for counts in tried]))
    # Among equals, the cheapest comes first.
    spent = np.array(tried) @ uses[-1]
    gains = scorer.weights * credit - 1e-12 * spent[:, None] / len(scorer.weights)
    gains += np.outer(_fitted_leads(posterior, alone, tried), scorer.weights / scorer.weights.sum())
    rng = stream(posterior.salted_seed, "mix folds")
    fold = deal_folds(scorer, scorer.weights > 0, rng, "The search")
    picks, place = np.unique(np.argmax(kept_in(fold) @ gains.T, axis=1), return_inverse=True)
    credit = np.array([posterior.credit(tried[pick]) for pick in picks])
    best = posterior.forecast(tried[picks[place[0]]], np.take_along_axis(credit, place[fold], 0))
    forecasts = [best, *(posterior.forecast(counts) for counts in alone if counts != best.counts)]
    uncorrected = posterior.forecast(best.counts).estimate.mean
    return MixChoice(posterior, forecasts, each, unit, uncorrected, budget, size, len(tried))


def _priced(posterior: MixPosterior, costs: Any, prices: Any) -> tuple[NDArray[Any] | None, str]:
    """What a member of each family costs, or None unless that is known for all; and the unit."""
    tallies = posterior.pilots.tallies
    each = member_costs(tallies, costs, prices)
    return None if None in each else np.array(each, float), shared_unit(tallies, costs, prices)


def _fitted_leads(
    posterior: MixPosterior, alone: list[Counts], tried: list[Counts]
) -> NDArray[np.float64]:
    """About how much credit the families' fits add to each composition's under the joint model.

    A mix gets each family's lead alone, by its share of the votes. So the search does not pass over
    a family that its own fit puts first.
    """
    scorer, leads = posterior.scorer, np.zeros(len(posterior.pilots.names))
    for counts in alone:
        lead = posterior.forecast(counts).estimate.mean - scorer.score(posterior.credit(counts))
        leads[np.argmax(counts)] = posterior.target.metric.sign * lead
    return np.asarray(tried @ leads / np.sum(tried, axis=1) / (scorer.top - scorer.bottom or 1))


def _share_of_budget(each: Any, budget: float, size: int | None) -> NDArray[np.float64]:
    if each is None:
        raise InputError.of(
            "budget",
            "needs the cost of a member of every family. Give costs=, or prices= for votes "
            "that carry their tokens.",
        )
    if each.min() > budget * _SLACK:
        raise InputError.of(
            "budget", f"of {budget:,.10g} buys no member at {each.min():.4g} or more. Raise it."
        )
    if size is None and not each.all():
        raise InputError(
            "A family costs nothing, so the budget sets no limit. Give a size as well."
        )
    return np.asarray(np.minimum(each / max(budget, 1e-200), 2))


def _candidates(uses: NDArray[Any], exact: bool, parity: bool) -> list[Counts]:
    """Compositions that reach a limit, with even steps in the shares of the votes and of the cost.

    Unless the size is `exact`, a few smaller ones are tried too, since more members can do harm.
    """
    families = uses.shape[1]
    fine = [n for n in range(1, _MOST_STEPS + 1) if comb(n + families - 1, n) <= _MOST_SHARES]
    steps = max(fine, default=1)
    if exact:
        steps = min(steps, round(1 / uses[0, 0]))
    shares = [*_shares(families, steps), np.ones(families)]
    if not exact:
        shares += [share / np.maximum(uses[-1], 1e-9) for share in shares]
    mixes = {_most(share, uses) for share in shares}
    if not exact:
        mixes |= {_most(share, 4 * uses) for share in _shares(families, min(steps, 2))}
        mixes |= {tuple(map(int, one)) for one in np.eye(families) if np.all(uses @ one <= _SLACK)}
    if parity and not exact:
        mixes |= {tuple(n - (at == np.argmax(c)) for at, n in enumerate(c)) for c in mixes}
    return sorted(counts for counts in mixes if sum(counts) > 0)


def _shares(families: int, steps: int) -> list[NDArray[Any]]:
    ways = combinations_with_replacement(range(families), steps)
    return [np.bincount(way, minlength=families) for way in ways]


def _most(shares: NDArray[Any], uses: NDArray[Any]) -> Counts:
    """As many members as the limits allow, in about these proportions."""
    ideal = shares / np.max(uses @ shares)
    counts = np.floor(ideal)
    while (room := np.all((uses @ counts)[:, None] + uses <= _SLACK, axis=0) & (shares > 0)).any():
        family = np.argmax(np.where(room, ideal - counts, -np.inf))
        # What a dear family leaves over may buy many of a cheap one.
        fits = np.min((1 - uses @ counts) / np.maximum(uses[:, family], 1e-300))
        counts[family] += max(fits // (2 * len(shares)), 1)
    return tuple(map(int, counts))


__getattr__ = former_names(__name__)
