"""How good the pruned subsets are, whether their intervals hold, and how long pruning takes.

python -m benchmarks.pruning [POOL_FOLDER] [--splits 200] [--only choice,speed]

Each split draws 200 of a pool's members, chooses 11 on some rows and scores them on the rest.
"""

import argparse
import itertools
import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import bayes_pe as bpe
from bayes_pe.decisions.prune import METHODS
from bayes_pe.decisions.prune.ballots import Ballots
from bayes_pe.decisions.prune.crossfit import credits
from bayes_pe.decisions.prune.search import Search
from bayes_pe.decisions.prune.urns import Urn
from benchmarks.pools import load_pools

MEMBERS, KEPT, ROWS, LEAST_ROWS, RESAMPLES = 200, 11, (1000, 200), 3000, 50
#: A class with a smaller share than this also gets a run for its recall.
MINORITY = 0.05


def splits(pool, rows, number):
    """Pairs of votes to choose on and to score on."""
    for seed in range(number):
        rng = np.random.default_rng([rows, seed])
        votes = pool.select(rng.permutation(pool.n_members)[:MEMBERS])
        order = rng.permutation(len(votes))
        yield seed, votes.take(order[:rows]), votes.take(order[rows:])


def plain_greedy(right, size):
    """Greedy forward selection for two classes, by broadcasting over one-byte counts."""
    right, count, chosen = right.view(np.int8), np.zeros((len(right), 1), np.int8), []
    for n in range(1, size + 1):
        score = np.sign(2 * (count + right) - n).sum(axis=0, dtype=float)
        score[chosen] = -np.inf
        chosen.append(int(score.argmax()))
        count += right[:, chosen[-1:]]
    return chosen


def search(votes, method, weights):
    """A method's members for each row of weights, with no cross-fitting."""
    ballots = Ballots(votes, bpe.Rule())
    members = Search(METHODS[method], ballots, weights, np.zeros(MEMBERS)).run([KEPT])[0]
    return members, next(credits(ballots, [members]))


def choice(pool, rows, number):
    """True accuracy of each method, as points above greedy forward selection."""
    for _, pilot, rest in splits(pool, rows, number):
        chosen = {m: search(pilot, m, np.ones((1, rows)))[0][0] for m in METHODS}
        if len(pool.classes) == 2:
            chosen["greedy"] = plain_greedy(pilot.right(), KEPT)
        chosen.update(random=range(KEPT), all=range(MEMBERS))
        true = {name: rest.select(members).accuracy() for name, members in chosen.items()}
        greedy = true.pop("greedy")
        yield {"greedy": greedy, **{name: score - greedy for name, score in true.items()}}


def intervals(pool, rows, number, metric="accuracy"):
    """Bias and coverage. The rest is a finite sample too; 'net' allows for its own noise."""
    for seed, pilot, rest in splits(pool, rows, number):
        if metric != "accuracy" and len(np.unique(pilot.truth)) < 2:
            yield {"refused": 1}
            continue
        result = bpe.prune(pilot, [KEPT], metric=metric, seed=seed)
        row, true = result.summary().loc[KEPT], rest.select(result.members(KEPT))
        true = true.accuracy(metric=metric)
        reach = row[["lower", "upper"]].to_numpy() - row["mean"]
        net = row["mean"] + reach * np.sqrt(1 + rows / len(rest))
        yield {
            "uncorrected": row["uncorrected"] - true,
            "bias": row["mean"] - true,
            "covered": row["lower"] <= true <= row["upper"],
            "net": net[0] <= true <= net[1],
            "width": row["upper"] - row["lower"],
            "refused": 0,
        }


def corrections(pool, rows, number):
    """Cross-fitting against two bootstrap corrections, each given the same width of interval."""
    for seed, pilot, rest in splits(pool, rows, number):
        result = bpe.prune(pilot, [KEPT], seed=seed)
        row, true = result.summary().loc[KEPT], rest.select(result.members(KEPT)).accuracy()
        drawn = np.random.default_rng(seed).multinomial(rows, [1 / rows] * rows, RESAMPLES)
        credit = search(pilot, "smooth", drawn.astype(float))[1]
        means = {
            "cross-fit": row["mean"],
            "optimism": row["uncorrected"] - np.mean(credit * (drawn - 1)),
            "out-of-bag": credit[drawn == 0].mean(),
        }
        low, high = row["lower"] - row["mean"], row["upper"] - row["mean"]
        yield {f"{name} bias": mean - true for name, mean in means.items()} | {
            f"{name} covered": low <= true - mean <= high for name, mean in means.items()
        }


def advice(pool, rows, number):
    """How often the recommended subset is a cut, and truly within a point of the best candidate."""
    for seed, pilot, rest in splits(pool, rows, number):
        result = bpe.prune(pilot, seed=seed)
        kept, sure = result.recommended, result._decision.reason == "sure"
        best = max(rest.select(c.members).accuracy() for c in result._decision.near_best)
        held = rest.select(kept.members).accuracy() >= best - 0.01
        cut = kept.size < MEMBERS
        yield {"within": held, "cut": cut, "sure": sure} | {
            "within, if cut": held * 1.0 if cut else np.nan,
            "within, if sure": held * 1.0 if sure else np.nan,
        }


def urns(pool, rows, number):
    """Whether the chosen subset's intervals for p and ψ hold the urn fitted to the other rows."""
    for seed, pilot, rest in splits(pool, rows, number):
        kept = bpe.prune(pilot, [KEPT], seed=seed)._decision.path[0]
        row, true = kept.urn.row(0.9), Urn.of(rest.select(kept.members), seed).row(0.9)
        found = {"p uncorrected": kept.diversity[0] - true["p_mean"]}
        for name in ("p", "psi"):
            lower, mean, upper = (row[f"{name}_{part}"] for part in ("lower", "mean", "upper"))
            found[f"{name} bias"] = mean - true[f"{name}_mean"]
            found[f"{name} covered"] = lower <= true[f"{name}_mean"] <= upper
        yield found


def simulated_urns(runs=300):
    """A named subset of 5 members of 7 whose votes come from the urn."""
    rng, table = np.random.default_rng(0), {}
    for p, psi, rows in itertools.product((0.6, 0.75), (-0.04, 0.0, 0.3), ROWS):
        held = []
        for _ in range(runs):
            counts = bpe.polya_eggenberger(7, p, psi).rvs(rows, random_state=rng)
            votes = bpe.Votes.from_correct(rng.permuted(np.arange(7) < counts[:, None], axis=1))
            row = bpe.prune(votes, 7, subsets={"a": range(5)})._decision.named[0].urn.row(0.9)
            truth = {"p": p, "psi": psi}.items()
            held.append({n: row[f"{n}_lower"] <= v <= row[f"{n}_upper"] for n, v in truth})
        table[p, psi, rows] = 100 * pd.DataFrame(held).mean()
    table = pd.DataFrame(table).T.rename_axis(["p", "psi", "rows"]).add_suffix(" covered")
    print(f"\nVotes from the urn (%)\n{table.round(1).to_string()}\n{table.mean().round(1)}")


def report(title, pools, measure, number, **options):
    for rows in ROWS:
        table = {}
        for name, pool in pools.items():
            # A plurality of many classes takes several times as long.
            share = number if len(pool.classes) == 2 else max(number // 2, 1)
            table[name] = pd.DataFrame(measure(pool, rows, share, **options)).astype(float).mean()
        table = 100 * pd.DataFrame(table).T
        table.loc["mean"] = table.mean()
        print(f"\n{title}, {rows:,} rows (%)\n{table.round(2).to_string()}", flush=True)


def coin_flips():
    rows = []
    for seed in range(100):
        flips = np.random.default_rng(seed).integers(2, size=(100, 50))
        rows.append(bpe.prune(bpe.Votes.from_correct(flips), [9], seed=seed).summary().loc[9])
    table = pd.DataFrame(rows)
    held = ((table["lower"] <= 0.5) & (table["upper"] >= 0.5)).sum()
    print(
        f"\nBest 9 of 50 coin flippers on 100 rows: uncorrected {table['uncorrected'].mean():.3f}, "
        f"forecast {table['mean'].mean():.3f}, holds 0.5 for {held} of 100 seeds, "
        f"mean width {(table['upper'] - table['lower']).mean():.3f}"
    )


def speed():
    rng = np.random.default_rng(0)
    right = rng.random((10_000, 1000)) < rng.beta(3, 1.5, (10_000, 1))
    votes, sizes = bpe.Votes.from_correct(right), range(1, 52)
    # A copy of the votes has no cached tally.
    jobs = {
        "plain greedy": lambda: plain_greedy(right, 51),
        "prune and summary": lambda: bpe.prune(replace(votes), sizes).summary(),
        "with the other methods' candidates": lambda: bpe.prune(replace(votes), sizes).candidates(),
    }
    seconds = dict.fromkeys(jobs, np.inf)
    for _ in range(3):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            seconds[name] = min(seconds[name], time.perf_counter() - start)
    print("\n1,000 members, 10,000 rows, every size to 51")
    for name, taken in seconds.items():
        print(f"{name}: {taken:.2f} s, {taken / seconds['plain greedy']:.1f} times")


def minority_recall(pools, number):
    for name, pool in pools.items():
        shares = np.bincount(pool.truth) / len(pool)
        if len(shares) == 2 and shares.min() < MINORITY:
            metric = f"recall:{pool.classes[shares.argmin()]}"
            report(f"Interval for {metric}", {name: pool}, intervals, number, metric=metric)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--splits", type=int, default=200)
    parser.add_argument("--only", default="choice,intervals,corrections,advice,urns,coins,speed")
    args = parser.parse_args()
    warnings.simplefilter("ignore", bpe.BayesPEWarning)
    pools = {
        name: bpe.Votes.from_predictions(*pool, open_ended=False)
        for name, pool in load_pools(args.folder).items()
        if len(pool[1]) >= LEAST_ROWS
    }
    number, few = args.splits, max(args.splits // 5, 1)
    parts = {
        "choice": lambda: report("True accuracy", pools, choice, max(number // 2, 1)),
        "intervals": lambda: (
            report("Interval for accuracy", pools, intervals, number),
            minority_recall(pools, 2 * number),
        ),
        "corrections": lambda: report("Corrections", pools, corrections, few),
        "advice": lambda: report("Recommendation", pools, advice, few),
        "urns": lambda: (report("p and psi", pools, urns, few), simulated_urns()),
        "coins": coin_flips,
        "speed": speed,
    }
    for part in args.only.split(","):
        parts[part]()


if __name__ == "__main__":
    main()
