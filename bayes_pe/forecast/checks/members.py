"""Signs that the members are not independent draws from one procedure."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, logit

from bayes_pe.notes import UNLIKE_MEMBERS, Note
from bayes_pe.policy.names import stem
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

_SHUFFLES, _ROWS, _COLUMNS = 2000, 2000, 200
#: The most that members made in one way differ, as the standard deviation of their log-odds of
#: being right: stumps and random subspaces come near it, and trees have a third of it.
_ALIKE = 0.26


def member_notes(tally: Tally, votes: Votes | None) -> list[Note]:
    if tally.max_votes < 2:
        message = (
            "With one vote on each example, nothing shows how members err together, so beyond size "
            "1 the forecast is the prior's. Give at least 5 members."
        )
        return [Note("one_member", message, "member")]
    n, k = tally.n, tally.k
    # How many examples two members picked at random disagree on.
    disagreements = float(tally.examples @ (2 * k * (n - k) / np.maximum(n * (n - 1), 1)))
    if not disagreements and tally.n_examples >= 10:
        if tally.kind != "graded" and tally.patterns.wrong[:, 1:].any():
            return []
        message = (
            "The members look identical: on every example all are right or all are wrong, so more "
            "will not help. Check that they differ, by their seeds or a temperature above 0."
        )
        return [Note("identical_members", message, "member")]
    if tally.members is None or n.min() < tally.n_members:
        return []
    notes = _duplicates(tally, votes, disagreements)
    if not any(note.kind == "member" for note in tally.notes):
        unlike = _families(tally) or _spread(tally, disagreements)
        unlike = unlike or ([] if votes is None else _sequence(votes))
        scale = "Here a member scores by agreeing with another. " * tally.peer_truth
        notes += [replace(note, message=scale + note.message) for note in unlike]
    return notes


def are_unlike(tally: Tally, notes: Iterable[Note]) -> bool:
    """Whether it matters who is asked, by the members' names or by the `notes` on their votes."""
    if (members := tally.members) is None:
        return False
    if _named_apart(members.names) or any(note.code in UNLIKE_MEMBERS for note in notes):
        return True
    # Where some members were not asked there are no such notes, and each has its own noise.
    asked = members.asked * tally.effective.sum() / tally.weight.sum()
    right = asked * members.right / np.maximum(members.asked, 1e-300) + 0.5
    wrong = asked + 1 - right
    log_odds, precision = np.log(right / wrong), 1 / (_ALIKE**2 + 1 / right + 1 / wrong)
    spread = precision @ (log_odds - np.average(log_odds, weights=precision)) ** 2
    return bool(tally.n.min() < len(asked) and spread > chdtri(len(asked) - 1, 0.005))


def _named_apart(names: Sequence[str]) -> bool:
    """Numbered members (tree_1, tree_2) are alike by name, and "gpt" and "llama" are not."""
    return len(set(map(stem, names))) > 1 and max(map(len, names)) > 2


def _duplicates(tally: Tally, votes: Votes | None, disagreements: float) -> list[Note]:
    assert tally.members is not None
    names = tally.members.names
    # Without the rows, equal sums in a few cells can be chance.
    conclusive = votes is not None or int(np.sum((tally.k > 0) & (tally.k < tally.n))) >= 8
    # In a sparse crowd, members who gave a vote or two have equal sums by chance.
    conclusive = conclusive and 20 * tally.max_votes >= len(names)
    if disagreements < 4 * np.log(len(names)) + 10 or not conclusive:
        return []
    mixed = np.random.default_rng(0).random(len(tally.cells)) @ tally.members.residuals
    _, first, place = np.unique(mixed.round(7), return_index=True, return_inverse=True)
    copies = [(first[place[j]], j) for j in range(len(names)) if first[place[j]] != j]
    if votes is not None and votes.answers is not None:
        copies = [(i, j) for i, j in copies if np.array_equal(*votes.answers[:, [i, j]].T)]
    if not copies:
        return []
    shown = ", ".join(f"{names[j]} repeats {names[i]}" for i, j in copies[:3])
    message = (
        f"{len(copies)} of {len(names)} members duplicate another on every example ({shown}). "
        "If they are copies by mistake, drop them: they make the forecast too sure."
    )
    return [Note("duplicate_members", message, "member")]


def _families(tally: Tally) -> list[Note]:
    """Two tight clusters of member accuracy, far apart."""
    assert tally.members is not None
    accuracy = np.sort(tally.members.right / tally.members.asked)
    members = len(accuracy)
    if members < 8 or tally.effective.sum() < 100:
        return []
    low = np.arange(3, members - 2)
    sums = np.cumsum(accuracy - accuracy.mean())[low - 1]
    between = sums**2 / (low * (members - low))
    cut = low[np.argmax(between)]
    if between.max() < 0.93 * accuracy.var() or accuracy[cut] - accuracy[cut - 1] < 0.05:
        return []
    sign = (
        f"{cut} members score about {accuracy[:cut].mean():.0%} and {members - cut} about "
        f"{accuracy[cut:].mean():.0%}, with none between"
    )
    return [_unlike(sign)]


def _spread(tally: Tally, disagreements: float) -> list[Note]:
    """Accuracies further apart than one procedure's; or apart at all, under different names."""
    assert tally.members is not None
    members, examples = tally.members, tally.effective.sum()
    accuracy = members.right / members.asked
    allowed = 0 if _named_apart(members.names) else _ALIKE
    noise = (
        disagreements
        / tally.n_examples
        / 2
        / examples
        / (accuracy.mean() * (1 - accuracy.mean()) + 1e-12) ** 2
    )
    log_odds = logit((examples * accuracy + 0.5) / (examples + 1))
    bound = (allowed**2 + noise) * chdtri(len(accuracy) - 1, 0.005 if allowed else 1e-5)
    if np.ptp(accuracy) < 0.03 or len(accuracy) * log_odds.var() <= bound:
        return []
    worst, best = accuracy.argmin(), accuracy.argmax()
    sign = (
        f"The members score from {accuracy[worst]:.0%} ({members.names[worst]}) to "
        f"{accuracy[best]:.0%} ({members.names[best]})"
    )
    return [_unlike(sign)]


def _sequence(votes: Votes) -> list[Note]:
    """If members are made the same way, their order in the table tells nothing about them."""
    if votes.n_members < 8 or len(votes) < 50 or votes.voters is not None:
        return []
    rows = np.unique(np.linspace(0, len(votes) - 1, _ROWS).astype(int))
    right = votes.right(rows)[:, :_COLUMNS].astype(np.float32)
    accuracy, members = right.mean(axis=0), right.shape[1]
    right -= right.mean(axis=1, keepdims=True)
    likeness = right.T @ right
    order = np.tile(np.arange(members), (_SHUFFLES + 1, 1))
    order[1:] = np.random.default_rng(0).permuted(order[1:], axis=1)
    ranks = np.argsort(np.argsort(accuracy + 1e-9 * order[1]))
    signs = {
        "Neighbouring members are more, or less, alike than the rest": (
            likeness[order[:, 1:], order[:, :-1]].sum(axis=1)
        ),
        "The members' accuracy drifts along the table": ranks[order] @ np.arange(members),
    }
    return [_unlike(sign) for sign, values in signs.items() if _is_extreme(values)][:1]


def _is_extreme(values: NDArray[Any]) -> bool:
    """Whether the first value lies beyond all the shuffled ones."""
    distance = np.abs(values - values[1:].mean())
    return bool(distance[0] > 1.001 * distance[1:].max() + 1e-6)


def _unlike(sign: str) -> Note:
    message = (
        f"{sign}, as in a boosted sequence, a mix of model families or a sorted table. Unless the "
        "members are all made the same way, 'more of the same' has no meaning: weigh their votes, "
        "prune them, or forecast these members (members='these'). For samples of several models, "
        "use mix."
    )
    return Note("unlike_members", message, "member")
