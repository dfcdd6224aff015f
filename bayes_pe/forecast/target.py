"""What is being predicted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from bayes_pe.answers.rule import Rule, RuleKeywords
from bayes_pe.arguments import check_choice, check_whole
from bayes_pe.metrics.metric import Metric
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.votes.observed import agreed, make_rule

Members = Literal["fresh", "one", "these"]
_WHOSE = {
    "fresh": "fresh members made the same way",
    "one": "one new ensemble made the same way",
    "these": "a random choice of these members",
}
#: The most examples that a test set can have.
MAX_TEST_SIZE = 10**15


class Asked(RuleKeywords, total=False):
    """The keywords that say what to forecast; `Fit` describes them."""

    members: Members
    metric: str | Mapping[Any, float] | Metric
    test_size: int


@dataclass(frozen=True)
class Target:
    """Whose vote, by which rule, scored how, on how many examples.

    Attributes
    ----------
    members : {"fresh", "one", "these"}
        The mean over new members made the same way, one such ensemble, or a random choice of those
        at hand.
    test_size : int or None
        Examples in a test set; None for the whole population.
    rerun : bool
        The "one" is of anonymous samples, so it is a new run on the same examples.
    """

    members: Members = "fresh"
    rule: Rule = field(default_factory=Rule)
    metric: Metric = field(default_factory=Accuracy)
    test_size: int | None = None
    rerun: bool = False

    def changed(
        self, kind: str, members: Any = None, metric: Any = None, test_size: Any = None, **rule: Any
    ) -> "Target":
        """This target with a user's options, for votes of a kind. None changes nothing."""
        target = replace(self, rule=make_rule(kind, self.rule, **rule))
        if members is not None:
            check_choice(members, "members", get_args(Members))
            target = replace(target, members=members)
        if metric is not None:
            target = replace(target, metric=Metric.parse(metric))
        if test_size is not None:
            target = replace(
                target, test_size=check_whole(test_size, "test_size", most=MAX_TEST_SIZE)
            )
        return target

    def resolved(self, anonymous: bool, classes: Sequence[str], named: Any = None) -> "Target":
        """With a metric and a rule that agree, where `named` is the ``rule=`` of this call."""
        metric, rule = agreed(self.metric, self.rule, named, classes)
        rerun = anonymous and self.members == "one" and self.test_size is None and not rule.soft
        return replace(self, metric=metric, rule=rule, rerun=rerun)

    @property
    def soft_metric(self) -> Metric | None:
        """What a soft vote is scored by on each example: its credit, or this metric itself."""
        own = self.metric if self.metric.needs_probabilities else Accuracy()
        return own if self.rule.soft else None

    @property
    def is_plain(self) -> bool:
        """Whether it is the accuracy of an even, hard vote, which the paper's estimate is of."""
        return self.metric == Accuracy() and self.rule.threshold is None and not self.rule.soft

    @property
    def is_at_hand(self) -> bool:
        """Whether the examples are its only source of doubt."""
        return self.members == "these" and self.test_size is None

    @property
    def needs_classes(self) -> bool:
        return self.metric.needs_classes or self.rule.threshold is not None

    @property
    def whose(self) -> str:
        return "one new run of samples" if self.rerun else _WHOSE[self.members]

    def __str__(self) -> str:
        where = "new examples" if self.test_size is None else f"a test set of {self.test_size:,}"
        return f"{self.metric} of {self.whose}, on {'the same examples' if self.rerun else where}"

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "rule": self.rule.to_dict(), "metric": self.metric.spec}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Target":
        rule, metric = Rule(**saved["rule"]), Metric.parse(saved["metric"])
        return cls(saved["members"], rule, metric, saved["test_size"])
