"""A doubt becomes a question, whose every reading has been tried on a sample."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from operator import is_, itemgetter
from typing import Any

import numpy as np

from bayes_pe.answers.labels import counted, normalise
from bayes_pe.answers.scheme import Reading
from bayes_pe.errors import InputError
from bayes_pe.readers.columns import names
from bayes_pe.readers.columns.options import Options, flag, parse_options
from bayes_pe.readers.columns.table import Batch, Table, concat
from bayes_pe.readers.detect.sample import sample_of
from bayes_pe.readers.detect.truth import read_key
from bayes_pe.readers.errors import Doubt, Fix, LocatedError, NoTruthError
from bayes_pe.readers.sources.suggestions import Suggestions
from bayes_pe.votes.table import Votes

_TRIALS, _IDEAS, _SHOWN = 120, 3, 10
#: A reading that scores no more than this is offered only if there is no other.
_HOPELESS = 0.02
#: A fix may add to these, or widen them. It leaves any other option as it was given.
_EXTENDED = ("ignore", "abstain")
_WIDENED = ("extract", "ids")
_POOR = {"chance_level", "labels_never_match", "mostly_unanswered"}
_NO_TRUTH = "If there is none, see `bayes-pe label`, or --no-truth (truth=False)."
_OPTIONS_ABOUT = {
    "truth": ("truth",),
    "votes": ("columns", "answer", "mark", "out_of"),
    "ids": ("ids",),
    "cells": ("cells",),
    "text": ("extract", "normalise"),
    "labels": (),
}
_CELLS, _LEAST_ROWS, _FILES, _ROW_PATHS = 100_000, 200, 12, 3
#: Gives the table of the truth, if it has one of its own, for votes with these columns.
KeyFor = Callable[[Sequence[str]], Table | None]


@dataclass(frozen=True)
class Choice:
    """Options to add to those given, and in words and as a figure, what they read."""

    options: Fix
    outcome: str
    accuracy: float | None


@dataclass(frozen=True, order=True)
class _Attempt:
    """A fix to try: how many of its parts are only ideas, and how far down their lists they are.

    `root` is the place of its first part among the first doubt's fixes.
    """

    ideas: int
    cost: int
    fix: Fix = field(compare=False)
    root: int | None = field(default=None, compare=False)


class Question(LocatedError):
    """A source has no single reading. `choices` are those that work, the likeliest first."""

    def __init__(self, reason: str, choices: Sequence[Choice] = (), ending: str = "") -> None:
        super().__init__(reason, choices, ending)
        self.choices = choices

    def __str__(self) -> str:
        return self.worded(_as_call)

    def worded(self, command: Callable[[Fix], str]) -> str:
        """The message, with each choice as the `command` that makes it."""
        reason, _, ending = self.args
        lines = [f"  {command(choice.options)}\n      {choice.outcome}" for choice in self.choices]
        return "\n".join(filter(None, [reason, *lines, ending]))


def _as_call(fix: Fix) -> str:
    values = {name: list(v) if isinstance(v, tuple) else v for name, v in fix.items()}
    return f"read_votes(..., {', '.join(f'{name}={v!r}' for name, v in values.items())})"


def ask(
    name: str,
    doubt: Doubt,
    options: Options,
    read: Callable[[Options], Votes],
    fixes: Callable[[Doubt, Options], Iterable[Fix]],
    whole: bool,
) -> Question:
    """`read` reads the sample, which may be `whole`. `fixes` has ideas for a doubt's topics."""
    choices, errors = _search(doubt, options, read, fixes, whole)
    if not choices:
        # A fault that stops every one of the doubt's own readings is the thing to mend.
        return Question(errors[0]) if errors and not doubt.about else untried(name, options, doubt)
    sampled = "" if whole else "; the figures are from a sample"
    elsewhere = isinstance(doubt, NoTruthError) and options.truth is None
    ending = f"If the truth is in a file of its own, give that in {flag('truth')}. {_NO_TRUTH}"
    ending *= elsewhere
    return Question(f"{name}: {doubt} Choose a reading{sampled}:", choices, ending)


def untried(name: str, options: Options, doubt: Doubt) -> Question:
    """With no reading to offer: the options that bear on the doubt, and were not given."""
    bearing = [option for topic in doubt.about for option in _OPTIONS_ABOUT[topic]]
    unset = [flag(option) for option in bearing if _given(options, option) is None]
    ending = f" {_NO_TRUTH}" * (isinstance(doubt, NoTruthError) and options.truth is None)
    return Question(f"{name}: {doubt}" + f" See {', '.join(unset)}." * bool(unset) + ending)


def _search(
    first: Doubt,
    options: Options,
    read: Callable[[Options], Votes],
    fixes: Callable[[Doubt, Options], Iterable[Fix]],
    whole: bool,
) -> tuple[list[Choice], list[str]]:
    """Best first: a fix that meets another doubt goes on by that doubt's fixes.

    A doubt's own fixes are plausible. An idea from its topics must score well, and is dropped if
    fewer ideas are enough to read the source.
    """
    queue: list[_Attempt] = []
    seen: set[str] = set()

    def branch(doubt: Doubt, start: _Attempt) -> None:
        so_far = _adding(options, start.fix)
        # Where a fix only lacks its labels or its ids, supplying them is no further guess.
        lacks_ids = start.fix and not doubt.fixes and [*doubt.about] == ["ids"]
        completing = lacks_ids or "labels" in doubt.about
        for at, fix in enumerate([*doubt.fixes, *fixes(doubt, so_far)]):
            longer = _followed(start.fix, fix, so_far)
            if longer is not None and (key := repr(sorted(longer.items()))) not in seen:
                seen.add(key)
                idea = at >= len(doubt.fixes) and not completing
                root = at if start.root is None else start.root
                attempt = _Attempt(start.ideas + idea, start.cost + at + 1, longer, root)
                heapq.heappush(queue, attempt)

    branch(first, _Attempt(0, 0, {}))
    found: dict[Any, tuple[tuple[bool, int], Choice]] = {}
    shown: Counter[int | None] = Counter()
    errors: list[str] = []
    most_ideas = _IDEAS
    for _ in range(_TRIALS):
        if not queue or (step := heapq.heappop(queue)).ideas > most_ideas:
            break
        try:
            votes = read(_adding(options, step.fix))
        except Doubt as doubt:
            branch(doubt, step)
            continue
        except InputError as error:
            errors.append(str(error))
            continue
        # A truth that its name does not announce is only an idea too.
        idea = step.ideas or not names.named([step.fix.get("truth", "truth")], "truth")
        if (idea and _is_poor(votes)) or ("truth" in step.fix and votes.kind == "graded"):
            continue
        unlikely = _is_poor(votes) or votes.n_members == 1
        most_ideas = most_ideas if unlikely else min(most_ideas, max(step.ideas, bool(first.about)))
        choice = _choice(step.fix, votes)
        # On part of a table, readings that differ may look alike.
        same = (choice.outcome, votes.members) if whole else repr(step.fix)
        if same not in found:
            # One reading from each of the first fixes comes before any second one, and an
            # idea waits a turn, so that a long list of ideas crowds out no plausible reading.
            found[same] = (unlikely, shown[step.root] + bool(step.ideas)), choice
            shown[step.root] += 1
    ranked = [choice for _, choice in sorted(found.values(), key=itemgetter(0))]
    scoring = [
        choice for choice in ranked if choice.accuracy is None or choice.accuracy > _HOPELESS
    ]
    return (scoring or ranked)[:_SHOWN], errors


def _followed(fix: Fix, step: Fix, so_far: Options) -> Fix | None:
    """One fix and then another; None if that adds nothing, or gives a column two roles."""
    longer = dict(fix)
    for name, value in step.items():
        given = _given(so_far, name)
        if name in _EXTENDED:
            value = (*fix.get(name, ()), *(each for each in value if each not in (given or ())))
        elif given is not None and name not in _WIDENED:
            continue
        elif name in fix:
            return None
        if value and value != given:
            longer[name] = value
    # A column's name may hold control characters, which must not reach a terminal.
    if not all(str(each).isprintable() for value in step.values() for each in np.ravel(value)):
        return None
    votes = (longer.get("answer", so_far.answer), *longer.get("columns", so_far.columns))
    roles = [*votes, longer.get("truth"), longer.get("mark"), *longer.get("ids", ())[:1]]
    twice = len(set(filter(None, roles))) < len(list(filter(None, roles)))
    return None if longer == fix or twice else longer


def _given(options: Options, name: str) -> Any:
    """An option's value; None if it was left to be guessed."""
    if name == "truth":
        return True if options.truth is not None or not options.reading.scored else None
    value = getattr(options.reading if hasattr(options.reading, name) else options, name)
    return None if value == () or (name == "normalise" and value is True) else value


def _adding(options: Options, fix: Fix) -> Options:
    """The options with those of a fix."""
    parsed = parse_options(fix)
    on_answers = {field.name for field in fields(Reading)}
    reading = {name: getattr(parsed.reading, name) for name in fix.keys() & on_answers}
    reading["abstain"] = (*options.reading.abstain, *parsed.reading.abstain)
    rest = {name: getattr(parsed, name) for name in fix.keys() - on_answers}
    rest["ignore"] = (*options.ignore, *parsed.ignore)
    return replace(options, reading=replace(options.reading, **reading), **rest)


def _is_scored(votes: Votes) -> bool:
    return votes.truth is not None or votes.kind == "graded"


def _is_poor(votes: Votes) -> bool:
    """Whether the vote is within a standard error of chance, or looks misread."""
    if not _is_scored(votes):
        return False
    truths = np.inf if votes.truth is None or votes.kind == "graded" else len(set(votes.truth))
    chance = 1 / truths if truths > 1 else 0
    noted = not _POOR.isdisjoint(note.code for note in votes.notes)
    return noted or votes.accuracy() <= chance + np.sqrt(chance * (1 - chance) / len(votes))


def _choice(fix: Fix, votes: Votes) -> Choice:
    width = counted(votes.n_members, "vote" if votes.members is None else "member")
    shape = f"{counted(len(votes), 'example')} × {width}"
    if not _is_scored(votes):
        return Choice(fix, shape, None)
    return Choice(fix, f"{shape}, accuracy {votes.accuracy():.1%}", votes.accuracy())


@dataclass(frozen=True, eq=False)
class _Start:
    """The first rows of the first tables, and of a truth that is paired with them by position."""

    tables: list[Table]
    key: Table | None
    suggest: Suggestions
    whole: bool


@dataclass(frozen=True, eq=False)
class Trial:
    """`tables` opens the source with some options, and `votes` reads what that gives."""

    tables: Callable[[Options], list[Table]]
    votes: Callable[[list[Table], Options, KeyFor], Votes]
    key_for: KeyFor
    _starts: dict[str | None, _Start] = field(default_factory=dict)

    def read(self, options: Options) -> Votes:
        start = self._start(options)
        return self.votes(start.tables, options, lambda _: start.key)

    def fixes(self, doubt: Doubt, options: Options) -> list[Fix]:
        """Ideas for a doubt. The examples of a document may lie further inside it."""
        suggest = self._start(options).suggest
        inside = "votes" in doubt.about and options.rows is None
        paths = self.tables(options)[0].row_paths()[:_ROW_PATHS] if inside else []
        rows = [{"rows": path} for path in paths]
        ideas = suggest(doubt, options)
        return rows + ideas if len(suggest.sample) == 1 else ideas + rows

    def is_whole(self, options: Options) -> bool:
        return self._start(options).whole

    def _start(self, options: Options) -> _Start:
        if options.rows not in self._starts:
            tables = self.tables(options)
            sample = sample_of(tables[0], options)
            columns = list(sample.columns)
            rows = max(_CELLS // len(columns) // min(len(tables), _FILES), _LEAST_ROWS)
            heads = [_head(table, rows) for table in tables[:_FILES]]
            whole = len(heads) == len(tables) and all(map(is_, heads, tables))
            truths: list[str] = []
            if (key := self.key_for(columns)) is not None:
                answers = read_key(key, columns, options.ids)
                truths = answers.truth.texts
                key = _head(key, rows) if answers.ids is None else key
            suggest = Suggestions(sample, frozenset(map(normalise, truths)))
            self._starts[options.rows] = _Start(heads, key, suggest, whole)
        return self._starts[options.rows]


def _head(table: Table, rows: int) -> Table:
    """The first rows of a table; the table itself if it has no more."""
    start: list[Batch] = []
    with closing(table.batches()) as batches:
        while sum(map(len, start)) <= rows:
            if (batch := next(batches, None)) is None:
                return table
            start.append(batch)
    first = concat(start).take(np.arange(rows))
    return replace(table, read=lambda _: iter([first]), _only=None)
