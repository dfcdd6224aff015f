"""The result of replaying a stopping rule on a log."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayes_pe.api.report import Reported
from bayes_pe.arguments import check_probability
from bayes_pe.decisions.stop.replay import Replayed
from bayes_pe.decisions.stop.terms import Figure
from bayes_pe.display.page import Page
from bayes_pe.display.records import note_records, plain
from bayes_pe.display.stopping import figures_frame, replay_page
from bayes_pe.display.stopping_plots import plot_used
from bayes_pe.pickling import Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Replay(Reported, Replayed, Stored):
    """What `StoppingRule.replay` returns. Its attributes are those of `Replayed`."""

    caption = "The votes that examples took, beside the forecast."

    def summary(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """By figure: the log's ``mean``, ``lower`` and ``upper``, and the rule's ``forecast``."""
        table = figures_frame(self._figures(ci_prob))
        table["forecast"] = figures_frame(self.terms.promise.figures)["mean"]
        return table

    def plot(self, ax: "Axes | None" = None, ci_prob: float = 0.9) -> "Axes":
        """The votes that examples took, beside the forecast, with a band for sampling noise."""
        return plot_used(self, ax, check_probability(ci_prob, "ci_prob"))

    def to_dict(self, ci_prob: float = 0.9) -> dict[str, Any]:
        record = {
            "examples": len(self.used),
            "ran_out": self.ran_out,
            "drifted": self.drifted,
            "ci_prob": ci_prob,
            "metric": self.terms.metric.spec,
            "rule": self.terms.procedure.rule.to_dict(),
            "figures": self.summary(ci_prob).to_dict("index"),
        }
        return dict(plain(record | note_records(self.notes)))

    def page(self, ci_prob: float = 0.9) -> Page:
        return replay_page(self, self._figures(ci_prob), ci_prob)

    def _figures(self, ci_prob: float) -> dict[str, Figure]:
        return self.figures(check_probability(ci_prob, "ci_prob"))
