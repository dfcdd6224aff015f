"""`StoppingRule`. Loading and applying one imports neither pandas, SciPy nor PyMC."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bayes_pe.api.policy import Policy
from bayes_pe.api.report import Reported
from bayes_pe.arguments import check_probability
from bayes_pe.decisions.stop.terms import Terms
from bayes_pe.display import stopping as display
from bayes_pe.display.page import Page
from bayes_pe.display.report import Figures
from bayes_pe.errors import InputError
from bayes_pe.notes import Note, warn
from bayes_pe.pickling import Stored
from bayes_pe.policy import calls
from bayes_pe.policy.calls import Draws, Stopped
from bayes_pe.storage import policies, rules

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from bayes_pe.api.replay import Replay
    from bayes_pe.api.vote_classifier import VoteClassifier
    from bayes_pe.decisions.stop.choose import StopChoice
    from bayes_pe.forecast.study import Study
    from bayes_pe.forecast.target import Asked
    from bayes_pe.votes.table import Votes


@dataclass(frozen=True, eq=False, repr=False)
class StoppingRule(Reported, Stored):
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

    terms: Terms
    #: The fit and its draws, which a file does not keep.
    choice: "StopChoice | None" = None

    @property
    def policy(self) -> Policy:
        """The rule as it is deployed: whom it asks, in what order, and when it stops."""
        return Policy.of(self.terms.procedure)

    @property
    def max_size(self) -> int:
        return self.terms.boundary.max_size

    @property
    def batch(self) -> int:
        return self.terms.procedure.batch

    @property
    def probability(self) -> float:
        """That the loss is within the tolerance, or the mean cost within the budget."""
        return self.terms.promise.probability

    @property
    def fixed_size(self) -> int:
        """The best size for the same goal, if every example gets the same."""
        return self.terms.promise.fixed_size

    @property
    def worthwhile(self) -> bool:
        """Whether the rule does enough better than `fixed_size` to be worth having."""
        return self.terms.promise.worthwhile

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.terms.promise.notes

    def should_stop(self, answers: Iterable[Any]) -> bool:
        """Whether to stop, given an example's answers so far. Their order does not matter.

        List failed votes too, as None or as they came. Between batches the answer is False.
        """
        procedure = self.terms.procedure
        return calls.should_stop(procedure, calls.listed(procedure, answers))

    def winner(self, answers: Iterable[Any]) -> Any:
        """The answer that leads, as it was first given; None if every vote failed.

        A tie is settled by lot, whatever the tied answers are called.
        """
        procedure = self.terms.procedure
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

    def replay(self, votes: "Votes") -> "Replay":
        """Apply the policy to a log, and set the result beside the forecast.

        Samples are taken in the order logged, and named members in the policy's. A log with no
        truth shows only the votes and tokens used.
        """
        from bayes_pe.api.replay import Replay
        from bayes_pe.decisions.stop.replay import replay

        found = replay(self.terms, votes)
        warn(note for note in found.notes if note not in votes.notes)
        return Replay(**vars(found))

    def save(self, path: Any) -> None:
        """Write the rule as JSON. It replaces no file but a rule or a policy."""
        policies.write(rules.pack(self.terms), path)

    @classmethod
    def load(cls, path: Any, *, normalise: Callable[[str], Any] | None = None) -> "StoppingRule":
        """Open a saved rule; `normalise` is the function, if your own compared the answers."""
        if policies.format_of(path) != policies.RULE:
            raise InputError(
                f"{path} is missing, or is not a saved stopping rule. Make one with "
                "bayes-pe stop FILE --save RULE.json, or rule.save."
            )
        return cls(policies.read(path, rules.unpack, normalise))

    def summary(self, ci_prob: float = 0.9) -> "pd.DataFrame":
        """``mean``, ``lower`` and ``upper`` of the ``score``, its ``loss`` against the full vote,
        and an example's mean ``votes`` and, where they are known, ``tokens``."""
        return display.figures_frame(self._at(ci_prob).promise.figures)

    def votes_used(self) -> "pd.Series":
        """The share of examples that stop after each number of votes."""
        import pandas as pd

        index = pd.RangeIndex(1, self.max_size + 1, name="votes")
        return pd.Series(self.terms.promise.used, index, name="share")

    def plot(self, ax: "Axes | None" = None, ci_prob: float = 0.9) -> "Axes":
        """The score against the cost, beside fixed sizes and the beta rule."""
        from bayes_pe.display.stopping_plots import plot_rule

        return plot_rule(self._fitted("A plot"), ax, check_probability(ci_prob, "ci_prob"))

    def plots(self, ci_prob: float = 0.9) -> Figures:
        """The report's plot; a loaded rule has none."""
        return {} if self.choice is None else super().plots(ci_prob)

    def to_dict(self, ci_prob: float = 0.9) -> dict[str, Any]:
        """What `save` writes, with the notes apart as other results have them."""
        from bayes_pe.display.records import note_records, plain

        return dict(plain(rules.pack(self._at(ci_prob)) | note_records(self.notes)))

    def page(self, ci_prob: float | None = None) -> Page:
        return display.rule_page(self.terms if ci_prob is None else self._at(ci_prob))

    def _at(self, ci_prob: float) -> Terms:
        if check_probability(ci_prob, "ci_prob") == self.terms.promise.ci_prob:
            return self.terms
        return self._fitted(f"ci_prob={ci_prob}").at(ci_prob)

    def _fitted(self, purpose: str) -> "StopChoice":
        if self.choice is None:
            raise InputError(
                f"{purpose} needs the fit's draws, and a loaded rule has only its "
                f"{self.terms.promise.ci_prob:.0%} intervals. Choose the rule again from the fit."
            )
        return self.choice


def stopping_rule(
    study: "Study",
    asked: "Asked",
    max_size: int,
    within: float | None,
    prob: float,
    budget: float | None,
    per: str | None,
    batch: int,
) -> StoppingRule:
    """See `Fit.stopping_rule`."""
    from bayes_pe.decisions.stop.choose import choose, is_panel, make_goal

    if not asked.get("members") and study.target.members == "fresh" and is_panel(study, max_size):
        asked = asked | {"members": "these"}
    target = study.ask(**asked)
    choice = choose(study, target, make_goal(study, within, prob, budget, per), max_size, batch)
    warn(note for note in choice.terms.promise.notes if note not in study.notes)
    return StoppingRule(choice.terms, choice)
