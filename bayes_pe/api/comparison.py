"""`compare` and its result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from bayes_pe.api.fit_result import Fit
from bayes_pe.api.report import Reported
from bayes_pe.arguments import check_probability, check_seed, spelled_out
from bayes_pe.decisions import compare as comparing
from bayes_pe.display.comparison import (
    all_notes,
    comparison_page,
    comparison_record,
    plot_comparison,
)
from bayes_pe.display.page import Page
from bayes_pe.errors import InputError
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Asked
from bayes_pe.models.choice import ModelName
from bayes_pe.models.contract import Model
from bayes_pe.notes import Note, warn
from bayes_pe.pickling import Stored
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reported, Stored):
    """What `compare` returns. With several sizes, `best` and `winner` are for the last."""

    caption = "Each ensemble's score against its size."

    contestants: comparing.Contestants

    @property
    def paired(self) -> bool:
        """Whether every pair of ensembles was matched example by example."""
        return self.contestants.paired

    @property
    def best(self) -> tuple[str, int]:
        """The ensemble with the best expected score, however slightly, and its size."""
        return self.contestants.leader()[:2]

    @property
    def fits(self) -> dict[str, Fit]:
        return {name: Fit(study) for name, study in self.contestants.studies.items()}

    @property
    def notes(self) -> tuple[Note, ...]:
        return tuple(all_notes(self.contestants))

    def winner(self, prob: float = 0.95) -> str | None:
        """The ensemble that is the best with at least this probability, if there is one."""
        return self.contestants.winner(check_probability(prob, "prob"))

    def prob_no_worse(self, name: str) -> float:
        """The probability that no other ensemble beats this one by more than `rope`.

        With several sizes, it is the lowest of theirs.
        """
        return self.contestants.prob_no_worse(name)

    def summary(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """By ensemble: its size, mean and interval, ``prob_best`` and ``expected_regret``."""
        return self.contestants.standings(check_probability(ci_prob, "ci_prob"))

    def differences(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """By pair: ``a`` less ``b`` with its interval, ``prob_a_better``, ``prob_equivalent``."""
        return self.contestants.differences(check_probability(ci_prob, "ci_prob"))

    def overtakes(self) -> pd.DataFrame:
        """For each pair, the equal ``size`` from which ``ahead`` stays ahead in posterior mean.

        It is NaN if that one is never behind. ``paper_rule`` is the size at which, were their
        members equally accurate, the less correlated would beat any number of the other.
        """
        return self.contestants.crossings()

    def plot(self, ax: "Axes | None" = None, ci_prob: float = 0.9) -> "Axes":
        """Plot each ensemble's score against size."""
        return plot_comparison(self.contestants, ax, check_probability(ci_prob, "ci_prob"))

    def page(self, ci_prob: float = 0.9) -> Page:
        """The result in words and tables; it has ``text()`` and ``html()``."""
        return comparison_page(self.contestants, check_probability(ci_prob, "ci_prob"))

    def to_dict(self, ci_prob: float = 0.9) -> dict[str, Any]:
        return dict(comparison_record(self.contestants, check_probability(ci_prob, "ci_prob")))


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
        str(name): given.study if isinstance(given, Fit) else Study.run(given, recipe, **asked)
        for name, given in ensembles.items()
    }
    options = {"sizes": sizes, "costs": costs, "prices": prices, "budget": budget, "rope": rope}
    result = Comparison(comparing.compare(studies, asked, seed=recipe.seed, **options))
    warn(note for note in result.notes if note.kind != "input")
    return result
