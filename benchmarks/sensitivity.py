"""How far each of the default model's constants moves a forecast.

Each is halved and doubled in turn. The first row changes only the seed, and so shows the noise.
"""

from dataclasses import fields, replace

import numpy as np
import pandas as pd

import bayes_pe as bpe
from bayes_pe.models.flexible.constants import WITH_RIVALS, Constants
from bayes_pe.models.flexible.model import FlexibleModel, PluralityModel
from benchmarks import runner
from benchmarks.voters import Kind

KNOBS = (0.4,) * 8
KINDS = (
    Kind(2, "two-point", "even", "never", False, 30_000, 15, KNOBS),
    Kind(None, "beta", "random", "never", False, 30, 8, KNOBS),
    Kind(5, "near a tie", "few rivals", "never", False, 1000, 8, KNOBS),
)


def changed(usual, name, factor):
    """A pair has its standard deviation scaled, and shares their odds."""
    if name == "(seed)":
        return usual
    value = getattr(usual, name)
    if name == "simple_shares":
        value = tuple(factor * np.array(value) / (1 + (factor - 1) * sum(value)))
    elif isinstance(value, tuple):
        value = value[0], factor * value[1]
    else:
        value = type(value)(factor * value)
    return replace(usual, **{name: value})


def trial(name, factor, number):
    kind = KINDS[number]
    constants = changed(Constants() if kind.classes == 2 else WITH_RIVALS, name, factor)
    votes = kind.votes(runner.rng_for("sensitivity", number))
    by = "class" if kind.classes == 2 else "none"
    tally = votes.tally().regroup(groups=False, classes=by == "class")
    model = (FlexibleModel if kind.classes == 2 else PluralityModel)(tally, constants)
    fit = bpe.fit(votes, model, by=by, engine="hmc", draws=150, seed=int(2 * factor))
    draws = fit.accuracy(8 * kind.pilot).to_numpy()
    return [
        {"name": name, "factor": factor, "kind": number, "mean": draws.mean(), "sd": draws.std()}
    ]


def main(argv=None):
    args = runner.parser(__doc__, "sensitivity", pilots=1).parse_args(argv)
    names = ["(seed)", *(field.name for field in fields(Constants))]
    settings = [("(seed)", 1), *((name, factor) for name in names for factor in (0.5, 2))]
    keys = [(*setting, number) for setting in settings for number in range(len(KINDS))]
    rows = runner.run_trials(trial, keys, args)
    usual, rows = rows[: len(KINDS)].set_index("kind"), rows[len(KINDS) :]
    mean, sd = (rows["kind"].map(usual[name]) for name in ("mean", "sd"))
    table = pd.DataFrame(
        {"shift": (rows["mean"] - mean).abs() / sd, "width": np.abs(rows["sd"] / sd - 1)}
    )
    title = "At 8 times the pilot: the largest shift in standard deviations, and change of width"
    runner.show(title, table.groupby(rows["name"], sort=False).max())


if __name__ == "__main__":
    main()
