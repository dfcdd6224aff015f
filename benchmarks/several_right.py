"""Do forecasts hold where examples have several right answers, which do not pool their votes?

Pilots are drawn from made-up populations, and the truth is a simulation of the election. Beside
the forecast stands what the truth would be if the right answers pooled, or only the likeliest did.
"""

from functools import cache
from itertools import product

import numpy as np

import bayes_pe as bpe
from benchmarks import runner

PILOT, SIZES, EXAMPLES, ANSWERS = 10, (1, 3, 10, 80), 300, 10
#: The share of examples with several right answers, the most that one has, how much likelier a
#: right answer is, and the spread of the answers' logits.
KINDS = {
    "a fifth have two": (0.2, 2, 1.5, 1.5),
    "all have up to four": (1.0, 4, 0.7, 1.2),
    "two, nearly equal": (1.0, 2, 0.3, 0.4),
    "sharp": (0.6, 3, 3.0, 3.0),
}


@cache
def population(kind):
    """Each answer's chance and whether it is right. The surer examples favour one answer."""
    share, most, lift, spread = KINDS[kind]
    rng, size = runner.rng_for("several right", kind), (20_000, 1)
    right = np.arange(ANSWERS) < np.where(
        rng.random(size) < share, rng.integers(2, most + 1, size), 1
    )
    odds = np.exp(rng.normal(lift * right, spread) * rng.lognormal(0, 0.4, size))
    return odds / odds.sum(axis=1, keepdims=True), right


@cache
def truths(kind, size):
    """The election's accuracy; that if right votes pooled; and that of the likeliest alone."""
    chances, right = population(kind)
    counts = runner.rng_for("election", kind).multinomial(size, chances, (5, len(chances)))
    leads = counts == counts.max(axis=2, keepdims=True)
    hits, rival = np.sum(counts * right, axis=2), np.max(counts * ~right, axis=2)
    level = np.sum((counts == rival[..., None]) & ~right, axis=2)
    likeliest = np.arange(ANSWERS) == np.argmax(chances * right, axis=1)[:, None]
    return {
        "truth": np.mean(np.sum(leads & right, axis=2) / leads.sum(axis=2)),
        "pooled": np.mean((hits > rival) + (hits == rival) / (1 + level)),
        "likeliest alone": np.mean(np.sum(leads & likeliest, axis=2) / leads.sum(axis=2)),
    }


def trial(kind, number, seed):
    rng, (chances, right) = runner.rng_for("pilot", kind, number, seed), population(kind)
    rows = rng.choice(len(chances), EXAMPLES)
    table = [rng.choice(ANSWERS, PILOT, p=own) for own in chances[rows]]
    golds = [set(np.flatnonzero(own)) for own in right[rows]]
    fit = bpe.fit(bpe.Votes.from_predictions(np.array(table), golds, anonymous=True), seed=number)
    cells = []
    for size in SIZES:
        known = truths(kind, size)
        cell = {"table": kind, "size": size, "pilot": f"{kind} {number}", "truth": known["truth"]}
        cells += [cell | {"method": "bayes-pe"} | runner.of_draws(fit.accuracy([size]).to_numpy())]
        cells += [cell | {"method": name, "mean": known[name]} for name in list(known)[1:]]
    return cells


def main(argv=None):
    parser = runner.parser(__doc__, "several_right", pilots=15)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args(argv)
    keys = [(kind, number, args.seed) for number, kind in product(range(args.pilots), KINDS)]
    rows = runner.run_trials(trial, keys, args)
    for title, by in (("Each kind", "table"), ("Each size", "size")):
        runner.show(title, runner.score(rows, ["method", by]))
    runner.show("Overall", runner.score(rows, ["method"]))


if __name__ == "__main__":
    main()
