"""Inputs at the stated limits, each timed against a fit and summary of 1,000 × 25."""

import io
import tracemalloc
import warnings

import numpy as np

import bayes_pe as bpe
from benchmarks.runner import seconds
from benchmarks.speed import forecast, made_up, report, rng

HISTOGRAM = "correct,n,examples\n1,3,9000000\n2,3,15000000\n3,3,25000000\n"


def counts(n):
    return bpe.Votes.from_counts(rng.binomial(n, rng.beta(2.5, 1.2, len(n))), n)


def main():
    warnings.simplefilter("ignore", bpe.BayesPEWarning)
    usual = made_up(1000, 25)
    baseline = seconds(lambda: forecast(usual))
    groups = np.arange(4000) % 200
    cases = {
        "300 counts out of 1,000,000": lambda: forecast(counts(np.full(300, 1_000_000))),
        "500 counts with n from 1 to 5,000": lambda: forecast(counts(rng.integers(1, 5001, 500))),
        "200 groups of 20 × 11": lambda: forecast(made_up(4000, 11, groups=groups)),
        "4 classes at size 1,000,000": lambda: forecast(made_up(1000, 25, 4), [1_000_000]),
        "a histogram of 49 million": lambda: forecast(bpe.read_votes(io.StringIO(HISTOGRAM))),
    }
    for name, work in cases.items():
        report(name, seconds(work, 1), baseline, "at most 20×")
    tracemalloc.start()
    work()
    print(f"The histogram's peak memory: {tracemalloc.get_traced_memory()[1] / 2**20:.0f} MB")


if __name__ == "__main__":
    main()
