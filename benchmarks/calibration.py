"""Do 90% intervals hold 90% of the time on ensembles with two answers?

A pilot is M examples × N members, both drawn from a pool with replacement. The truth at size n is
the mean, over the pool's examples, of the binomial majority tail at each one's hit rate.
"""

from functools import cache
from itertools import product

import numpy as np

import bayes_pe as bpe
from benchmarks import runner
from benchmarks.pools import is_binary, load_pools

EXAMPLES, MEMBERS, LARGER = (200, 1000, 5000), (11, 25, 100), (101, 501)
#: The cell that gets more pilots, to judge each pool by.
USUAL = (1000, 25)
POOLS = {}


@cache
def truth_at(pool, size):
    votes, truth = POOLS[pool]
    return runner.majority_tail((votes == truth[:, None]).mean(axis=1), size).mean()


def true_summaries(pool):
    votes, truth = POOLS[pool]
    rates = (votes == truth[:, None]).mean(axis=1)
    return {"p": rates.mean(), "limit": np.mean(np.sign(rates - 0.5) + 1) / 2}


def draw_pilot(pool, examples, members, rng):
    votes, truth = pool
    rows, columns = rng.choice(len(truth), examples), rng.choice(votes.shape[1], members)
    return bpe.Votes.from_predictions(votes[np.ix_(rows, columns)], truth[rows])


def bootstrap(right, sizes, rng, repeats=200):
    """Resample rows and members, then vote each row's hit rate at each size."""
    examples, members = right.shape
    times = rng.multinomial(members, np.full(members, 1 / members), repeats)
    counts = (times.astype(np.float32) @ right.T.astype(np.float32)).astype(int)
    counts = np.take_along_axis(counts, rng.choice(examples, counts.shape), axis=1)
    rates = np.arange(members + 1) / members
    return [runner.majority_tail(rates, size)[counts].mean(axis=1) for size in sizes]


def trial(pool, examples, members, number):
    rng = runner.rng_for(pool, examples, members, number)
    votes, sizes = draw_pilot(POOLS[pool], examples, members, rng), [members, *LARGER]
    found = {}
    for name, engine in (("auto", "hmc"), ("pe", "quadrature")):
        # Naming the engine turns off the fall-back to NUTS, so that its failures are counted.
        fit = bpe.fit(votes, name, engine=engine, seed=number)
        kinds = {note.kind for note in fit.notes}
        flags = {"converged": "convergence" not in kinds, "misfit": "misfit" in kinds}
        draws = fit.accuracy(sizes).to_numpy().reshape(-1, len(sizes))
        found[name] = [runner.of_draws(column) | flags for column in draws.T]
        if name == "auto":
            drawn = fit._study.posterior.sample.variables
    found["plug-in"] = [{"mean": mean} for mean in bpe.point_estimate(votes).accuracy(sizes)]
    found["observed"] = [runner.jeffreys(votes.accuracy(), examples)] * len(sizes)
    found["bootstrap"] = list(map(runner.of_draws, bootstrap(votes.right(), sizes, rng)))
    cell = {"pool": pool, "M": examples, "N": members, "number": number}
    cell["pilot"] = f"{pool} {examples} {members} {number}"
    summaries = [
        cell | {"method": "auto", "n": name, "truth": truth} | runner.of_draws(drawn[name])
        for name, truth in true_summaries(pool).items()
    ]
    return summaries + [
        cell | {"method": method, "n": label, "truth": truth_at(pool, size)} | result
        for method, results in found.items()
        for label, size, result in zip(("N", *map(str, LARGER)), sizes, results, strict=True)
    ]


def plot(grid, path):
    """Coverage against the number of examples, and on each pool."""
    from matplotlib import pyplot

    from bayes_pe.display.style import BLUE, GREEN, GREY, ORANGE

    figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    looks = {
        "auto": (BLUE, "o"),
        "pe": (ORANGE, "s"),
        "bootstrap": (GREEN, "^"),
        "observed": (GREY, "x"),
    }
    by_size, by_pool = runner.score(grid, ["method", "M"]), runner.score(grid, ["method", "pool"])
    for method, (colour, marker) in looks.items():
        line, dots = by_size.loc[method], by_pool.loc[method]
        left.errorbar(
            line.index, line["cover90"], line["±90"], color=colour, marker=marker, label=method
        )
        right.plot(dots["cover90"], dots.index, marker, color=colour)
    left.set(
        xscale="log",
        xlabel="Validation examples",
        ylabel="90% intervals that hold (%)",
        ylim=(0, 100),
    )
    left.set_xticks(EXAMPLES, [f"{m:,}" for m in EXAMPLES])
    left.minorticks_off()
    left.axhline(90, color="black", lw=0.8, ls=":")
    left.legend(loc="lower left")
    left.set_title("All pools and pilot sizes")
    right.set(xlabel="90% intervals that hold (%)", xlim=(0, 101))
    right.set_title("Each pool")
    right.axvline(90, color="black", lw=0.8, ls=":")
    right.invert_yaxis()
    for ax in (left, right):
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main(argv=None):
    parser = runner.parser(__doc__, "calibration", pilots=60)
    parser.add_argument("pools", nargs="?", help="a folder of .npz pools; by default, train some")
    parser.add_argument("--usual-pilots", type=int, default=200, help="pilots at M=1000, N=25")
    parser.add_argument("--plot", help="write the coverage plot to this file")
    args = parser.parse_args(argv)
    POOLS.update({name: pool for name, pool in load_pools(args.pools).items() if is_binary(pool)})

    keys = [(p, m, n, i) for i, p, m, n in product(range(args.pilots), POOLS, EXAMPLES, MEMBERS)]
    keys += [(p, *USUAL, i) for i, p in product(range(args.pilots, args.usual_pilots), POOLS)]
    rows = runner.run_trials(trial, keys, args)
    of_summaries = rows["n"].isin(["p", "limit"])
    by_pool = runner.score(rows[of_summaries], ["pool", "n"])["cover90"].unstack()
    by_pool.loc["mean"] = by_pool.mean()
    runner.show("The posterior's own variables: 90% coverage", by_pool)
    rows = rows[~of_summaries]
    grid = rows[rows["number"] < args.pilots]
    usual = rows[(rows["M"] == USUAL[0]) & (rows["N"] == USUAL[1])]

    runner.show("Each pool, over the grid", runner.score(grid, ["pool", "method"]))
    by_cell = runner.score(grid[grid["method"] == "auto"], ["M", "N", "n"])
    runner.show("auto in each cell", by_cell)
    by_pool = runner.score(usual, ["method", "pool", "n"])[["cover90", "±90"]].unstack()
    runner.show("Each pool at M=1000, N=25: 90% coverage by size", by_pool.dropna())
    runner.show("All pools, by size", runner.score(grid, ["method", "n"]))
    runner.show("Overall", runner.score(grid, ["method"]))
    fits = rows.dropna(subset="converged").astype({"converged": bool, "misfit": bool})
    fits = fits.assign(missed=runner.miss(fits) > 0)
    fits = fits.groupby(["method", "pilot"])[["converged", "misfit", "missed"]].any()
    fits["misfit, of those that hold"] = fits["misfit"].where(~fits["missed"])
    fits["missed with no misfit"] = fits["missed"] & ~fits["misfit"]
    title = "Fits that passed their diagnostics, warned of misfit, or missed at any size (%)"
    runner.show(title, 100 * fits.astype(float).groupby("method").mean())
    if args.plot:
        plot(grid, args.plot)


if __name__ == "__main__":
    main()
