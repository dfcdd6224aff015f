"""A procedure on a table of answers, on `Votes`, or on one of those for each family."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT, blocks
from bayes_pe.answers.coding import Coded, code_array, join, objects
from bayes_pe.answers.labels import counted
from bayes_pe.build.arrays import as_pandas
from bayes_pe.build.extras import member_names
from bayes_pe.errors import InputError
from bayes_pe.notes import Note, warn
from bayes_pe.policy.cells import Cells, cells_of
from bayes_pe.policy.chance import follow, only
from bayes_pe.policy.counting import Ballots, count, in_order, stops
from bayes_pe.policy.hashing import Keys, fresh_key, keys_of, scrambled
from bayes_pe.policy.names import find_voters
from bayes_pe.policy.procedure import Procedure
from bayes_pe.votes.table import Votes

_WHOLE, _DECIMAL = re.compile(r"0|-?[1-9]\d{0,17}"), re.compile(r"-?\d+\.\d+")
#: Votes that are counted at a time, so that they stay in the processor's cache.
_CACHED_CELLS = 1 << 18
_NO_EXAMPLES = {"text": int, "decided": bool, "cost": int, "chance": float, "escalated": bool}


@dataclass(frozen=True, eq=False)
class TableBallots:
    """A table's ballots, with what it takes to answer in the table's own terms.

    Attributes
    ----------
    texts : list of str
        Of each code, or where the ballots have `written` spellings, of the classes and then those.
    numeric : bool or None
        Whether the answers came as numbers; None if that is not known.
    truth : ndarray of int or None
        Each example's right answers as a row of codes, for `Votes` that have one.
    members : ndarray of int
        As in `Cells`.
    """

    ballots: Ballots
    texts: list[str]
    index: pd.Index
    ids: NDArray[Any]
    numeric: bool | None
    truth: NDArray[Any] | None
    members: NDArray[np.intp]

    def keys(self, rows: Any) -> Keys:
        return keys_of(self.ids[rows])


def apply(procedure: Procedure, answers: Any, scores: Any = None) -> pd.DataFrame:
    """See `Policy.apply`."""
    table = read_ballots(procedure, answers, scores)
    voted = vote(procedure, table)
    answer = _labels(table.texts, np.where(voted["decided"], voted["text"], -1), table.numeric)
    # pandas would make text with gaps a column of its own kind, with NaN for None.
    column = pd.Series(answer, table.index, answer.dtype)
    shown = ["cost", *["chance"] * bool(procedure.steps), *["escalated"] * bool(procedure.expected)]
    return pd.DataFrame({"answer": column} | {name: voted[name] for name in shown})


def leaders(procedure: Procedure, answers: Any, scores: Any = None) -> NDArray[Any]:
    """Each example's leading answer, even where the rule gives none."""
    table = read_ballots(procedure, answers, scores)
    return _labels(table.texts, vote(replace(procedure, steps=()), table)["text"], numeric=None)


def in_blocks(procedure: Procedure, table: TableBallots) -> Iterator[tuple[slice, Ballots]]:
    """Some rows at a time, with their votes in the order of asking, up to the most allowed."""
    examples, width = table.ballots.codes.shape
    for rows in blocks(examples, width, _CACHED_CELLS):
        ballots = table.ballots.take(rows)
        if procedure.max_size is not None:
            ballots = in_order(procedure, ballots, table.keys(rows), procedure.max_size)
        yield rows, ballots


def vote(procedure: Procedure, table: TableBallots, warns: bool = True) -> dict[str, NDArray[Any]]:
    """By example: the fields of `Outcome`, the leader's `text`, `cost`, `votes`, `ran_out`."""
    parts = []
    for rows, ballots in in_blocks(procedure, table):
        part: dict[str, Any] = {"ran_out": np.zeros(len(ballots.codes), bool)}
        if procedure.max_size is not None:
            used, part["ran_out"] = stops(procedure, ballots)
            ballots = ballots.first(used)

        def keys_at(some: NDArray[np.intp], start: int = rows.start) -> Keys:
            return table.keys(start + some)

        if procedure.steps:
            members = table.members[rows] if table.members.ndim == 2 else table.members
            members = members[..., : ballots.codes.shape[1]]
            part |= follow(procedure, ballots, members, table.keys(rows))._asdict()
            asked = part.pop("asked")
            if procedure.steps[0].asks:
                part["ran_out"] = np.any(asked & (ballots.codes == ABSENT), axis=1)
            ballots = only(ballots, asked)
        else:
            counted_ = count(procedure, ballots)
            part["leader"], part["decided"] = counted_.winners(keys_at, procedure.seed)
        part["text"] = leader = part["leader"]
        if ballots.written is not None:
            voter = (ballots.codes == leader[:, None]).argmax(axis=1)
            spelt = ballots.written[np.arange(len(voter)), voter]
            part["text"] = np.where(leader < len(procedure.classes), leader, spelt)
        parts.append(part | {"cost": ballots.cost(), "votes": ballots.n_votes()})
    if not parts:
        return {name: np.zeros(0, kind) for name, kind in _NO_EXAMPLES.items()}
    voted = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if warns and (short := int(voted["ran_out"].sum())):
        message = (
            f"On {short:,} of {counted(len(table.index), 'example')} the votes ran out, so those "
            f"answers are not the vote that was forecast. Give up to {procedure.most_votes:,} "
            "votes on each."
        )
        warn([Note("ran_out", message, "decision")])
    return voted


def _labels(texts: Sequence[str], chosen: NDArray[np.intp], numeric: bool | None) -> NDArray[Any]:
    """The chosen texts, or None for −1.

    They are numbers or truth values if the cells were `numeric`. Where that is not known, they are
    if all of them are whole.
    """
    used = np.flatnonzero(np.bincount(chosen + 1, minlength=len(texts) + 1)[1:])
    values: list[Any] = [texts[at] for at in used.tolist()]
    if numeric is not False:
        if set(values) <= {"True", "False"}:
            values = [text == "True" for text in values]
        elif all(map(_WHOLE.fullmatch, values)):
            values = list(map(int, values))
        elif numeric and all(_WHOLE.fullmatch(t) or _DECIMAL.fullmatch(t) for t in values):
            values = list(map(float, values))
    plain = bool(values) and not isinstance(values[0], str) and chosen.min() >= 0
    lookup = np.zeros(len(texts) + 1, type(values[0])) if plain else np.full(len(texts) + 1, None)
    lookup[used] = values
    return np.asarray(lookup[chosen])


def read_ballots(procedure: Procedure, answers: Any, scores: Any = None) -> TableBallots:
    """See `Policy.apply` for what `answers` and `scores` may be."""
    if scores is not None and procedure.scale is None:
        raise InputError("This policy was learned without scores. Leave them out.")
    if procedure.counts is not None:
        cells = _of_families(procedure, answers, scores)
    else:
        cells = cells_of(procedure, answers, "answers", scores)
    if procedure.boundary is None:
        _require(cells, procedure.max_size or 0, "answers")
    if procedure.needs_scores and cells.scores is None:
        raise InputError(
            "This policy goes by each vote's score, and these votes have none. Give them as the "
            "pilot's were, in scores= or --score-column."
        )
    return _compared(procedure, cells)


def _compared(procedure: Procedure, cells: Cells) -> TableBallots:
    procedure, written = replace(procedure, matching=cells.matching), cells.coded
    by_row = cells.matching.normalise == "math"
    coded, truth = _merged(cells) if by_row else (written, cells.truth)
    keys = [text or None for text in coded.texts] if by_row else cells.matching.keys(coded.texts)
    lookup = np.array(procedure.code(keys), np.intp)
    if cells.matching.missing == "absent":
        lookup[[not text for text in coded.texts]] = ABSENT
    classes = len(procedure.classes)
    answers = max(int(lookup.max(initial=0)) + 1, classes)
    codes = coded.recode(lookup, answers)

    others = np.flatnonzero(lookup >= classes)
    one_spelling = not by_row and len(others) == answers - classes
    texts = [written.texts[at] for at in others] if one_spelling else written.texts
    costs = cells.costs
    if procedure.costs is not None:
        prices = np.array([*procedure.costs, np.mean(procedure.costs)])[cells.members]
        own = costs if procedure.metered else None
        costs = prices if own is None else np.where(np.isnan(own), prices, own)
    ranks = None
    if procedure.scale and procedure.needs_scores and cells.scores is not None:
        ranks = procedure.scale.ranks(cells.scores, cells.members)
    costs = None if costs is None else np.broadcast_to(costs, codes.shape)
    weights = procedure.weights_of(cells.members, codes)
    spellings = None if one_spelling else written.codes + np.int32(classes)
    return TableBallots(
        Ballots(codes, answers, weights, costs, cells.probabilities, spellings, ranks),
        [*procedure.classes, *texts],
        cells.index,
        _ids(cells.index),
        cells.numeric,
        None if truth is None else lookup[truth],
        cells.members,
    )


def _merged(cells: Cells) -> tuple[Coded, NDArray[Any] | None]:
    """The keys of mathematics, which is equal or not only within an example; the truth leads."""
    codes, texts = cells.coded.codes, objects([*cells.coded.texts, "", ""])
    truth = np.full((len(codes), 1), -1) if cells.truth is None else cells.truth
    rows = texts[np.column_stack([truth, codes])]
    keys = code_array(
        np.array([cells.matching.keys(row) for row in rows], object).reshape(rows.shape)
    )
    merged = Coded(np.where(codes < 0, codes, keys.codes[:, truth.shape[1] :]), keys.texts)
    return merged, None if cells.truth is None else keys.codes[:, : truth.shape[1]]


def _ids(index: pd.Index) -> NDArray[Any]:
    """What each example's key is made from: its id, or else its place."""
    if index.equals(pd.RangeIndex(1)):
        return fresh_key()
    return index.to_numpy() if index.is_unique else np.arange(len(index))


def _of_families(procedure: Procedure, answers: Any, scores: Any) -> Cells:
    """So many of each family's votes, side by side."""
    assert procedure.counts is not None
    tables = _by_family(as_pandas(answers))
    names = member_names(list(tables), len(tables))
    columns = find_voters(procedure, names, len(names), "answers").columns
    family = procedure.for_family(1)
    scored = {} if scores is None else _by_family(as_pandas(scores))
    given = [(table, scored.get(name)) for name, table in tables.items()]
    parts = [
        cells_of(family, given[at][0], f"answers[{names[at]!r}]", given[at][1]) for at in columns
    ]
    index = parts[0].index
    taken: list[Ballots] = []
    keys = keys_of(_ids(index))
    for at, cells, size in zip(columns, parts, procedure.counts, strict=True):
        _require(cells, size, f"answers[{names[at]!r}]")
        codes = cells.coded.codes
        costs = None if cells.costs is None else np.broadcast_to(cells.costs, codes.shape)
        own = np.full(codes.shape, np.nan) if cells.scores is None else cells.scores
        ballots = Ballots(codes, 0, costs=costs, ranks=own)
        ballots = ballots.take(_lined_up(cells.index, index, names[at]))
        taken.append(in_order(procedure, ballots, scrambled(keys, len(taken)), size))
    coded = [replace(p.coded, codes=own.codes) for p, own in zip(parts, taken, strict=True)]
    spent = [own.costs for own in taken if own.costs is not None]
    scored_votes = [own.ranks for own in taken if own.ranks is not None]
    has_scores = any(cells.scores is not None for cells in parts)
    joined = join(coded, axis=1)
    return Cells(
        joined,
        index,
        replace(procedure.matching, extract=None),
        parts[0].numeric,
        np.arange(len(parts)).repeat(procedure.counts),
        np.hstack(spent) if len(spent) == len(parts) else None,
        truth=_truth_among(parts[0], joined),
        scores=np.hstack(scored_votes) if has_scores else None,
    )


def _truth_among(cells: Cells, joined: Coded) -> NDArray[Any] | None:
    if cells.truth is None:
        return None
    place = {text: at for at, text in enumerate(joined.texts)}
    return np.asarray(np.array([place[text] for text in cells.coded.texts])[cells.truth])


def _by_family(answers: Any) -> Mapping[Any, Any]:
    """From a mapping, or from one table whose columns are (family, sample) or "family/sample"."""
    if isinstance(answers, Mapping):
        return answers
    names = answers.members if isinstance(answers, Votes) else getattr(answers, "columns", None)
    if names is None:
        raise InputError(
            "A mix takes a table of each family's votes, as in {'a': …, 'b': …}, or one table with "
            "columns such as 'a/1'."
        )
    columns: dict[Any, list[int]] = {}
    for at, name in enumerate(names):
        family = name[0] if isinstance(name, tuple) else str(name).rsplit("/", 1)[0]
        columns.setdefault(family, []).append(at)
    if isinstance(answers, Votes):
        return {family: answers.select(own) for family, own in columns.items()}
    return {family: answers.iloc[:, own] for family, own in columns.items()}


def _lined_up(own: pd.Index, index: pd.Index, family: str) -> Any:
    """The family's row for each example of `index`: by id, unless one of them has none."""
    by_id = all(ids.is_unique and not isinstance(ids, pd.RangeIndex) for ids in (own, index))
    rows = own.astype(str).get_indexer(index.astype(str)) if by_id else np.arange(len(own))
    if len(own) != len(index) or (rows < 0).any():
        shared = np.count_nonzero(rows >= 0) if by_id else min(len(own), len(index))
        raise InputError(
            f"answers[{family!r}] has {counted(len(own), 'example')} and the first family "
            f"{len(index):,}, of which they share {shared:,}. Give every family's votes on each."
        )
    return rows


def _require(cells: Cells, size: int, what: str) -> None:
    if (width := cells.coded.codes.shape[1]) < size:
        raise InputError(
            f"{what} has {counted(width, 'vote')} on an example, and this vote takes {size:,}. "
            f"Draw {size - width:,} more, or choose a smaller vote."
        )
