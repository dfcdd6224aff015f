"""`compare` and its result."""

from collections.abc import Mapping
from math import gcd
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from bayes_pe.api.fit_result import Fit
from bayes_pe.api.result import ResultWithDraws, View, check_level
from bayes_pe.arguments import check_probability, check_seed, spelled_out
from bayes_pe.decisions import compare as comparing
from bayes_pe.display.comparison import (
    comparison_page,
    comparison_record,
    plot_comparison,
)
from bayes_pe.errors import InputError
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Asked
from bayes_pe.models.choice import ModelName
from bayes_pe.models.contract import Model
from bayes_pe.notes import Note, warn
from bayes_pe.scoring import CHAINS, idata
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

if TYPE_CHECKING:
    import xarray as xr


class Comparison(ResultWithDraws[comparing.JointScores]):
    """What `compare` returns. With several sizes, `best` and `winner` are for the last.

    The posterior of its `idata` is `accuracy`. The ensembles' own posteriors are in `fits`.
    """

    caption = "Each ensemble's score against its size."
    _view = View(comparison_page, comparison_record, plot_comparison)
    _saved_as = "comparison"

    @property
    def paired(self) -> bool:
        """Whether every pair of ensembles was matched example by example."""
        return self._decision.paired

    @property
    def best(self) -> tuple[str, int]:
        """The ensemble with the best expected score, however slightly, and its size."""
        return self._decision.leader()[:2]

    @property
    def fits(self) -> dict[str, Fit]:
        return {name: Fit(study) for name, study in self._decision.studies.items()}

    @property
    def notes(self) -> tuple[Note, ...]:
        return self._decision.all_notes

    def winner(self, prob: float = 0.95) -> str | None:
        """The ensemble that is the best with at least this probability, if there is one."""
        return self._decision.winner(check_probability(prob, "prob"))

    def prob_no_worse(self, name: str) -> float:
        """The probability that no other ensemble beats this one by more than `rope`.

        With several sizes, it is the lowest of theirs.
        """
        return self._decision.prob_no_worse(name)

    def summary(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """By ensemble: its size, mean and interval, ``prob_best`` and ``expected_regret``."""
        return self._decision.standings(check_level(ci_prob))

    def differences(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """By pair: ``a`` less ``b`` with its interval, ``prob_a_better``, ``prob_equivalent``."""
        return self._decision.differences(check_level(ci_prob))

    def overtakes(self) -> pd.DataFrame:
        """For each pair, the equal ``size`` from which ``ahead`` stays ahead in posterior mean.

        It is NaN if that one is never behind. ``paper_rule`` is the size at which, were their
        members equally accurate, the less correlated would beat any number of the other.
        """
        return self._decision.crossings()

    def accuracy(self) -> "xr.DataArray":
        """Joint draws of the scores, as (chain, draw, ensemble); subtract two for a lead.

        Each ensemble's ``size`` is a coordinate, or with several sizes a fourth dimension. Pairing
        shuffles the draws, so it takes `fits` to tell whether their chains converged.
        """
        import xarray as xr

        scores = self._decision
        chains, metric = gcd(len(scores.draws), CHAINS), scores.targets[0].metric
        by_size = [
            idata.labelled(list(draws), "ensemble", scores.names, chains)
            for draws in scores.draws.transpose(1, 2, 0)
        ]
        if len(by_size) == 1:
            return idata.as_accuracy(by_size[0], metric, scores.sizes[0])
        joined = xr.concat(by_size, pd.Index(scores.sizes[:, 0], name="size"))
        return idata.as_accuracy(joined.transpose(..., "size"), metric)

    def _groups(self) -> dict[str, "xr.Dataset"]:
        accuracy = self.accuracy()
        return idata.groups({"accuracy": accuracy}, accuracy)

    def _attributes(self) -> dict[str, Any]:
        return idata.attributes(self._saved_as, self._decision.seed)


@spelled_out
def compare(
    ensembles: Mapping[str, Votes | Tally | Fit],
    sizes: Any = None,
    *,
    costs: Any = None,
    prices: Any = None,
    budget: float | None = None,
    rope: float = 0.005,
    model: ModelName | Model = "auto",
    seed: int | None = 0,
    **asked: Unpack[Asked],
) -> Comparison:
    """Compare ensembles, paired example by example where they share their examples.

    Parameters
    ----------
    ensembles : mapping of name to Votes, Tally or Fit
        Rows are matched by id, or else by position when their truths agree or are absent.
        A histogram or a tally has no rows to match, and is unpaired.
    sizes : int, sequence of int, or mapping of name to int, optional
        Equal sizes, or one for each ensemble. By default, the size of the smallest pilot.
    costs, prices : number or mapping of name to number, optional
        The cost of a member, or of each token that the votes carry.
    budget : float, optional
        Compare at equal cost: each ensemble gets the best size that this buys for an example.
    rope : float
        Differences up to this count as practically equivalent.
    model, seed
        As in `fit`.
    members, metric, test_size, rule, ties, abstain, threshold, positive : optional
        What to forecast; see `Fit`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> ease = rng.beta(4, 2, (500, 1))
    >>> tables = {"old": rng.random((500, 9)) < ease - 0.1, "new": rng.random((500, 9)) < ease}
    >>> result = compare({name: Votes.from_correct(t) for name, t in tables.items()}, sizes=25)
    >>> result.winner(), result.paired
    ('new', True)
    """
    if not isinstance(ensembles, Mapping) or len({str(name) for name in ensembles}) < 2:
        raise InputError("ensembles must map two or more names to votes, as in {'a': …, 'b': …}.")
    recipe = Recipe(model, seed=check_seed(seed))
    studies = {
        str(name): given._about(asked)
        if isinstance(given, Fit)
        else Study.run(comparing.for_a_difference(given, asked.get("metric")), recipe, **asked)
        for name, given in ensembles.items()
    }
    options = {"sizes": sizes, "costs": costs, "prices": prices, "budget": budget, "rope": rope}
    result = Comparison(comparing.compare(studies, asked, seed=recipe.seed, **options))
    warn(note for note in result.notes if note.kind != "input")
    return result
