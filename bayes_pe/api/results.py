"""The small results of a fit: a recommended size, and a check."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bayes_pe.decisions.size import SizeChoice
from bayes_pe.display.forecast import check_page, size_page, size_record
from bayes_pe.display.page import Page, Shown
from bayes_pe.display.records import plain
from bayes_pe.errors import InputError
from bayes_pe.inference.verdict import Findings
from bayes_pe.votes.estimators import unpack

if TYPE_CHECKING:
    from bayes_pe.api.vote_classifier import VoteClassifier


@dataclass(frozen=True, eq=False, repr=False)
class SizeRecommendation(Shown, SizeChoice):
    """What `Fit.recommend_size` returns. Print it for the advice.

    Its attributes are those of `SizeChoice`; ``size`` is None when no size reaches the target.
    """

    def classifier(self, estimator: Any) -> "VoteClassifier":
        """A classifier of a fitted ensemble's first `size` members, voting by the scored rule."""
        from bayes_pe.api.vote_classifier import keep_members

        members = len(unpack(estimator))
        if self.size is None:
            raise InputError("No size reaches this target, so there is none to keep. Ask for less.")
        if self.size > members:
            raise InputError(f"The estimator has {members:,} members. Grow it to {self.size:,}.")
        return keep_members(estimator, range(self.size), self.target.rule)

    def to_dict(self) -> dict[str, Any]:
        return dict(size_record(self))

    def page(self) -> Page:
        return size_page(self)


@dataclass(frozen=True, eq=False, repr=False)
class Check(Shown, Findings):
    """What `Fit.check` returns: ``passed``, a ``verdict`` in words, ``counts`` and ``backtest``."""

    def to_dict(self) -> dict[str, Any]:
        return dict(plain(super().to_dict()))

    def page(self) -> Page:
        return check_page(self)
