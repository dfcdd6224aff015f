"""`Fit`: a posterior, and the questions that it answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Unpack

import pandas as pd
from numpy.typing import NDArray

from bayes_pe.api.forecast import Check, Forecast, SizeRecommendation
from bayes_pe.api.result import check_level
from bayes_pe.api.stopping import StoppingRule
from bayes_pe.arguments import check_sizes, spelled_out
from bayes_pe.decisions import size as sizing
from bayes_pe.display import plots
from bayes_pe.display.forecast import forecast_page, forecast_record
from bayes_pe.display.page import Page, Shown
from bayes_pe.forecast import idata, tables
from bayes_pe.forecast.sizes import largest_size
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.tables import precision
from bayes_pe.forecast.target import Asked, Target
from bayes_pe.forecast.verdict import check
from bayes_pe.notes import Note, warn
from bayes_pe.pickling import Stored
from bayes_pe.storage import netcdf

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Shown, Stored):
    """What `fit` and `load` return. Print it for a forecast at the usual sizes.

    Every method that forecasts accepts these keywords, in place of those given to `fit`:

    members : {"fresh", "one", "these"}
        The mean over ensembles of new members made the same way; the one such ensemble that you
        then train, or for anonymous samples one new run on the same examples; or a random choice
        of the members at hand.
    metric : str or mapping
        See `Metric.parse`.
    test_size : int
        Score on a test set of this many examples, in place of the whole population.
    rule, ties, abstain, threshold, positive
        A `Rule`, or its vote and other fields. ``rule="soft"`` averages the probabilities.

    Examples
    --------
    >>> from bayes_pe import Votes, fit
    >>> result = fit(Votes.from_counts([9, 8, 7, 7, 6, 6, 5, 3] * 50, n=9))
    >>> result.accuracy([9, 101]).dims
    ('chain', 'draw', 'size')
    >>> list(result.summary([9, 101]))
    ['mean', 'lower', 'upper', 'plug_in']
    """

    _study: Study

    @property
    def notes(self) -> tuple[Note, ...]:
        """What was found in the input, the members, the engine and the fit."""
        return self._study.notes

    @property
    def engine(self) -> str:
        return self._study.posterior.sample.engine

    @property
    def diagnostics(self) -> dict[str, Any]:
        """The engine's own measures of how its run went."""
        return dict(self._study.posterior.sample.diagnostics)

    @cached_property
    def idata(self) -> Any:
        """The fit for ArviZ, with the per-example groups for up to 10,000 examples."""
        return idata.inference_data(self._study)

    @cached_property
    def model(self) -> "pm.Model":
        """The PyMC graph, whichever engine ran. It observes ``k`` as `idata` lists it."""
        return self._study.graph()

    def loo(self) -> Any:
        """ArviZ's leave-one-out estimate, per example, at any number of examples.

        It scores the count of right votes without knowing the example's true class, so
        ``az.compare`` can take fits that tell the classes apart beside fits that do not.
        """
        return idata.loo(self._study)

    @spelled_out
    def accuracy(self, sizes: Any = None, **asked: Unpack[Asked]) -> "xr.DataArray":
        """Draws of the score at each size, as (chain, draw, size)."""
        study = self._about(asked)
        sizes, target = _ask(study, sizes, asked)
        array = idata.labelled(study.draws(sizes, target), study.posterior, size=sizes)
        return array.rename("accuracy").assign_attrs(target=str(target), rule=str(target.rule))

    @spelled_out
    def prior_accuracy(self, sizes: Any = None, **asked: Unpack[Asked]) -> "xr.DataArray":
        """As `accuracy`, for fresh members before the votes are seen. Nothing is compiled.

        Examples
        --------
        >>> from bayes_pe import Votes, fit
        >>> prior = fit(Votes.from_counts([9, 8, 8, 7], n=9), "pe").prior_accuracy([1])
        >>> round(float(prior.mean()), 1)
        0.5
        """
        study = self._about(asked)
        sizes, target = _ask(study, sizes, asked)
        draws = study.prior_draws(sizes, target)
        return idata.labelled(draws, study.posterior, size=sizes).rename("accuracy")

    @spelled_out
    def summary(
        self, sizes: Any = None, ci_prob: float = 0.9, **asked: Unpack[Asked]
    ) -> pd.DataFrame:
        """By size: ``mean``, ``lower``, ``upper``, and the paper's ``plug_in`` for a majority.

        With more than two answers there is also ``pass_at_n``, the chance that any vote is right;
        with costs, the mean ``cost`` of an example.
        """
        study = self._about(asked)
        return tables.by_size(study, *_ask(study, sizes, asked), check_level(ci_prob))

    @spelled_out
    def by_group(
        self, sizes: Any = None, ci_prob: float = 0.9, by: str | None = None, **asked: Unpack[Asked]
    ) -> pd.DataFrame:
        """Accuracy in each ``"group"`` or true ``"class"``, then overall and balanced."""
        study = self._about(asked)
        return tables.by_group(study, *_ask(study, sizes, asked), check_level(ci_prob), by)

    @spelled_out
    def by_example(self, size: int, start: int = 1, **asked: Unpack[Asked]) -> pd.DataFrame:
        """Each example's ``chance`` of a right vote at `size`, and its ``change`` from `start`.

        ``worse`` marks the examples whose chance the added votes lower by more than 2 points.
        """
        study = self._about(asked)
        size, start = check_sizes([size, start], "size and start")
        return tables.by_example(study, size, start, study.ask(**asked))

    @spelled_out
    def uncertainty(self, sizes: Any = None, **asked: Unpack[Asked]) -> pd.DataFrame:
        """By size: the ``sd``, and the variance's shares ``from_examples`` and ``from_members``.

        ``more_examples`` or ``more_members`` alone would halve the interval. Where both are NaN,
        neither is enough, and it takes four times as many of each.
        """
        study = self._about(asked)
        return precision(study, *_ask(study, sizes, asked))

    @spelled_out
    def recommend_size(
        self,
        within: float | None = None,
        prob: float = 0.9,
        *,
        target: float | None = None,
        cost: float | None = None,
        price: float | None = None,
        budget: float | None = None,
        max_size: int | None = None,
        **asked: Unpack[Asked],
    ) -> SizeRecommendation:
        """How many members to use. Give one goal; the default is ``within=0.005``.

        The result's ``likely`` is the size that is probably enough, and ``size`` the sure one.

        Parameters
        ----------
        within : float
            The fewest whose score is this close to the best of any size, with probability `prob`.
            If none is that sure, ``likely``, with a warning and ``met`` False; for a crowd, that is
            never more than its workers. With ``members="one"`` it is for the ensemble that you
            train, with the luck of its seed.
        target : float
            The fewest that reach this score with probability `prob`.
        cost, price : float
            The cost of a member, or of each token that the votes carry. Without a budget, the goal
            is the best score less that cost, so give it in the score's units.
        budget : float
            The most to spend on an example. With no other goal: the best size that it buys.
        max_size : int
            The largest size to consider; by default 1,001 fresh members, or all of these.
        """
        study = self._about(asked)
        choice = sizing.recommend_size(
            study,
            study.ask(**asked),
            within,
            prob,
            target,
            cost,
            price,
            budget,
            max_size,
        )
        warn(choice.notes)
        return SizeRecommendation(**vars(choice))

    @spelled_out
    def stopping_rule(
        self,
        max_size: int = 101,
        within: float | None = None,
        prob: float = 0.9,
        *,
        budget: float | None = None,
        per: Literal["vote", "token"] | None = None,
        batch: int = 1,
        **asked: Unpack[Asked],
    ) -> StoppingRule:
        """When to stop asking for votes on an example, from its answers so far. Give one goal.

        For a panel of unlike members that can fill `max_size`, the default is ``members="these"``.

        Parameters
        ----------
        max_size : int
            The most votes that an example may get.
        within : float
            The cheapest rule whose score is this close to that of `max_size` votes, with
            probability `prob`. The default is 0.005.
        budget : float
            The best rule whose mean cost for an example is at most this.
        per : {"vote", "token"}, optional
            The unit of cost. By default tokens, where the votes carry them.
        batch : int
            Votes are drawn this many at a time.
        """
        study = self._about(asked)
        # A forecast should not wait for the planner's imports.
        from bayes_pe.decisions.stop.choose import choose

        choice = choose(study, asked, max_size, within, prob, budget, per, batch)
        warn(note for note in choice.rule.notes if note not in self.notes)
        return StoppingRule(choice.rule, choice)

    @spelled_out
    def gain(self, size: int, to: int, ci_prob: float = 0.9, **asked: Unpack[Asked]) -> pd.Series:
        """The ``mean``, ``lower`` and ``upper`` of the score at size `to` less that at `size`.

        The two sizes share most of their uncertainty, so this is far narrower than their own
        intervals suggest. For a cost, a gain below 0 is an improvement.

        Examples
        --------
        >>> from bayes_pe import Votes, fit
        >>> gain = fit(Votes.from_counts([8, 7, 7, 6, 6, 5, 5, 3] * 50, n=8)).gain(8, 64)
        >>> bool(0 < gain["lower"] < gain["mean"] < gain["upper"])
        True
        """
        study = self._about(asked)
        size, to = check_sizes([size, to], "size and to")
        gains = tables.gains(study, size, [to], study.ask(**asked), check_level(ci_prob))
        return gains.iloc[0].rename("gain")

    @spelled_out
    def prob_helps(self, size: int, to: int, by: float = 0.0, **asked: Unpack[Asked]) -> float:
        """The probability that going from `size` members `to` another gains more than `by`."""
        study = self._about(asked)
        return sizing.prob_helps(study, study.ask(**asked), size, to, by)

    @spelled_out
    def prob_reaches(self, size: int, floor: float, **asked: Unpack[Asked]) -> float:
        """The probability that the score at `size` is above `floor`; for a loss, below it."""
        study = self._about(asked)
        return sizing.prob_reaches(study, study.ask(**asked), size, floor)

    def check(self) -> Check:
        """Compare the model with the counts and their exact score, and back-test it."""
        return Check(**vars(check(self._study)))

    @spelled_out
    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        max_size: int | None = None,
        recommended: sizing.SizeChoice | int | bool | None = True,
        ci_prob: float = 0.9,
        **asked: Unpack[Asked],
    ) -> "Axes":
        """Plot the score against size.

        `recommended` is a size to mark, or what `recommend_size` gave; by default, the usual.
        """
        asked = self._shown(asked)
        study = self._about(asked)
        target = study.ask(**asked)
        largest = largest_size(study, target, max_size, None, None)
        if recommended is True:
            recommended = sizing.recommend_size(study, target, max_size=largest)
        return plots.plot_accuracy(
            study, target, largest, recommended or None, ax, check_level(ci_prob)
        )

    @spelled_out
    def plot_prior(
        self,
        ax: "Axes | None" = None,
        *,
        max_size: int = 1001,
        ci_prob: float = 0.9,
        **asked: Unpack[Asked],
    ) -> "Axes":
        """Plot curves of the score that the prior allows, behind the forecast."""
        study = self._about(asked)
        target = study.ask(**{**asked, "members": "fresh"})
        largest = largest_size(study, target, max_size, None, None)
        return plots.plot_prior(study, target, largest, ax, check_level(ci_prob))

    def plot_counts(self, ax: "Axes | None" = None, ci_prob: float = 0.9) -> "Axes":
        """Plot the observed against the predicted counts of right votes."""
        return plots.plot_counts(self._study, ax, check_level(ci_prob))

    def plot_posterior(self, ax: "Axes | None" = None) -> "Axes":
        """Plot the draws of p and ψ, the paper's estimate, and the valid region's edge if near."""
        return plots.plot_posterior(self._study, ax)

    @spelled_out
    def page(self, sizes: Any = None, ci_prob: float = 0.9, **asked: Unpack[Asked]) -> Page:
        """The forecast in words and tables; it has ``text()`` and ``html()``."""
        asked = self._shown(asked)
        study = self._about(asked)
        return forecast_page(study, *_ask(study, sizes, asked), check_level(ci_prob))

    @spelled_out
    def to_dict(
        self, sizes: Any = None, ci_prob: float = 0.9, **asked: Unpack[Asked]
    ) -> dict[str, Any]:
        """The forecast, its settings and its warnings as JSON values."""
        asked = self._shown(asked)
        study = self._about(asked)
        return forecast_record(study, *_ask(study, sizes, asked), check_level(ci_prob))

    @spelled_out
    def report(
        self, path: Any, sizes: Any = None, ci_prob: float = 0.9, **asked: Unpack[Asked]
    ) -> None:
        """Write the answer, plots, checks and settings as one self-contained HTML file."""
        asked = self._shown(asked)
        study = self._about(asked)
        advice = self.recommend_size(**asked)
        Forecast.of(study, sizes, study.ask(**asked), advice).report(path, ci_prob)

    def save(self, path: Any) -> None:
        """Write a netCDF file that `load` and ArviZ open. An earlier file survives a failure."""
        netcdf.save_fit(self._study, path)

    def _about(self, asked: Asked) -> Study:
        return self._study.about(asked.get("metric"))

    def _shown(self, asked: Asked) -> Asked:
        """A page names its metric, so with no truth it can be of stability unasked."""
        return asked if asked.get("metric") else asked | {"metric": self._study.own_metric}


def _ask(study: Study, sizes: Any, asked: Asked) -> tuple[NDArray[Any], Target]:
    target = study.ask(**asked)
    return study.default_sizes(target) if sizes is None else check_sizes(sizes), target
