"""Training a user's ensemble: on some of the examples or all, and at any size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from bayes_pe.votes.table import Votes


@dataclass(frozen=True, eq=False)
class Training:
    """An unfitted estimator and its checked examples. `seed` stands for any of its own."""

    estimator: Any
    X: Any
    y: NDArray[Any]
    weights: NDArray[np.float64] | None
    groups: NDArray[Any] | None
    seed: int

    @property
    def size_parameter(self) -> str | None:
        """The one that sets the number of members, if any does."""
        params = self.estimator.get_params()
        # An XGBoost forest is one round of many trees.
        names = (self._prefix + name for name in ("num_parallel_tree", "n_estimators"))
        return next((name for name in names if params.get(name) is not None), None)

    def fit(self, rows: Any = None, size: int | None = None) -> Any:
        """By default on every example. Given a `size`, it has at least that many members."""
        model = clone(self.estimator)
        params = model.get_params().items()
        unseeded = [k for k, v in params if k.split("__")[-1] == "random_state" and v is None]
        model.set_params(**{key: (self.seed + j) % 2**31 for j, key in enumerate(unseeded)})
        if size is not None and self.size_parameter is not None:
            model.set_params(**{self.size_parameter: size})
        X, y, weights, _ = self._rows(rows)
        prefix = "" if get_config()["enable_metadata_routing"] else self._prefix
        return model.fit(X, y, **({} if weights is None else {f"{prefix}sample_weight": weights}))

    def votes(self, model: Any, rows: NDArray[np.intp]) -> Votes:
        X, y, weights, groups = self._rows(rows)
        return Votes.from_estimator(model, X, y, weights=weights, clusters=groups)

    def own_vote(self, model: Any, rows: NDArray[np.intp]) -> Votes:
        """What the model itself predicts, as the votes of one member."""
        X, y, weights, _ = self._rows(rows)
        said = np.reshape(model.predict(X), (-1, 1))
        return Votes.from_predictions(said, y, weights=weights, normalise=False, open_ended=False)

    def held_out(self, fraction: float) -> NDArray[np.bool_]:
        """About `fraction` of each class, or of whole groups. Each class keeps one to train on."""
        rng, classes = np.random.default_rng(self.seed), np.unique(self.y, return_inverse=True)[1]
        held = np.zeros(len(classes), bool)
        if self.groups is None:
            for label in range(classes.max() + 1):
                rows = rng.permutation(np.flatnonzero(classes == label))
                held[rows[: min(int(np.ceil(fraction * len(rows))), len(rows) - 1)]] = True
            return held
        group = pd.factorize(self.groups, use_na_sentinel=False)[0]
        counts = np.zeros((group.max() + 1, classes.max() + 1), np.intp)
        np.add.at(counts, (group, classes), 1)
        left, chosen = counts.sum(axis=0), np.zeros(len(counts), bool)
        for at in rng.permutation(len(counts)):
            # The decision needs two groups, one to choose on and one to score on.
            if left.sum() <= (1 - fraction) * len(classes) and chosen.sum() > 1:
                break
            if (counts[at] < left).all():
                chosen[at], left = True, left - counts[at]
        return np.asarray(chosen[group])

    @property
    def _prefix(self) -> str:
        """What stands before the names of the ensemble's own parameters, in a pipeline."""
        prefix, core = "", self.estimator
        while isinstance(core, Pipeline):
            prefix, core = f"{prefix}{core.steps[-1][0]}__", core[-1]
        return prefix

    def _rows(self, rows: Any) -> list[Any]:
        given = [self.X, self.y, self.weights, self.groups]
        return [own if own is None or rows is None else _safe_indexing(own, rows) for own in given]
