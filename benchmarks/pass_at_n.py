"""Is pass@64 forecast well from 8 marks on each question?

A pilot draws a log's questions with replacement, and 8 of each one's samples. The truth is the
log's exact pass@64. A pool (.npz) gives 500 examples. With --rerun the questions stay as they are,
and one new run of 31 of their other samples is forecast with members="one". SABER (`saber-risk`) is
run with its defaults if it is installed.
"""

from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.stats import betabinom, hypergeom

import bayes_pe as bpe
from benchmarks import runner

PILOT, SIZE, RERUN = 8, 64, 31
COUNTS = {}


def read_counts(path):
    """The right votes, and all the votes, on each example."""
    votes = bpe.read_votes(path)
    return votes.right().sum(axis=1), (votes.answers != bpe.ABSENT).sum(axis=1)


def beta_binomial(right):
    """pass@64 by maximum likelihood."""
    times = np.bincount(right, minlength=PILOT + 1)

    def loss(logs):
        return -betabinom.logpmf(np.arange(PILOT + 1), PILOT, *np.exp(logs)) @ times

    return 1 - betabinom.pmf(0, SIZE, *np.exp(minimize(loss, [0, 0], bounds=[(-6, 8)] * 2).x))


def saber(right):
    """Its estimate of pass@64, and its 90% interval."""
    from saber import SABER

    found = SABER().fit(right, PILOT).predict(SIZE, confidence=0.9)
    return {"mean": found.asr, "lower90": found.ci_lower, "upper90": found.ci_upper}


def trial(name, number, seed, rerun):
    rng, (right, total) = runner.rng_for("pass", name, number, seed), COUNTS[name]
    rows = np.arange(len(right)) if rerun else rng.choice(len(right), min(len(right), 500))
    marks = rng.hypergeometric(right[rows], (total - right)[rows], PILOT)
    fit = bpe.fit(bpe.Votes.from_counts(marks, PILOT), engine="hmc", seed=number)
    cell = {"table": name, "pilot": f"{name} {number}"}
    if rerun:
        again = rng.hypergeometric(right - marks, total - right - PILOT + marks, RERUN)
        truths = {"pass@n": np.mean(again > 0), "accuracy": np.mean(2 * again > RERUN)}
        return [
            cell
            | {"method": metric, "truth": truth}
            | runner.of_draws(fit.accuracy([RERUN], metric=metric, members="one").values)
            for metric, truth in truths.items()
        ]
    cell["truth"] = 1 - hypergeom.pmf(0, total, right, SIZE).mean()
    draws = fit.accuracy([SIZE], metric="pass@n").to_numpy()
    return [
        cell | {"method": "bayes-pe"} | runner.of_draws(draws),
        cell | {"method": "beta-binomial", "mean": beta_binomial(marks)},
        *([cell | {"method": "SABER"} | saber(marks)] if find_spec("saber") else []),
    ]


def main(argv=None):
    parser = runner.parser(__doc__, "pass_at_n", pilots=40)
    parser.add_argument("files", nargs="+", help="logs with 64 samples or more, or pools")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rerun", action="store_true")
    args = parser.parse_args(argv)
    COUNTS.update({Path(path).stem: read_counts(path) for path in args.files})
    keys = [(name, i, args.seed, args.rerun) for i, name in product(range(args.pilots), COUNTS)]
    rows = runner.run_trials(trial, keys, args)
    for title, by in (("Each table", ["method", "table"]), ("Overall", ["method"])):
        runner.show(title, runner.score(rows, by)[["cover90", "±90", "error", "width"]])


if __name__ == "__main__":
    main()
