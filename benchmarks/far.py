"""Forecasts far past the pilot, where the prior on the hit rates matters most.

Independent voters who are barely better than chance are forecast at 101. Each pool of many classes
has its gain forecast from 25 members to 500.
"""

from functools import cache
from itertools import product

import numpy as np

import bayes_pe as bpe
from benchmarks import runner
from benchmarks.calibration import draw_pilot
from benchmarks.plurality import resampled_accuracy
from benchmarks.pools import is_binary, load_pools

SHAPES = list(product((200, 1000, 5000), (11, 25)))
POOLS = {}


def independent_trial(rng, number):
    (examples, members), p = SHAPES[number % len(SHAPES)], rng.uniform(0.53, 0.63)
    right, truth = rng.random((examples, members)) < p, rng.integers(2, size=(examples, 1))
    forms = {
        "marks": bpe.Votes.from_correct(right),
        "counts": bpe.Votes.from_counts(right.sum(axis=1), members),
        "two classes": bpe.Votes.from_predictions(np.where(right, truth, 1 - truth), truth[:, 0]),
    }
    return [
        {"case": f"independent, as {form}", "truth": runner.majority_tail(p, 101)}
        | runner.of_draws(bpe.fit(votes, engine="hmc").accuracy(101).to_numpy())
        for form, votes in forms.items()
    ]


@cache
def true_gain(pool):
    votes, rng = bpe.Votes.from_predictions(*POOLS[pool]), runner.rng_for(pool)
    return np.diff([resampled_accuracy(votes, size, rng, 400_000) for size in (25, 500)]).item()


def trial(case, seed, number):
    rng, pilot = runner.rng_for("far", case, seed, number), {"pilot": str(number)}
    if case not in POOLS:
        return [pilot | row for row in independent_trial(rng, number)]
    fit = bpe.fit(draw_pilot(POOLS[case], 1000, 25, rng), engine="hmc")
    gains = np.diff(fit.accuracy([25, 500]).to_numpy())
    return [pilot | {"case": case, "truth": true_gain(case)} | runner.of_draws(gains)]


def main(argv=None):
    parser = runner.parser(__doc__, "far", pilots=40)
    parser.add_argument("pools", nargs="?", help="a folder of .npz pools; by default, train some")
    parser.add_argument("--independent-pilots", type=int, default=120)
    parser.add_argument("--seed", type=int, default=1, help="0 is for tuning")
    args = parser.parse_args(argv)
    POOLS.update({name: own for name, own in load_pools(args.pools).items() if not is_binary(own)})
    keys = [("independent", args.seed, number) for number in range(args.independent_pilots)]
    keys += product(POOLS, [args.seed], range(args.pilots))
    runner.show("Far past the pilot", runner.score(runner.run_trials(trial, keys, args), ["case"]))


if __name__ == "__main__":
    main()
