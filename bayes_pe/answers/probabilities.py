"""Members' class probabilities: kept for a soft vote, checked, and cast as hard votes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.codes import blocks
from bayes_pe.answers.coding import Coded, code_type
from bayes_pe.answers.election import elect
from bayes_pe.answers.labels import label_order, normalise
from bayes_pe.answers.rule import Rule
from bayes_pe.errors import InputError
from bayes_pe.notes import Note

#: The difference in accuracy from which a soft vote is reported.
GAP = 0.005
#: The notes that say that the hard vote is the one being scored.
_ABOUT_HARD_VOTES = ("hard_votes", "soft_vote_gap")


class Probabilities:
    """The scores behind a table's hard votes, which are not worked out until they are needed.

    Parameters
    ----------
    scores : ndarray of (example, member, class), or a function that gives it
        None if a pickle left them behind.
    labels : sequence of str
        The class of each position on the last axis.
    """

    def __init__(
        self, scores: NDArray[Any] | Callable[[], NDArray[Any]] | None, labels: Sequence[str]
    ) -> None:
        self._scores, self.labels = _left_behind if scores is None else scores, tuple(labels)
        self._whole: Probabilities | None = None

    def __getitem__(self, part: Any) -> "Probabilities":
        chosen = Probabilities(lambda: self.read()[part], self.labels)
        chosen._whole = self
        return chosen

    def read(self) -> NDArray[Any]:
        if callable(self._scores):
            self._scores, self._whole = self._scores(), None
        return self._scores

    @property
    def known(self) -> bool:
        """Whether `read` has nothing to work out."""
        return not callable(self._scores) or (self._whole is not None and self._whole.known)

    def table(self, labels: Sequence[str], cast: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Checked, with the classes in the order of `labels`, and 0 where no vote was `cast`."""
        found = normalised(np.where(cast[..., None], np.ma.getdata(self.read()), np.nan))
        position = {normalise(label): at for at, label in enumerate(labels)}
        position |= {label: at for at, label in enumerate(labels)}
        table = np.zeros((*cast.shape, len(labels)))
        for at, label in enumerate(self.labels):
            table[..., position[label if label in position else normalise(label)]] = found[..., at]
        return table

    def __deepcopy__(self, memo: Any) -> "Probabilities":
        return self


def notes_for(rule: Rule, notes: Iterable[Note]) -> list[Note]:
    """Those that hold under this rule."""
    return [note for note in notes if not (rule.soft and note.code in _ABOUT_HARD_VOTES)]


def no_probabilities(reason: str) -> InputError:
    return InputError(
        f"A soft vote needs each member's probabilities, and {reason}. Use Votes.from_estimator or "
        "Votes.from_probabilities, or read a whole file with --cells probabilities (cells=)."
    )


def _left_behind() -> NDArray[Any]:
    raise InputError(
        "These votes were pickled before their probabilities were worked out. Build them again "
        "with Votes.from_probabilities, or Votes.from_estimator(..., probabilities=True)."
    )


def if_unchanged(same: bool, scores: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """The scores, if their source still casts the `same` votes that it did."""
    if not same:
        raise InputError(
            "The estimator or array behind these votes has changed, so their probabilities are "
            "lost. Use Votes.from_probabilities, or Votes.from_estimator(..., probabilities=True)."
        )
    return scores()


def normalised(scores: NDArray[Any]) -> NDArray[np.float64]:
    """Probabilities that sum to 1 exactly, from rounded ones. A vote with a NaN becomes all 0."""
    scores = scores.astype(float)
    sums = scores.sum(axis=2)
    failed = np.isnan(scores).any(axis=2)
    outside = ((scores < -1e-6) | (scores > 1 + 1e-3)).any(axis=2)
    if (bad := (outside | ~sums_to_one(sums, scores.shape[2])) & ~failed).any():
        at = np.unravel_index(np.argmax(bad), bad.shape)
        shown = ", ".join(f"{value:.4g}" for value in scores[at][:6])
        found = "are not all between 0 and 1" if outside[at] else f"sum to {sums[at]:.4g}, not 1"
        raise InputError(
            f"The probabilities of member {at[1]} on example {at[0]}, counting from 0, {found}: "
            f"{shown}. For logits or log-probabilities, give logits=True to "
            "Votes.from_probabilities. Divide any other scores by their sum."
        )
    scores[failed], sums[failed] = 0, 1
    return np.asarray(np.clip(scores / sums[..., None], 0, 1))


def sums_to_one(sums: NDArray[Any], classes: int) -> NDArray[np.bool_]:
    """Whether each sum is 1, to within what rounding every class to two places can do."""
    return np.asarray(np.abs(sums - 1) <= min(0.0051 * classes, 0.05))


def hard_votes(scores: NDArray[Any], labels: Sequence[str]) -> tuple[Coded, NDArray[np.float64]]:
    """Each member's most probable class, and the members' mean scores as (example, class)."""
    if scores.dtype.kind not in "fiub" or scores.shape[2] != len(labels) or len(labels) < 2:
        raise InputError(
            "A three-dimensional array must hold numbers as (example, member, class), with two or "
            f"more classes; got shape {scores.shape} for {len(labels)} classes."
        )
    hard = np.empty(scores.shape[:2], code_type(len(labels) + 1))
    means = np.full((len(scores), len(labels)), np.nan)
    masked = isinstance(scores, np.ma.MaskedArray)
    absent = (
        np.ma.getmaskarray(scores).any(axis=2) if masked else np.broadcast_to(False, hard.shape)
    )
    for rows in blocks(len(scores), scores[0].size):
        block = np.ma.getdata(scores[rows])
        failed = np.isnan(block).any(axis=2) | absent[rows]
        hard[rows] = np.where(failed, len(labels), likeliest(block, labels))
        cast = np.count_nonzero(~failed, axis=1)[:, None]
        np.divide(block.sum(axis=1, where=~failed[..., None]), cast, means[rows], where=cast > 0)
    return Coded(hard, [*labels, ""]).compact().without(absent), means


def likeliest(scores: NDArray[Any], labels: Sequence[str]) -> NDArray[np.intp]:
    """The place of the highest score. A tie goes to the label that sorts first, wherever it is."""
    order = sorted(range(len(labels)), key=lambda at: label_order(labels[at]))
    if order == sorted(order):
        return np.asarray(scores.argmax(axis=-1))
    return np.array(order)[scores[..., order].argmax(axis=-1)]


def soft_vote_gap(hard: Coded, soft: Coded, truth: Coded, key: Any) -> list[Note]:
    """A note when averaging probabilities scores differently from counting votes."""
    position: dict[str, int] = {"": -1}
    votes, averaged, true = (
        coded.recode([position.setdefault(key(t), len(position) - 1) for t in coded.texts], 2**15)
        for coded in (hard, soft, truth)
    )
    size, (scored,) = len(position), np.nonzero(true >= 0)
    credit, tied = np.zeros(len(scored)), np.zeros(len(scored), bool)
    for rows in blocks(len(scored), votes.shape[1] + size):
        block = votes[scored[rows]]
        slots = np.maximum(block, -1) + 1 + size * np.arange(len(block))[:, None]
        counts = np.bincount(slots.ravel(), minlength=size * len(block)).reshape(-1, size)[:, 1:]
        leads, chance = elect(counts.T, Rule())
        credit[rows] = leads[true[scored[rows]], np.arange(len(block))] * chance
        tied[rows] = leads.sum(axis=0) != 1
    right = averaged[scored] == true[scored]
    # How ties happen to fall is chance, and not a reason to warn.
    if (
        not len(scored)
        or min(abs((right - credit).mean()), abs((right - credit)[~tied].sum()) / len(scored)) < GAP
    ):
        return []
    message = (
        f"Averaging the members' probabilities (a soft vote) scores {right.mean():.1%} on these "
        f"examples, and counting their votes (a hard vote) {credit.mean():.1%}. Forecasts are for "
        "the hard vote unless you give --rule soft (rule='soft')."
    )
    return [Note("soft_vote_gap", message)]
