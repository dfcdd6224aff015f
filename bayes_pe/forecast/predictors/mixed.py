"""Votes of fresh members of several families, simulated from each example's posterior."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from bayes_pe.answers.rule import Rule
from bayes_pe.models.families.model import AnswerCounts
from bayes_pe.seeds import stream

#: A count is some single votes and some blocks of this times a power of 2. Compositions share
#: those parts, so they share their luck as far as they can.
_BLOCK = 64
_CACHE_BYTES = 2**27


class MixedVotes:
    """Two independent runs of fresh votes for every draw and example.

    What the runs have in common is the posterior's doubt, and what they do not is simulation noise.
    A composition's votes never depend on which others were asked for.
    """

    def __init__(
        self, slots: AnswerCounts, chances: NDArray[Any], rule: Rule, cut: NDArray[Any], seed: int
    ) -> None:
        self.slots, self.chances, self.rule, self.cut, self.seed = slots, chances, rule, cut, seed
        self._known: dict[tuple[int, int], NDArray[Any]] = {}

    def credit(self, counts: Sequence[int]) -> NDArray[np.float64]:
        """What a vote of so many members of each family earns, as (run, draw, example)."""
        return self._credit(self._cast(counts))

    def rough_credit(self, counts: Sequence[int]) -> NDArray[np.float32]:
        """The normal approximation to `credit`, as (draw, example). It is quick, and has no luck.

        A vote moves the right answer's lead up by 1 − cut, or down by the cut if it counts against.
        """
        slots, rule = self.slots, self.rule
        votes = np.tensordot(np.array(counts, np.float32), self.chances, 1)
        right = votes[slots.right].max(axis=0)
        if rule.by_share:
            skipped = slots.failures and rule.abstain == "skip"
            against, cut = votes[: len(votes) - skipped].sum(axis=0) - right, np.float32(self.cut)
        else:
            against, cut = votes[1 : 1 + slots.rivals].max(axis=0), np.float32(0.5)
        lead = (1 - cut) * right - cut * against
        variance = (1 - cut) ** 2 * right + cut**2 * against - lead**2 / sum(counts)
        return np.asarray(ndtr(lead / np.sqrt(np.maximum(variance, 1e-6))))

    def spaced(self, particles: int, least: int = 4) -> NDArray[np.intp]:
        """Evenly spaced draws, about this many draws × examples."""
        draws, examples = self.chances.shape[2:]
        kept = np.clip(particles // examples, least, draws)
        return np.linspace(0, draws - 1, kept).astype(np.intp)

    def of_draws(self, kept: NDArray[np.intp]) -> "MixedVotes":
        chances = np.ascontiguousarray(self.chances[:, :, kept])
        return MixedVotes(self.slots, chances, self.rule, self.cut, self.seed)

    def thinned(self, particles: int) -> "MixedVotes":
        return self.of_draws(self.spaced(particles))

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
