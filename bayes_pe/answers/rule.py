"""Voting rules: how an example's votes become credit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.labels import find_label
from bayes_pe.arguments import check_choice, check_probability
from bayes_pe.errors import InputError
from bayes_pe.pickling import Stored


@dataclass(frozen=True)
class Rule(Stored):
    """How votes are counted. The order of the votes never matters.

    Parameters
    ----------
    vote : {"plurality", "majority", "soft"}
        The right answer must have the most votes, more than half of them, or the highest mean of
        the members' probabilities.
    ties : {"split", "wrong"}
        Tied answers share the credit, as if one were picked at random, or a tie earns nothing.
    abstain : {"skip", "wrong"}
        An abstention casts no vote, or counts against the right answer when a majority or a
        threshold is worked out. It never wins, so a plurality is the same either way.
    threshold : float, optional
        With two classes, the share of votes, or the mean probability, above which the `positive`
        class is predicted.
    positive : optional
        The class that `threshold`, F1 and precision are about; by default the second of the
        votes' classes.

    Examples
    --------
    >>> print(Rule(vote="majority", ties="wrong"))
    strict majority of hard votes; ties are wrong; abstentions cast no vote
    """

    vote: str = "plurality"
    ties: str = "split"
    abstain: str = "skip"
    threshold: float | None = None
    positive: Any = None
    #: The share of votes that the right answer must exceed, where there is no threshold.
    cut: ClassVar[float] = 0.5
    #: Whether it gives an answer. One that only counts the right votes needs the truth.
    elects: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_choice(self.vote, "vote", ("plurality", "majority", "soft"))
        check_choice(self.ties, "ties", ("split", "wrong"))
        check_choice(self.abstain, "abstain", ("skip", "wrong"))
        if self.soft and self.abstain == "wrong":
            raise InputError(
                "A soft vote averages the probabilities that were given, so a failed vote cannot "
                "count as wrong. Leave abstain= out."
            )
        if self.threshold is not None:
            object.__setattr__(self, "threshold", check_probability(self.threshold, "threshold"))

    def __str__(self) -> str:
        vote = {"majority": "strict majority", "soft": "mean"}.get(self.vote, self.vote)
        if self.threshold is not None:
            positive = "the second class" if self.positive is None else f"class {self.positive}"
            vote = f"{positive} above {100 * self.threshold:.10g}%"
        ties = "ties split the credit" if self.ties == "split" else "ties are wrong"
        abstain = "cast no vote" if self.abstain == "skip" else "count as wrong"
        votes = "soft votes (the members' probabilities)" if self.soft else "hard votes"
        return f"{vote} of {votes}; {ties}; abstentions {abstain}"

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "positive": None if self.positive is None else str(self.positive)}

    @property
    def soft(self) -> bool:
        return self.vote == "soft"

    @property
    def by_share(self) -> bool:
        """Whether credit depends on the right answer's share alone, not on its rivals."""
        return self.vote == "majority" or self.threshold is not None

    @property
    def tie_credit(self) -> float:
        """What a two-way tie earns."""
        return 0.5 if self.ties == "split" else 0.0

    def with_class(self, classes: Sequence[str]) -> "Rule":
        """With the class that its threshold is about named, if it has one."""
        if self.threshold is None or self.positive is not None or len(classes) != 2:
            return self
        return replace(self, positive=classes[1])

    def cuts(self, classes: Sequence[str]) -> NDArray[np.float64]:
        """The share of votes that the right answer must exceed, for each true class."""
        if self.threshold is None:
            return np.full(len(classes), self.cut)
        if len(classes) != 2:
            raise InputError.of(
                "threshold",
                f"needs votes on two known classes; these have {len(classes)}. "
                "Leave it out, or give the predictions and the truth.",
            )
        positive = 1 if self.positive is None else find_label(self.positive, classes, "positive")
        return np.where(np.arange(2) == positive, self.threshold, 1 - self.threshold)

    def credit(
        self,
        right: Any,
        wrong: Any,
        abstained: Any,
        rival: Any,
        tied: Any,
        cut: Any = 0.5,
        sharing: Any = 1,
    ) -> NDArray[np.float64]:
        """The truth's chance in `elect`, from the five counts that it rests on. They broadcast.

        Parameters
        ----------
        right, wrong, abstained : array of int
            Votes for the right answer, for all wrong answers together, and for none.
        rival, tied : array of int
            Votes for the leading wrong answer, and how many wrong answers have that many.
        cut : array of float
            From `cuts`.
        sharing : array of int
            Where several answers are right, `right` is their leader's votes, and this many of them
            have that many. `wrong` is then every other vote that was cast.
        """
        if self.by_share:
            counted = right + wrong + (abstained if self.abstain == "wrong" else 0)
            # Rounding keeps 0.3 × 10 a tie with 3.
            lead, share = right - np.round(cut * counted, 9), self.tie_credit * sharing
        else:
            lead = right - rival
            share = 2 * self.tie_credit * sharing / np.maximum(sharing + tied, 1)
        won = np.where(sharing > 1, 2 * self.tie_credit, 1.0)
        return np.where(lead > 0, won, np.where((lead == 0) & (right > 0), share, 0.0))


class RuleKeywords(TypedDict, total=False):
    """A `Rule`, or its vote and other fields."""

    rule: Literal["plurality", "majority", "soft"] | Rule
    ties: Literal["split", "wrong"]
    abstain: Literal["skip", "wrong"]
    threshold: float
    positive: Any


@dataclass(frozen=True)
class AnyRight(Rule):
    """What pass@n scores: the right answer's share need only be above 0."""

    vote: str = "majority"
    abstain: str = "wrong"
    cut: ClassVar[float] = 0.0
    elects: ClassVar[bool] = False

    def __str__(self) -> str:
        return "solved if any vote is right"


@dataclass(frozen=True)
class AllRight(Rule):
    """What pass^n scores: the right answer's share must reach 1."""

    vote: str = "majority"
    abstain: str = "wrong"
    cut: ClassVar[float] = 1.0
    elects: ClassVar[bool] = False

    def __str__(self) -> str:
        return "solved if every vote is right"

    @property
    def tie_credit(self) -> float:
        return 1.0


@dataclass(frozen=True)
class Settled(Rule):
    """What stability scores: a plurality, for which the likeliest answer counts as the truth."""

    def __str__(self) -> str:
        return "plurality of hard votes"
