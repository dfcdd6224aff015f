"""The cells of a procedure's members, out of whatever table the user gives."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.codes import ABSENT, RIGHT, places
from bayes_pe.answers.coding import Coded, code_frame
from bayes_pe.answers.labels import quoted, spell
from bayes_pe.answers.matching import Matching
from bayes_pe.build.arrays import as_pandas, split_columns, unwrap, unwrap_labelled
from bayes_pe.build.class_columns import by_member
from bayes_pe.build.extras import check_scores, member_names
from bayes_pe.build.from_probabilities import probability_fields
from bayes_pe.errors import InputError
from bayes_pe.policy.names import Voters, find_voters
from bayes_pe.policy.procedure import Procedure
from bayes_pe.votes.table import Votes

#: The rows that show whether answers are given as text or as numbers.
_SAMPLE = 200
#: The place of a voter who has no say.
_NO_VOTE = -2


@dataclass(frozen=True, eq=False)
class Cells:
    """Final answers as (example, vote), and the `matching` that is still to be done on them.

    Attributes
    ----------
    numeric : bool or None
        Whether the answers came as numbers; None if that is not known.
    members, costs : ndarray
        Each vote's place in `Procedure.members`, and its own cost. They broadcast to the cells.
    probabilities : ndarray, (example, vote, class), or None
        For a soft vote, in the order of `Procedure.classes`.
    truth : ndarray or None
        Positions in the texts, as (example, right answer). A row may repeat one.
    scores : ndarray, (example, vote), or None
    columns : ndarray of int or None
        Where the votes stood in the user's table.
    """

    coded: Coded
    index: pd.Index
    matching: Matching
    numeric: bool | None
    members: NDArray[np.intp]
    costs: NDArray[np.float64] | None = None
    probabilities: NDArray[np.float64] | None = None
    truth: NDArray[Any] | None = None
    scores: NDArray[np.float64] | None = None
    columns: NDArray[np.intp] | None = None


def cells_of(procedure: Procedure, answers: Any, what: str, scores: Any = None) -> Cells:
    """`what` names the argument, for messages. `scores` take the place of the votes' own."""
    cells = _cells(procedure, answers, what)
    if scores is None:
        return cells
    if cells.columns is None:
        raise InputError.of("scores", f"cannot be lined up with {what}. Give them in the Votes.")
    names = answers.members if isinstance(answers, Votes) else _column_names(as_pandas(answers))
    scores, (examples, width) = as_pandas(scores), cells.coded.codes.shape
    own = None if names is None else [names[at] for at in cells.columns]
    if own and not set(_column_names(scores) or ()).isdisjoint(own):
        return replace(cells, scores=check_scores(scores, examples, width, own))
    table = check_scores(scores, examples, None, None)
    # By place, they match either the whole table or just its members' columns.
    if table.shape[1] == width:
        return replace(cells, scores=table[:, cells.columns.argsort().argsort()])
    whole = max(len(names or procedure.pilot), int(cells.columns.max()) + 1)
    return replace(cells, scores=check_scores(table, examples, whole, None)[:, cells.columns])


def _column_names(table: Any) -> list[str] | None:
    return list(map(spell, table)) if isinstance(table, pd.DataFrame | Mapping) else None


def _cells(procedure: Procedure, answers: Any, what: str) -> Cells:
    if isinstance(answers, Votes):
        return _of_votes(procedure, answers, what)
    table = as_pandas(answers)
    if procedure.rule.soft or getattr(table, "ndim", 2) == 3:
        return _of_probabilities(procedure, table, what)
    if isinstance(table, Mapping) and all(isinstance(own, pd.Series) for own in table.values()):
        table = pd.DataFrame(table)
    table = split_columns(table, {}, what)[0]
    read = _of_frame if isinstance(table, pd.DataFrame) else _of_array
    coded, index, voters, sample = read(procedure, table, what)
    if not coded.codes.shape[1]:
        raise InputError(f"{what} has no votes. Give a column for each member.")
    texts = {cell for row in sample for cell in row if isinstance(cell, str)}
    numeric = not any(procedure.matching.keys(texts))
    matching = procedure.matching
    coded, matching = _final(coded, matching), replace(matching, extract=None)
    return Cells(coded, index, matching, numeric, voters.members, columns=voters.columns)


def _of_frame(procedure: Procedure, table: Any, what: str) -> tuple[Coded, pd.Index, Voters, Any]:
    width = table.shape[1]
    voters = find_voters(procedure, member_names(table.columns, width), width, what)
    table = table.iloc[:, _columns(voters, width)]
    return code_frame(table), table.index, voters, table.iloc[:_SAMPLE].to_numpy(object)


def _of_array(procedure: Procedure, table: Any, what: str) -> tuple[Coded, pd.Index, Voters, Any]:
    found = unwrap(table, what)
    if not isinstance(found.table, Coded) or (found.ragged and _needs_names(procedure)):
        raise InputError(
            f"{what} must be a table of examples × members, with one answer in each cell and None "
            "for no vote. For one example, give a list of one row."
        )
    examples, width = found.table.codes.shape
    names = None if found.names is None else member_names(found.names, width)
    voters = find_voters(procedure, names, width, what)
    coded = replace(found.table, codes=found.table.codes[:, _columns(voters, width)])
    index = pd.RangeIndex(examples) if found.ids is None else pd.Index(found.ids)
    index = table.index if isinstance(table, pd.Series) else index
    rows = table if isinstance(table, list | tuple) else np.asarray(table)
    return coded, index, voters, rows[:_SAMPLE] if np.iterable(rows) else ()


def _of_probabilities(procedure: Procedure, table: Any, what: str) -> Cells:
    """Any form that `Votes.from_probabilities` takes."""
    classes, voters, index = procedure.classes or None, None, None
    if isinstance(table, pd.DataFrame):
        table = _by_member(table, procedure)
    if isinstance(table, pd.DataFrame | Mapping):
        given = [(name, as_pandas(own)) for name, own in table.items()]
        names = member_names([name for name, _ in given], len(given))
        voters = find_voters(procedure, names, len(names), what)
        table = {names[at]: _in_class_order(given[at][1], procedure) for at in voters.columns}
        voters = voters._replace(columns=np.arange(len(table)))
        index = getattr(next(iter(table.values()), None), "index", None)
    elif hasattr(table, "dims") and table.ndim == 3 and unwrap_labelled(table).classes is not None:
        classes = None
    try:
        votes = Votes(
            **probability_fields(
                table, None, classes, False, procedure.pilot, members=None, ids=None
            )
        )
    except InputError as error:
        raise InputError(
            f"{what} must be probabilities, as (example, member, class) with the classes "
            f"{quoted(procedure.classes)} in that order. {error}"
        ) from None
    cells = _of_votes(procedure, votes, what, voters)
    return replace(cells, index=index) if isinstance(index, pd.Index) else cells


def _by_member(table: pd.DataFrame, procedure: Procedure) -> Any:
    """Each member's own table, if its columns are named like ``svm_cat`` and ``svm_dog``."""
    names = list(map(str, table.columns))
    found = by_member(names, procedure.classes)
    pilot = set(procedure.pilot)
    if pilot.isdisjoint(found) or not pilot.isdisjoint(names):
        return table
    return {
        member: table.iloc[:, own].set_axis(procedure.classes, axis=1)
        for member, own in found.items()
    }


def _in_class_order(own: Any, procedure: Procedure) -> Any:
    """One member's probabilities, by their columns' names if those are the classes."""
    if not isinstance(own, pd.DataFrame):
        return own
    places = procedure.matching.positions(procedure.classes, list(map(str, own.columns)))
    return own if None in places or len(places) != own.shape[1] else own.iloc[:, places]


def _of_votes(procedure: Procedure, votes: Votes, what: str, voters: Voters | None = None) -> Cells:
    if votes.answers is None:
        raise InputError(
            f"{what} holds counts of right votes, and this needs each example's answers in order."
        )
    if votes.members is None and _needs_names(procedure):
        raise InputError(
            f"{what} holds anonymous votes, and this vote is of the members "
            f"{quoted(procedure.members or ())}. Name who cast each, or give anonymous=False."
        )
    voters = voters or find_voters(procedure, votes.members, votes.n_members, what)
    coded, truth, matching = _as_answers(procedure, votes)
    columns, members, costs = _columns(voters, votes.n_members), voters.members, votes.costs
    scores, places_given = votes.scores, None
    if votes.voters is None:
        scores, places_given = None if scores is None else scores[:, columns], voters.columns
        coded = replace(coded, codes=coded.codes[:, columns])
        costs = None if costs is None else costs[..., columns]
    else:
        place_of = np.full(votes.n_members, _NO_VOTE)
        place_of[voters.columns] = voters.members
        members = place_of[votes.voters]
        coded = replace(coded, codes=np.where(members == _NO_VOTE, ABSENT, coded.codes))
        costs = costs[votes.voters] if costs is not None and costs.ndim == 1 else costs
    index = pd.RangeIndex(len(votes)) if votes.ids is None else pd.Index(votes.ids, name="id")
    probabilities = _by_class(procedure, votes, what)[:, columns] if procedure.rule.soft else None
    truths = None if truth is None else right_answers(votes, truth)
    return Cells(
        coded, index, matching, None, members, costs, probabilities, truths, scores, places_given
    )


def right_answers(votes: Votes, truth: NDArray[Any]) -> NDArray[Any]:
    """The truth, and then the other right answers that got votes."""
    if votes.also_right is None or votes.answers is None:
        return truth[:, None]
    place = places(np.where(votes.also_right, votes.answers, ABSENT))
    truths = truth[:, None].repeat(place.max() + 1, axis=1).astype(np.intp)
    truths[np.nonzero(place)[0], place[place > 0]] = votes.answers[place > 0]
    return truths


def _as_answers(procedure: Procedure, votes: Votes) -> tuple[Coded, Any, Matching]:
    """The votes, their truth, and what of the procedure's matching their reading has not done."""
    assert votes.answers is not None
    matching, read = procedure.matching, votes.matching or Matching()
    if votes.kind == "graded" and len(votes.classes) != 2:
        return Coded(votes.answers, ["0", "1"]), np.full(len(votes), RIGHT), Matching(False)
    coded = Coded(votes.answers, list(votes.labels))
    if votes.kind == "graded":
        assert votes.truth is not None
        said = np.where(votes.right(), votes.truth[:, None], 1 - votes.truth[:, None])
        coded = replace(coded, codes=np.where(votes.answers < 0, votes.answers, said))
    elif read.extract is None and any(map(matching.final, votes.labels)):
        # A truth is a final answer already.
        truths = set() if votes.truth is None else set(votes.truth.tolist())
        finals = enumerate(zip(_final(coded, matching).texts, votes.labels, strict=True))
        coded = replace(
            coded, texts=[own if at in truths else final for at, (final, own) in finals]
        )
    words = [word for word in read.words if word not in matching.words]
    matching = replace(matching, extract=None, words=(*matching.words, *words))
    merged = matching.normalise == read.normalise == "math"
    return coded, votes.truth, replace(matching, normalise=True) if merged else matching


def _by_class(procedure: Procedure, votes: Votes, what: str) -> NDArray[np.float64]:
    """The votes' probabilities, in the order of the procedure's classes."""
    table, known = votes.probabilities, procedure.classes
    places: Any = procedure.matching.positions(known, votes.labels)
    if None in places or not np.allclose(table[..., places].sum(axis=2), table.sum(axis=2)):
        raise InputError(
            f"{what} has the classes {quoted(votes.labels)}, and this vote is for {quoted(known)}. "
            "Give the probabilities of those."
        )
    return np.asarray(table[..., places])


def _final(coded: Coded, matching: Matching) -> Coded:
    """The answer in each response. One that holds none has failed."""
    if matching.extract is None:
        return coded
    return coded.map(lambda text: text and (matching.final(text) or "[invalid]"))


def _columns(voters: Voters, width: int) -> Any:
    """An index of the voters' columns, which copies nothing if they are all, in order."""
    return slice(None) if np.array_equal(voters.columns, np.arange(width)) else voters.columns


def _needs_names(procedure: Procedure) -> bool:
    return procedure.members is not None and procedure.max_size is None
