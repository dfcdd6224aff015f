"""`weigh` and its result."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Unpack, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayes_pe.answers.rule import RuleKeywords
from bayes_pe.api.policy import Policy, as_policy
from bayes_pe.api.result import ResultWithDraws, View, check_level
from bayes_pe.arguments import check_choice, spelled_out
from bayes_pe.decisions.weigh import Weighing, members, pose, posterior, solve
from bayes_pe.decisions.weigh.outcome import VoteName
from bayes_pe.decisions.weigh.problem import WeightEngine
from bayes_pe.display import weighing as display
from bayes_pe.display.report import Plots
from bayes_pe.notes import warn
from bayes_pe.policy.tables import leaders
from bayes_pe.scoring import idata
from bayes_pe.votes.table import Votes

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr
    from matplotlib.axes import Axes

    from bayes_pe.api.vote_classifier import VoteClassifier


class WeighResult(ResultWithDraws[Weighing]):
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
    _view = View(display.weighing_page, display.weighing_record, display.plot_weights)
    _saved_as = "weighing"

    @property
    def weights(self) -> pd.Series:
        """By member, in column order. They sum to 1, and a dropped member has 0."""
        index = pd.Index(self._decision.problem.names, name="member")
        return pd.Series(self._decision.weights, index, name="weight")

    @property
    def class_weights(self) -> pd.DataFrame | None:
        """By member and class, its weight when it gives that answer; `weights` is their mean.

        Only unlabelled examples can show such differences, so it is None without them.
        """
        if (factors := self._decision.by_class) is None:
            return None
        classes = pd.Index(self._decision.problem.votes.classes, name="class")
        return pd.DataFrame(factors, self.weights.index, classes).mul(self.weights, axis=0)

    @property
    def recommended(self) -> VoteName:
        """A row of `summary`. ``"equal"`` means only that the weights are not sure to help."""
        return self._decision.recommended

    @property
    def policy(self) -> Policy:
        """The vote to deploy: the best member alone if that is advised, and otherwise the weights.

        Weights of your own are always deployed.
        """
        return self.policy_for()

    def policy_for(self, vote: VoteName | None = None) -> Policy:
        """Any row of `summary`: ``"weighted"``, ``"equal"`` or ``"best"``."""
        return as_policy(self._decision.with_chance(self._named(vote)))

    @property
    def score_slope(self) -> float:
        """What a standard deviation of a score's rank adds to its vote's log weight; often 0."""
        return self._decision.slope

    @property
    def best_member(self) -> str:
        """The name of the member that scores best alone."""
        return self._decision.best_member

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
        return self._decision.summary(check_level(ci_prob))

    def prob_beats(self, other: VoteName = "equal") -> float:
        """The chance that the weighted vote beats the ``"equal"`` vote or ``"best"`` member."""
        check_choice(other, "other", ("equal", "best"))
        return self._decision.prob_beats("weighted", other)

    def members(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """A row for each member, in column order.

        Returns
        -------
        DataFrame
            The ``examples`` that it was asked, and its ``accuracy`` there, from ``lower`` to
            ``upper``; its ``weight``; ``loss_without``, which is how much worse the weighted vote
            scores without it, once the member most like it has taken over; and any ``cost``.
        """
        problem = self._decision.problem
        table = members.accuracies(problem, check_level(ci_prob))
        table = table.assign(weight=self._decision.weights, loss_without=self._losses)
        return table if problem.prices is None else table.assign(cost=problem.prices)

    def correlations(self) -> pd.DataFrame:
        """Sneath and Sokal's ρ for each pair of members: the correlation of being right."""
        problem = self._decision.problem
        return members.correlations(problem, np.arange(len(problem.names)))

    def accuracy(self) -> "xr.DataArray":
        """Joint draws of the rows of `summary`, as (chain, draw, vote)."""
        scored = self._decision.scored
        draws = idata.labelled([vote.draws for vote in scored.values()], "vote", scored)
        return idata.as_accuracy(draws, self._decision.problem.metric)

    @cached_property
    def idata(self) -> Any:
        """For ArviZ: the posterior of each member's ``weight``, sampled on first use.

        It is of all the members, before any are dropped for their cost. ``constant_data`` holds
        the weights of `policy`, and ``predictions`` `accuracy`. With unlabelled examples it is a
        blend, and ``weight_from_labels`` is the part that `model` describes.
        """
        warn(self._decision.sample.problems)
        return super().idata

    @cached_property
    def model(self) -> "pm.Model":
        """The PyMC graph of the weights."""
        return posterior.graph(self._decision.problem, self._decision.learned)

    def predict(
        self, answers: Any, vote: VoteName | None = None, scores: Any = None
    ) -> NDArray[Any]:
        """The answer of `policy` on new examples, as an array.

        Parameters
        ----------
        answers : table of (example, member)
            As in `Policy.apply`. A crowd's new worker votes with the median weight, and a warning.
        vote : {"weighted", "equal", "best"}, optional
            As in `policy_for`.
        scores : table, optional
            As in `Policy.apply`.

        Returns
        -------
        ndarray of (example,)
            Text, or whole numbers if every answer is one; None where no vote was cast. The leading
            answer is given even without a majority.
        """
        return leaders(self._decision.procedure(self._named(vote)), answers, scores)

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

    def plot_correlations(self, ax: "Axes | None" = None) -> "Axes":
        """Plot `correlations` as a heat map, with members that err together side by side."""
        return display.plot_correlations(self._decision, ax)

    def _named(self, vote: VoteName | None) -> VoteName:
        chosen = self._decision.deployed if vote is None else vote
        check_choice(chosen, "vote", get_args(VoteName))
        return chosen

    @cached_property
    def _losses(self) -> NDArray[np.float64]:
        return members.losses(self._decision)

    def _shown(self, ci_prob: float) -> tuple[Any, ...]:
        return self._decision, self.members(ci_prob), ci_prob

    def _plots(self, ci_prob: float) -> Plots:
        problem, plots = self._decision.problem, {}
        if not problem.anonymous:
            plots = {
                **super()._plots(ci_prob),
                "Which members err together.": self.plot_correlations,
            }
        if problem.scores is not None:
            caption = "How often a vote is right, by its score."
            plots[caption] = partial(display.plot_scores, self._decision)
        return plots

    def _groups(self) -> dict[str, "xr.Dataset"]:
        weighing, sample = self._decision, self._decision.sample
        variables = {
            name: (("chain", "draw", *sample.dims.get(name, ())), draws)
            for name, draws in sample.variables.items()
        }
        if weighing.learned.agreed is not None and weighing.trust is not None:
            own, agreed = sample.variables["weight"], weighing.learned.agreed.mean(axis=1)
            blend = (1 - weighing.trust) * own + weighing.trust * agreed
            dims = variables["weight"][0]
            variables["weight"] = dims, blend / blend.sum(axis=-1, keepdims=True)
            variables["weight_from_labels"] = dims, own
        return idata.groups(
            variables,
            self.accuracy(),
            stats=sample.stats,
            constants={"deployed": ("member", weighing.weights_of(weighing.deployed))},
            coords={"member": idata.coordinate(weighing.problem.names)},
        )

    def _attributes(self) -> dict[str, Any]:
        return idata.attributes(self._saved_as, self._decision.problem.seed)


@spelled_out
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
    **counting: Unpack[RuleKeywords],
) -> WeighResult:
    """Learn how much each member's vote should count, and forecast the weighted vote's score.

    The weights are learned on all the examples. Their score there is optimistic, so the forecast
    comes from learning them again without each fold of the examples and scoring on that fold.

    Parameters
    ----------
    votes : Votes
        Named members' votes on examples that they were not trained on. Row weights and clusters
        are honoured; groups are pooled. Unlabelled examples suggest weights too, for each class,
        and the labels decide how far to follow them. The same holds for the votes' ``scores``,
        with which anonymous samples are taken too.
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
        **counting,
    )
    weighing = solve(problem)
    # The votes raised their own notes when they were read.
    warn(note for note in weighing.notes if note not in votes.notes)
    return WeighResult(weighing)
