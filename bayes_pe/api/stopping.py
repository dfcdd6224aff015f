"""`StoppingRule`. Loading and applying one imports neither pandas, SciPy nor PyMC."""

import inspect
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from bayes_pe.api.report import Reported
from bayes_pe.arguments import check_probability
from bayes_pe.decisions.stop.terms import Terms
from bayes_pe.display import stopping as display
from bayes_pe.display.page import Page
from bayes_pe.display.report import Figures
from bayes_pe.errors import InputError
from bayes_pe.notes import Note, warn
from bayes_pe.storage import rules
from bayes_pe.votes.labels import spell
from bayes_pe.votes.matching import CUSTOM

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from bayes_pe.api.replay import Replay
    from bayes_pe.api.stopping_classifier import StoppingClassifier
    from bayes_pe.decisions.stop.choose import StopChoice
    from bayes_pe.inference.predictors.target import Target
    from bayes_pe.inference.study import Study
    from bayes_pe.votes import Votes


class Stopped(NamedTuple):
    """A finished vote: the winning `answer` (None if every vote failed), and all the `answers`."""

    answer: Any
    answers: list[Any]


@dataclass(frozen=True, eq=False, repr=False)
class StoppingRule(Reported):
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
    def max_size(self) -> int:
        return self.terms.boundary.max_size

    @property
    def batch(self) -> int:
        return self.terms.batch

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
        keys = self.terms.matching.keys(_listed(answers))
        return bool(keys) and bool(self.terms.boundary.reached(len(keys), *self._counts(keys)))

    def winner(self, answers: Iterable[Any]) -> Any:
        """The answer that leads, as it was first given; None if every vote failed.

        A tie goes to the answer that came first.
        """
        terms, answers = self.terms, _listed(answers)
        keys, cut = self._by_class(terms.matching.keys(answers)), terms.boundary.layout.cut
        counts = Counter(key for key in keys if key is not None)
        if not counts:
            return None
        best = counts.most_common(1)[0][0]
        if cut is not None and counts[1] != (needed := round(cut * counts.total(), 9)):
            best = int(counts[1] > needed)
        elif cut is not None:
            best = next(iter(counts))
        first = answers[keys.index(best)]
        return first if terms.matching.extract is None else terms.matching.final(spell(first))

    def run(self, draw: Callable[[], Any]) -> Stopped:
        """Call ``draw()`` for one answer after another, until the rule stops."""
        answers: list[Any] = []
        while wanted := self._wanted(draw, answers):
            answers += [_one_answer(draw()) for _ in range(wanted)]
        return Stopped(self.winner(answers), answers)

    async def arun(self, draw: Callable[[], Awaitable[Any]]) -> Stopped:
        """`run` for an async ``draw``. A batch is awaited at once, and cancelled if one fails."""
        import asyncio

        async def one() -> Any:
            if not inspect.isawaitable(pending := draw()):
                raise InputError("arun needs an async draw. For a plain function, use run.")
            return await pending

        answers: list[Any] = []
        while wanted := self._wanted(draw, answers):
            tasks = [asyncio.ensure_future(one()) for _ in range(wanted)]
            try:
                answers += await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()
        return Stopped(self.winner(answers), answers)

    def classifier(self, estimator: Any) -> "StoppingClassifier":
        """A classifier that asks a fitted ensemble's members only about undecided rows.

        It takes anything that `Votes.from_estimator` does, and uses the first `max_size` members.
        """
        from bayes_pe.api.stopping_classifier import stopping_classifier

        return stopping_classifier(self.terms, estimator)

    def replay(self, votes: "Votes") -> "Replay":
        """Apply the rule to a log, in the order logged, and set the result beside the forecast."""
        from bayes_pe.api.replay import Replay
        from bayes_pe.decisions.stop.replay import replay

        found = replay(self.terms, votes)
        warn(note for note in found.notes if note not in votes.notes)
        return Replay(**vars(found))

    def save(self, path: Any) -> None:
        """Write the rule as JSON. It replaces no file but another rule."""
        rules.save(self.terms, path)

    @classmethod
    def load(cls, path: Any, *, normalise: Callable[[str], Any] | None = None) -> "StoppingRule":
        """Open a saved rule; `normalise` is the function, if your own compared the answers."""
        terms = rules.load(path)
        if terms.matching.normalise == CUSTOM:
            if not callable(normalise):
                raise InputError(
                    f"{path} compares answers with a function of your own, which is not saved. "
                    "Open it in Python with bayes_pe.load(path, normalise=function)."
                )
            terms = replace(terms, matching=replace(terms.matching, normalise=normalise))
        elif normalise is not None:
            raise InputError(f"{path} says how it compares answers. Leave out normalise.")
        return cls(terms)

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

    def _wanted(self, draw: Any, answers: list[Any]) -> int:
        if not callable(draw):
            raise InputError(f"draw must be a function that gives one answer; got {draw!r}.")
        return 0 if self.should_stop(answers) else min(self.batch, self.max_size - len(answers))

    def _by_class(self, keys: list[str | None]) -> list[Any]:
        """Where the table has a column for each class: those, and any other answer as failed."""
        terms = self.terms
        if terms.boundary.layout.cut is None:
            return keys
        own = replace(terms.matching, extract=None).keys(terms.classes)
        return [own.index(key) if key is not None and key in own else None for key in keys]

    def _counts(self, keys: list[str | None]) -> list[int]:
        counts = Counter(key for key in self._by_class(keys) if key is not None)
        if self.terms.boundary.layout.cut is not None:
            return [counts[0], counts[1]]
        return [*sorted(counts.values(), reverse=True), 0, 0][:2]


def stopping_rule(
    study: "Study",
    target: "Target",
    max_size: int,
    within: float | None,
    prob: float,
    budget: float | None,
    per: str | None,
    batch: int,
) -> StoppingRule:
    """See `Fit.stopping_rule`."""
    from bayes_pe.decisions.stop.choose import choose, make_goal

    choice = choose(study, target, make_goal(study, within, prob, budget, per), max_size, batch)
    warn(note for note in choice.terms.promise.notes if note not in study.notes)
    return StoppingRule(choice.terms, choice)


def _listed(answers: Any) -> list[Any]:
    if isinstance(answers, str | bytes | Mapping | set) or not isinstance(answers, Iterable):
        raise InputError(
            f"answers must be a list of an example's answers; got a {type(answers).__name__}."
        )
    return [_one_answer(answer) for answer in answers]


def _one_answer(answer: Any) -> Any:
    if inspect.iscoroutine(answer):
        answer.close()
        raise InputError("An answer is still to be awaited. For an async draw, use arun.")
    # An object with no text of its own would be compared by its address, and never match.
    kind: Any = type(answer)
    nameless = kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__
    if nameless or isinstance(answer, list | set | Mapping) or getattr(answer, "shape", None):
        raise InputError(
            f"An answer must be one text or number, or None if it failed; got a {kind.__name__}."
        )
    return answer
