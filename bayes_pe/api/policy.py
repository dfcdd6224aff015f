"""`Policy`. Loading and running one imports neither pandas, SciPy nor PyMC."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bayes_pe.api.replay import Replay
from bayes_pe.display.page import Page, Shown
from bayes_pe.display.policies import policy_page
from bayes_pe.notes import warn
from bayes_pe.pickling import Stored
from bayes_pe.policy import calls
from bayes_pe.policy.calls import Asking, Draws, Stopped
from bayes_pe.policy.procedure import Procedure
from bayes_pe.storage import policies

if TYPE_CHECKING:
    import pandas as pd

    from bayes_pe.api.vote_classifier import VoteClassifier
    from bayes_pe.votes.table import Votes


@dataclass(frozen=True, repr=False)
class Policy(Shown, Procedure, Stored):
    """The vote as it is deployed: the one that was forecast, by every route.

    Get one as the ``policy`` of a result, or from `load`. It is an immutable value, with the
    attributes of `Procedure`: ``members``, ``weights``, ``order``, ``max_size`` and the rest.

    Examples
    --------
    >>> from bayes_pe import Votes, weigh
    >>> votes = Votes.from_predictions({"a": [1, 0], "b": [1, 1], "c": [0, 0]}, [1, 0])
    >>> policy = weigh(votes, {"a": 3, "b": 1, "c": 1}).policy
    >>> policy.apply({"c": [0, 1], "b": [0, 1], "a": [1, None]})[["answer", "cost"]]
       answer  cost
    0       1     3
    1       1     3
    >>> policy.run({"a": lambda: 0, "b": lambda: 1, "c": lambda: (1, 250)})
    Stopped(answer=0, answers=[0, 1, 1])
    """

    def apply(self, answers: Any, scores: Any = None) -> "pd.DataFrame":
        """Vote on each example of a table.

        Parameters
        ----------
        answers : Votes, or table of (example, member)
            As in `Votes.from_predictions`, or for a soft vote `Votes.from_probabilities`. No truth
            is needed. Members are found by name, and other columns are ignored. A mix takes a
            mapping from each family to its table.
        scores : table, optional
            Laid out as `answers`, for a policy that was learned with a score for each vote. `Votes`
            may carry their own.

        Returns
        -------
        DataFrame by example
            The ``answer``, which is None where the rule gives none; and the ``cost`` of the votes
            that were asked for: by the members' costs, else by the votes' own, else their number.
            From `weigh`, `escalate` and `cascade`, the answer's ``chance`` of being right. From the
            last two, whether it is ``escalated``: only a suggestion, for a person to review.
        """
        from bayes_pe.policy.tables import apply

        return apply(self, answers, scores)

    def replay(self, votes: "Votes") -> "Replay":
        """Apply a policy of `escalate` or `cascade` to a log, and set that beside its forecast.

        A log with no truth shows how much is answered, how surely, and at what cost.
        """
        from bayes_pe.decisions.stop.replay import replay_steps

        outcome = replay_steps(self, votes)
        warn(note for note in outcome.notes if note not in votes.notes)
        return Replay(outcome)

    def classifier(self, estimator: Any) -> "VoteClassifier":
        """A fitted classifier that holds the members that this asks, and casts its vote.

        Parameters
        ----------
        estimator
            Anything that `Votes.from_estimator` takes; for a mix, a mapping from each family to
            one. Its members are found by name, and are shared, not copied.
        """
        from bayes_pe.api.vote_classifier import VoteClassifier
        from bayes_pe.policy.members import select_members

        return VoteClassifier(select_members(self, estimator), self)

    def run(self, draw: Draws, *, shuffled: bool = False, id: Any = None) -> Stopped:
        """Ask for one example's votes until it is settled, and give ``(answer, answers)``.

        Parameters
        ----------
        draw : callable, or mapping of member to callable
            Each call returns an answer or an ``(answer, tokens)`` pair; None or an exception
            object is a failed vote. One function serves only for samples, or members that are
            alike. A policy that goes by scores takes ``(answer, tokens, score)``.
        shuffled : bool
            The one function asks unlike members in a new random order for each example.
        id : optional
            Names the example, so that its order and any tie fall as they do in `apply`. Without
            one they are drawn afresh.
        """
        return calls.run(Asking(self, draw, shuffled, id))

    async def arun(self, draw: Draws, *, shuffled: bool = False, id: Any = None) -> Stopped:
        """`run` for async functions. A batch is awaited at once, and cancelled if one raises."""
        return await calls.arun(Asking(self, draw, shuffled, id))

    def save(self, path: Any) -> None:
        """Write the policy as JSON, for `load`. It replaces no file but a policy or a rule."""
        policies.write(self.to_dict(), path)

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes."""
        return policies.pack(self)

    def page(self) -> Page:
        """The policy in words; it has ``text()`` and ``html()``."""
        return policy_page(self)


def as_policy(procedure: Procedure) -> Policy:
    return Policy(**vars(procedure))
