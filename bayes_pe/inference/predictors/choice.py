"""Which predictor answers a target."""

from collections.abc import Callable
from dataclasses import replace

from bayes_pe.inference.models.choice import Grouping
from bayes_pe.inference.posterior import Posterior
from bayes_pe.inference.predictors.at_hand import AtHand
from bayes_pe.inference.predictors.fresh import Fresh
from bayes_pe.inference.predictors.predictor import Predictor
from bayes_pe.inference.predictors.refined import Refined
from bayes_pe.inference.predictors.target import Members
from bayes_pe.inference.recipe import Recipe
from bayes_pe.notes import warn
from bayes_pe.votes import Tally


class Predictors:
    """A fit's predictors, each made when it is first needed."""

    def __init__(self, tally: Tally, recipe: Recipe, posterior: Posterior) -> None:
        self._tally, self._recipe, self._posterior = tally, recipe, posterior
        wanted = recipe.member_uncertainty
        wanted = posterior.model.member_uncertainty if wanted is None else wanted
        self._member_uncertainty = bool(wanted) and tally.members is not None
        self._makers: dict[Members, Callable[[bool, bool], Predictor]] = {
            "fresh": self._fresh,
            "these": self._at_hand,
        }
        self._made: dict[tuple[Members, bool, bool], Predictor] = {}

    def get(self, members: Members, groups: bool = False, classes: bool = False) -> Predictor:
        """One that tells apart at least the groups or classes asked for."""
        key = members, groups, classes
        if key not in self._made:
            if not groups and not classes:
                self._made[key] = self._makers[members](False, False)
                return self._made[key]
            main = self.get(members)
            has_groups, has_classes = main.tally.split_by
            wanted = groups or has_groups, classes or has_classes
            if wanted == (has_groups, has_classes):
                self._made[key] = main
            elif wanted == (groups, classes):
                self._made[key] = Refined(main, self._makers[members](*wanted))
            else:
                self._made[key] = self.get(members, *wanted)
        return self._made[key]

    def _fresh(self, groups: bool, classes: bool) -> Predictor:
        posterior = self._posterior
        if groups or classes:
            by: Grouping = "both" if groups and classes else "group" if groups else "class"
            posterior = replace(self._recipe, by=by).run(self._tally, classes)
            warn(posterior.sample.problems)
        return Fresh(posterior, self._member_uncertainty)

    def _at_hand(self, groups: bool, classes: bool) -> Predictor:
        tally = self._tally.regroup(groups=groups, classes=classes)
        return AtHand(replace(self._posterior, tally=tally))
