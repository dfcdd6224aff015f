"""What a fit answers with: a recommended size, a check, and a forecast that has both."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.api.policy import Policy, as_policy
from bayes_pe.api.result import Result, check_level
from bayes_pe.arguments import check_sizes
from bayes_pe.decisions.size import SizeChoice
from bayes_pe.display import plots
from bayes_pe.display.forecast import (
    check_page,
    forecast_page,
    forecast_record,
    size_page,
    size_record,
    with_advised,
)
from bayes_pe.display.page import Page, Shown
from bayes_pe.display.records import plain
from bayes_pe.display.report import Plots, report_html
from bayes_pe.errors import InputError
from bayes_pe.forecast import tables
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Target
from bayes_pe.forecast.verdict import Findings, check
from bayes_pe.pickling import Stored
from bayes_pe.policy.from_pilot import check_deployable
from bayes_pe.storage.netcdf import versions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayes_pe.api.vote_classifier import VoteClassifier


@dataclass(frozen=True, eq=False, repr=False)
class SizeRecommendation(Shown, SizeChoice, Stored):
    """What `Fit.recommend_size` returns. Print it for the advice.

    Its attributes are those of `SizeChoice`. ``likely`` is the size that is probably enough, and
    ``size`` the one that is sure; that is None when no size reaches the target.
    """

    @property
    def policy(self) -> Policy:
        """The vote of `size` members, by the scored rule."""
        check_deployable(self.target.rule)
        if self._procedure is None:
            raise InputError("No size reaches this target, so there is none to keep. Ask for less.")
        return as_policy(self._procedure)

    def classifier(self, estimator: Any) -> "VoteClassifier":
        """A classifier of a fitted ensemble's first `size` members, voting by the scored rule.

        If they are unlike, as in a panel, it keeps them all and asks a random `size` each time.
        """
        return self.policy.classifier(estimator)

    def to_dict(self) -> dict[str, Any]:
        return size_record(self)

    def page(self) -> Page:
        return size_page(self)


@dataclass(frozen=True, eq=False, repr=False)
class Check(Shown, Findings, Stored):
    """What `Fit.check` returns: ``passed``, a ``verdict`` in words, ``counts`` and ``backtest``."""

    def to_dict(self) -> dict[str, Any]:
        return dict(plain(super().to_dict()))

    def page(self) -> Page:
        return check_page(self)


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Result[Study]):
    """A fit's forecast with a size as its answer, as `Fit.report` and the command give it.

    Attributes
    ----------
    checked : Check or None
        One that was asked for, and so is on the page. A report has the check in any case.
    """

    caption = "The forecast at each size, and any scores of these members."

    sizes: NDArray[np.int64]
    target: Target
    advice: SizeRecommendation
    checked: Check | None

    @classmethod
    def of(
        cls,
        study: Study,
        sizes: Any,
        target: Target,
        advice: SizeRecommendation,
        checked: Check | None = None,
    ) -> "Forecast":
        """By default at the usual sizes, and those that are advised."""
        if sizes is None:
            sizes = with_advised(study.default_sizes(advice.target), advice)
        return cls(study, check_sizes(sizes), target, advice, checked)

    def summary(self, ci_prob: float = 0.9) -> pd.DataFrame:
        return tables.by_size(*self._shown(ci_prob))

    def page(self, ci_prob: float = 0.9) -> Page:
        page = forecast_page(*self._shown(ci_prob), self.advice)
        if self.checked is None:
            return page
        parts = (*page.parts, *self.checked.page().parts)
        return replace(page, answer=f"{self.checked.verdict} {page.answer}", parts=parts)

    def to_dict(self, ci_prob: float = 0.9) -> dict[str, Any]:
        record = forecast_record(*self._shown(ci_prob))
        record["warnings"] += [note.to_dict() for note in self.advice.notes]
        return record | {"recommendation": self.advice.to_dict()}

    def plot(self, ax: "Axes | None" = None, ci_prob: float = 0.9) -> "Axes":
        largest = max(int(self.sizes.max()), self.advice.max_size)
        return plots.plot_accuracy(
            self._decision, self.target, largest, self.advice, ax, check_level(ci_prob)
        )

    def _shown(self, ci_prob: float) -> tuple[Study, NDArray[np.int64], Target, float]:
        return self._decision, self.sizes, self.target, check_level(ci_prob)

    def _plots(self, ci_prob: float) -> Plots:
        study, drawn = self._decision, dict(super()._plots(ci_prob))
        if study.fitted_count_check is not None:
            counted = (
                "right votes" if study.tally.has_truth else "votes that agree with one of them"
            )
            caption = f"Examples by their number of {counted}. Bars should end near the dots."
            drawn[caption] = partial(plots.plot_counts, study, ci_prob=ci_prob)
        if {"p", "psi"} <= study.posterior.draws.keys():
            score = "accuracy" if study.tally.has_truth else "agreement"
            caption = f"The members' mean {score}, and how much they err together."
            drawn[caption] = partial(plots.plot_posterior, study)
        return drawn

    def _html(self, page: Page, ci_prob: float, settings: Mapping[str, str]) -> str:
        findings = check_page(self.checked or check(self._decision))
        settings = {**settings, **_settings(self._decision, self.target)}
        return report_html(page, self._plots(ci_prob), findings, settings)


def _settings(study: Study, target: Target) -> dict[str, str]:
    recipe, posterior = study.recipe, study.posterior
    priors = [
        f"{name}: {prior}" for name, prior in posterior.model.settings().get("priors", {}).items()
    ]
    return {
        "input": study.tally.source or "votes given in Python",
        "forecast": str(target),
        "rule": str(target.rule),
        "model": f"{posterior.model.name}, by={recipe.by}",
        "priors": "; ".join(priors) or "the model's own",
        "engine": f"{posterior.sample.engine}, {recipe.chains} chains × {recipe.draws} draws",
        "seed": str(recipe.seed),
        "versions": ", ".join(f"{name} {version}" for name, version in versions().items()),
    }
