"""Speed and memory of reading and tallying, each as a ratio to a baseline in the same run.

    python -m benchmarks.streaming [--examples 10000000]

The full size needs about 3 GB of memory, 300 MB of disk and the ``bench`` extra.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import bayes_pe as bpe
from benchmarks.runner import seconds

MEMBERS = 100
PEAK = """
import re, sys, bayes_pe
bayes_pe.read_tally(sys.argv[1])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
CROWD = {
    "ours": "import bayes_pe; bayes_pe.read_votes(sys.argv[1]).accuracy()",
    "pandas": """import pandas as pd
table = pd.read_csv(sys.argv[1])
votes = table.groupby(["item", "truth", "label"]).size().rename("votes").reset_index()
winners = votes.sort_values("votes").groupby("item").tail(1)
(winners["label"] == winners["truth"]).mean()""",
}


def show(what, ours, baseline, target, unit="s"):
    print(f"{what:<58}{ours:>9.3f} /{baseline:>9.3f} {unit:<3}= {ours / baseline:6.2f}  {target}")


def marks(examples, members, seed=0):
    rng = np.random.default_rng(seed)
    rates = (256 * rng.beta(3, 1.5, (examples, 1))).astype(np.uint8)
    table = rng.integers(0, 256, (examples, members), dtype=np.uint8)
    return np.less(table, rates, out=table.view(bool))


def arrow_table(examples, members, seed=0):
    truth = np.random.default_rng(seed).integers(0, 2, examples, dtype=np.int8)
    answers = np.ascontiguousarray((marks(examples, members, seed) == truth[:, None]).T)
    columns = {f"m{at}": column.view(np.int8) for at, column in enumerate(answers)}
    return pa.table({"truth": truth, **columns})


def write_parquet(path, examples):
    step = min(examples, 500_000)
    with parquet.ParquetWriter(path, arrow_table(1, MEMBERS).schema) as writer:
        for start in range(0, examples, step):
            writer.write_table(arrow_table(min(step, examples - start), MEMBERS, start))
    return path


def tally_in_memory(examples):
    table = marks(examples, MEMBERS)
    baseline = seconds(lambda: table.sum(axis=1))
    votes = bpe.Votes.from_correct(table)
    size = f"{examples:,} × {MEMBERS}"
    tally = seconds(lambda: replace(votes).tally())
    show(f"tally of {size} / table.sum(axis=1)", tally, baseline, "target ≤ 5")
    both = seconds(lambda: bpe.Votes.from_correct(table).tally())
    show("  with the checks of from_correct", both, baseline, "")


def streaming_parquet(examples, folder):
    paths = [write_parquet(folder / f"{n}.parquet", n) for n in (examples, examples // 10)]
    large, small = (
        int(subprocess.check_output([sys.executable, "-c", PEAK, path])) / 1024 for path in paths
    )
    what = f"Parquet, {examples:,} / {examples // 10:,} rows"
    show(f"peak memory, {what}", large, small, "target ≤ 1.5, and under 1024 MB", "MB")
    large, small = (seconds(lambda path=path: bpe.read_tally(path), 1) for path in paths)
    show(f"time, {what}", large, small, "target ≤ 10")


def majority_curve():
    from scorio.aggregate import majority_vote
    from scorio.eval import maj_at_k

    rng = np.random.default_rng(0)
    right = rng.random((500, 80)) < rng.beta(0.9, 0.3, (500, 1))
    answers, sizes = np.where(right, 0, rng.zipf(2.0, right.shape)), range(1, 65)
    truth = np.zeros(500, int)

    def strict():
        return bpe.Votes.from_correct(right).accuracy(sizes, ties="wrong")

    def peer():
        return [maj_at_k(right.astype(int), k) for k in sizes]

    def plurality():
        return bpe.Votes.from_predictions(answers, truth, open_ended=True).accuracy(sizes)

    np.testing.assert_allclose(strict(), peer(), atol=1e-9)
    baseline = seconds(peer)
    show("maj@1..64, 500 × 80 marks / scorio maj_at_k", seconds(strict), baseline, "target < 1")
    exact = seconds(plurality)
    show("exact plurality of answers / scorio maj_at_k on marks", exact, baseline, "")
    # scorio has no exact plurality: it votes among the first k answers, one draw of many.
    once = seconds(lambda: [majority_vote(answers[:, :k]) for k in sizes])
    show("exact plurality / scorio majority_vote on one draw", exact, once, "target < 1")


def growth(folder):
    def times(examples, members):
        csv.write_csv(arrow_table(examples, members), path := folder / "votes.csv")
        votes = bpe.read_votes(path)
        return seconds(lambda: bpe.read_votes(path)), seconds(lambda: replace(votes).tally())

    for what, small, large in (
        ("100,000 / 10,000 examples × 100", (10_000, 100), (100_000, 100)),
        ("1,000 × 10,000 / 1,000 members", (1000, 1000), (1000, 10_000)),
    ):
        pairs = zip(("read CSV", "tally"), times(*large), times(*small), strict=True)
        for work, ours, baseline in pairs:
            show(f"{work}, {what}", ours, baseline, "target ≤ 10")


def sparse_crowd(folder, items=100_000, workers=30_000):
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=items).repeat(5)
    table = {
        "item": np.arange(items).repeat(5),
        "worker": (rng.integers(workers, size=(items, 1)) + np.array([0, 7, 91, 502, 4001])).ravel()
        % workers,
        "label": np.where(rng.random(len(truth)) < 0.6, truth, rng.integers(4, size=len(truth))),
        "truth": truth,
    }
    csv.write_csv(pa.table(table), path := Path(folder, "crowd.csv"))
    peaks = {}

    def run(name):
        script = PEAK.replace(", bayes_pe", "").replace(
            "bayes_pe.read_tally(sys.argv[1])", CROWD[name]
        )
        peaks[name] = int(subprocess.check_output([sys.executable, "-c", script, path])) / 1024

    times = [seconds(partial(run, name), 3) for name in CROWD]
    show("a sparse crowd of 500,000 votes, against a pandas group-by", *times, "at most 10")
    show("its peak memory", peaks["ours"], peaks["pandas"], "under 1,000 MB", "MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--examples", type=int, default=10_000_000)
    examples = parser.parse_args().examples
    warnings.simplefilter("ignore", bpe.BayesPEWarning)
    with tempfile.TemporaryDirectory() as folder:
        majority_curve()
        growth(Path(folder))
        tally_in_memory(examples)
        if sys.platform == "linux":
            sparse_crowd(folder)
            streaming_parquet(examples, Path(folder))


if __name__ == "__main__":
    main()
