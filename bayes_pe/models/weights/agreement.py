"""What the members' agreement alone says of how much each of their answers should count.

This is Dawid and Skene's (1979) model, fitted by EM with no labels. It takes errors to be
independent, which they seldom are, so what it believes of its own accuracy is never used. Its
weights are only a candidate, and `trust` lets the labels say how far to follow them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import logsumexp, softmax

from bayes_pe.answers.codes import places
from bayes_pe.models.weights.model import LOG_TOTAL_SD, WeightModel
from bayes_pe.votes.table import Votes

#: The examples that are enough, and the rounds of EM.
_EXAMPLES, _ROUNDS = 20_000, 30
#: A member borrows this many examples of the panel's for each class.
_BORROWED = 0.2
#: With more classes, each member has one weight for all its answers.
_MOST_CLASSES = 30
#: Shares of the vote that follow agreement. It is mostly either sound or misled, hence the prior.
_TRUSTS = np.linspace(0, 1, 11)
_TRUST_PRIOR = np.array([4, 1, 0.5, 0.3, 0.3, 0.3, 0.3, 0.3, 0.5, 1, 4])
_LOG_TOTALS = np.linspace(-1.5, 2, 8)


def from_agreement(votes: Votes, by_class: bool) -> NDArray[np.float64] | None:
    """Weights as (member, class), or (member, 1), with a mean vote of 1 / members."""
    votes = votes.all_examples()
    if len(votes) > _EXAMPLES:
        votes = votes.take(np.random.default_rng(0).choice(len(votes), _EXAMPLES, replace=False))
    assert votes.answers is not None
    example, column = np.nonzero(votes.answers >= 0)
    member = column if votes.voters is None else votes.voters[example, column]
    shape = len(votes), votes.n_members
    if by_class and 1 < len(votes.classes) <= _MOST_CLASSES:
        answer = votes.answers[example, column].astype(np.intp)
        weights = _by_class(example, member, answer, (*shape, len(votes.classes)))
    else:
        answer = np.zeros_like(member)
        weights = _by_member(example, member, places(votes.answers)[example, column] - 1, shape)
    mean = weights[member, answer].mean() if len(member) else 0.0
    return weights / (mean * votes.n_members) if mean > 0 else None


def _by_class(example: Any, member: Any, answer: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """The log of how much likelier a member is to give an answer when that is the truth."""
    examples, members, classes = shape
    cells = example, member * classes + answer
    said = sparse.csr_array((np.ones(len(answer)), cells), (examples, members * classes))
    beliefs = said @ np.tile(np.eye(classes), (members, 1)) + 1e-9
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    for _ in range(_ROUNDS):
        # As (member, answer, truth).
        confusion = (said.T @ beliefs).reshape(members, classes, classes)
        panel = confusion.sum(axis=0) + 0.5
        confusion += _BORROWED * classes * panel / panel.sum(axis=0)
        confusion /= confusion.sum(axis=1, keepdims=True)
        shares = (beliefs.sum(axis=0) + 0.5) / (examples + classes / 2)
        beliefs = softmax(said @ np.log(confusion).reshape(-1, classes) + np.log(shares), axis=1)
    otherwise = (confusion * (1 - np.eye(classes))) @ shares / (1 - shares)
    return np.asarray(np.log(confusion.diagonal(axis1=1, axis2=2) / otherwise).clip(min=0))


def _by_member(example: Any, member: Any, slot: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """The same where a member has one accuracy, and spreads its errors evenly."""
    examples, members = shape
    slots = int(slot.max(initial=0)) + 1
    cells = member, example * slots + slot
    said = sparse.csr_array((np.ones(len(slot)), cells), (members, examples * slots))
    counts = said.sum(axis=0).reshape(examples, slots)
    rivals = max(np.count_nonzero(counts) / examples - 1, 1)
    beliefs = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    for _ in range(_ROUNDS):
        accuracy = (said @ beliefs.ravel() + 1) / (said.sum(axis=1) + 2)
        weights = np.log(rivals * accuracy / (1 - accuracy)).clip(min=0)
        beliefs = softmax(np.where(counts, (weights @ said).reshape(counts.shape), -1e3), axis=1)
    return np.asarray(weights[:, None])


def trust(
    model: WeightModel, held_out: NDArray[Any], agreed: NDArray[Any], counts: NDArray[Any]
) -> NDArray[np.float64]:
    """For each weighting of the examples, the posterior mean share that follows agreement.

    The likelihood is the weight model's, of a blend of two votes that never saw the example's
    label: `held_out` totals as (repeat, slot, example), and `agreed` ones as (slot, example).
    """
    usual = np.exp(model.centre[1] + _LOG_TOTALS)
    logs = np.empty((len(_TRUSTS), len(usual), held_out.shape[2]))
    for share, of_share in zip(_TRUSTS, logs, strict=True):
        totals = ((1 - share) * held_out + share * agreed) * model.ballots.tilt
        for total, row in zip(usual, of_share, strict=True):
            scores = total * totals + model.offset
            row[:] = np.mean(scores[:, 0] - logsumexp(scores, axis=1), axis=0)
    prior = np.log(_TRUST_PRIOR)[:, None] - 0.5 * (_LOG_TOTALS / LOG_TOTAL_SD) ** 2
    return np.asarray(_TRUSTS @ softmax(logsumexp(logs @ counts.T + prior[..., None], axis=1), 0))
