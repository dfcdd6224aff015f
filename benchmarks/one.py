"""Does the interval for one new ensemble hold that ensemble's score?

A pilot is M examples × 25 members, both drawn from a pool with replacement. Each interval is tried
on 100 new ensembles from the pool, scored on all of its examples. With --forests, the pilot is a
real forest of 20 trees, and new forests are trained and scored by their own `predict`.
"""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd

import bayes_pe as bpe
from benchmarks import runner
from benchmarks.calibration import draw_pilot
from benchmarks.pools import is_binary, load_pools

EXAMPLES, MEMBERS, SIZES, TREES = (1000, 5000), 25, (1, 5, 25, 101), (5, 21, 101)
POOLS, TABLE = {}, []


@cache
def ensembles(pool, size):
    """The accuracy of 400 of them; ties split the credit."""
    (votes, truth), rng = POOLS[pool], runner.rng_for("ensembles", pool, size)
    times = rng.multinomial(size, np.full(votes.shape[1], 1 / votes.shape[1]), 400).T
    labels = range(max(votes.max(), truth.max()) + 1)
    counts = np.array([(votes == c).astype(np.float32) @ times.astype(np.float32) for c in labels])
    leads = counts == counts.max(axis=0)
    return (leads[truth, np.arange(len(truth))] / leads.sum(axis=0)).mean(axis=0)


def held(fit, size, scores, **asked):
    """The share of these scores that each interval holds."""
    found = {}
    for members in ("one", "fresh"):
        row = fit.summary([size], members=members, **asked).iloc[0]
        found[members] = np.mean((row["lower"] - 1e-9 <= scores) & (scores <= row["upper"] + 1e-9))
        found[f"{members} width"] = row["upper"] - row["lower"]
    return found


def trial(pool, examples, number, seed):
    rng = runner.rng_for("one", pool, examples, number, seed)
    fit = bpe.fit(draw_pilot(POOLS[pool], examples, MEMBERS, rng), engine="hmc", seed=number)
    cell = {"pool": pool, "M": examples, "two answers": bool(is_binary(POOLS[pool]))}
    return [cell | {"n": n} | held(fit, n, rng.choice(ensembles(pool, n), 100)) for n in SIZES]


def forest_trial(number, seed):
    """A third of the rows train. The rest are the population, which the pilot draws 1,000 from."""
    from sklearn.ensemble import RandomForestClassifier

    rng, (x, y) = runner.rng_for("forest", number, seed), TABLE
    train, rest = np.split(rng.permutation(len(y)), [len(y) // 3])

    def grown(size):
        forest = RandomForestClassifier(size, min_samples_leaf=5, random_state=rng.integers(2**31))
        return forest.fit(x[train], y[train])

    rows = rng.choice(rest, 1000)
    fit = bpe.fit(bpe.Votes.from_estimator(grown(20), x[rows], y[rows]), rule="soft", seed=number)
    scores = {n: np.array([grown(n).score(x[rest], y[rest]) for _ in range(2)]) for n in TREES}
    return [{"pilot": number, "n": n} | held(fit, n, scores[n]) for n in TREES]


def show(title, rows, by):
    columns = ["one", "fresh", "one width", "fresh width"]
    grouped = rows.groupby(by)
    runner.show(title, 100 * grouped[columns].mean().assign(**{"±": grouped["one"].sem()}))


def main(argv=None):
    parser = runner.parser(__doc__, "one", pilots=20)
    parser.add_argument("pools", nargs="?", help="a folder of .npz pools; by default, train some")
    parser.add_argument("--forests", metavar="CSV", help="features, with a 'label' column")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args(argv)
    if args.forests:
        table = pd.read_csv(args.forests)
        TABLE.extend([table.drop(columns="label").to_numpy(), table["label"].to_numpy()])
        rows = runner.run_trials(forest_trial, [(i, args.seed) for i in range(args.pilots)], args)
        show("New forests inside the 90% interval (%)", rows, ["n"])
        return
    POOLS.update(load_pools(args.pools))
    keys = [(p, m, i, args.seed) for i, p, m in product(range(args.pilots), POOLS, EXAMPLES)]
    rows = runner.run_trials(trial, keys, args)
    show("New ensembles inside the 90% interval (%)", rows, ["M", "n"])
    show("By kind of pool", rows, ["two answers"])
    show("Each pool", rows, ["pool"])
    cells = rows.groupby(["pool", "M", "n"])["one"].mean().unstack([1, 2])
    runner.show("Each pool and size", 100 * cells)


if __name__ == "__main__":
    main()
