"""`weigh` and its result."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.rule import Rule
from bayes_pe.api.policy import Policy
from bayes_pe.api.report import Reported
from bayes_pe.arguments import check_choice, check_probability
from bayes_pe.compat import inference_data
from bayes_pe.decisions.weigh import Weighing, members, pose, posterior, solve
from bayes_pe.decisions.weigh.outcome import VoteName
from bayes_pe.decisions.weigh.problem import WeightEngine
from bayes_pe.display import weighing as display
from bayes_pe.display.page import Page
from bayes_pe.display.report import Figures
from bayes_pe.notes import Note, warn
from bayes_pe.pickling import Stored
from bayes_pe.policy.tables import leaders
from bayes_pe.scoring import idata
from bayes_pe.storage import netcdf, weighings
from bayes_pe.votes.table import Votes

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr
    from matplotlib.axes import Axes

    from bayes_pe.api.vote_classifier import VoteClassifier


@dataclass(frozen=True, eq=False, repr=False)
class WeighResult(Reported, Stored):
    """The members' weights, and what the weighted vote will score on new examples.

    `weigh` makes one. Print it for the advice and its tables.

    Examples
    --------
    >>> from bayes_pe import Votes
    >>> answers = [["x", "y", "y"], ["y", "y", "x"], ["x", "x", "y"], ["y", "x", "x"]] * 25
    >>> result = weigh(Votes.from_predictions(answers, ["x", "y"] * 50, members=["a", "b", "c"]))
    >>> result.weights.idxmax(), result.predict([["x", "y", "y"]]).tolist()
    ('a', ['x'])
    """

    caption = "Each member's weight, against its own accuracy."

    weighing: Weighing

    @property
    def weights(self) -> pd.Series:
        """By member, in column order. They sum to 1, and a dropped member has 0."""
        index = pd.Index(self.weighing.problem.names, name="member")
        return pd.Series(self.weighing.weights, index, name="weight")

    @property
    def recommended(self) -> VoteName:
        """A row of `summary`. ``"equal"`` means only that the weights are not sure to help."""
        return self.weighing.recommended

    @property
    def policy(self) -> Policy:
        """The vote to deploy: the best member alone if that is advised, and otherwise the weights.

        Weights of your own are always deployed.
        """
        return self.policy_for()

    def policy_for(self, vote: VoteName | None = None) -> Policy:
        """Any row of `summary`: ``"weighted"``, ``"equal"`` or ``"best"``."""
        chosen = self.weighing.deployed if vote is None else vote
        check_choice(chosen, "vote", get_args(VoteName))
        return Policy.of(self.weighing.procedure(chosen))

    @property
    def best_member(self) -> str:
        """The name of the member that scores best alone."""
        return self.weighing.best_member

    @property
    def notes(self) -> tuple[Note, ...]:
        """What to know about the votes and about the weights."""
        return self.weighing.notes

    def summary(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """The ``"weighted"`` vote, the ``"equal"`` vote and the ``"best"`` member alone.

        Returns
        -------
        DataFrame
            ``mean``, ``lower`` and ``upper`` are the score on new examples, corrected for what was
            learned, and ``uncorrected`` the score on the examples at hand.
            ``prob_weighted_better`` is the chance that the weighted vote beats the row's. ``cost``
            is there when the members have costs.
        """
        return self.weighing.summary(check_probability(ci_prob, "ci_prob"))

    def prob_beats(self, other: VoteName = "equal") -> float:
        """The chance that the weighted vote beats the ``"equal"`` vote or ``"best"`` member."""
        check_choice(other, "other", ("equal", "best"))
        return self.weighing.prob_beats("weighted", other)

    def members(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """A row for each member, in column order.

        Returns
        -------
        DataFrame
            The ``examples`` that it was asked, and its ``accuracy`` there, from ``lower`` to
            ``upper``; its ``weight``; ``loss_without``, which is how much worse the weighted vote
            scores without it, once the member most like it has taken over; and any ``cost``.
        """
        problem = self.weighing.problem
        table = members.accuracies(problem, check_probability(ci_prob, "ci_prob"))
        table = table.assign(weight=self.weighing.weights, loss_without=self._losses)
        return table if problem.prices is None else table.assign(cost=problem.prices)

    def correlations(self) -> pd.DataFrame:
        """Sneath and Sokal's ρ for each pair of members: the correlation of being right."""
        problem = self.weighing.problem
        return members.correlations(problem, np.arange(len(problem.names)))

    def accuracy(self) -> "xr.DataArray":
        """Joint draws of the rows of `summary`, as (chain, draw, vote)."""
        scored = self.weighing.scored
        draws = idata.labelled([vote.draws for vote in scored.values()], "vote", scored)
        return idata.as_accuracy(draws, self.weighing.problem.metric)

    @cached_property
    def idata(self) -> Any:
        """For ArviZ: the posterior of each member's ``weight``, sampled on first use.

        It is of all the members, before any are dropped for their cost. ``constant_data`` holds
        the weights of `policy`, and ``predictions`` `accuracy`.
        """
        warn(self.weighing.sample.problems)
        return inference_data(self._groups(), self._attributes())

    @cached_property
    def model(self) -> "pm.Model":
        """The PyMC graph of the weights."""
        return posterior.graph(self.weighing.problem, self.weighing.learned)

    def predict(self, answers: Any, vote: VoteName | None = None) -> NDArray[Any]:
        """The answer of `policy` on new examples, as an array.

        Parameters
        ----------
        answers : table of (example, member)
            As in `Policy.apply`. A crowd's new worker votes with the median weight, and a warning.
        vote : {"weighted", "equal", "best"}, optional
            As in `policy_for`.

        Returns
        -------
        ndarray of (example,)
            Text, or whole numbers if every answer is one; None where no vote was cast. The leading
            answer is given even without a majority.
        """
        return leaders(self.policy_for(vote), answers)

    def classifier(self, estimators: Any, vote: VoteName | None = None) -> "VoteClassifier":
        """A fitted classifier that holds the members of `policy`, and casts its vote.

        Parameters
        ----------
        estimators
            The fitted ensemble, list or mapping that cast the votes; see `Votes.from_estimator`.
        vote : {"weighted", "equal", "best"}, optional
            As in `policy_for`.
        """
        return self.policy_for(vote).classifier(estimators)

    def save(self, path: Any) -> None:
        """Write a netCDF file that `load` and ArviZ open. It holds the votes and `idata`."""
        groups = self._groups()
        netcdf.write(path, weighings.pack(self.weighing), groups, self._attributes())

    def to_dict(self, ci_prob: float = 0.9) -> dict[str, Any]:
        """The settings, scores, members and notes as JSON values; an undefined figure is None."""
        return display.weighing_record(self.weighing, self.members(ci_prob), ci_prob)

    def page(self, ci_prob: float = 0.9) -> Page:
        """The result in words and tables; it has ``text()`` and ``html()``."""
        return display.weighing_page(self.weighing, self.members(ci_prob), ci_prob)

    def plot(self, ax: "Axes | None" = None, ci_prob: float = 0.9) -> "Axes":
        """Plot each member's weight against its own accuracy, on `ax` or on new axes."""
        return display.plot_weights(self.members(ci_prob), ax, ci_prob)

    def plot_correlations(self, ax: "Axes | None" = None) -> "Axes":
        """Plot `correlations` as a heat map, with members that err together side by side."""
        return display.plot_correlations(self.weighing, ax)

    def plots(self, ci_prob: float = 0.9) -> Figures:
        """The report's plots: `plot` and `plot_correlations`."""
        return {**super().plots(ci_prob), "Which members err together.": self.plot_correlations}

    @cached_property
    def _losses(self) -> NDArray[np.float64]:
        return members.losses(self.weighing)

    def _groups(self) -> dict[str, "xr.Dataset"]:
        weighing, sample = self.weighing, self.weighing.sample
        variables = {
            name: (("chain", "draw", *sample.dims.get(name, ())), draws)
            for name, draws in sample.variables.items()
        }
        return idata.groups(
            variables,
            self.accuracy(),
            stats=sample.stats,
            constants={"deployed": ("member", weighing.weights_of(weighing.deployed))},
            coords={"member": idata.coordinate(weighing.problem.names)},
        )

    def _attributes(self) -> dict[str, Any]:
        return idata.attributes("weighing", self.weighing.problem.seed)


def weigh(
    votes: Votes,
    weights: Any = None,
    *,
    metric: Any = "accuracy",
    costs: Any = None,
    budget: float | None = None,
    within: float = 0.005,
    prob: float = 0.9,
    seed: int | None = 0,
    engine: WeightEngine = "hmc",
    rule: Rule | str | None = None,
    ties: str | None = None,
    abstain: str | None = None,
    threshold: float | None = None,
    positive: Any = None,
) -> WeighResult:
    """Learn how much each member's vote should count, and forecast the weighted vote's score.

    The weights are learned on all the examples. Their score there is optimistic, so the forecast
    comes from learning them again without each fold of the examples and scoring on that fold.

    Parameters
    ----------
    votes : Votes
        Named members' votes on examples that they were not trained on. Row weights and clusters
        are honoured; groups are pooled.
    weights : sequence, mapping or fitted ensemble, optional
        Weights of your own to score, in place of learning any. They get no correction, so they must
        have been chosen without these examples. A ``VotingClassifier`` gives its weights, and its
        soft vote if it has one.
    metric : str or mapping
        What to favour and report; see `Metric.parse`.
    costs : number, mapping, or array of (member,) or (example, member), optional
        The cost of a vote, in place of ``votes.costs``. Members are then dropped, the least
        useful for their cost first, while that loses no more than `within` (0.005 is half a point).
    budget : float, optional
        The most that the kept members may cost together on one example.
    within : float
    prob : float
        Recommend the weighted vote only if it is this sure to beat the equal one.
    seed : int
        Sets the folds, which move the figures a little, and the posterior's draws.
    engine : {"hmc", "nutpie", "pymc"}
        What samples ``idata``. The first runs in NumPy, and the others compile the graph.
    rule, ties, abstain, threshold, positive : optional
        A `Rule`, or its vote and other fields. ``rule="soft"`` weights the probabilities.

    Returns
    -------
    WeighResult

    Examples
    --------
    One good member is outvoted by four poor ones, unless it counts for more:

    >>> right = np.random.default_rng(0).random((1000, 5)) < [0.9, 0.6, 0.6, 0.6, 0.6]
    >>> result = weigh(Votes.from_correct(right))
    >>> result.summary()["mean"].round(1).to_dict()
    {'weighted': 0.9, 'equal': 0.8, 'best': 0.9}
    """
    problem = pose(
        votes,
        weights,
        metric=metric,
        costs=costs,
        budget=budget,
        within=within,
        prob=prob,
        engine=engine,
        seed=seed,
        rule=rule,
        ties=ties,
        abstain=abstain,
        threshold=threshold,
        positive=positive,
    )
    weighing = solve(problem)
    # The votes raised their own notes when they were read.
    warn(note for note in weighing.notes if note not in votes.notes)
    return WeighResult(weighing)
