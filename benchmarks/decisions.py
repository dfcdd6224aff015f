"""Are recommended sizes enough, are comparisons as sure as they say, and do gates ask enough?

Pilots are 1,000 examples × 25 members from the pools with two answers and 3,000 rows or more.
"""

from dataclasses import replace
from functools import cache
from itertools import product
from math import ceil

import numpy as np

import bayes_pe as bpe
from bayes_pe.cli import gates as gate
from benchmarks import runner
from benchmarks.calibration import POOLS, draw_pilot
from benchmarks.plurality import PILOT, draw_votes
from benchmarks.pools import is_binary, load_pools

EXAMPLES, MEMBERS, WITHIN, FAR = 1000, 25, 0.005, 64
SIZES = np.arange(1, 1002, 2)
TASKS = ("size", "size200", "compare", "floor", "no-worse")
GATED_EXAMPLES, GATED_MEMBERS = 300, 11
PAIR = []


@cache
def hit_rates(pool):
    votes, truth = POOLS[pool]
    return (votes == truth[:, None]).mean(axis=1)


@cache
def true_curve(pool):
    rates, examples = np.unique(hit_rates(pool), return_counts=True)
    return np.array([np.average(runner.majority_tail(rates, n), weights=examples) for n in SIZES])


def size_trial(pool, examples, rng):
    advice = bpe.fit(draw_pilot(POOLS[pool], examples, MEMBERS, rng)).recommend_size(WITHIN, 0.9)
    loss = dict(zip(SIZES, true_curve(pool).max() - true_curve(pool), strict=True))
    least = next(size for size in SIZES if loss[size] <= WITHIN)
    row = {"sure": int(advice.met)}
    for name, size in (("likely", advice.likely), ("size", advice.size)):
        row |= {f"{name} enough": int(loss[size] <= WITHIN), f"{name} ratio": size / least}
        row[f"{name} loss"] = 100 * loss[size]
    return [row | ({"enough when sure": row["size enough"]} if advice.met else {})]


def paired_pilots(pool, rng):
    """Two ensembles from one pool, on the same examples."""
    both = draw_pilot(POOLS[pool], EXAMPLES, 2 * MEMBERS, rng)
    return both.select(range(MEMBERS)), both.select(range(MEMBERS, 2 * MEMBERS))


def spoiled(votes, share, rng):
    """The same ensemble, with every vote wrong on enough examples to lose `share` of accuracy."""
    rows = rng.random(len(votes)) < share
    return replace(
        votes,
        answers=np.where(rows[:, None], 1 - votes.truth[:, None], votes.answers).astype(
            votes.answers.dtype
        ),
    )


@cache
def four_errors(pool):
    """The share of examples to spoil for a true gap of 4 standard errors of the paired difference.

    The standard error is that of the observed difference over pilots, spoiling included.
    """
    rng, accuracy = runner.rng_for(pool), true_curve(pool)[MEMBERS // 2]
    pilots, share = [paired_pilots(pool, rng) for _ in range(300)], 0.0
    for _ in range(4):
        gaps = [a.accuracy() - spoiled(b, share, rng).accuracy() for a, b in pilots]
        share = 4 * np.std(gaps) / accuracy
    return share


def compare_trial(pool, rng):
    a, b = paired_pilots(pool, rng)
    first = bpe.fit(a)
    same, worse = (
        bpe.compare({"a": first, "b": other}).differences()["prob_a_better"].iloc[0]
        for other in (b, spoiled(b, four_errors(pool), rng))
    )
    return [
        {"false a": int(same >= 0.95), "false b": int(same <= 0.05), "found": int(worse >= 0.95)}
    ]


def gate_of(task, pool, rows, columns):
    """From a floor, or a lead given to a rival from the same pool, to the gate on this pilot."""
    votes, truth = POOLS[pool]
    own, rival = (bpe.Votes.from_predictions(votes[np.ix_(rows, c)], truth[rows]) for c in columns)
    if task == "floor":
        study = bpe.fit(own)._study
        return lambda floor: gate.reaches(study, study.target, [GATED_MEMBERS], floor, 0.9)
    field = bpe.compare({"own": own, "rival": rival}, GATED_MEMBERS)._decision
    return lambda lead: gate.no_worse(
        replace(field, draws=field.draws + np.r_[0, lead]), "own", 0.9
    )


def gate_trial(task, pool, rng):
    """A bar that leaves a gate undecided, and that gate with what it asks for added."""
    examples, members = POOLS[pool][0].shape
    rows, columns = rng.choice(examples, GATED_EXAMPLES), rng.choice(members, (2, GATED_MEMBERS))
    judge = gate_of(task, pool, rows, columns)
    bars = rng.uniform(0, 1, 10_000) - 0.5 * (task != "floor")
    bar = next(bar for bar in bars if judge(bar).outcome == "undecided")
    first = judge(bar)
    rows = np.r_[rows, rng.choice(examples, ceil((first.times - 1) * GATED_EXAMPLES))]
    added = ceil((first.times - 1) * GATED_MEMBERS) * first.more_members
    second = gate_of(task, pool, rows, np.c_[columns, rng.choice(members, (2, added))])(bar)
    told = int(second.outcome != "undecided")
    return [{"tells": told, "ratio": first.times, "more members": int(first.more_members)}]


@cache
def pair_gap():
    return PAIR[0].accuracy(FAR) - PAIR[1].accuracy(FAR)


def files_trial(resample, rng):
    tables = PAIR
    if resample:
        rows = rng.choice(len(PAIR[0]), len(PAIR[0]))
        tables = [
            replace(votes.take(rows), ids=np.arange(len(rows)).astype(str) + "#") for votes in PAIR
        ]
    pilots = {
        name: draw_votes(votes, PILOT, rng, False) for name, votes in zip("ab", tables, strict=True)
    }
    row = bpe.compare(pilots, FAR).differences().iloc[0]
    return [
        {
            "holds": int(row["lower"] <= pair_gap() <= row["upper"]),
            "width": row["upper"] - row["lower"],
        }
    ]


def trial(task, case, seed, number):
    rng = runner.rng_for(task, case, number, *[seed] * bool(seed))
    if task == "files":
        rows = files_trial(case == "rows resampled", rng)
    elif task in ("floor", "no-worse"):
        rows = gate_trial(task, case, rng)
    elif task == "compare":
        rows = compare_trial(case, rng)
    else:
        rows = size_trial(case, EXAMPLES if task == "size" else EXAMPLES // 5, rng)
    return [{"task": task, "case": case} | row for row in rows]


def main(argv=None):
    parser = runner.parser(__doc__, "decisions", pilots=40)
    parser.add_argument("pools", nargs="?", help="a folder of .npz pools; by default, train some")
    parser.add_argument(
        "--pair",
        nargs=2,
        metavar="FILE",
        default=[],
        help="two models' answers to the same questions, in the same order",
    )
    parser.add_argument(
        "--tasks", nargs="+", choices=TASKS, default=TASKS, metavar="TASK", help=f"of {TASKS}"
    )
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)
    pools = load_pools(args.pools)
    POOLS.update({n: pool for n, pool in pools.items() if is_binary(pool) and len(pool[1]) >= 3000})
    PAIR.extend(map(bpe.read_votes, args.pair))

    cases = list(product(args.tasks, POOLS))
    cases += [("files", case) for case in ("rows kept", "rows resampled") if PAIR]
    keys = [(*case, args.seed, number) for number in range(args.pilots) for case in cases]
    rows = runner.run_trials(trial, keys, args)
    titles = {
        "size": "Sizes: share truly enough, median ratio to the least that is, mean loss in points",
        "size200": "The same from 200 examples",
        "compare": "Share of false 'better with 95%' each way, and of true gaps found",
        "floor": "Undecided gates: share that tell with what they ask for, and its median multiple",
        "no-worse": "The same for comparisons",
        "files": f"The two files, from {PILOT} votes at size {FAR}: share of intervals that hold",
    }
    for task, part in rows.groupby("task", sort=False):
        part = part.drop(columns="task").dropna(axis=1, how="all").set_index("case")
        how = {column: "median" if "ratio" in column else "mean" for column in part}
        table = part.groupby("case").agg(how)
        table.loc["all"] = part.agg(how)
        print(f"\n{titles[task]}\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main()
