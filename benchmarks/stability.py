"""Whether stability's intervals hold, and a stopping rule from no labels keeps its promise.

python -m benchmarks.stability DATA [--pilots 10] [--seed 1]

DATA holds ``pools/`` and ``files/``. An example's votes in the whole pool or log are taken as its
answers' chances, so the truth and a rule's loss are simulated from those. A pilot is 200 or 1,000
examples, drawn with replacement: of a pool, some of its members; of a log, samples.
"""

from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

import bayes_pe as bpe
from bayes_pe.answers.codes import places
from benchmarks.runner import of_draws, parser, rng_for, run_trials, score, show

#: The pilot's votes and the size that is forecast.
SIZES = {8: 64, 25: 101}
WITHIN, SIMULATED = 0.005, 100_000


@cache
def population(path):
    """The answers, numbered from 0, with −1 for a failed vote."""
    if path.endswith(".npz"):
        return np.load(path)["votes"].astype(np.int16)
    answers = bpe.read_votes(path, truth=False).answers[:, :80]
    return (places(answers) - 1).astype(np.int16)


def counts_of(answers, slots):
    cells = answers + 1 + (slots + 1) * np.arange(len(answers))[:, None]
    counts = np.bincount(cells.ravel(), minlength=(slots + 1) * len(answers))
    return counts.reshape(-1, slots + 1)[:, 1:]


def leaders(counts):
    leads = (counts == counts.max(axis=1, keepdims=True)) & (counts > 0)
    return leads / np.maximum(leads.sum(axis=1, keepdims=True), 1)


@cache
def simulated(path, size):
    """New votes, each example's endless answer, and its weight: close ones are drawn more often."""
    answers, rng = population(path), np.random.default_rng(0)
    counts = counts_of(answers, int(answers.max()) + 1)
    second, first = np.sort(counts, axis=1).T[-2:] / answers.shape[1]
    wanted = 0.02 + np.exp(-(((first - second) / 0.25) ** 2))
    rows = np.searchsorted(
        np.cumsum(wanted / wanted.sum()), (np.arange(SIMULATED) + 0.5) / SIMULATED
    )
    new = answers[rows[:, None], rng.integers(answers.shape[1], size=(SIMULATED, size))]
    return new.astype(np.int8), leaders(counts)[rows].astype(np.float32), 1 / wanted[rows]


def stability(votes, endless, weights):
    agrees = np.sum(leaders(counts_of(votes, endless.shape[1])) * endless, axis=1)
    return np.average(agrees, weights=weights)


def pilot_of(path, pilot, number, seed):
    answers = population(path)
    rng, examples = rng_for(Path(path).name, pilot, number, seed), (200, 1000)[number % 2]
    rows, is_pool = rng.integers(len(answers), size=examples), path.endswith(".npz")
    columns = rng.integers(answers.shape[1], size=(examples, pilot))
    columns = rng.choice(answers.shape[1], pilot, replace=False) if is_pool else columns
    closed = is_pool or answers.max() < 4
    reading = {"classes": range(answers.max() + 1)} if closed else {"open_ended": True}
    table = answers[rows[:, None], columns]
    return bpe.Votes.from_predictions(table, abstain=-1, anonymous=not is_pool, **reading)


def trial(path, pilot, number, seed):
    size, votes = SIZES[pilot], pilot_of(path, pilot, number, seed)
    fit = bpe.fit(votes, metric="stability", engine="hmc", seed=number)
    new, *endless = simulated(path, size)
    policy = fit.stopping_rule(size, WITHIN, members="fresh").policy
    policy = replace(policy, order="given", members=None, pilot=())
    used = policy.apply(bpe.Votes.from_predictions(new, abstain=-1))["cost"].to_numpy()
    truth = stability(new, *endless)
    loss = truth - stability(np.where(np.arange(size) < used[:, None], new, -1), *endless)
    facts = {"table": Path(path).stem[-28:], "from": pilot, "pilot": f"{Path(path).name}{number}"}
    facts |= {"truth": truth, "kept": 100.0 * (loss <= WITHIN), "loss": 100 * loss}
    facts |= {"votes used": np.average(used, weights=endless[1]), "pool": path.endswith(".npz")}
    return [facts | of_draws(fit.accuracy([size]).to_numpy())]


def main():
    options = parser(__doc__, "stability", pilots=10)
    options.add_argument("data", type=Path)
    options.add_argument("--seed", type=int, default=1)
    args = options.parse_args()
    paths = sorted(map(str, [*args.data.glob("pools/*.npz"), *args.data.glob("files/llm_*.jsonl")]))
    paths = [path for path in paths if len(population(path)) >= 100]
    keys = [(p, n, at, args.seed) for at, p, n in product(range(args.pilots), paths, SIZES)]
    rows = run_trials(trial, keys, args)
    rows["bias"] = 100 * (rows["mean"] - rows["truth"])
    for by in (["from"], ["pool", "from"], ["table"]):
        rules = rows.groupby(by, sort=False)[["bias", "kept", "loss", "votes used"]].mean()
        show("Stability", score(rows, by)[["cover90", "error", "width"]].join(rules))


if __name__ == "__main__":
    main()
