"""`mix` and its results."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from bayes_pe.answers.rule import Rule
from bayes_pe.api.policy import Policy, as_policy
from bayes_pe.api.result import Result, ResultWithDraws, View, check_level
from bayes_pe.arguments import check_seed
from bayes_pe.decisions.mix.forecast import MixForecast, MixPosterior
from bayes_pe.decisions.mix.run import run
from bayes_pe.decisions.mix.search import MixChoice, MixList, listed, search
from bayes_pe.display import mixing as display
from bayes_pe.display.page import Page
from bayes_pe.errors import InputError
from bayes_pe.forecast.recipe import Recipe
from bayes_pe.metrics.metric import Metric
from bayes_pe.notes import warn
from bayes_pe.scoring import idata
from bayes_pe.votes.table import Votes

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

#: How many members of each family; one that is left out has none.
Composition = Mapping[str, int]
Compositions = Composition | Sequence[Composition] | None
#: One amount for every family, or one for each.
Amounts = float | Mapping[str, float] | None


class BestMix(Result[MixChoice]):
    """What `MixResult.best` returns. Its score allows for the search.

    `lower` and `upper` bound the 90% interval; `summary` gives any other.
    """

    caption = "The score of the mix, and of each family alone."
    _view = View(display.choice_page, display.choice_record, display.plot_choice)

    @property
    def counts(self) -> dict[str, int]:
        """How many members of each family to deploy."""
        return self._decision.posterior.named(self._decision.best.counts)

    @property
    def policy(self) -> Policy:
        """The vote of those `counts`, as it is deployed."""
        return as_policy(self._decision.procedure)

    @property
    def size(self) -> int:
        return sum(self._decision.best.counts)

    @property
    def cost(self) -> float | None:
        """The mean cost of an example; None if a family's is unknown."""
        costs = self._decision.costs
        return None if costs is None else float(costs @ self._decision.best.counts)

    @property
    def mean(self) -> float:
        return self._decision.best.estimate.mean

    @property
    def lower(self) -> float:
        return self._decision.best.interval(0.9)[0]

    @property
    def upper(self) -> float:
        return self._decision.best.interval(0.9)[1]

    @property
    def uncorrected(self) -> float:
        """Its forecast with no allowance for the search, as `MixResult.summary` gives it."""
        return self._decision.uncorrected

    def summary(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """The choice, then each family alone within the same limits.

        ``prob_best_better`` is the chance that the choice scores better than that row.
        """
        return self._decision.table(check_level(ci_prob))

    def accuracy(self) -> "xr.DataArray":
        """Draws of the choice's score, as (chain, draw)."""
        return _accuracy(self._decision.posterior, [self._decision.best]).squeeze("composition")


class ListedMixes(Result[MixList]):
    """The compositions that a user names, as `MixResult` and the command show them."""

    caption = BestMix.caption
    _view = View(display.listed_page, display.listed_record, display.plot_listed)

    def summary(self, ci_prob: float = 0.9) -> pd.DataFrame:
        return self._decision.table(check_level(ci_prob))


class MixResult(ResultWithDraws[MixPosterior]):
    """What `mix` returns: the score of any composition of the families' fresh members.

    `page`, `to_dict` and `plot` show the `compositions` given, and otherwise the `best` one with
    as many members as the pilots have together. The posterior of `idata` is ``p``, the accuracy of
    one member of each family.
    """

    caption = BestMix.caption
    _saved_as = "mix"

    @property
    def diagnostics(self) -> dict[str, Any]:
        """The worst ``r_hat`` and ``ess`` of the mixes in `idata`, and the sampler's ``effort``.

        ``families`` has each family's `Fit.diagnostics`. A failure of either is also in `notes`.
        """
        return self._decision.report

    def summary(  # type: ignore[override]
        self,
        compositions: Compositions = None,
        ci_prob: float = 0.9,
        *,
        costs: Amounts = None,
        prices: Amounts = None,
    ) -> pd.DataFrame:
        """The score of each composition on new examples.

        Parameters
        ----------
        compositions : mapping of family to count, or a sequence of them, optional
            By default the pilots together and four times that, and each family alone at those
            sizes. To pick among many, use `best`, which allows for the picking.
        ci_prob : float
            The probability inside the equal-tailed interval.
        costs, prices
            As in `best`.

        Returns
        -------
        DataFrame indexed by composition, as in ``"a=24,b=40"``
            ``size``, ``mean``, ``lower`` and ``upper``, and ``cost`` if every family has one.
        """
        return self._listed(compositions, costs, prices).summary(ci_prob)

    def accuracy(self, compositions: Compositions = None) -> "xr.DataArray":
        """Joint draws of the scores, as (chain, draw, composition); subtract two for a gain."""
        return _accuracy(self._decision, listed(self._decision, compositions, None, None).forecasts)

    def best(
        self,
        *,
        budget: float | None = None,
        size: int | None = None,
        costs: Amounts = None,
        prices: Amounts = None,
    ) -> BestMix:
        """Find the composition with the best expected score.

        It is chosen on all the examples. Its forecast comes from repeating the search without each
        fold of them and scoring on that fold.

        Parameters
        ----------
        budget : float, optional
            The most that the members may cost together on an example, on average.
        size : int, optional
            How many members in all; with a budget, the most. By default, the pilots' total.
        costs, prices : number or mapping of family to number, optional
            The cost of a member, or of each token that the votes carry.
        """
        return BestMix(search(self._decision, size, budget, costs, prices))

    def check(self) -> pd.DataFrame:
        """The accuracy of the pilots' own vote, together and alone, beside the model's.

        The columns are ``observed``, ``model`` and ``passed``. A failure is also in `notes`.
        """
        return self._decision.check.copy()

    def page(
        self,
        ci_prob: float = 0.9,
        *,
        compositions: Compositions = None,
        costs: Amounts = None,
        prices: Amounts = None,
    ) -> Page:
        """The result in words and a table; it has ``text()`` and ``html()``."""
        return self._listed_or_best(compositions, costs, prices).page(ci_prob)

    def to_dict(
        self,
        ci_prob: float = 0.9,
        *,
        compositions: Compositions = None,
        costs: Amounts = None,
        prices: Amounts = None,
    ) -> dict[str, Any]:
        """The page's figures, the check and the notes as JSON values."""
        return self._listed_or_best(compositions, costs, prices).to_dict(ci_prob)

    def plot(
        self, ax: "Axes | None" = None, ci_prob: float = 0.9, *, compositions: Compositions = None
    ) -> "Axes":
        """Plot the score against size, for those proportions and for each family alone."""
        return self._listed_or_best(compositions, None, None).plot(ax, ci_prob)

    def _listed(self, compositions: Compositions, costs: Amounts, prices: Amounts) -> ListedMixes:
        return ListedMixes(listed(self._decision, compositions, costs, prices))

    def _listed_or_best(
        self, compositions: Compositions, costs: Amounts, prices: Amounts
    ) -> Result[Any]:
        if compositions is None:
            return self.best(costs=costs, prices=prices)
        return self._listed(compositions, costs, prices)

    def _groups(self) -> dict[str, "xr.Dataset"]:
        posterior, names = self._decision, self._decision.pilots.names
        columns = [posterior.member_accuracy(family) for family in range(len(names))]
        p = idata.labelled(columns, "family", names, posterior.shape[0])
        return idata.groups({"p": p}, self.accuracy())

    def _attributes(self) -> dict[str, Any]:
        sampler = {"engine": "gibbs", "diagnostics": json.dumps(self._decision.diagnostics or {})}
        return idata.attributes(self._saved_as, self._decision.seed) | sampler


def mix(
    families: Mapping[str, Votes],
    *,
    metric: str | Mapping[Any, float] | Metric = "accuracy",
    rule: Literal["plurality", "majority"] | Rule | None = None,
    ties: Literal["split", "wrong"] | None = None,
    abstain: Literal["skip", "wrong"] | None = None,
    threshold: float | None = None,
    positive: Any = None,
    seed: int | None = 0,
    draws: int = 500,
) -> MixResult:
    """Forecast a vote that mixes several families of members, in any numbers.

    The families are modelled together, so the forecast knows whether they find the same examples
    hard and give the same wrong answers. A family alone gets `fit`'s forecast.

    Parameters
    ----------
    families : mapping of name to Votes
        A pilot of each, of any size, on the same examples. Rows are matched as in `compare`, and
        answers by their text. Row weights and clusters are honoured; groups are pooled.
    metric : str or mapping
        What to report and optimise; see `Metric.parse`. Not pass@n or pass^n, which elect no
        answer, nor a score of probabilities.
    rule, ties, abstain, threshold, positive : optional
        A `Rule`, or its vote and other fields. The votes are hard, and all count alike.
    seed : int
        The same votes and seed give the same output.
    draws : int
        In each of four chains, here and in each family's fit. The chains' length grows with it.

    Returns
    -------
    MixResult

    Examples
    --------
    Each of two families is strong where the other is weak:

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> ease = rng.choice([0.3, 0.9], (200, 1))
    >>> right = {"a": rng.random((200, 8)) < ease, "b": rng.random((200, 8)) < 1.2 - ease}
    >>> mixed = mix({name: Votes.from_correct(table) for name, table in right.items()})
    >>> table = mixed.summary([{"a": 64}, {"a": 32, "b": 32}])
    >>> bool(table.loc["a=32,b=32", "lower"] > table.loc["a=64", "upper"])
    True
    """
    names = {str(name) for name in families} if isinstance(families, Mapping) else set()
    if len(names) < 2 or len(names) < len(families):
        raise InputError(
            "families must map two or more different names to votes, as in {'a': …, 'b': …}."
        )
    for name, votes in families.items():
        if not isinstance(votes, Votes):
            raise InputError(
                f"A mix needs each example's votes, and {name} is a {type(votes).__name__}. Give "
                "Votes, from read_votes or from Votes.from_estimator or from_predictions."
            )
    asked: dict[str, Any] = {"metric": metric, "rule": rule, "ties": ties, "abstain": abstain}
    asked |= {"threshold": threshold, "positive": positive}
    pilots = {str(name): votes for name, votes in families.items()}
    posterior = run(pilots, asked, Recipe(seed=check_seed(seed), draws=draws))
    # The votes raised their own notes when they were read.
    raised = {note.code for votes in pilots.values() for note in votes.notes}
    warn(note for note in posterior.notes if note.code not in raised)
    return MixResult(posterior)


def _accuracy(posterior: MixPosterior, forecasts: list[MixForecast]) -> "xr.DataArray":
    counts = [forecast.counts for forecast in forecasts]
    columns = [forecast.draws for forecast in forecasts]
    draws = idata.labelled(columns, "composition", map(posterior.label, counts), posterior.shape[0])
    return idata.as_accuracy(draws, posterior.target.metric, list(map(sum, counts)))
