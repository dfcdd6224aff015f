"""An example's random order of asking, and the breaking of its tie.

Each example has a 64-bit *key*, and both are drawn by hashing that. So they are random over
examples, the same for any one, and the same under every version of NumPy.
"""

import secrets
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.answers.election import Election
from bayes_pe.answers.labels import spell
from bayes_pe.policy.procedure import Procedure

Keys = NDArray[np.uint64]

#: Shuffles of the members. An example starts anywhere in one, and goes round.
RINGS = 64


def scrambled(values: Any, salt: Any = 0) -> Keys:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (np.atleast_1d(values).astype(np.uint64) ^ np.uint64(salt)) + np.uint64(1)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def keys_of(ids: Iterable[Any]) -> Keys:
    """A whole number is its own key, and anything else is known by its text."""
    if isinstance(ids, np.ndarray) and ids.dtype.kind in "iu":
        return ids.astype(np.uint64)
    return np.array([_key(spell(value)) for value in ids], np.uint64)


def fresh_key() -> Keys:
    """For an example that nothing tells from the next, where a fixed key would favour someone."""
    return np.array([secrets.randbits(64)], np.uint64)


class Orders:
    """The order in which each example asks `voters` members.

    Every member is as likely to stand in any place.
    """

    def __init__(self, procedure: Procedure, voters: int, keys: Keys, rings: int = RINGS) -> None:
        shuffled = np.arange(voters)[None]
        self._start = np.zeros(len(keys), np.intp)
        if procedure.order == "random":
            marks = scrambled(np.arange(rings * voters), _key(f"rings {procedure.seed}"))
            shuffled = marks.reshape(rings, voters).argsort(axis=1)
            drawn = scrambled(keys, _key(f"order {procedure.seed}")) % np.uint64(shuffled.size)
            ring, start = np.divmod(drawn.astype(np.intp), voters)
            self._start = 2 * voters * ring + start
        self.first_ring = shuffled[0]
        self._twice_round = np.tile(shuffled, 2).ravel()

    def voter(self, rows: Any, asked: Any) -> NDArray[np.intp]:
        """Whom these examples ask, after `asked` others."""
        return np.asarray(self._twice_round.take(self._start[rows] + asked))

    def table(self) -> NDArray[np.intp]:
        """As (example, place)."""
        return self.voter((slice(None), None), np.arange(len(self.first_ring)))


def settle(
    election: Election, keys_at: Any, seed: int, codes: NDArray[Any] | None = None
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """One leader of each example, or −1; and whether the rule makes it the answer.

    `keys_at` gives the keys of some rows. With the votes' `codes`, as (example, vote), tied answers
    are told apart by who gave them, so their names play no part.
    """
    leads, chance = election
    sharing = leads.sum(axis=0, dtype=np.int32)
    leader = np.where(sharing > 0, leads.argmax(axis=0), -1)
    decided = (sharing > 0) & (chance == 1)
    if not (rows := np.flatnonzero((sharing > 1) | ((chance > 0) & (chance < 1)))).size:
        return leader, decided
    keys, tied = scrambled(keys_at(rows), _key(f"ties {seed}")), leads[:, rows].T
    each = np.arange(len(rows))
    if codes is None:
        ranked = np.argsort(~tied, axis=1, kind="stable")
    else:
        ranked, pattern = _by_first_voter(tied, codes[rows])
        keys += pattern
    place, luck = np.divmod(sharing[rows] * (scrambled(keys) >> np.uint64(32)) / 2**32, 1)
    leader[rows] = ranked[each, place.astype(np.intp)]
    decided[rows] = luck < sharing[rows] * chance[rows]
    return leader, decided


def _by_first_voter(tied: NDArray[np.bool_], codes: NDArray[Any]) -> tuple[NDArray[np.intp], Keys]:
    """The leaders in the order first given, and a hash of who gave the first of them."""
    examples, width = codes.shape
    # The last column takes the failed votes.
    first, each = np.full((examples, tied.shape[1] + 1), width), np.arange(examples)
    for place in range(width - 1, -1, -1):
        first[each, np.maximum(codes[:, place], -1)] = place
    ranked = np.argsort(np.where(tied, first[:, :-1], width + 1), axis=1, kind="stable")
    return ranked, (codes == ranked[:, :1]) @ scrambled(np.arange(width))


def _key(text: str) -> int:
    if text.isascii() and text.removeprefix("-").isdecimal() and len(text) <= 20:
        return int(text) % 2**64
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")
