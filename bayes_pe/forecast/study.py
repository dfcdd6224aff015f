"""A fit, as the decisions and displays see it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.probabilities import notes_for
from bayes_pe.arguments import check_sizes
from bayes_pe.compat import with_fixed_dims
from bayes_pe.errors import InputError
from bayes_pe.forecast.checks.counts import CountCheck
from bayes_pe.forecast.checks.exact import ExactCheck
from bayes_pe.forecast.checks.members import member_notes
from bayes_pe.forecast.checks.notes import class_notes, misfit_notes, scope_notes
from bayes_pe.forecast.pilot import Pilot
from bayes_pe.forecast.posterior import CountPosterior, Posterior
from bayes_pe.forecast.predictors.choice import Predictors
from bayes_pe.forecast.predictors.predictor import Predictor
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.forecast.target import Target
from bayes_pe.limits import MAX_LISTED
from bayes_pe.metrics.metric import Metric
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.metrics.stability import Stability
from bayes_pe.models.choice import grouped_softly
from bayes_pe.notes import Note, warn
from bayes_pe.scoring.choosing import label_notes
from bayes_pe.votes.columns import no_truth
from bayes_pe.votes.point import PointEstimate, point_estimate
from bayes_pe.votes.table import Votes, scored_against
from bayes_pe.votes.tally import Tally

if TYPE_CHECKING:
    import pymc as pm


@dataclass(eq=False)
class Study(Pilot):
    """A pilot, with the posterior and the predictors that answer questions about it.

    Attributes
    ----------
    target : Target
        What is forecast unless a call says otherwise.
    saved : dict
        A loaded fit's ``plug_in``, ``notes`` and ``patterns``, which took the rows to work out; and
        the ``earlier`` draws of one that had to be fitted again.
    labelled : Votes, Tally or None
        What was given, if that has a truth and this study sets the votes against their peers.
    """

    recipe: Recipe
    target: Target
    posterior: Posterior
    saved: dict[str, Any] = field(default_factory=dict)
    labelled: Votes | Tally | None = None

    @classmethod
    def run(cls, votes: Any, recipe: Recipe, **options: Any) -> "Study":
        if not isinstance(votes, Votes | Tally):
            raise InputError(
                f"votes must be Votes or a Tally; got {type(votes).__name__}. Build one with "
                "read_votes, or with Votes.from_estimator, from_predictions or from_correct."
            )
        target = Target().changed(votes.kind, **options)
        # With no truth there is only stability, but it is never given unless it is asked for.
        named = votes.has_truth or options.get("metric") is not None
        fitted = target if named else replace(target, metric=Stability())
        labelled = votes if votes.has_truth and not fitted.metric.needs_truth else None
        if not named and (target.rule.soft or target.needs_classes):
            raise no_truth("that vote cannot be scored")
        votes = scored_against(votes, fitted.metric)
        if not fitted.metric.needs_truth and recipe.model not in ("auto", "plurality"):
            raise InputError.of("model", f"must be 'auto' for {fitted.metric}. Leave it out.")
        pilot = Pilot(votes.tally(), votes) if isinstance(votes, Votes) else Pilot(votes, None)
        if not pilot.tally.has_truth and pilot.tally.max_votes < 2:
            raise InputError(
                "One vote on each example shows nothing of how far votes agree. Give two or more "
                "on each, or a truth and a score of it."
            )
        if recipe.member_uncertainty and pilot.tally.members is None:
            raise InputError(
                "member_uncertainty needs to know who cast each vote, and these are counts "
                "or anonymous samples. Give the table of votes, or leave it out."
            )
        resolved = fitted.resolved(
            pilot.tally.members is None, pilot.tally.classes, options.get("rule")
        )
        pilot.as_cast(resolved)
        posterior: Posterior
        if (metric := resolved.soft_metric) is None:
            posterior = recipe.run(pilot.tally, resolved.needs_classes)
        else:
            target = replace(target, rule=replace(target.rule, vote="soft", abstain="skip"))
            tally = grouped_softly(pilot.tally, recipe.by, metric)
            posterior = recipe.run_soft(pilot.rows("A soft vote"), tally, metric, resolved.rule)
        return cls(pilot.tally, pilot.votes, recipe, target, posterior, labelled=labelled)

    def about(self, metric: Any) -> "Study":
        """The study that answers for a ``metric=``. Stability and the rest take a fit each."""
        if metric is None or Metric.parse(metric).needs_truth == self.tally.has_truth:
            return self
        return self._other

    @cached_property
    def _other(self) -> "Study":
        metric: Metric
        if self.tally.has_truth:
            recipe = replace(self.recipe, model="auto", priors=None, by="auto", engine="auto")
            votes, metric = self.votes or self.tally, Stability()
        elif self.labelled is None:
            raise no_truth("only their stability can be forecast")
        else:
            recipe, votes, metric = self.recipe, self.labelled, Accuracy()
        asked = {name: getattr(self.target, name) for name in ("members", "rule", "test_size")}
        study = Study.run(votes, recipe, metric=metric, **asked)
        warn(note for note in study.notes if note not in (*self.notes, *study.tally.notes))
        return study

    @property
    def own_metric(self) -> Metric:
        """What a page or a file shows unless it is told."""
        return self.target.metric if self.tally.has_truth else Stability()

    @property
    def count_posterior(self) -> CountPosterior:
        """Of the members' hard votes, which takes another fit if `posterior` is not."""
        return self._predictors.count_posterior()

    def ask(self, **options: Any) -> Target:
        """The target of one call, with the rule that can be forecast."""
        target = self.target.changed(self.tally.kind, **options)
        if target.metric.needs_truth and not self.tally.has_truth:
            raise no_truth(f"their {target.metric} is not known")
        target = target.resolved(
            self.tally.members is None, self.tally.classes, options.get("rule")
        )
        if target.needs_classes:
            self.as_cast(target)
        rule = self._predictors.get(target).scored(target.rule)
        if target.rule.vote == "plurality" == options.get("rule") != rule.vote:
            raise InputError.of(
                "model",
                f"{self.posterior.model.name!r} sees only how many votes were right, so it "
                "cannot forecast a plurality. Fit with model='auto'.",
            )
        return replace(target, rule=rule)

    def predictor(self, target: Target, by: str | None = None, own_noise: bool = True) -> Predictor:
        """One that knows each ``"group"`` or ``"class"``, and what the target needs.

        That takes another fit if the first one merged them.
        """
        classes = by == "class" or target.needs_classes
        return self._predictors.get(target, by == "group", classes, own_noise)

    def posterior_for(self, target: Target) -> Posterior:
        """The fit's own, unless the target is the other kind of vote."""
        if self.posterior.is_of(target.rule) or target.members == "these":
            return self.posterior
        return self._predictors.get(target).posterior_for(target.rule)

    def draws(self, sizes: Any, target: Target, own_noise: bool = True) -> NDArray[np.float64]:
        """As (draw, size). Without `own_noise`, "one" ensemble is the mean of all such."""
        warn(self._further_misfits(target))
        return self.predictor(target, own_noise=own_noise).draws(check_sizes(sizes), target)

    def observed(self, sizes: NDArray[Any], target: Target) -> NDArray[np.float64]:
        """The pilot's exact score at each size where it estimates the target; otherwise NaN."""
        # A few of these votes agree with all of them more often than with an endless vote.
        comparable = target.metric.needs_truth or target.members == "these"
        return self.exact(sizes, target, comparable * self._predictors.get(target).observed_until)

    def default_sizes(self, target: Target) -> NDArray[np.int64]:
        odd = self.tally.two_sided and target.rule.elects
        usual = [1, 5, 11, 25, 51, 101, 501] if odd else [1, 4, 8, 16, 32, 64, 256]
        sizes = np.unique([*usual, self.tally.max_votes])
        return sizes[sizes <= (self._predictors.get(target).largest or np.inf)]

    @cached_property
    def patterns(self) -> NDArray[np.intp] | None:
        """Each example's pattern in `tally`, in an order that every fit of these votes shares.

        That is the rows' order, if they are known and few enough to list. It is None for older
        files, which kept only `listed`.
        """
        if self.votes is not None and self.tally.n_examples <= MAX_LISTED:
            return self.votes.counted.pattern
        if "listed" in self.saved and "patterns" not in self.saved:
            return None
        times = self.tally.patterns.mass[:, 0].astype(np.intp)
        return np.asarray(self.saved.get("patterns", np.arange(len(times)).repeat(times)))

    @cached_property
    def cells(self) -> NDArray[np.intp]:
        """Each example's cell in the posterior's tally, in that order."""
        if self.patterns is None:
            return np.asarray(self.saved["listed"])
        tally = self.posterior.tally
        return np.asarray(tally.patterns.cell[tally.locate(self.tally)][self.patterns])

    @property
    def listed(self) -> NDArray[np.intp] | None:
        """`cells`, or None when there are too many examples to list, or the model has no cells."""
        return self.posterior.listing(self.cells) if self.tally.n_examples <= MAX_LISTED else None

    def graph(self) -> "pm.Model":
        graph = self.posterior.model.build(replace(self.posterior.tally, listed=self.listed))
        return with_fixed_dims(graph, {"class", "group"})

    def prior_draws(self, sizes: NDArray[Any], target: Target) -> NDArray[np.float64]:
        """`draws` for fresh members on the whole population, under the model's prior alone."""
        fresh = replace(target, members="fresh", rerun=False)
        return self.predictor(fresh).prior_draws(sizes, fresh)

    @cached_property
    def plug_in(self) -> PointEstimate:
        votes = self.votes or self.tally if self.tally.has_truth else self.tally.without_peer()
        return self.saved.get("plug_in") or point_estimate(votes)

    @property
    def count_check(self) -> CountCheck:
        """Of the members' hard votes."""
        check = self._predictors.get(Target()).count_check
        assert check is not None
        return check

    @property
    def fitted_count_check(self) -> CountCheck | None:
        """`count_check`, if the counts are what `posterior` was fitted to."""
        return self._predictors.main.count_check

    @property
    def exact_check(self) -> ExactCheck:
        target = Target(rule=self.target.rule, metric=self.posterior.soft_metric or Accuracy())
        return self._predictors.get(target).exact_check(target.rule)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """Everything found in the input, the members, the engine and the fit."""
        if "notes" in self.saved:
            return tuple(self.saved["notes"])
        model, fresh = self.posterior.internal, self._predictors.get(Target(rule=self.target.rule))
        return (
            *notes_for(self.target.rule, self.tally.notes),
            *member_notes(self.tally, self.votes),
            *self.posterior.sample.problems,
            *misfit_notes(self.posterior, self.fitted_count_check, self.exact_check),
            *scope_notes(model, self.tally, fresh.member_uncertainty, self.target.rule.elects),
            *class_notes(self.tally),
            *label_notes(self.tally),
        )

    def notes_on(self, sizes: NDArray[Any], target: Target) -> tuple[Note, ...]:
        """The fit's notes, and those that only this forecast has."""
        extra = *self._further_misfits(target), *self.predictor(target).notes(sizes)
        return *self.notes, *(note for note in extra if note not in self.notes)

    def _further_misfits(self, target: Target) -> list[Note]:
        """Another metric or threshold of a soft vote takes another fit, and so another check."""
        if not target.rule.soft or target.members == "these":
            return []
        fresh = self._predictors.get(Target(rule=target.rule, metric=target.metric))
        posterior = fresh.posterior_for(target.rule)
        if posterior is self.posterior:
            return []
        return misfit_notes(posterior, None, fresh.exact_check(target.rule))

    @cached_property
    def _predictors(self) -> Predictors:
        return Predictors(self.tally, self.votes, self.recipe, self.posterior)
