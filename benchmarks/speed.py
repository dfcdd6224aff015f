"""How long fitting takes, as ratios to baselines that are timed in the same run."""

import argparse
import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_pe as bpe
from benchmarks.runner import seconds

FLOOR = "import sys, pandas, scipy.special; pandas.read_csv(sys.argv[1])"
FLOOR_OF_LOGS = "import sys, pandas, scipy.special; pandas.read_json(sys.argv[1], lines=True)"
BY_HAND = """
import sys
import pandas as pd
import pymc as pm

table = pd.read_csv(sys.argv[1])
counts = table.drop(columns="truth").eq(table["truth"], axis=0).sum(axis=1)
with pm.Model() as model:
    p, psi = pm.Uniform("p"), pm.HalfNormal("psi")
    pm.BetaBinomial("k", n=table.shape[1] - 1, alpha=p / psi, beta=(1 - p) / psi, observed=counts)
if __name__ == "__main__":
    pm.sample(model=model, random_seed=0, progressbar=False)
"""
OUR_GRAPH = """
import sys
import pymc as pm
import bayes_pe as bpe

model = bpe.fit(bpe.read_votes(sys.argv[1])).model
if __name__ == "__main__":
    pm.sample(model=model, random_seed=0, progressbar=False)
"""
rng = np.random.default_rng(0)


def report(name, ours, baseline, target):
    ratio = f"{baseline / ours:.1f}× faster" if "faster" in target else f"{ours / baseline:.2f}×"
    print(
        f"{name:58} {ours:8.3f} s against {baseline:8.3f} s: {ratio:14} (target: {target})",
        flush=True,
    )


def predictions(examples, members, classes=2):
    truth = rng.integers(classes, size=examples)
    right = rng.random((examples, members)) < rng.beta(2.5, 1.2, (examples, 1))
    offsets = np.minimum(rng.geometric(0.5, right.shape), classes - 1)
    return np.where(right, truth[:, None], (truth[:, None] + offsets) % classes), truth


def made_up(examples, members, classes=2, **options):
    return bpe.Votes.from_predictions(*predictions(examples, members, classes), **options)


def forecast(source, sizes=(25, 101, 501)):
    return bpe.fit(source).summary(sizes)


def soft_against_hard():
    truth = rng.integers(2, size=1000)
    noise = rng.normal(0, 0.4, (1000, 1)) + rng.normal(0, 0.4, (1000, 25))
    p = np.clip(truth[:, None] + noise, 0, 1)

    def run(**asked):
        return seconds(lambda: bpe.fit(bpe.Votes.from_probabilities(p, truth), **asked).summary())

    report("warm soft fit and summary, 1,000 × 25", run(rule="soft"), run(), "at most 3×")


@contextmanager
def written(table):
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(csv := str(Path(folder, "votes.csv")), index=False)
        yield csv


def with_truth(examples, members):
    answers, truth = predictions(examples, members)
    return pd.DataFrame(answers).add_prefix("member_").assign(truth=truth)


def whole_processes(file, floor, turns):
    """The seconds of `forecast` and of the floor. They take turns, so a busy spell slows both."""
    with tempfile.TemporaryDirectory() as bytecode:
        # Both have their bytecode after the first turn, however the packages were installed.
        env = {"PYTHONPYCACHEPREFIX": bytecode} | dict(os.environ, PYTHONDONTWRITEBYTECODE="")
        run = partial(subprocess.run, env=env, check=True, capture_output=True)
        commands = ("-m", "bayes_pe", "forecast"), ("-c", floor)
        works = [partial(run, [sys.executable, *command, file]) for command in commands]
        times = [[seconds(work, 1) for work in works] for _ in range(1 + turns)]
    return np.median(times[1:], axis=0)


def logs_against_floor(logs, turns=3):
    ratios = []
    for log in logs:
        ours, floor = whole_processes(log, FLOOR_OF_LOGS, turns)
        report(f"forecast against reading, {Path(log).stem[:32]}", ours, floor, "none")
        ratios.append(ours / floor)
    if ratios:
        print(f"The median log takes {np.median(ratios):.2f}× (target: at most 2.5×)")


def against_floor(turns=9):
    answers = with_truth(10_000, 100)
    marks = answers.drop(columns="truth").eq(answers["truth"], axis=0).astype(int)
    for name, table in (("two classes", answers), ("right or wrong", marks)):
        with written(table) as csv:
            times = whole_processes(csv, FLOOR, turns)
        report(f"forecast against reading, 10,000 × 100, {name}", *times, "at most 2×")


def against_weigh(turns=3):
    """Whole processes, on a table of nine priced members with scores."""
    for examples in (1000, 10_000):
        truth = rng.integers(4, size=examples)
        appeal = rng.gamma(3, 1.2, (examples, 1)) * np.eye(4)[truth] + rng.normal(
            size=(examples, 4)
        )
        table = pd.DataFrame({"truth": truth})
        for at, noise in enumerate(np.geomspace(2.5, 0.3, 9)):
            seen = appeal + rng.normal(0, noise, appeal.shape)
            table[f"model{at}"], table[f"model{at}_logprob"] = seen.argmax(axis=1), seen.max(axis=1)
        costs = ",".join(f"model{at}={1.6**at}" for at in range(9))
        commands = ["weigh"], ["escalate", "--risk=0.04"], ["cascade", f"--costs={costs}"]
        with written(table) as csv:
            words = [sys.executable, "-m", "bayes_pe"], [csv, "--score-column=*_logprob"]
            run = partial(subprocess.run, check=True, capture_output=True)
            works = [partial(run, words[0] + command + words[1]) for command in commands]
            weigh, *others = np.median(
                [[seconds(w, 1) for w in works] for _ in range(turns)], axis=0
            )
        for command, took in zip(commands[1:], others, strict=True):
            report(f"{command[0]} against weigh, {examples:,} × 9", took, weigh, "at most 3×")


def against_pymc():
    for examples, members in ((1000, 25), (10_000, 100)):
        with written(with_truth(examples, members)) as csv:
            cold_start(csv, f"{examples:,} × {members}")
            if members == 100:
                per_effective_draw(csv)


def cold_start(csv, shape):
    def run(*command):
        with tempfile.TemporaryDirectory() as home:
            empty = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), home)
            subprocess.run(
                [sys.executable, *command, csv],
                env=os.environ | empty,
                check=True,
                capture_output=True,
            )

    def timed(text):
        script = Path(csv).with_name("script.py")
        script.write_text(text)
        return seconds(lambda: run(script), 1)

    by_hand, ours = timed(BY_HAND), seconds(lambda: run("-m", "bayes_pe", "forecast"), 2)
    report(f"forecast, {shape} CSV, new process", ours, by_hand, "10× faster")
    report(f"pm.sample(fit.model), {shape}, new process", timed(OUR_GRAPH), by_hand, "at most 2×")


def per_effective_draw(csv):
    import arviz as az
    import nutpie

    names = {"__name__": "by_hand"}
    exec(BY_HAND.replace("sys.argv[1]", repr(csv)), names)
    compiled = nutpie.compile_pymc_model(names["model"])
    sample = partial(nutpie.sample, compiled, chains=4, seed=0, progress_bar=False)
    votes = bpe.Votes.from_counts(names["counts"], 100)

    def per_thousand(run, trace, repeats):
        ess = az.ess(trace, var_names=["p", "psi"])
        return 1000 * seconds(run, repeats) / min(float(ess["p"]), float(ess["psi"]))

    # A new table each time, so that its tally is paid for too.
    fit = partial(bpe.fit, model="pe", draws=1000)
    ours = per_thousand(lambda: fit(votes.take(slice(None))), fit(votes).idata, 5)
    report(
        "warm PE fit, M=10,000, per 1,000 effective draws",
        ours,
        per_thousand(sample, sample(), 1),
        "100× faster",
    )


def against_training(data):
    from sklearn.datasets import make_classification
    from sklearn.ensemble import RandomForestClassifier

    x, y = make_classification(2000, 5, n_informative=4, n_redundant=0, random_state=0)
    if data:
        table = pd.read_csv(data).sample(2000, random_state=0)
        x, y = table.drop(columns="label").to_numpy(), table["label"].to_numpy()
    pilot = RandomForestClassifier(25, random_state=0).fit(x[:1000], y[:1000])
    votes = bpe.Votes.from_estimator(pilot, x[1000:], y[1000:])
    training = seconds(lambda: RandomForestClassifier(500).fit(x[:1000], y[:1000]), 3)
    ours = seconds(lambda: forecast(votes.take(slice(None))))
    report("warm fit and summary, M=1000, N=25, against 500 trees", ours, training, "faster")


def many_examples():
    small, large = made_up(1000, 25).tally(), sum(made_up(500_000, 25).tally() for _ in range(20))
    report(
        "fit after the tally, M=10 million against 1,000",
        *(seconds(partial(forecast, t)) for t in (large, small)),
        "at most 2×",
    )


def plurality():
    sizes = 2 ** np.arange(11)
    tables = made_up(500, 16, 30, anonymous=True, open_ended=True), made_up(500, 16, anonymous=True)
    report(
        "plurality against binary, 500 × 16, sizes to 1,024",
        *(seconds(partial(forecast, t, sizes)) for t in tables),
        "at most 3×",
    )


def unlabelled():
    """What a million unlabelled rows add to each task, over the time to read them."""
    table = with_truth(1_000_300, 25)
    table["truth"] = table["truth"].astype("Int8").where(table.index < 300)
    with written(table) as csv:
        reading = seconds(lambda: bpe.read_votes(csv), 2)
        votes = bpe.read_votes(csv)
    alone = votes.take(slice(None))
    tasks = {
        "forecast": forecast,
        "weigh": lambda own: bpe.weigh(own).summary(),
        "prune": lambda own: bpe.prune(own).summary(),
        "stability": lambda own: bpe.fit(own, metric="stability").summary(),
    }
    for name, task in tasks.items():
        # A new table each time, so that its tally is paid for too.
        times = [seconds(lambda v=v, run=task: run(replace(v)), 3) for v in (votes, alone)]
        report(f"{name}, what 1 million unlabelled add", times[0] - times[1], reading, "at most 2×")
    planning = seconds(lambda: bpe.choose_labels(replace(votes)), 3)
    report("choose_labels among 1 million", planning, reading, "at most 2×")


def growth():
    def cost(shape, size):
        table = predictions(*shape)

        def work():
            return forecast(bpe.Votes.from_predictions(*table), [size])

        took = seconds(work, 2)
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return took, peak

    steps = {
        "examples, 100,000 to 1 million": (((100_000, 25), 101), ((1_000_000, 25), 101)),
        "members, 100 to 1,000": (((1000, 100), 101), ((1000, 1000), 101)),
        "members, 1,000 to 10,000": (((1000, 1000), 101), ((1000, 10_000), 101)),
        "forecast size, 10,000 to 100,000": (((1000, 25), 10_000), ((1000, 25), 100_000)),
    }
    for name, (usual, tenfold) in steps.items():
        before, after = cost(*usual), cost(*tenfold)
        report(f"{name} (memory {after[1] / before[1]:.1f}×)", after[0], before[0], "at most 10×")


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="a CSV with a label column, to train the forest on")
    parser.add_argument("--logs", nargs="*", default=[], help="JSON Lines files of LLM samples")
    parser.add_argument(
        "--no-pymc", action="store_true", help="skip the two baselines that compile"
    )
    parts = {
        "pymc": against_pymc,
        "training": lambda: against_training(args.data),
        "soft": soft_against_hard,
        "examples": many_examples,
        "plurality": plurality,
        "unlabelled": unlabelled,
        "growth": growth,
        "floor": against_floor,
        "logs": lambda: logs_against_floor(args.logs),
        "weigh": against_weigh,
    }
    parser.add_argument(
        "--only", action="append", choices=parts, help="run this part alone; may be repeated"
    )
    args = parser.parse_args(argv)
    warnings.simplefilter("ignore", bpe.BayesPEWarning)
    for name in args.only or parts:
        if not (args.no_pymc and name == "pymc"):
            parts[name]()


if __name__ == "__main__":
    main()
