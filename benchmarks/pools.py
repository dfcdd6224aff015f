"""Pools: tables with so many members that they stand for the population of members."""

from pathlib import Path

import numpy as np


def load_pools(folder=None):
    """Map each name to (votes, truth), from a folder of .npz files or trained on the spot."""
    if folder is None:
        return train_pools()
    paths = sorted(Path(folder).glob("*.npz"))
    if not paths:
        raise SystemExit(f"{folder} holds no .npz file with 'votes' and 'truth'.")
    return {path.stem: (np.load(path)["votes"], np.load(path)["truth"]) for path in paths}


def train_pools(members=1000, seed=0, soft=False):
    """Forests and random-subspace trees on data that scikit-learn ships or generates.

    With `soft`, they hold probabilities, and there is also naive Bayes on few features or many.
    """
    from sklearn import datasets
    from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
    from sklearn.model_selection import train_test_split
    from sklearn.naive_bayes import GaussianNB
    from sklearn.tree import DecisionTreeClassifier

    from bayes_pe import Votes

    digits, digit = datasets.load_digits(return_X_y=True)
    forest = RandomForestClassifier(members, random_state=seed)
    subspace = BaggingClassifier(
        DecisionTreeClassifier(max_depth=3), members, max_features=0.15, random_state=seed
    )
    blobs = datasets.make_classification(5000, 30, n_informative=10, flip_y=0.05, random_state=seed)
    tasks = {
        "cancer_subspace": (subspace, datasets.load_breast_cancer(return_X_y=True), 100),
        "parity_forest": (forest, (digits, digit % 2), 200),
        "parity_subspace": (subspace, (digits, digit % 2), 200),
        "hastie_forest": (forest, datasets.make_hastie_10_2(5000, random_state=seed), 500),
        "blobs_subspace": (subspace, blobs, 500),
        "digits_forest": (forest, (digits, digit), 100),
    }
    if soft:
        weak, bold = (
            BaggingClassifier(GaussianNB(), members, max_features=share, random_state=seed)
            for share in (1, 0.5)
        )
        tasks["hastie_one_feature"] = (weak, *tasks["hastie_forest"][1:])
        tasks["blobs_naive_bayes"] = (bold, blobs, 200)
    pools = {}
    for name, (ensemble, (x, y), rows) in tasks.items():
        x_fit, x_new, y_fit, y_new = train_test_split(x, y, train_size=rows, random_state=seed)
        votes = Votes.from_estimator(ensemble.fit(x_fit, y_fit), x_new, y_new)
        pools[name] = (votes.probabilities if soft else votes.answers, votes.truth.astype(int))
    return pools


def is_binary(pool):
    return max(pool[0].max(), pool[1].max()) <= 1
