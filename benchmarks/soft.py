"""Do forecasts of a soft vote hold, and beat two simple extrapolations?

A pilot is M examples × N members, both drawn from a pool with replacement. The truth at size n is
the mean score, on the whole pool, of 400 ensembles drawn from it. Each of those also stands for
"one" ensemble. A gain can be smaller than the noise of that mean, so accuracy's truth takes
4,000, and the Brier score's is exact. Scores are worked out here with scikit-learn's formulas,
apart from the package.
"""

import warnings
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import ndtr
from scipy.stats import rankdata

import bayes_pe as bpe
from benchmarks import runner
from benchmarks.pools import train_pools

MEMBERS, ONE_SIZES, ENSEMBLES, BATCHES = (5, 10, 25), (1, 5, 25, 101), 400, 10
ENDLESS = 10**6
POOLS = {}


def load_soft(folder, seed):
    """Map each name to probabilities as (example, member, class), and the truth."""
    if folder is None:
        return train_pools(500, seed, soft=True)
    pools = {}
    for path in sorted(Path(folder).glob("*.npz")):
        p, truth = np.load(path)["probabilities"].astype(float), np.load(path)["truth"].astype(int)
        p = np.stack([1 - p, p], axis=2) if p.ndim == 2 else p / p.sum(axis=2, keepdims=True)
        pools[path.stem] = p, truth
    return pools


def credits(mean, truth):
    """From mean probabilities as (class, ensemble, example)."""
    leads = mean >= mean.max(axis=0) - 1e-12
    return leads[truth, :, np.arange(len(truth))].T / leads.sum(axis=0)


def scores(mean, truth):
    """Each metric of mean probabilities as (ensemble, example, class)."""
    own = mean[:, np.arange(len(truth)), truth]
    credit = credits(mean.transpose(2, 0, 1), truth)
    squares = ((mean - np.eye(mean.shape[2])[truth]) ** 2).sum(axis=2).mean(axis=1)
    found = {"accuracy": credit.mean(axis=1), "brier": squares}
    found["log_loss"] = -np.log(np.maximum(own, np.finfo(float).eps)).mean(axis=1)
    if mean.shape[2] == 2:
        positives, hits = truth.sum(), credit @ truth
        ranks = rankdata(mean[..., 1].round(12), axis=1) @ truth - positives * (positives + 1) / 2
        found |= {"brier": squares / 2, "auc": ranks / positives / (len(truth) - positives)}
        found["f1"] = 2 * hits / (2 * hits + (1 - credit).sum(axis=1))
    return found


def draw_ensembles(pool, size, *key):
    """Each member's weight in each."""
    members = POOLS[pool][0].shape[1]
    rng = runner.rng_for(pool, size, *key)
    return rng.multinomial(size, np.full(members, 1 / members), ENSEMBLES) / size


@cache
def ensembles(pool, size):
    p, truth = POOLS[pool]
    return scores(np.tensordot(draw_ensembles(pool, size), p, (1, 1)), truth)


@cache
def true_score(pool, size, metric):
    p, truth = POOLS[pool]
    if metric == "brier":
        variance = p.var(axis=1).sum(axis=1).mean() / (2 if p.shape[2] == 2 else 1)
        return scores(p.mean(axis=1)[None], truth)[metric][0] + variance / size
    if metric != "accuracy" or size < min(MEMBERS):
        return ensembles(pool, size)[metric].mean()
    table = np.ascontiguousarray(p.T)
    batches = (draw_ensembles(pool, size, batch) for batch in range(BATCHES))
    return np.mean([credits(weights @ table, truth).mean() for weights in batches])


def baselines(p, truth, size, rng):
    """The subsets' accuracy, extended in 1/n; and the mean of Φ(√n · standardised margin)."""
    members = p.shape[1]

    def subsets(n):
        held = rng.permuted(np.tile(np.arange(members) < n, (100, 1)), axis=1)
        return scores(np.tensordot(held / n, p, (1, 1)), truth)["accuracy"].mean()

    linear = subsets(min(size, members))
    if size > members:
        linear += (linear - subsets(members // 2)) * (1 - members / size)
    rows = np.arange(len(truth))
    rival = (p.mean(axis=1) - 2 * np.eye(p.shape[2])[truth]).argmax(axis=1)
    margin = p[rows, :, truth] - p[rows, :, rival]
    standardised = margin.mean(axis=1) / (margin.std(axis=1, ddof=1) + 1e-12)
    return {"in 1/n": linear, "normal": ndtr(np.sqrt(size) * standardised).mean()}


def warns_of_misfit(fit, metric):
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", bpe.MisfitWarning)
        fit.accuracy([2], metric=metric)
    late = any(warning.category is bpe.MisfitWarning for warning in raised)
    return late or any(note.kind == "misfit" for note in fit.notes)


def trial(pool, examples, members, number, seed):
    rng, (p, truth) = runner.rng_for("soft", pool, examples, members, number, seed), POOLS[pool]
    rows, columns = rng.choice(len(truth), examples), rng.choice(p.shape[1], members)
    p, truth = p[np.ix_(rows, columns)], truth[rows]
    fit = bpe.fit(bpe.Votes.from_probabilities(p, truth), rule="soft", seed=number)
    cell = {"pool": pool, "N": members, "pilot": f"{pool} {examples} {members} {number}"}
    drawn, found = fit.idata["posterior"], []
    for name, size in (("p", 1), ("limit", ENDLESS)):
        row = cell | {"metric": "accuracy", "n": name, "members": "idata", "method": "soft"}
        row["truth"] = ensembles(pool, size)["accuracy"].mean()
        found.append(row | runner.of_draws(drawn[name].to_numpy()))
    for metric in ensembles(pool, 2):
        cell["misfit"] = warns_of_misfit(fit, metric)
        for label, size in (("2", 2), ("N", members), ("100", 100)):
            row = cell | {"metric": metric, "n": label, "members": "fresh"}
            row["truth"] = true_score(pool, size, metric)
            draws = fit.accuracy([size], metric=metric).to_numpy().ravel()
            found.append(row | {"method": "soft"} | runner.of_draws(draws))
            if metric == "accuracy":
                others = baselines(p, truth, size, rng).items()
                found += [row | {"method": name, "mean": mean} for name, mean in others]
        gain = np.diff(fit.accuracy([members, 100], metric=metric).to_numpy())
        row |= {"members": "gain", "method": "soft"}
        row["truth"] -= true_score(pool, members, metric)
        found.append(row | runner.of_draws(gain))
        for size in ONE_SIZES:
            row = cell | {"metric": metric, "n": str(size), "members": "one", "method": "soft"}
            draws = fit.accuracy([size], metric=metric, members="one").to_numpy().ravel()
            found += [
                row | {"truth": one} | runner.of_draws(draws)
                for one in rng.choice(ensembles(pool, size)[metric], 5)
            ]
    return found


def main(argv=None):
    parser = runner.parser(__doc__, "soft", pilots=40)
    parser.add_argument("pools", nargs="?", help="a folder of .npz pools; by default, train some")
    parser.add_argument("--examples", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1, help="0 was used for tuning")
    args = parser.parse_args(argv)
    POOLS.update(load_soft(args.pools, args.seed))
    keys = product(range(args.pilots), POOLS, MEMBERS)
    rows = runner.run_trials(trial, [(p, args.examples, n, i, args.seed) for i, p, n in keys], args)
    kinds = ("fresh", "one", "gain", "idata")
    fresh, one, gain, shown = (rows[rows["members"] == kind] for kind in kinds)
    accuracy, ours = fresh[fresh["metric"] == "accuracy"], fresh[fresh["method"] == "soft"]
    for title, part, by in (
        ("Accuracy", accuracy, ["method"]),
        ("Accuracy, by size", accuracy, ["n", "method"]),
        ("Accuracy, by pilot", accuracy[accuracy["method"] == "soft"], ["N", "n"]),
        ("Each metric and pool", ours, ["metric", "pool"]),
        ("Each metric and size", ours, ["metric", "n"]),
        ("Each metric", ours, ["metric"]),
        ("The gain in accuracy from N to 100", gain[gain["metric"] == "accuracy"], ["N"]),
        ("The gain in each metric", gain, ["metric"]),
        ("The gain in each metric and pool", gain, ["metric", "pool"]),
        ("The posterior's variables", shown, ["n"]),
        ("The posterior's variables in each pool", shown, ["n", "pool"]),
        ("One ensemble", one, ["metric", "n"]),
    ):
        runner.show(title, runner.score(part, by)[["cover90", "±90", "error", "width"]])
    runner.show("Forecasts with a misfit, %", 100 * ours.groupby("metric")[["misfit"]].mean())


if __name__ == "__main__":
    main()
