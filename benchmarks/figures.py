"""The manual's two pictures: the README's forecast, and where real counts leave the urn."""

import argparse
import warnings
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import bayes_pe as bpe
from bayes_pe.display import style
from benchmarks.runner import majority_tail, rng_for

EXAMPLES, MEMBERS = 3000, 25
POOLS = {
    "spambase_forest": "Spambase, a forest",
    "adult_subspace": "Adult, random subspaces",
    "phoneme_stumps": "Phoneme, stumps",
}
MODELS = {"pe": ("the paper's urn", style.ORANGE), "auto": ("the default model", style.BLUE)}


def forecast():
    x, y = make_classification(2000, n_informative=8, random_state=0)
    forest = RandomForestClassifier(25, random_state=0).fit(x[:1000], y[:1000])
    fit = bpe.fit(bpe.Votes.from_estimator(forest, x[1000:], y[1000:]))
    return fit.plot(recommended=fit.recommend_size()).figure


def counts(folder):
    figure, columns = pyplot.subplots(2, len(POOLS), figsize=(11, 6), layout="constrained")
    sizes, k = 2 * np.unique(np.geomspace(1, 251, 20).astype(int)) - 1, np.arange(MEMBERS + 1)
    for (name, title), (top, bottom) in zip(POOLS.items(), columns.T, strict=True):
        pool, rng = np.load(Path(folder, f"{name}.npz")), rng_for("figure", name)
        right = pool["votes"] == pool["truth"][:, None]
        rows, members = rng.integers(len(right), size=EXAMPLES), rng.choice(right.shape[1], MEMBERS)
        votes = bpe.Votes.from_correct(right[rows][:, members])
        seen = np.bincount(votes.right().sum(axis=1), minlength=len(k))
        top.bar(k, seen, color="0.8", label="the pilot")
        for model, (label, colour) in MODELS.items():
            fit = bpe.fit(votes, model)
            predicted = fit.idata["posterior_predictive"]["k"].to_numpy()
            means = np.bincount(predicted.ravel(), minlength=len(k)) * EXAMPLES / predicted.size
            top.plot(k, means, ".-", color=colour, label=label)
            table = 100 * fit.summary(sizes)
            bottom.fill_between(
                sizes, table["lower"], table["upper"], color=colour, alpha=0.3, lw=0
            )
        truth = [100 * majority_tail(right.mean(axis=1), size).mean() for size in sizes]
        bottom.plot(sizes, truth, "k--", label="the truth")
        top.set(title=title, xlabel=f"Right votes, of {MEMBERS}", yscale="log", ylim=(3, None))
        bottom.set(xlabel="Members", xscale="log")
    for ax, label in zip(columns[:, 0], ("Examples", "Accuracy (%), 90% intervals"), strict=True):
        ax.set_ylabel(label)
        ax.legend(frameon=False)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", help="a folder of .npz pools")
    parser.add_argument("--pictures", type=Path, default=Path("docs/img"))
    args = parser.parse_args()
    warnings.simplefilter("ignore", bpe.BayesPEWarning)
    for name, figure in (("forecast", forecast()), ("counts", counts(args.pools))):
        figure.savefig(args.pictures / f"{name}.png", dpi=110)


if __name__ == "__main__":
    main()
