"""`choose_labels` and its plan."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.rule import RuleKeywords
from bayes_pe.api.result import Result, View, check_level
from bayes_pe.arguments import spelled_out
from bayes_pe.decisions import label
from bayes_pe.decisions.label.examples import places_of
from bayes_pe.display import labelling as display
from bayes_pe.display.records import to_csv
from bayes_pe.errors import InputError
from bayes_pe.notes import warn
from bayes_pe.readers.sources.own_columns import own_columns
from bayes_pe.readers.sources.source import Source
from bayes_pe.storage.files import write_whole
from bayes_pe.votes.table import Votes


class LabelPlan(Result[label.Labelling]):
    """The examples to label, and how wide an interval their labels should give.

    `choose_labels` makes one. Print it for the advice.
    """

    caption = "Where the labels go."
    _view = View(display.plan_page, display.plan_record, display.plot_plan)

    @property
    def rows(self) -> NDArray[np.intp]:
        """Positions among all the rows, labelled or not, in the order to label them."""
        return self._decision.places[: self._decision.new].copy()

    def summary(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """The interval's expected ``width`` from the ``"chosen"`` labels, and from ``"random"``.

        ``lower`` and ``upper`` are its width if the votes prove very right, or very wrong.
        """
        return self._decision.widths(check_level(ci_prob))

    def labelled(self, truths: Any) -> Any:
        """What the plan was given, with these truths and the design that they were drawn by.

        Parameters
        ----------
        truths : array of (row,)
            In the order of `rows`; None or NaN where there is none.

        Returns
        -------
        Votes, or a mapping of the same names to Votes
        """
        votes = label.labelled(self._decision, truths)
        first = next(iter(votes.values()))
        warn(first.notes)
        return first if isinstance(self._decision.given, Votes) else votes

    def write(self, path: Any, table: pd.DataFrame | None = None) -> None:
        """Write a CSV sheet to fill in, which `read_votes` then takes as ``truth=``.

        Parameters
        ----------
        table : DataFrame, optional
            What a person needs to see, with a row for each of the examples.
        """
        plan = self._decision
        if table is not None and (not isinstance(table, pd.DataFrame) or len(table) < self._given):
            raise InputError.of("table", f"must be a data frame of all {self._given:,} examples.")
        ids = display.sheet_ids(plan)
        own = pd.DataFrame({"id": ids} if ids else {}, range(len(plan.places)))
        own = own if table is None else table.iloc[plan.places].rename(columns=str)
        self._write(path, display.sheet(plan, ids, own, self._given, None))

    def _write_with(self, path: Any, source: Source | None) -> None:
        """With the columns of the first ensemble's source."""
        if source is None:
            return self.write(path)
        plan, ids = self._decision, display.sheet_ids(self._decision)
        own, rows = own_columns(source, plan.places, ids)
        rows = self._given if source.plan.layout == "long" else rows
        replaces = (source.own or source.plan).truth
        return self._write(path, display.sheet(plan, ids, own, rows, replaces))

    @property
    def _given(self) -> int:
        """The rows that the first ensemble was given, up to its last with a vote."""
        return int(places_of(next(iter(self._decision.ensembles.values())).all_examples())[-1]) + 1

    @staticmethod
    def _write(path: Any, sheet: pd.DataFrame) -> None:
        check_sheet_path(path)
        # Excel takes a file without the mark for one in the local code page.
        write_whole(path, to_csv(sheet).encode("utf-8-sig", errors="replace"))


def check_sheet_path(path: Any) -> None:
    if Path(path).suffix.lower() != ".csv":
        raise InputError(f"The sheet is written as CSV, so {path} must end in .csv.")
    if Path(path).expanduser().is_file():
        raise InputError(
            f"{path} is here already, and may hold someone's labels. Move it, or name another file."
        )


@spelled_out
def choose_labels(
    votes: Votes | Mapping[str, Votes],
    n: int = 100,
    *,
    goal: Literal["score", "size", "difference"] | None = None,
    sizes: Any = None,
    metric: Any = "accuracy",
    seed: int | None = 0,
    **counting: Unpack[RuleKeywords],
) -> LabelPlan:
    """Choose the examples whose truth would best settle a question.

    Every example keeps some chance, and intervals rest on the labels alone, so they hold even
    where the votes mislead. Labels that exist guide the choice, and count in the answer.

    Parameters
    ----------
    votes : Votes, or mapping of name to Votes
        With few labels or none. Several ensembles are compared as cast; their rows are matched by
        id, or else by position.
    n : int
        How many more examples to label.
    goal : {"score", "size", "difference"}, optional
        The vote's score, which is the default for one ensemble; what it gains from a smaller size;
        or the difference between ensembles.
    sizes : (int, int), optional
        For a size, the two to compare; by default a third of the votes, and all.
    metric : str or mapping
        See `Metric.parse`. A score by class sends more labels to the rare classes.
    seed : int
    rule, ties, abstain, threshold, positive : optional
        A `Rule` for hard votes, or its vote and other fields.

    Returns
    -------
    LabelPlan

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.integers(0, 2, 5000)
    >>> right = rng.random((5000, 9)) < rng.beta(4, 1, (5000, 1))
    >>> plan = choose_labels(Votes.from_predictions(np.where(right.T, truth, 1 - truth).T), n=100)
    >>> plan.labelled(truth[plan.rows])
    <Votes: 100 examples × 9 members, 2 classes, and 4,900 unlabelled>
    """
    plan = LabelPlan(label.choose(votes, n, goal, sizes, metric, seed, **counting))
    warn(plan.notes)
    return plan
