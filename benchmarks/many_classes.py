"""Do the intervals of macro F1, kappa, MCC and pass^n hold, on pools of three or more classes?

A pilot is 25 members on examples drawn with replacement. The truth is scikit-learn's score on the
whole pool: of many random ensembles' answers together or, with --these, of the pilot's own.
"""

from functools import cache, partial
from itertools import product

import numpy as np
from scipy.stats import hypergeom
from sklearn import metrics

import bayes_pe as bpe
from benchmarks import pools, runner

MEMBERS, SIZES, ENSEMBLES = 25, (1, 5, 25, 101), 40
SCORES = {
    "f1_macro": partial(metrics.f1_score, average="macro"),
    "kappa": metrics.cohen_kappa_score,
    "mcc": metrics.matthews_corrcoef,
}
POOLS = {}


def scores(ensembles, truth, rng):
    """Of all these (example, member) tables' plurality votes together; ties are drawn by lot."""
    classes = np.arange(max(truth.max(), *(votes.max() for votes in ensembles)) + 1)
    totals = np.vstack([(votes[..., None] == classes).sum(axis=1) for votes in ensembles])
    answers = (totals + rng.random(totals.shape)).argmax(axis=1)
    return {name: score(np.tile(truth, len(ensembles)), answers) for name, score in SCORES.items()}


@cache
def population(name, size):
    (votes, truth), rng = POOLS[name], runner.rng_for("population", name, size)
    members = votes.shape[1]
    draws = ENSEMBLES * (10 if size == 1 else 1)
    chosen = [rng.choice(members, size, replace=False) for _ in range(draws)]
    right = (votes == truth[:, None]).sum(axis=1)
    all_right = {"pass^n": hypergeom.pmf(size, members, right, size).mean()}
    return scores([votes[:, columns] for columns in chosen], truth, rng) | all_right


def trial(name, examples, number, seed, these):
    (votes, truth), rng = POOLS[name], runner.rng_for("many", name, examples, number, seed)
    rows = rng.choice(len(truth), examples)
    members = votes[:, rng.choice(votes.shape[1], MEMBERS, replace=False)]
    pilot = bpe.Votes.from_predictions(members[rows], truth[rows])
    fit = bpe.fit(pilot, members="these" if these else "fresh", seed=number)
    cell = {"pool": name, "examples": examples, "pilot": f"{name} {examples} {number}"}
    if these:
        truths = {(m, MEMBERS): score for m, score in scores([members] * 10, truth, rng).items()}
    else:
        truths = {(m, n): score for n in SIZES for m, score in population(name, n).items()}
    return [
        cell
        | {"metric": metric, "size": size, "truth": score}
        | runner.of_draws(fit.accuracy([size], metric=metric).to_numpy())
        for (metric, size), score in truths.items()
    ]


def main(argv=None):
    parser = runner.parser(__doc__, "many_classes", pilots=30)
    parser.add_argument("pools", nargs="?", help="a folder of .npz files")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--these", action="store_true")
    args = parser.parse_args(argv)
    POOLS.update({n: p for n, p in pools.load_pools(args.pools).items() if not pools.is_binary(p)})
    cells = product(range(args.pilots), POOLS, (300, 1000))
    keys = [(name, n, i, args.seed, args.these) for i, name, n in cells]
    rows = runner.run_trials(trial, keys, args)
    rows["bias"] = 100 * (rows["mean"] - rows["truth"])
    for by in (["examples", "size"], []):
        by = ["metric", "pool", *by]
        table = runner.score(rows, by)[["cover90", "±90", "error", "width"]]
        runner.show(", ".join(by), table.assign(bias=rows.groupby(by)["bias"].mean()).sort_index())


if __name__ == "__main__":
    main()
