"""A mix's intervals, with every setting as it ships, against the truth of made-up families."""

import numpy as np
from scipy import stats

import bayes_pe as bpe
from benchmarks import mixing as made

KINDS = ("independent", "two kinds", "complementary", "identical")
MIXES = ((16, 16), (30, 6), (2, 5))
PILOTS, EXAMPLES, VOTES = 16, 100, 8


def test_intervals_hold_and_are_as_wide_as_the_errors():
    rng, held, errors = np.random.default_rng(0), [], []
    for kind in KINDS:
        population = made.made_up(kind, 100_000, rng)
        truth = np.array([made.simulated(population, mix, rng) for mix in MIXES])
        for _ in range(PILOTS // len(KINDS)):
            pilots = made.cast(made.made_up(kind, EXAMPLES, rng), VOTES, rng)
            mixed = bpe.mix(dict(zip("ab", pilots, strict=True)))
            table = mixed.summary([dict(zip("ab", mix, strict=True)) for mix in MIXES])
            held.append((table["lower"] <= truth) & (truth <= table["upper"]))
            sd = (table["upper"] - table["lower"]) / (2 * stats.norm.ppf(0.95))
            errors.append((table["mean"] - truth) / sd)
    # A pilot's mixes err together, so the bounds are those of one mix from each, at 1 in 500.
    assert np.mean(held) >= stats.binom.ppf(0.002, PILOTS, 0.9) / PILOTS
    least, most = np.divide(stats.chi2.interval(0.998, PILOTS), PILOTS)
    assert least < np.mean(np.square(errors)) < most
    assert abs(np.mean(errors)) < stats.norm.ppf(0.999) / np.sqrt(PILOTS)
