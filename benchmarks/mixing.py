"""Forecasts of mixed votes, from pilots of 8 votes of each family to 64 in all.

Logs and pools. Error: the rows are kept and 8 votes drawn; the truth is the full tables' accuracy.
Coverage: rows and votes are resampled; the truth is the accuracy with replacement. Made-up families
have a simulated truth. Seed 0 is for tuning; report another.
"""

import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import bayes_pe as bpe
from bayes_pe.answers.labels import normalise
from benchmarks import runner
from benchmarks.plurality import draw_votes

PILOT, SIZE = 8, 64
#: A hundredth of a point is below anything printed, and lets a simulated truth of 1 be met.
SLACK = 1e-4
MIXES = {
    2: [(32, 32), (48, 16), (16, 48), (8, 8), (64, 0)],
    3: [(22, 21, 21), (32, 32, 0), (32, 0, 32), (0, 32, 32), (40, 16, 8), (8, 8, 8), (0, 64, 0)],
}
KINDS = ("independent", "identical", "shared wrong", "own wrong", "complementary", "even")
KINDS += ("two kinds", "steady")
TABLES = {}


def answer_counts(families):
    """Votes as (family, example, answer): failures, the truth, then each wrong answer by text."""
    counts = np.zeros(
        (len(families), len(families[0]), 2 + sum(v.n_members for v in families)), int
    )
    keys = [[*map(normalise, votes.labels), None] for votes in families]
    for row in range(counts.shape[1]):
        place = {None: 0, keys[0][families[0].truth[row]]: 1}
        for own, votes, key in zip(counts, families, keys, strict=True):
            for code in votes.answers[row][votes.answers[row] != bpe.ABSENT]:
                own[row, place.setdefault(key[code], len(place))] += 1
    return counts[..., : np.flatnonzero(counts.any(axis=(0, 1))).max() + 1]


def won(drawn):
    """The plurality's accuracy, from votes as in `answer_counts`."""
    top = drawn[..., 1:] == drawn[..., 1:].max(axis=-1, keepdims=True)
    return float(np.mean((top[..., 0] & (drawn[..., 1] > 0)) / top.sum(axis=-1)))


def simulated(shares, mix, rng, votes=100_000):
    shares = shares / shares.sum(axis=-1, keepdims=True)
    shape = -(-votes // shares.shape[1]), shares.shape[1]
    return won(sum(rng.multinomial(n, own, shape) for n, own in zip(mix, shares, strict=True) if n))


@cache
def counted(table):
    return answer_counts(TABLES[table])


@cache
def truth_of(table, protocol, mix):
    counts, rng = counted(table), runner.rng_for(table, mix)
    if protocol == "coverage":
        return simulated(counts, mix, rng, 100_000)
    times, draw = -(-100_000 // counts.shape[1]), rng.multivariate_hypergeometric
    rows = counts.transpose(1, 0, 2)
    return np.mean([won(sum(map(draw, row, mix, [times] * len(mix)))) for row in rows])


def as_printed(row):
    ends = {f"{end}{level}": np.nan for end in ("lower", "upper") for level in runner.LEVELS}
    ends |= {"lower90": row["lower"], "upper90": row["upper"]}
    return {"method": "mix", "mean": row["mean"]} | ends


def judged(pilots, truth, number, rng):
    """Rows for each mix in `MIXES`, and for the best of `SIZE` members."""
    start = time.process_time()
    mixed = bpe.mix(dict(zip("abc", pilots, strict=False)), seed=number)
    best, mixes = mixed.best(size=SIZE), MIXES[len(pilots)]
    facts = {"seconds": time.process_time() - start, "misfit": not mixed.check()["passed"].all()}
    facts["unconverged"] = any(note.kind == "convergence" for note in mixed.notes)
    table = mixed.summary([dict(zip("abc", mix, strict=False)) for mix in mixes])
    counts, rows = answer_counts(pilots), []
    for mix, (_, own) in zip(mixes, table.iterrows(), strict=True):
        what = "alone" if SIZE in mix else "mix" if sum(mix) == SIZE else "pilots"
        cell = {"what": what, "truth": truth(mix)}
        rows.append(cell | as_printed(own))
        rows.append(cell | {"method": "bootstrap", "mean": simulated(counts, mix, rng, 30_000)})
    chosen = {"what": "best", "truth": truth(tuple(best.counts.values()))}
    rows.append(chosen | as_printed(best.summary().iloc[0]))
    return [row | facts for row in rows]


def table_trial(table, protocol, seed, number):
    rng, families = runner.rng_for(table, protocol, seed, number), TABLES[table]
    if protocol == "coverage":
        rows = rng.choice(len(families[0]), min(len(families[0]), 1000))
        families = [replace(votes.take(rows), ids=None) for votes in families]
    pilots = [draw_votes(votes, PILOT, rng, protocol == "coverage") for votes in families]
    return judged(pilots, lambda mix: truth_of(table, protocol, mix), number, rng)


def made_up(kind, examples, rng):
    """Two families' chances of each answer, laid out as in `answer_counts`."""
    rates = rng.beta(1.6, 1.1, (2, examples))
    wrong = rng.dirichlet([0.4] * 4, (2, examples))
    if kind == "independent":
        wrong = np.ones((2, examples, 1))
    elif kind == "identical":
        rates[1], wrong[1] = rates[0], wrong[0]
    elif kind in ("shared wrong", "own wrong"):
        trap = rng.random(examples) < 0.35
        rates = np.where(trap, rng.beta(7, 13, rates.shape), rng.beta(8, 2, rates.shape))
        wrong[:] = 0.03
        wrong[0, :, 0] = wrong[1, :, int(kind == "own wrong")] = 0.91
    elif kind == "complementary":
        mine = (rng.random(examples) < 0.5) ^ np.array([[True], [False]])
        rates = np.where(mine, rng.beta(17, 3, rates.shape), rng.beta(6, 14, rates.shape))
        wrong = np.ones((2, examples, 1))
    elif kind == "two kinds":
        rates = np.where(rng.random(examples) < 0.6, [[0.85], [0.45]], [[0.35], [0.75]])
        wrong = np.ones((2, examples, 1))
    elif kind == "even":
        rates, wrong = rng.beta(2, 4, examples) * [[1], [0.8]], np.full((2, examples, 7), 1 / 7)
    else:
        rates, wrong = 0 * rates + [[0.6], [0.56]], np.ones((2, examples, 1))
    return np.dstack([0 * rates, rates, (1 - rates[..., None]) * wrong])


@cache
def made_up_truth(kind, mix):
    rng = runner.rng_for(kind)
    return simulated(made_up(kind, 200_000, rng), mix, rng)


def cast(chances, votes, rng):
    """Anonymous votes with these chances, each example's classes in an order of its own."""
    examples, classes = chances.shape[1], chances.shape[2] - 1
    order = np.argsort(rng.random((examples, classes)), axis=1)
    below = np.cumsum(chances, axis=-1)[:, :, None, 1:-1]
    answers = np.sum(rng.random((*chances.shape[:2], votes, 1)) > below, axis=-1)
    tables = [np.take_along_axis(order, own, 1) for own in answers]
    return [bpe.Votes.from_predictions(table, order[:, 0], anonymous=True) for table in tables]


def made_up_trial(kind, protocol, seed, number):
    rng = runner.rng_for(kind, seed, number)
    pilots = cast(made_up(kind, (200, 600, 2000)[number % 3], rng), PILOT, rng)
    return judged(pilots, lambda mix: made_up_truth(kind, mix), number, rng)


def agreement_trial(table, protocol, seed, number):
    """Against `fit`: a family alone and nearly alone in a mix, and two pilots of one family."""
    rng, families = runner.rng_for(table, protocol, seed, number), TABLES[table]
    both = draw_votes(families[number % len(families)], 2 * PILOT, rng, False)
    first, second = both.select(range(PILOT)), both.select(range(PILOT, 2 * PILOT))
    other = draw_votes(families[(number + 1) % len(families)], PILOT, rng, False)
    mixed, rows = bpe.mix({"a": first, "b": other, "again": second}, seed=number), []
    # Under the mix's own seed, a family alone has the very draws of its fit.
    fits = [bpe.fit(own, seed=number + 1).summary([SIZE]).iloc[0] for own in (first, both)]
    for what, counts, fit in (
        ("alone", {"a": SIZE}, fits[0]),
        ("nearly alone", {"a": SIZE - 1, "b": 1}, fits[0]),
        ("itself", {"a": SIZE // 2, "again": SIZE // 2}, fits[1]),
    ):
        own = mixed.summary(counts).iloc[0]
        widths = (own["upper"] - own["lower"]) / (fit["upper"] - fit["lower"])
        rows.append({"what": what, "gap": 100 * (own["mean"] - fit["mean"]), "widths": widths})
    return rows


def trial(table, protocol, seed, number):
    run = {"made up": made_up_trial, "agreement": agreement_trial}.get(protocol, table_trial)
    cell = {"table": table, "protocol": protocol, "pilot": f"{table} {number}"}
    return [cell | row for row in run(table, protocol, seed, number)]


def trained(path, members=300):
    """A forest, extra trees and shallow subspace trees, on a CSV file with a label column."""
    import pandas as pd
    from sklearn import ensemble, tree

    x = pd.read_csv(path).sample(frac=1, random_state=0)[:3000]
    y, shallow = x.pop("label").to_numpy(), tree.DecisionTreeClassifier(max_depth=6)
    families = [
        ensemble.RandomForestClassifier(members),
        ensemble.ExtraTreesClassifier(members),
        ensemble.BaggingClassifier(shallow, members, max_features=0.4),
    ]
    x = x.to_numpy()
    fitted = [own.set_params(random_state=0).fit(x[:1000], y[:1000]) for own in families]
    return [bpe.Votes.from_estimator(own, x[1000:], y[1000:]) for own in fitted]


def report(rows):
    for protocol, own in rows.groupby("protocol", sort=False):
        if protocol == "agreement":
            own = own.assign(distance=own["gap"].abs(), most=own["gap"].abs())
            how = {"gap": "mean", "distance": "mean", "most": "max", "widths": "mean"}
            runner.show("The mix less fit, in points", own.groupby(["table", "what"]).agg(how))
            continue
        by = ["table", "what", "method"]
        table = runner.score(own, by, SLACK)[["cover90", "±90", "width", "error"]]
        table["bias"] = (
            own.assign(bias=100 * (own["mean"] - own["truth"])).groupby(by)["bias"].mean()
        )
        shown = table.xs("mix", level="method")
        shown = shown.assign(bootstrap=table.xs("bootstrap", level="method")["error"])
        runner.show(f"Protocol: {protocol}", shown)
        pilots = own.groupby("pilot")[["seconds", "misfit", "unconverged"]].first().astype(float)
        print(f"Misfit warnings: {pilots['misfit'].mean():.1%}.", end=" ")
        print(f"Convergence warnings: {pilots['unconverged'].mean():.1%}.", end=" ")
        print(f"CPU seconds to fit and search: median {pilots['seconds'].median():.1f}")


def main(argv=None):
    parser = runner.parser(__doc__, "mixing", pilots=40)
    add = parser.add_argument
    add("--logs", nargs="+", action="append", default=[], help="files of families, in one order")
    add("--tabular", nargs="+", default=[], help="CSV files to train three families on")
    add("--protocols", nargs="+", default=["error", "coverage", "agreement", "made up"])
    add("--seed", type=int, default=1)
    args = parser.parse_args(argv)
    for files in args.logs:
        words = zip(*(Path(file).stem.split("_") for file in files), strict=False)
        name = "_".join(same[0] for same in words if len(set(same)) == 1) or files[0]
        TABLES[name] = [bpe.read_votes(file) for file in files]
    TABLES.update({Path(path).stem: trained(path) for path in args.tabular})
    keys = [
        (table, protocol, args.seed, number)
        for number in range(args.pilots)
        for protocol in args.protocols
        for table in (KINDS if protocol == "made up" else TABLES)
    ]
    report(runner.run_trials(trial, keys, args))


if __name__ == "__main__":
    main()
