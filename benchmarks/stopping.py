"""Stopping rules: whether they keep their promise, and what they cost beside other rules.

Pools: pilots of 1,000 examples × 25 members (8 with many classes), at most 101 votes and a
tolerance of 0.25 points. Logs: 8 samples on half of the questions, at most 64 and 0.5 points; the
other half is scored. A rule is scored on votes drawn with replacement from each example's own:
exactly with two answers, and otherwise on simulated sequences. None of the library's own counting
is used for that. Adaptive-Consistency and ESC need `scorio`, from the `bench` extra.
"""

import time
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import betainc

import bayes_pe as bpe
from benchmarks import runner
from benchmarks.pools import is_binary, load_pools

POOL, LOG = {"max_size": 101, "within": 0.0025}, {"max_size": 64, "within": 0.005}
CONFIDENCES = 1 - np.geomspace(0.26, 1e-4, 30)
#: A pilot's members, by whether there are two answers.
MEMBERS = {True: 25, False: 8}
POOLS, LOGS = {}, {}
ESC_WINDOW, PEER_REPEATS = 8, 25


class Exact:
    """Two answers: the chance of each count of right votes is carried forward, vote by vote."""

    def __init__(self, answers, truth, size):
        rates, times = np.unique(np.mean(answers == truth[:, None], axis=1), return_counts=True)
        self.rates, self.weights, self.size = rates[:, None], times / times.sum(), size
        self.full = self._follow(fixed(size))[0]

    def score(self, stops):
        accuracy, votes = self._follow(stops)
        return {"loss": self.full - accuracy, "votes": votes}

    def _follow(self, stops):
        going, accuracy, votes = np.ones_like(self.rates), 0.0, 0.0
        for n in range(1, self.size + 1):
            going = np.pad(going * (1 - self.rates), [(0, 0), (0, 1)]) + np.pad(
                going * self.rates, [(0, 0), (1, 0)]
            )
            k = np.arange(n + 1)
            stop = stops(n, np.maximum(k, n - k), np.minimum(k, n - k)) | (n == self.size)
            mass, going = self.weights @ going * stop, going * ~stop
            accuracy, votes = accuracy + mass @ (np.sign(2 * k - n) + 1) / 2, votes + n * mass.sum()
        return accuracy, votes


class Sequences:
    """Any answers: about `number` sequences, as many from each example."""

    def __init__(self, answers, truth, size, number, costs=None):
        self.size, self.rows = size, np.tile(np.arange(len(truth)), -(-number // len(truth)))
        present = (answers != bpe.ABSENT).sum(axis=1)[self.rows]
        picks = runner.rng_for("sequences").integers(present, size=(size, len(self.rows)))
        self.answers = answers[self.rows, picks]
        self.spent = None if costs is None else costs[self.rows, picks].cumsum(axis=0)
        # In each row the truth is 0, and wrong answers count up from 1.
        local = [np.unique(row, return_inverse=True)[1] + 1 for row in answers]
        codes = np.where(answers == truth[:, None], 0, local)[self.rows, picks]
        counts, each = (
            np.zeros((len(self.rows), codes.max() + 2), np.int16),
            np.arange(len(present)),
        )
        self.first, self.second = np.zeros((2, *codes.shape), np.int16)
        self.credit = np.zeros(codes.shape, np.float32)
        for n in range(size):
            counts[each, codes[n]] += self.answers[n] >= 0
            self.second[n], self.first[n] = np.sort(counts, axis=1)[:, -2:].T
            top = counts == self.first[n, :, None]
            self.credit[n] = top[:, 0] * (counts[:, 0] > 0) / top.sum(axis=1)

    def score(self, stops, examples=None):
        counts = enumerate(zip(self.first, self.second, strict=True), 1)
        stop = np.array([stops(n, a, b) | (n == self.size) for n, (a, b) in counts])
        return self.at(stop.argmax(axis=0), examples)

    def at(self, last, examples=None):
        """The means when the first sequences each end at a `last` row."""
        each = np.arange(len(last))
        each = each if examples is None else each[np.isin(self.rows[each], examples)]
        last = last[each]
        found = {"loss": self.credit[-1, each] - self.credit[last, each], "votes": last + 1}
        found |= {} if self.spent is None else {"tokens": self.spent[last, each]}
        return {name: float(values.mean(dtype=float)) for name, values in found.items()}


def fixed(size):
    return lambda n, first, second: np.full(len(first), n >= size)


def beta(confidence, size):
    counts = np.arange(size + 1)
    sure = betainc(counts + 1, counts[:, None] + 1, 0.5) >= confidence
    return lambda n, first, second: sure[first, second] | (first - second > size - n)


@cache
def scorer(name):
    if name in LOGS:
        log = LOGS[name]
        return Sequences(log.answers, log.truth, LOG["max_size"], 100_000, log.costs)
    if is_binary(POOLS[name]):
        return Exact(*POOLS[name], POOL["max_size"])
    return Sequences(*POOLS[name], POOL["max_size"], 40_400_000 // POOL["max_size"])


@cache
def hindsight(name):
    """The votes of the cheapest beta rule that is truly within the tolerance."""
    scores = [scorer(name).score(beta(c, POOL["max_size"])) for c in CONFIDENCES]
    return min((s["votes"] for s in scores if s["loss"] <= POOL["within"]), default=np.nan)


@cache
def peers(name):
    """Where scorio's rules stop on the first sequences of a log, at their usual settings."""
    from scorio.aggregate import adaptive_consistency_stop, esc_stop

    size, answers = LOG["max_size"], scorer(name).answers[:, : PEER_REPEATS * len(LOGS[name])]
    found = {"Adaptive-Consistency": [], "ESC": []}
    for row in np.where(answers < 0, None, answers).T.tolist():
        sure = (n for n in range(1, size) if adaptive_consistency_stop(row[:n]))
        windows = range(ESC_WINDOW, size, ESC_WINDOW)
        agreed = (n for n in windows if esc_stop(row[n - ESC_WINDOW : n]))
        for stops, sizes in zip(found.values(), (sure, agreed), strict=True):
            stops.append(next(sizes, size) - 1)
    return {method: np.array(stops) for method, stops in found.items()}


def choose(pilot, number, goal):
    start = time.process_time()
    fit = bpe.fit(pilot, seed=number)
    fitted = time.process_time()
    rule = fit.stopping_rule(**goal)
    return fit, rule, (time.process_time() - fitted) / (fitted - start)


def holds(rule, scores):
    """Whether each 90% interval holds its true figure."""
    table = rule.summary()
    return {
        f"{name} held": float(table.loc[name, "lower"] <= value <= table.loc[name, "upper"])
        for name, value in scores.items()
    }


def pool_trial(name, number):
    rng, (answers, truth) = runner.rng_for("stopping", name, number), POOLS[name]
    rows = rng.choice(len(truth), 1000)
    columns = rng.choice(answers.shape[1], MEMBERS[is_binary(POOLS[name])], replace=False)
    pilot = bpe.Votes.from_predictions(answers[rows][:, columns], truth[rows])
    _, rule, slower = choose(pilot, number, POOL)
    found = scorer(name).score(rule.policy.boundary.reached)
    facts = {"kept": float(found["loss"] <= POOL["within"]), "time / fit": slower}
    return [{"table": name, "beta": hindsight(name)} | found | facts | holds(rule, found)]


def log_trial(name, number):
    rng, log, scores = runner.rng_for("stopping", name, number), LOGS[name], scorer(name)
    seen, rest = np.array_split(rng.permutation(len(log)), 2)
    half = log.take(seen)
    picks = np.argsort(rng.random(half.answers.shape) + (half.answers == bpe.ABSENT))[:, :8]
    answers, costs = (np.take_along_axis(t, picks, 1) for t in (half.answers, half.costs))
    fit, rule, slower = choose(replace(half, answers=answers, costs=costs), number, LOG)
    stops, size = rule.policy.boundary.reached, LOG["max_size"]
    whole = scores.score(stops)
    facts = holds(rule, whole) | {"kept": float(whole["loss"] <= LOG["within"])}
    facts |= {
        "time / fit": slower,
        "forecast / tokens": rule.summary()["mean"]["tokens"] / whole["tokens"],
    }
    sizes = [scores.at(np.full(len(scores.rows), n), rest) for n in range(size)]
    methods = {
        "this rule": scores.score(stops, rest) | facts,
        "recommend_size": sizes[fit.recommend_size(**LOG).size - 1],
        "cheapest adequate size": next(s for s in sizes if s["loss"] <= LOG["within"]),
    } | {method: scores.at(last, rest) for method, last in peers(name).items()}
    return [{"table": name, "method": method} | found for method, found in methods.items()]


def trial(name, number):
    return (log_trial if name in LOGS else pool_trial)(name, number)


def show_pools(title, rows):
    rows = rows.assign(loss=100 * rows["loss"], ratio=rows["votes"] / rows["beta"])
    grouped = rows.dropna(axis=1, how="all").groupby("table")
    table = grouped.mean().assign(worst=grouped["loss"].max(), pilots=grouped.size())
    table.loc["mean"] = table.mean()
    table.loc["mean", "ratio"] = np.exp(np.log(table["ratio"][:-1]).mean())
    runner.show(f"{title} (loss in points; the mean ratio to beta is geometric)", table)
    print(f"The slowest choice took {rows['time / fit'].max():.1f} times its fit.")


def show_logs(rows):
    rows = rows.assign(loss=100 * rows["loss"])
    means = rows.groupby(["table", "method"], sort=False)[["loss", "votes", "tokens"]].mean()
    runner.show("Logs: the other half of the questions (loss in points)", means)
    own = rows[rows["method"] == "this rule"].drop(columns=["method", "loss", "votes", "tokens"])
    table = own.dropna(axis=1, how="all").groupby("table").mean()
    table.loc["mean"] = table.mean()
    runner.show("Logs: the forecast against all of the questions", table)
    print(f"The slowest choice took {own['time / fit'].max():.1f} times its fit.")


def classifier_speed():
    from sklearn.datasets import make_classification, make_hastie_10_2
    from sklearn.ensemble import RandomForestClassifier

    rows, tasks = {}, {"hastie": make_hastie_10_2(107_000, random_state=0)}
    for classes in (2, 5):
        tasks[f"{classes} blobs"] = make_classification(
            107_000, 20, n_informative=10, n_classes=classes, random_state=0
        )
    for name, (x, y) in tasks.items():
        forest = RandomForestClassifier(500, random_state=0).fit(x[:5000], y[:5000])
        pilot = bpe.Votes.from_estimator(forest, x[5000:7000], y[5000:7000]).select(range(100))
        _, rule, slower = choose(pilot, 0, {"max_size": 500, "within": POOL["within"]})
        early, x, y, spent, right = rule.classifier(forest), x[7000:], y[7000:], [], []
        for model in (forest, early):
            start = time.process_time()
            right.append(np.mean(model.predict(x) == y))
            spent.append(time.process_time() - start)
        rows[name] = {
            "times faster": spent[0] / spent[1],
            "loss": 100 * (right[0] - right[1]),
            "votes": early.votes_used(x).mean(),
            "time / fit": slower,
        }
    runner.show("100,000 rows and 500 trees, against the forest's predict", pd.DataFrame(rows).T)


def main(argv=None):
    parser = runner.parser(__doc__, "stopping", pilots=60)
    parser.add_argument("pools", nargs="?", help="a folder of .npz pools; by default, train some")
    parser.add_argument("files", nargs="*", help="logs of 64 or more samples, with their tokens")
    parser.add_argument("--slow-pilots", type=int, default=20, help="with many answers")
    parser.add_argument("--classifier", action="store_true", help="time only the classifier")
    parser.add_argument("--far", action="store_true", help="25 members, and at most 500 votes")
    args = parser.parse_args(argv)
    if args.far:
        POOL["max_size"], MEMBERS[False] = 500, 25
        args.results = args.results.with_stem(f"{args.results.stem}_far")
    if args.classifier:
        return classifier_speed()
    POOLS.update(load_pools(args.pools))
    LOGS.update({Path(file).stem: bpe.read_votes(file) for file in args.files})
    two = [name for name, pool in POOLS.items() if is_binary(pool)]
    many = [name for name in POOLS if name not in two]
    keys = [*product(two, range(args.pilots)), *product([*many, *LOGS], range(args.slow_pilots))]
    rows = runner.run_trials(trial, keys, args)
    for title, names in (("Two answers", two), ("Many classes", many)):
        if len(own := rows[rows["table"].isin(names)] if len(rows) else rows):
            show_pools(title, own)
    if LOGS and args.slow_pilots:
        show_logs(rows[rows["table"].isin(LOGS)])


if __name__ == "__main__":
    main()
