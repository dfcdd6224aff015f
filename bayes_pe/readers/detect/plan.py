"""The role of each column."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_pe.answers.coding import Coded
from bayes_pe.answers.labels import FAILURES, as_set, normalise, quoted
from bayes_pe.answers.matching import last_match
from bayes_pe.answers.scheme import Reading
from bayes_pe.build.golds import OR
from bayes_pe.errors import InputError
from bayes_pe.notes import Note
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.cells import id_texts, with_points
from bayes_pe.readers.columns.options import LayoutName, Options
from bayes_pe.readers.columns.table import Batch
from bayes_pe.readers.detect.truth import AnswerKey, code_truth
from bayes_pe.readers.errors import Fix


@dataclass(frozen=True, eq=False)
class Plan:
    """How the rows of a table become votes. Most fields name columns.

    Attributes
    ----------
    members : tuple of str
        The members' columns in a wide table, or their names in a long one, where known.
    member : tuple of str
        The columns that say who cast each vote of a long table.
    costs, scores : tuple of str
        One column, or one for each member of a wide table.
    marks : tuple of str
        One for each member of a wide table.
    classes : tuple of str
        In order, where cells are their probabilities; otherwise empty.
    failed : tuple of str
        The columns that say which votes failed.
    n_truths : int
        How many different truths the sample has.
    named, priced : bool
        The lists in the cells say who cast each vote, and what it cost.
    graded : bool
        The votes are read only as right or wrong.
    marked : bool
        The answers come with marks, which decide what is right.
    tallied : bool
        Each answer comes with the number of votes for it.
    joined : bool
        The rows come from a file for each member.
    implied : bool
        The columns' names, and no option, say that the cells are probabilities.
    aliased : bool
        Some examples have several right answers, so there is no fixed set of classes.
    """

    options: Options
    layout: LayoutName = "wide"
    key: AnswerKey | None = None
    truth: str | None = None
    ids: tuple[str, ...] = ()
    groups: str | None = None
    weights: str | None = None
    clusters: str | None = None
    costs: tuple[str, ...] = ()
    scores: tuple[str, ...] = ()
    members: tuple[str, ...] = ()
    member: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    n_truths: int = 0
    answer: str | None = None
    mark: str | None = None
    count: str | None = None
    out_of: int | str | None = None
    frequency: str | None = None
    graded: bool = False
    marked: bool = False
    tallied: bool = False
    named: bool = False
    aliased: bool = False
    joined: bool = False
    implied: bool = False
    priced: bool = False
    ignored: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()

    @property
    def columns(self) -> list[str]:
        """The columns that are read."""
        single = self.truth, self.groups, self.weights, self.clusters, self.answer, self.mark
        counts = self.count, self.out_of, self.frequency
        used = *self.ids, *single, *counts, *self.costs, *self.member, *self.marks, *self.failed
        used += self.scores
        used += self.members if self.layout != "long" else ()
        return list(dict.fromkeys(name for name in used if isinstance(name, str)))

    @property
    def score_column(self) -> str:
        """Of a long table, or of lists."""
        whole = [name for name in self.scores if name == self.options.scores] or self.scores
        if len(whole) > 1:
            raise InputError(
                f"--score-column (scores=) finds {quoted(self.scores)}. Name one of them."
            )
        return whole[0]

    @property
    def vote_columns(self) -> tuple[str, ...]:
        column = self.answer or self.mark or self.count
        return (column,) if column else self.members

    @property
    def named_votes(self) -> bool:
        """Whether the options say where the votes are."""
        options = self.options
        return bool(options.columns or options.answer or options.mark or options.count)

    @property
    def guessed(self) -> bool:
        """Whether the votes were found by their values."""
        plain = all(names.predictor(c) or names.named([c], "answer") for c in self.vote_columns)
        return not self.named_votes and (self.guessed_marks if self.graded else not plain)

    @property
    def guessed_marks(self) -> bool:
        """Whether only their values say that the cells are marks."""
        said = self.options.cells or self.count or self.mark or self.options.mark or self.marked
        plain = (names.says_mark(c) or names.rank(c, "mark") for c in self.vote_columns)
        return self.graded and not (said or all(plain))

    @property
    def stated(self) -> bool:
        """Whether the options name both the votes and what makes them right."""
        options = self.options
        judged = options.truth is not None or options.mark or options.count or not self.scored
        return self.named_votes and bool(judged or options.cells == "marks")

    @property
    def member_patterns(self) -> tuple[str, ...]:
        """The members' columns; as one pattern, if they are many and it fits no other column."""
        pattern = re.sub(r"\d+", "*", "".join(self.members[:1]))
        fitting = fnmatch.filter([*self.columns, *self.ignored], pattern)
        return (pattern,) if len(self.members) > 3 and fitting == [*self.members] else self.members

    @property
    def spelled_out(self) -> Fix:
        """The options that would make this reading a stated one."""
        fix: Fix = {"answer": self.answer} if self.answer else {"columns": self.member_patterns}
        if self.graded:
            return {"mark": self.mark} if self.mark else fix | {"cells": "marks"}
        if self.marked:
            return {
                "answer": self.vote_columns[0],
                "mark": self.mark or next(iter(self.marks), None),
            }
        fix |= {"cells": "probabilities"} if self.classes else {}
        return fix | {"truth": self.truth if self.scored else None}

    @property
    def has_truth(self) -> bool:
        return self.truth is not None or self.key is not None

    @property
    def scored(self) -> bool:
        return self.options.reading.scored

    @property
    def takes_answers(self) -> bool:
        """Whether answers are of any use: with a truth, or when nothing is to be scored."""
        return self.has_truth or not self.scored

    @property
    def ignores_marks(self) -> bool:
        """Whether the answers are read alone, though a grader's marks stand beside them."""
        cells = self.options.cells
        return (cells == "answers" and self.has_truth) if self.scored else cells != "marks"

    @property
    def by_position(self) -> bool:
        """Whether the answer key is paired with the rows by position."""
        return self.key is not None and (self.key.ids is None or not self.ids)

    @property
    def reading(self) -> Reading:
        """How the texts of this plan's votes are read."""
        reading = self.options.reading
        if self.layout in ("long", "lists") and reading.missing is None:
            reading = replace(reading, missing="abstain")
        if self.graded:
            return replace(reading, open_ended=reading.open_ended if self.has_truth else False)
        if self.aliased or (self.marked and not self.has_truth):
            reading = replace(reading, open_ended=True, classes=None)
        if self.marked and callable(reading.normalise):
            classes = reading.classes and list(map(reading.key, reading.classes))
            abstain = list(map(reading.key, reading.abstain))
            return replace(reading, normalise=False, abstain=abstain, classes=classes)
        return reading

    def free(self, columns: Iterable[str]) -> list[str]:
        """Those of `columns` that have no role yet."""
        taken = set(self.columns)
        return [name for name in columns if name not in taken]

    def noting(self, *notes: Note) -> "Plan":
        return replace(self, notes=(*self.notes, *notes))

    def final_cells(self, coded: Coded, batch: Batch) -> Coded:
        return self._final(with_points(coded, batch.decimal), unmatched="[invalid]")

    def answers(self, coded: Coded, batch: Batch) -> Coded:
        """Cells as final answers."""
        coded = self.final_cells(coded, batch)
        if not self.classes:
            return coded
        # Each cell alone, which is enough to judge a layout by.
        chances = map(probability, coded.texts)
        return replace(coded, texts=["" if p != p else self.classes[p > 0.5] for p in chances])

    def truths(self, batch: Batch, ids: Any = None, every: bool = False) -> Coded | None:
        """The truth of each row: its first right answer, or `every` one with `OR` between."""
        truth = self._truths(batch, ids)
        if truth is None or (every and not self.graded):
            return truth
        return truth.map(lambda text: text.partition(OR)[0])

    def true_keys(self, batch: Batch) -> set[str]:
        """The different truths of a batch, normalised."""
        return truth.key_set() if (truth := self.truths(batch)) else set()

    def _truths(self, batch: Batch, ids: Any) -> Coded | None:
        if self.key is not None:
            ids = id_texts(batch, self.ids) if ids is None and self.ids else ids
            return self._final(self.key.look_up(batch, ids))
        if self.truth is None:
            return None
        return self._final(with_points(code_truth(batch, self.truth), batch.decimal))

    def _final(self, coded: Coded, unmatched: str | None = None) -> Coded:
        if (pattern := self.options.extract) is not None and not self.graded:

            def final(text: str) -> str:
                return text and (last_match(pattern, text) or unmatched or text)

            coded = coded.map(lambda text: OR.join(map(final, text.split(OR))))
        return coded.map(as_set) if self.options.cells == "sets" else coded


def probability(text: str) -> float:
    """A cell's number; NaN for a failed vote, and −1 for any other text."""
    try:
        return float(unicodedata.normalize("NFKC", text))
    except ValueError:
        return np.nan if normalise(text) in {"", *FAILURES} else -1.0
