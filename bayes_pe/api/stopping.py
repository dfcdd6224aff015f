"""`StoppingRule`. A loaded rule runs without pandas, SciPy or PyMC."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bayes_pe.api.policy import Policy, as_policy
from bayes_pe.api.replay import Replay
from bayes_pe.api.result import Result, check_level
from bayes_pe.decisions.stop.rule import PlannedRule
from bayes_pe.display import policies as display
from bayes_pe.display.page import Page
from bayes_pe.display.records import with_notes
from bayes_pe.display.report import Plots
from bayes_pe.errors import InputError
from bayes_pe.notes import warn
from bayes_pe.policy import calls
from bayes_pe.policy.calls import Draws, Stopped
from bayes_pe.storage import policies

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from bayes_pe.api.vote_classifier import VoteClassifier
    from bayes_pe.decisions.stop.choose import StopChoice
    from bayes_pe.votes.table import Votes


@dataclass(frozen=True, eq=False, repr=False)
class StoppingRule(Result[PlannedRule]):
    """What `Fit.stopping_rule` returns. Print it for the forecast.

    Examples
    --------
    >>> from bayes_pe import Votes, fit
    >>> votes = Votes.from_counts([9, 9, 9, 9, 8, 7, 6, 3] * 50, n=9)
    >>> rule = fit(votes, "pe").stopping_rule(max_size=25, within=0.005)
    >>> rule.should_stop(["7", "9", "7"]), rule.should_stop(["7", "07", 7.0] * 3)
    (False, True)
    >>> rule.run(lambda: "yes").answer
    'yes'
    """

    caption = "What each kind of rule scores for its cost."

    #: The fit and its draws, which a file does not keep.
    _choice: "StopChoice | None" = None

    @property
    def policy(self) -> Policy:
        """The rule as it is deployed: whom it asks, in what order, and when it stops."""
        return as_policy(self._decision.procedure)

    @property
    def max_size(self) -> int:
        """The most votes that an example gets."""
        return self._decision.boundary.max_size

    @property
    def batch(self) -> int:
        """How many votes are drawn at a time."""
        return self._decision.procedure.batch

    @property
    def probability(self) -> float:
        """That the loss is within the tolerance, or the mean cost within the budget."""
        return self._decision.forecast.probability

    @property
    def fixed_size(self) -> int:
        """The best size for the same goal, if every example gets the same."""
        return self._decision.forecast.fixed_size

    @property
    def worthwhile(self) -> bool:
        """Whether the rule does enough better than `fixed_size` to be worth having."""
        return self._decision.forecast.worthwhile

    def should_stop(self, answers: Iterable[Any]) -> bool:
        """Whether to stop, given an example's answers so far. Their order does not matter.

        List failed votes too, as None or as they came. Between batches the answer is False.
        """
        procedure = self._decision.procedure
        return calls.should_stop(procedure, calls.listed(procedure, answers))

    def winner(self, answers: Iterable[Any]) -> Any:
        """The answer that leads, as it was first given; None if every vote failed.

        A tie is settled by lot, whatever the tied answers are called.
        """
        procedure = self._decision.procedure
        return calls.winner(procedure, calls.listed(procedure, answers))

    def run(self, draw: Draws, *, shuffled: bool = False, id: Any = None) -> Stopped:
        """Ask for one answer after another until the rule stops; see `Policy.run`."""
        return self.policy.run(draw, shuffled=shuffled, id=id)

    async def arun(self, draw: Draws, *, shuffled: bool = False, id: Any = None) -> Stopped:
        """`run` for async functions; see `Policy.arun`."""
        return await self.policy.arun(draw, shuffled=shuffled, id=id)

    def classifier(self, estimator: Any) -> "VoteClassifier":
        """A classifier that asks a fitted ensemble's members only about undecided rows.

        It takes anything that `Votes.from_estimator` does. Of members that are alike, it keeps the
        first `max_size`.
        """
        return self.policy.classifier(estimator)

    def replay(self, votes: "Votes") -> Replay:
        """Apply the policy to a log, and set the result beside the forecast.

        Samples are taken in the order logged, and named members in the policy's. A log with no
        truth shows only the votes and tokens used.
        """
        from bayes_pe.decisions.stop.replay import replay

        outcome = replay(self._decision, votes)
        warn(note for note in outcome.notes if note not in votes.notes)
        return Replay(outcome)

    def save(self, path: Any) -> None:
        """Write the rule as JSON. It replaces no file but a rule or a policy."""
        policies.write(policies.pack_rule(self._decision), path)

    def summary(self, ci_prob: float = 0.9) -> "pd.DataFrame":
        """``mean``, ``lower`` and ``upper`` of the ``score``, its ``loss`` against the full vote,
        and an example's mean ``votes`` and, where they are known, ``tokens``."""
        return display.figures_table(self._at(ci_prob).forecast.figures)

    def votes_used(self) -> "pd.Series":
        """The share of examples that stop after each number of votes."""
        import pandas as pd

        index = pd.RangeIndex(1, self.max_size + 1, name="votes")
        return pd.Series(self._decision.forecast.used, index, name="share")

    def plot(self, ax: "Axes | None" = None, ci_prob: float = 0.9) -> "Axes":
        """The score against the cost, beside fixed sizes and the beta rule."""
        return display.plot_rule(self._fitted("A plot"), check_level(ci_prob), ax)

    def to_dict(self, ci_prob: float = 0.9) -> dict[str, Any]:
        """What `save` writes, with the notes apart as other results have them."""
        return with_notes(policies.pack_rule(self._at(ci_prob)), self.notes)

    def page(self, ci_prob: float | None = None) -> Page:
        """The forecast in words and a table, by default with the intervals that the rule has."""
        return display.rule_page(self._decision if ci_prob is None else self._at(ci_prob))

    def _plots(self, ci_prob: float) -> Plots:
        return {} if self._choice is None else super()._plots(ci_prob)

    def _at(self, ci_prob: float) -> PlannedRule:
        if check_level(ci_prob) == self._decision.forecast.ci_prob:
            return self._decision
        return self._fitted(f"ci_prob={ci_prob}").at(ci_prob)

    def _fitted(self, purpose: str) -> "StopChoice":
        if self._choice is None:
            raise InputError(
                f"{purpose} needs the fit's draws, and a loaded rule has only its "
                f"{self._decision.forecast.ci_prob:.0%} intervals. Choose the rule again from the "
                "fit."
            )
        return self._choice
