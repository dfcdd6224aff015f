"""The small results of a fit: a recommended size, and a check."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bayes_pe.api.policy import Policy
from bayes_pe.decisions.size import SizeChoice
from bayes_pe.display.forecast import check_page, size_page, size_record
from bayes_pe.display.page import Page, Shown
from bayes_pe.display.records import plain
from bayes_pe.errors import InputError
from bayes_pe.forecast.verdict import Findings
from bayes_pe.pickling import Stored
from bayes_pe.policy.from_pilot import check_deployable

if TYPE_CHECKING:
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
        if self.procedure is None:
            raise InputError("No size reaches this target, so there is none to keep. Ask for less.")
        return Policy.of(self.procedure)

    def classifier(self, estimator: Any) -> "VoteClassifier":
        """A classifier of a fitted ensemble's first `size` members, voting by the scored rule.

        If they are unlike, as in a panel, it keeps them all and asks a random `size` each time.
        """
        return self.policy.classifier(estimator)

    def to_dict(self) -> dict[str, Any]:
        return dict(size_record(self))

    def page(self) -> Page:
        return size_page(self)


@dataclass(frozen=True, eq=False, repr=False)
class Check(Shown, Findings, Stored):
    """What `Fit.check` returns: ``passed``, a ``verdict`` in words, ``counts`` and ``backtest``."""

    def to_dict(self) -> dict[str, Any]:
        return dict(plain(super().to_dict()))

    def page(self) -> Page:
        return check_page(self)
