"""What the benchmarks share: a resumable loop over trials, timing, and scoring of intervals."""

import argparse
import json
import time
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import bdtrc, betaincinv
from tqdm import tqdm

from bayes_pe import BayesPEWarning

RESULTS = Path(__file__).parent / "results"
LEVELS = (50, 80, 90)


def parser(description, name, pilots):
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--pilots", type=int, default=pilots, help="pilots in each cell")
    made.add_argument("--jobs", type=int, default=1, help="processes")
    made.add_argument(
        "--results",
        type=Path,
        default=RESULTS / f"{name}.jsonl",
        help="finished trials are kept here and not run again; delete it to start afresh",
    )
    return made


def rng_for(*key):
    """The same random numbers for a trial, whichever others are run."""
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def run_trials(trial, keys, args):
    """The rows of ``trial(*key)`` for every key, each trial saved as it ends."""
    warnings.simplefilter("ignore", BayesPEWarning)
    args.results.parent.mkdir(parents=True, exist_ok=True)
    # A run that was killed may have left half a line.
    lines = args.results.read_text().split("\n") if args.results.exists() else []
    records = [json.loads(line) for line in lines if line.endswith("]}")]
    done = {tuple(record["key"]): record["rows"] for record in records}
    todo = [key for key in keys if key not in done]
    workers = ProcessPoolExecutor(args.jobs, get_context("fork")) if args.jobs > 1 else None
    with workers or nullcontext(), args.results.open("a") as log:
        columns = list(zip(*todo, strict=True)) or [()]
        results = workers.map(trial, *columns) if workers else map(trial, *columns)
        for key, rows in zip(todo, tqdm(results, total=len(todo), mininterval=2), strict=True):
            done[key] = rows
            log.write("\n" + json.dumps({"key": key, "rows": rows}, default=float))
            log.flush()
    return pd.DataFrame([row for key in keys for row in done[key]])


def seconds(work, repeats=5):
    """The quickest of several runs, the first of which warms it."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def bounds(quantile):
    """The ends of each central interval, from a quantile function."""
    return {
        f"{end}{level}": float(quantile(0.5 + sign * level / 200))
        for level in LEVELS
        for end, sign in (("lower", -1), ("upper", 1))
    }


def of_draws(draws):
    return {"mean": float(np.mean(draws))} | bounds(lambda q: np.quantile(draws, q))


def jeffreys(accuracy, examples):
    right, wrong = accuracy * examples + 0.5, (1 - accuracy) * examples + 0.5
    return {"mean": accuracy} | bounds(lambda q: betaincinv(right, wrong, q))


def majority_tail(rates, size):
    """The binomial chance that a majority of `size` is right; a tie counts half."""
    return (bdtrc(size // 2, size, rates) + bdtrc((size - 1) // 2, size, rates)) / 2


def miss(rows):
    """How far the truth lies outside the 90% interval."""
    below, above = rows["lower90"] - rows["truth"], rows["truth"] - rows["upper90"]
    return below.clip(lower=0) + above.clip(lower=0)


def score(rows, by, slack=1e-9):
    """Coverage with its Monte Carlo error, in percent; error, width and score, in points.

    The slack lets a truth of exactly 1 be met.
    """
    table = rows[by].copy()
    for level in LEVELS:
        lower, upper = rows[f"lower{level}"], rows[f"upper{level}"]
        inside = (lower - slack <= rows["truth"]) & (rows["truth"] <= upper + slack)
        table[f"cover{level}"] = inside.astype(float).where(lower.notna())
    table["error"] = (rows["mean"] - rows["truth"]).abs()
    table["width"] = upper - lower
    table["score"] = table["width"] + 20 * miss(rows)
    grouped = table.groupby(by, sort=False)
    means = 100 * grouped.mean()
    # Sizes forecast from one pilot are not independent, so the pilot is the unit of error.
    pilots = table.assign(pilot=rows["pilot"]).groupby([*by, "pilot"], sort=False).mean()
    errors = 100 * pilots.groupby(by, sort=False).sem()
    for position, level in enumerate(LEVELS):
        means.insert(2 * position + 1, f"±{level}", errors[f"cover{level}"])
    return means


def show(title, table):
    print(f"\n{title}\n{table.round(2).to_string(na_rep='–')}")
