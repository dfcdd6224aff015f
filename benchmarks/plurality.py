"""Forecasts of plurality votes at sizes 16, 32 and 64, from pilots of 8 votes.

Error: the rows are kept and 8 votes drawn; the truth is the full table's accuracy at that size.
Coverage: rows and votes are resampled; the truth is the accuracy with replacement. The
gain from 8 votes to 64 is judged in the same way.
"""

from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

import bayes_pe as bpe
from benchmarks import runner
from benchmarks.pools import is_binary, load_pools

PILOT, SIZES = 8, (16, 32, 64)
TABLES = {}


def draw_votes(votes, size, rng, with_replacement):
    """Some of each example's votes: the same members throughout, if they are named."""
    if votes.members is not None:
        columns = rng.choice(votes.n_members, size, replace=with_replacement)
        return replace(votes.select(columns.tolist()), members=tuple(map(str, range(size))))
    present = votes.answers != bpe.ABSENT
    order = np.argsort(rng.random(present.shape) + ~present, axis=1)
    if with_replacement:
        picks = rng.integers(present.sum(axis=1, keepdims=True), size=(len(votes), size))
        order = np.take_along_axis(order, picks, axis=1)
    return replace(votes, answers=np.take_along_axis(votes.answers, order[:, :size], 1), costs=None)


def resampled_accuracy(votes, size, rng, simulations):
    """Plurality accuracy of `size` votes drawn with replacement, by simulation."""
    tally = votes.tally()
    patterns = tally.patterns
    counts = np.column_stack([patterns.abstained, tally.k[patterns.cell], patterns.wrong])
    shares = counts / counts.sum(axis=1, keepdims=True)
    drawn = rng.multinomial(size, shares, (-(-simulations // len(counts)), len(counts)))[..., 1:]
    top = drawn == drawn.max(axis=-1, keepdims=True)
    credit = (top[..., 0] & (drawn[..., 0] > 0)) / top.sum(axis=-1)
    return float(np.average(credit.mean(axis=0), weights=patterns.weight))


@cache
def truths(table, protocol):
    if protocol == "error":
        return TABLES[table].accuracy([*SIZES, PILOT])
    rng = runner.rng_for(table)
    return [resampled_accuracy(TABLES[table], size, rng, 200_000) for size in (*SIZES, PILOT)]


def trial(table, protocol, number):
    rng, votes = runner.rng_for(table, protocol, number), TABLES[table]
    if protocol == "coverage":
        votes = votes.take(rng.choice(len(votes), len(votes)))
    pilot = draw_votes(votes, PILOT, rng, with_replacement=protocol == "coverage")
    found, gains, (*truth, start) = {}, [], truths(table, protocol)
    for name, engine in (("auto", "hmc"), ("pe", "quadrature")):
        fit = bpe.fit(pilot, name, engine=engine, seed=number)
        converged = all(note.kind != "convergence" for note in fit.notes)
        draws = fit.accuracy(SIZES).to_numpy().reshape(-1, len(SIZES))
        found[name] = [runner.of_draws(column) | {"converged": converged} for column in draws.T]
        gain = runner.of_draws(draws[:, -1] - fit.accuracy(PILOT).to_numpy().ravel())
        gains.append(gain | {"method": name, "n": "gain", "truth": truth[-1] - start})
    found["observed"] = [runner.jeffreys(pilot.accuracy(), len(pilot))] * len(SIZES)
    found["bootstrap"] = [{"mean": resampled_accuracy(pilot, n, rng, 20_000)} for n in SIZES]
    cell = {"table": table, "protocol": protocol, "pilot": f"{table} {number}"}
    return [cell | gain for gain in gains] + [
        cell | {"method": method, "n": size, "truth": own} | result
        for method, results in found.items()
        for size, own, result in zip(SIZES, truth, results, strict=True)
    ]


def main(argv=None):
    parser = runner.parser(__doc__, "plurality", pilots=60)
    parser.add_argument("pools", nargs="?", help="a folder of .npz pools; by default, train some")
    parser.add_argument("files", nargs="*", help="files with at least 64 votes on each example")
    args = parser.parse_args(argv)
    for name, pool in load_pools(args.pools).items():
        if not is_binary(pool):
            TABLES[name] = bpe.Votes.from_predictions(*pool)
    TABLES.update({Path(file).stem: bpe.read_votes(file) for file in args.files})

    keys = [(t, p, i) for i, t, p in product(range(args.pilots), TABLES, ("error", "coverage"))]
    rows = runner.run_trials(trial, keys, args)
    gains = rows[(rows["n"] == "gain") & (rows["method"] == "auto")]
    rows = rows[rows["n"] != "gain"]
    kept, resampled = (rows[rows["protocol"] == name] for name in ("error", "coverage"))
    errors = runner.score(kept, ["table", "method"])["error"].unstack()
    errors.loc["mean"] = errors.mean()
    runner.show("Mean absolute error with the rows kept (points)", errors)
    resampled = resampled[resampled["method"] != "bootstrap"]
    runner.show(
        "Rows and votes resampled, each table", runner.score(resampled, ["table", "method"])
    )
    runner.show("Rows and votes resampled, overall", runner.score(resampled, ["method"]))
    by_table = runner.score(gains, ["table", "protocol"])[["cover90", "error", "width"]].unstack()
    by_table.loc["mean"] = by_table.mean()
    runner.show(f"The gain from {PILOT} votes to {SIZES[-1]}", by_table)
    passed = rows.loc[rows["method"] == "auto", "converged"].astype(float).mean()
    print(f"\nFits that passed their diagnostics: {passed:.1%}")


if __name__ == "__main__":
    main()
