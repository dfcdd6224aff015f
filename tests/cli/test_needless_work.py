import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd

import bayes_pe as bpe
from bayes_pe.forecast.predictors import fresh

FORECAST = """
import gc, sys
from bayes_pe.cli import main
assert main() == 0 and gc.isenabled()
print(*sys.modules)
"""


def marks(examples):
    rng = np.random.default_rng(0)
    return rng.random((examples, 9)) < rng.beta(2.5, 1.2, (examples, 1))


def test_a_forecast_imports_no_other_decision_and_no_heavy_library(tmp_path):
    pd.DataFrame(marks(300)).add_prefix("member_").to_csv(tmp_path / "votes.csv", index=False)
    command = [sys.executable, "-c", FORECAST, "forecast", tmp_path / "votes.csv"]
    printed = subprocess.run(command, check=True, capture_output=True).stdout
    loaded = set(printed.splitlines()[-1].decode().split())
    decisions = {f"bayes_pe.decisions.{name}" for name in ("prune", "weigh", "mix")}
    libraries = {"scipy.stats", "scipy.optimize", "sklearn", "matplotlib", "xarray", "pymc"}
    assert "bayes_pe.decisions.size" in loaded
    assert not loaded & (decisions | libraries)


def test_a_large_table_is_untempered_once_for_all_sizes():
    with mock.patch.object(fresh, "Untempering", wraps=fresh.Untempering) as made:
        fit = bpe.fit(bpe.Votes.from_correct(marks(5000)))
        fit.recommend_size()
        fit.summary()
    assert made.call_count == 1
