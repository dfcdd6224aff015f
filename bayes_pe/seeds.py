"""From a user's seed to the random numbers of each result, and of each purpose within it."""

import zlib

import numpy as np

from bayes_pe.votes.tally import Tally


def stream(seed: int, purpose: str) -> np.random.Generator:
    """Random numbers of their own for each purpose, so that the order of calls never matters."""
    return np.random.default_rng([seed, *purpose.encode()])


def salted(seed: int, *tallies: Tally) -> int:
    """The seed of a result's draws, which differs with the votes that the result is of.

    Under one seed, unrelated results would share their noise, and any sum or comparison of their
    draws would be wrong. Only whole counts enter, which neither the order of the rows nor streaming
    changes.
    """
    digest = 0
    for tally in tallies:
        counts = [tally.cells, tally.examples]
        if not tally.two_sided:
            counts += [tally.patterns.abstained, np.sum(tally.patterns.wrong**2, axis=1)]
        for part in counts:
            digest = zlib.crc32(part.astype("<i8").tobytes(), digest)
    return int(np.random.SeedSequence([seed, digest]).generate_state(1)[0] >> 1)
