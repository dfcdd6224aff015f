"""`Replay`. Importing it brings in neither pandas, SciPy nor PyMC."""

from typing import TYPE_CHECKING, Any

from bayes_pe.api.result import Result, View
from bayes_pe.display import policies as display

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

    from bayes_pe.decisions.stop.replay import ReplayOutcome


class Replay(Result[Any]):
    """What `StoppingRule.replay` and `Policy.replay` return."""

    caption = "The log, beside the forecast."
    _view = View(display.replay_page, display.replay_record, display.plot_replay)
    _decision: "ReplayOutcome"

    @property
    def used(self) -> "NDArray[np.int64]":
        """The votes that each example took."""
        return self._decision.used

    @property
    def ran_out(self) -> int:
        """How many examples' votes ended before the rule stopped."""
        return self._decision.ran_out

    @property
    def drifted(self) -> tuple[str, ...] | None:
        """The figures that are far from their forecast; None if too many ran out to tell."""
        return self._decision.drifted

    def summary(self, ci_prob: float = 0.9) -> "pd.DataFrame":
        """By figure: the log's ``mean``, ``lower`` and ``upper``, and the rule's ``forecast``."""
        return display.replay_table(*self._shown(ci_prob))
