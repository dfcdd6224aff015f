"""Votes of fresh members of several families, simulated from each example's posterior."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.inference.models.families import Slots, sample_chances
from bayes_pe.inference.sample import stream
from bayes_pe.votes import Rule

#: Chains and their warm-up. Few examples settle sooner, and leave more doubt to average over.
#: Many take longest to settle where it is unknown which rival is which.
_THOROUGH, _QUICK, _PATIENT, _MANY_EXAMPLES = (6, 30), (4, 50), (3, 150), 1000
#: Draws × examples to aim for, and the fewest and most draws in a chain.
_PARTICLES, _DRAWS = 40_000, (10, 50)
#: A count is some single votes and some blocks of this times a power of 2. Compositions share
#: those parts, so they share their luck as far as they can.
_BLOCK = 64
_CACHE_BYTES = 2**27


def posterior_chances(slots: Slots, strata: NDArray[Any], seed: int) -> NDArray[np.float32]:
    """Draws of the chance of each answer, as (family, slot, draw, example)."""
    chains, warm_up = _PATIENT if slots.rivals > 1 else _QUICK
    if len(strata) <= _MANY_EXAMPLES:
        chains, warm_up = _THOROUGH
    draws = int(np.clip(_PARTICLES // (chains * len(strata)), *_DRAWS))
    found = [
        draw.astype(np.float32)
        for chain in range(chains)
        for draw in sample_chances(slots, strata, warm_up, draws, stream(seed, f"mix {chain}"))
    ]
    return np.ascontiguousarray(np.transpose(found, (2, 3, 0, 1)))


class MixedVotes:
    """Two independent runs of fresh votes for every draw and example.

    What the runs have in common is the posterior's doubt, and what they do not is simulation noise.
    A composition's votes never depend on which others were asked for.
    """

    def __init__(
        self, slots: Slots, chances: NDArray[Any], rule: Rule, cut: NDArray[Any], seed: int
    ) -> None:
        self.slots, self.chances, self.rule, self.cut, self.seed = slots, chances, rule, cut, seed
        self._known: dict[tuple[int, int], NDArray[Any]] = {}

    def credit(self, counts: Sequence[int]) -> NDArray[np.float64]:
        """What a vote of so many members of each family earns, as (run, draw, example)."""
        return self._credit(self._cast(counts))

    def thinned(self, particles: int) -> "MixedVotes":
        """The same with about this many draws × examples, and at least four draws."""
        draws, examples = self.chances.shape[2:]
        kept = np.linspace(0, draws - 1, np.clip(particles // examples, 4, draws)).astype(int)
        chances = np.ascontiguousarray(self.chances[:, :, kept])
        return MixedVotes(self.slots, chances, self.rule, self.cut, self.seed)

    def slope(self, counts: Sequence[int], family: int) -> NDArray[np.float64]:
        """How fast each example's credit rises with one family's hit rate.

        By Russo's formula that is the family's count, times what one of its votes gains by being
        right and not wrong.
        """
        others = self._cast([n - (f == family) for f, n in enumerate(counts)])
        right, wrong = others.copy(), others
        right[0] += 1
        misses = self.chances[family, 1:]
        below = np.cumsum(misses, axis=0)[:-1] / misses.sum(axis=0)
        wrong[1:] += _between(self._uniform("miss") < below[:, None], 1)
        return np.asarray(counts[family] * (self._credit(right) - self._credit(wrong)).mean((0, 1)))

    def repeated(self, families: Sequence[int]) -> NDArray[np.float64]:
        """Each example's credit, were these families' pilots to vote on it afresh."""
        rng, asked = stream(self.seed, "mix again"), self.slots.counts.sum(axis=2)
        votes = sum(self._multinomial(f, asked[:, f], rng) for f in families)
        return np.asarray(self._credit(votes).mean(axis=(0, 1)))

    def _credit(self, votes: Any) -> NDArray[np.float64]:
        return self.slots.credit(votes, self.rule, self.cut)

    def _cast(self, counts: Sequence[int]) -> NDArray[Any]:
        """Votes as (slot, run, draw, example)."""
        votes: Any = np.zeros(
            (self.chances.shape[1], 2, *self.chances.shape[2:]), _whole(sum(counts))
        )
        for family, count in enumerate(counts):
            blocks = [count & (_BLOCK << bit) for bit in range((count // _BLOCK).bit_length())]
            for part in filter(None, (count % _BLOCK, *blocks)):
                votes += self._part(family, part)
        return votes

    def _first(self, family: int, count: int) -> NDArray[Any]:
        """A family's first votes, drawn one by one from the nearest count that is known."""
        start = max((n for f, n in self._known if f == family and n < count), default=0)
        below = self._below[family]
        under = np.zeros((len(below), 2, *below.shape[2:]), np.uint8)
        for vote in range(start, count):
            under += self._uniform(f"{family} {vote}") < below
        return np.asarray(_between(under, count - start) + self._known.get((family, start), 0))

    def _part(self, family: int, count: int) -> NDArray[Any]:
        """Fewer than `_BLOCK` votes, or a block of their own. The latest are remembered."""
        votes = self._known.pop((family, count), None)
        if votes is None and count < _BLOCK:
            votes = self._first(family, count)
        elif votes is None:
            votes = self._multinomial(family, count, stream(self.seed, f"mix {family} × {count}"))
            votes = votes.astype(_whole(count), order="C")
        while sum(known.nbytes for known in self._known.values()) > _CACHE_BYTES:
            del self._known[next(iter(self._known))]
        self._known[family, count] = votes
        return votes

    @cached_property
    def _below(self) -> NDArray[np.float32]:
        return np.cumsum(self.chances, axis=1)[:, :-1, None]

    def _uniform(self, purpose: str) -> NDArray[np.float32]:
        return stream(self.seed, f"mix {purpose}").random((2, *self.chances.shape[2:]), np.float32)

    def _multinomial(self, family: int, count: Any, rng: np.random.Generator) -> NDArray[Any]:
        chances = np.moveaxis(self.chances[family], 0, -1).astype(float)
        chances /= chances.sum(axis=-1, keepdims=True)
        return np.moveaxis(rng.multinomial(count, chances, (2, *chances.shape[:2])), -1, 0)


def _whole(most: int) -> type:
    return np.int16 if most < 2**14 else np.int32


def _between(under: NDArray[Any], total: int) -> NDArray[np.uint8]:
    """Each slot's votes, from the votes in or before each slot but the last."""
    ends = np.full((1, *under.shape[1:]), total, np.uint8)
    votes = np.concatenate([under, ends])
    votes[1:] -= under
    return votes
