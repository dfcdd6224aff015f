"""A forecast that is put to the test at once."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from bayes_pe.api.fit_result import Fit
from bayes_pe.api.fitting import fit
from bayes_pe.api.forecast import SizeRecommendation
from bayes_pe.api.result import Result
from bayes_pe.arguments import check_seed, check_sizes
from bayes_pe.display import style
from bayes_pe.display.forecast import advice_column, size_text, with_advised
from bayes_pe.display.page import Page, TextTable, percent
from bayes_pe.errors import InputError
from bayes_pe.metrics.recalls import Accuracy
from bayes_pe.votes.table import Votes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PILOT, TRAINING, VALIDATION, LARGEST = 15, 150, 800, 5001


@dataclass(frozen=True, eq=False, repr=False)
class Demo(Result[Fit]):
    """A fit to a pilot forest, and what a larger forest then scored on other examples."""

    caption = "The forecast, and what then happened."

    advice: SizeRecommendation
    sizes: NDArray[np.int64]
    happened: NDArray[np.float64]
    test_size: int

    @classmethod
    def run(cls, sizes: Any, seed: int) -> "Demo":
        usual = sizes is None
        sizes = check_sizes([1, 5, PILOT, 51, 301] if usual else sizes)
        if sizes.max() > LARGEST:
            raise InputError(f"The demo grows every tree, so its sizes can be at most {LARGEST:,}.")
        images, digits = load_digits(return_X_y=True)
        truth = np.where(digits % 2, "odd", "even")
        rng = np.random.default_rng(check_seed(seed))
        train, validate, test = np.split(
            rng.permutation(len(truth)), np.cumsum([TRAINING, VALIDATION])
        )

        forest = RandomForestClassifier(PILOT, warm_start=True, random_state=rng.integers(2**31))
        forest.fit(images[train], truth[train])
        pilot = fit(Votes.from_estimator(forest, images[validate], truth[validate]), seed=seed)
        advice = pilot.recommend_size()
        sizes = with_advised(sizes, advice) if usual else sizes
        forest.set_params(n_estimators=max(sizes.max(), PILOT + 1)).fit(images[train], truth[train])
        happened = Votes.from_estimator(forest, images[test], truth[test]).accuracy(sizes)
        return cls(pilot, advice, sizes, happened, len(test))

    def summary(self, ci_prob: float = 0.9) -> pd.DataFrame:
        forecast = self._decision.summary(self.sizes, ci_prob, test_size=self.test_size)
        return forecast.assign(happened=self.happened)

    def to_dict(self, ci_prob: float = 0.9) -> dict[str, Any]:
        record = self._decision.to_dict(self.sizes, ci_prob, test_size=self.test_size)
        for row, happened in zip(record["forecast"], self.happened, strict=True):
            row["happened"] = float(happened)
        return record | {"recommendation": self.advice.to_dict()}

    def page(self, ci_prob: float = 0.9) -> Page:
        table = self.summary(ci_prob)
        columns = {
            "trees": [f"{size:,}" for size in self.sizes],
            "forecast": list(map(percent, table["mean"])),
            **style.interval_column(table, Accuracy(), ci_prob),
            "happened": list(map(percent, self.happened)),
            **advice_column(self.advice, self.sizes),
        }
        title = (
            f"Odd or even digit? A forecast from {PILOT} trees on {VALIDATION} images, then the "
            f"grown forest on {self.test_size} others."
        )
        return Page(title, [TextTable.of(columns)], self._decision.notes, size_text(self.advice))

    def plot(self, ax: "Axes | None" = None, ci_prob: float = 0.9) -> "Axes":
        largest = max(int(self.sizes.max()), PILOT)
        ax = self._decision.plot(
            ax, max_size=largest, recommended=self.advice, ci_prob=ci_prob, test_size=self.test_size
        )
        ax.plot(self.sizes, self.happened, "D", color=style.PINK, label="happened, on other images")
        style.legend(ax)
        return ax
