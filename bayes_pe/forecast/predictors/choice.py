"""Which predictor answers a target."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, Literal, NamedTuple, TypeVar, cast

import numpy as np

from bayes_pe.answers.probabilities import no_probabilities
from bayes_pe.answers.rule import Rule
from bayes_pe.forecast.posterior import CountPosterior, Posterior, SoftPosterior
from bayes_pe.forecast.predictors.at_hand import AtHand, SoftAtHand
from bayes_pe.forecast.predictors.fresh import Fresh, OneEnsemble, Rerun, SameExamples
from bayes_pe.forecast.predictors.predictor import Predictor
from bayes_pe.forecast.predictors.refined import Refined
from bayes_pe.forecast.predictors.soft import SoftFresh, giving_truth_a_chance
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.forecast.target import Target
from bayes_pe.metrics.metric import Metric
from bayes_pe.models.choice import Grouping, grouped, grouped_softly
from bayes_pe.notes import warn
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

Whose = Literal["fresh", "one", "these", "rerun", "same examples"]
_Fit = TypeVar("_Fit", bound=Posterior)


class _Kind(NamedTuple):
    """`soft` is None for a hard vote, and otherwise what each example is scored by."""

    whose: Whose
    soft: Metric | None
    groups: bool = False
    classes: bool = False


class Predictors:
    """A fit's predictors, and the further fits that they take, each made when first needed."""

    def __init__(
        self, tally: Tally, votes: Votes | None, recipe: Recipe, posterior: Posterior
    ) -> None:
        self._tally, self._votes, self._recipe, self._posterior = tally, votes, recipe, posterior
        self._fits: dict[Hashable, Any] = {posterior.key: posterior}
        self._get = cache(self._make)
        self._same_examples = cache(lambda by: SameExamples(self.count_posterior(by)))

    @property
    def main(self) -> Predictor:
        """Of fresh members, from the fit that was asked for."""
        return self._get(_Kind("fresh", self._posterior.soft_metric))

    def get(
        self, target: Target, groups: bool = False, classes: bool = False, own_noise: bool = True
    ) -> Predictor:
        """One that tells apart at least the groups or classes asked for.

        Without `own_noise`, it gives the mean over the ensembles or runs that `target` is one of.
        """
        whose: Whose = "rerun" if target.rerun else target.members
        if not own_noise and target.members == "one":
            whose = "same examples" if target.rerun else "fresh"
        if whose == "one" and not target.rule.soft and self._tally.members is None:
            # Over a population of examples, the luck of independent samples averages out.
            whose = "fresh"
        return self._get(_Kind(whose, target.soft_metric, groups, classes))

    def count_posterior(self, by: Grouping | None = None) -> CountPosterior:
        """Of the members' hard votes, grouped as the recipe says unless `by` is given."""
        recipe = replace(self._recipe_for(Rule()), by=by or self._recipe.by)
        return self._fitted(by, lambda: recipe.run(self._tally, by in ("class", "both")))

    def _make(self, kind: _Kind) -> Predictor:
        make = self._hard if kind.soft is None else self._of_soft_vote
        if kind.whose == "these" or not (kind.groups or kind.classes):
            return make(kind)
        main = self._get(_Kind(kind.whose, kind.soft))
        has_groups, has_classes = main.tally.split_by
        wanted = kind.groups or has_groups, kind.classes or has_classes
        if wanted == (has_groups, has_classes):
            return main
        if wanted == (kind.groups, kind.classes):
            return Refined(main, make(kind))
        return self._get(_Kind(kind.whose, kind.soft, *wanted))

    def _hard(self, kind: _Kind) -> Predictor:
        if kind.whose == "these":
            return AtHand(self._merged(kind.groups, kind.classes), self._tally)
        if kind.whose == "rerun":
            return Rerun(self._same_examples(_grouping(kind)))
        if kind.whose == "same examples":
            return self._same_examples(_grouping(kind))
        posterior = self.count_posterior(_grouping(kind))
        modelled = OneEnsemble if kind.whose == "one" else Fresh
        return modelled(posterior, self._member_uncertainty(posterior))

    def _of_soft_vote(self, kind: _Kind) -> Predictor:
        assert kind.soft is not None
        if self._votes is None:
            raise no_probabilities("a streamed fit, or a saved fit of the hard vote, has none")
        if kind.whose == "these":
            return SoftAtHand(self._merged(kind.groups, kind.classes), self._votes, kind.soft)
        if by := _grouping(kind):
            tally = grouped(self._tally, by, "auto", kind.classes)
        else:
            tally = grouped_softly(self._tally, self._recipe.by, kind.soft)
        zeros = self._zeros if kind.soft.jumps_at_zero else None
        return SoftFresh(
            replace(self._posterior, tally=tally),
            self._votes,
            kind.soft,
            partial(self._soft_posterior, tally, kind.soft),
            self._member_uncertainty(None),
            kind.whose == "one",
            zeros.get(Target()) if zeros else None,
        )

    def _soft_posterior(self, tally: Tally, metric: Metric, rule: Rule) -> SoftPosterior:
        assert self._votes is not None
        run = partial(self._recipe_for(rule).run_soft, self._votes, tally, metric, rule)
        return self._fitted((tally.split_by, metric, rule), run)

    def _fitted(self, key: Hashable, run: Callable[[], _Fit]) -> _Fit:
        """The fit with this `Posterior.key`, which is run if it is new."""
        if key not in self._fits:
            self._fits[key] = run()
            warn(self._fits[key].sample.problems)
        return cast(_Fit, self._fits[key])

    @cached_property
    def _zeros(self) -> "Predictors | None":
        """For whether members give the truth any probability; None if they always do."""
        assert self._votes is not None
        tally = giving_truth_a_chance(self._votes).tally()
        if np.array_equal(tally.k, tally.n):
            return None
        recipe = replace(self._recipe, model="auto", priors=None, engine="hmc", by="none")
        # Which members the pilot got is in the soft model.
        recipe = replace(recipe, member_uncertainty=False)
        return Predictors(tally, None, recipe, recipe.run(tally, False))

    def _recipe_for(self, rule: Rule) -> Recipe:
        """The model and engine that were chosen for one kind of vote do not suit the other."""
        if self._posterior.is_of(rule):
            return self._recipe
        return replace(self._recipe, model="auto", priors=None, engine="auto")

    def _member_uncertainty(self, posterior: Posterior | None) -> bool:
        wanted = self._recipe.member_uncertainty
        if wanted is None:
            wanted = posterior is None or posterior.model.member_uncertainty
        return bool(wanted) and self._tally.members is not None

    def _merged(self, groups: bool, classes: bool) -> Posterior:
        return replace(self._posterior, tally=self._tally.regroup(groups=groups, classes=classes))


def _grouping(kind: _Kind) -> Grouping | None:
    if kind.groups:
        return "both" if kind.classes else "group"
    return "class" if kind.classes else None
