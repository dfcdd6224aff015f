"""What the votes show with no truth: how far they agree.

One of an example's own votes, picked at random, stands in for its truth. Given the example, the
other votes are independent of that *peer*, as they are of a truth, so the same models describe
them. The table keeps the peer's vote, and `Tally.without_peer` takes it out for a model.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from bayes_pe.answers.codes import blocks
from bayes_pe.errors import InputError
from bayes_pe.votes.columns import VoteColumns

_Votes = TypeVar("_Votes", bound=VoteColumns)
#: The unlabelled examples that are tallied: this many, or so many for each labelled one.
_SAMPLED, _FOR_EACH_LABEL = 20_000, 10


def against_peers(votes: _Votes) -> _Votes:
    """Every example, labelled or not, with a peer's answer as its truth."""
    if votes.peer_truth:
        return votes
    if votes.kind == "graded":
        raise InputError(
            "Stability needs each vote's answer, and these votes say only right or wrong. Give "
            "the answers."
        )
    votes = votes.all_examples()
    assert votes.answers is not None
    # The pick is part of the data, and so the same under every seed.
    lots = np.random.default_rng(0).random(len(votes))
    truth = np.empty(len(votes), votes.answers.dtype)
    for rows in blocks(*votes.answers.shape):
        block = votes.answers[rows]
        column = (lots[rows] * block.shape[1]).astype(np.intp)
        if block.min() < 0:
            cast = np.cumsum(block >= 0, axis=1, dtype=np.int32)
            column = np.argmax(cast > (lots[rows] * cast[:, -1])[:, None], axis=1)
        truth[rows] = np.maximum(block[np.arange(len(block)), column], 0)
    return replace(votes, truth=truth, peer_truth=True)


def sample_of(unlabelled: _Votes, labelled: int) -> _Votes:
    """Enough of the examples to stand for all, `against_peers` and with the weight of all."""
    wanted = max(_SAMPLED, _FOR_EACH_LABEL * labelled)
    if len(unlabelled) <= wanted:
        return against_peers(unlabelled)
    rows = np.random.default_rng(0).choice(len(unlabelled), wanted, replace=False)
    sample = unlabelled.take(np.sort(rows))
    weights = np.ones(wanted) if sample.weights is None else sample.weights
    return against_peers(replace(sample, weights=weights * len(unlabelled) / wanted))
