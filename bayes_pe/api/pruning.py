"""`prune` and its result."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from bayes_pe.answers.rule import RuleKeywords
from bayes_pe.api.fit_result import Fit
from bayes_pe.api.fitting import FitKeywords, fit
from bayes_pe.api.policy import Policy, as_policy
from bayes_pe.api.result import ResultWithDraws, View, check_level
from bayes_pe.arguments import spelled_out
from bayes_pe.decisions.prune import Candidate, Pruning, pose, solve
from bayes_pe.display.pruning import plot_frontier, pruning_page
from bayes_pe.notes import warn
from bayes_pe.policy.from_pilot import of_members
from bayes_pe.scoring import idata
from bayes_pe.votes.table import Votes

if TYPE_CHECKING:
    import xarray as xr

    from bayes_pe.api.vote_classifier import VoteClassifier

#: A size on the path, a named subset or a candidate; None is the recommended one.
Which = int | str | Candidate | None


class PruneResult(ResultWithDraws[Pruning]):
    """Subsets of an ensemble's members, and what each will score on new examples.

    `prune` makes one. Print it for the advice and its tables.

    The posterior of its `idata` is the urn's ``p`` and ``psi`` by candidate, corrected for
    selection, and ``constant_data`` holds the paper's Sneath–Sokal point.

    Examples
    --------
    >>> from bayes_pe import Votes
    >>> votes = Votes.from_correct([[1, 0, 0], [1, 1, 0], [1, 0, 1]] * 50, members=["a", "b", "c"])
    >>> result = prune(votes)
    >>> result.recommended.size, result.names(), result.members(1)
    (1, ['a'], [0])
    """

    caption = "The score of the members kept, against how many they are."
    _view = View(pruning_page, Pruning.to_dict, plot_frontier)
    _saved_as = "pruning"

    @property
    def recommended(self) -> Candidate:
        """The candidate to keep, with its ``size``, ``members``, ``names`` and ``cost``.

        It is the smallest (with costs, the cheapest) that is within the tolerance of the best
        candidate with probability `prob`, which may be the full ensemble. If none is that sure it
        is the likeliest, with a warning. With a budget it is the best that the budget buys.
        """
        return self._decision.recommended

    @property
    def baseline(self) -> float | None:
        """The best score of always predicting one class; None when the classes are unknown."""
        return self._decision.baseline

    def summary(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """The chosen subset of each size.

        Parameters
        ----------
        ci_prob : float
            The probability inside the equal-tailed interval.

        Returns
        -------
        DataFrame indexed by size
            ``mean``, ``lower`` and ``upper`` are its score on new examples, corrected for
            selection, and ``uncorrected`` its score on the examples that chose it. ``random`` is
            the mean score of a random subset of that size, and ``prob_beats_random`` the chance
            of doing better. ``prob_within`` is the chance of being within the tolerance of the
            full ensemble. ``cost`` is there when the members have costs.
        """
        return self._decision.summary(check_level(ci_prob))

    def candidates(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """Every candidate in one table, indexed by (candidate, size).

        It holds the method's path, the named subsets and the full ensemble (``"all"``). Without
        named subsets it also holds the paths of ``"best"`` and ``"pe"``, which are searched on
        first use.

        Returns
        -------
        DataFrame
            The columns of `summary`; whether these examples ``selected`` the members; their mean
            accuracy ``p`` and correlation ``rho`` as seen there; and ``prob_near_best``, which
            decides the recommendation. Then, corrected for selection: the mean and interval of
            ``p_`` and ``psi_``, and a strict majority's accuracy by the ``urn``'s posterior and by
            the paper's ``plug_in``.
        """
        return self._decision.table(check_level(ci_prob))

    def accuracy(self) -> "xr.DataArray":
        """Joint draws of each candidate's score on new examples, as (chain, draw, candidate).

        The candidates are in the order of `candidates`, with labels such as ``"smooth 11"``, a
        subset's name and ``"all"``.

        Examples
        --------
        >>> from bayes_pe import Votes
        >>> draws = prune(Votes.from_correct([[1, 0, 0], [1, 1, 0], [1, 0, 1]] * 50)).accuracy()
        >>> float((draws.sel(candidate="smooth 1") > draws.sel(candidate="all")).mean())
        1.0
        """
        candidates = self._decision.candidates
        draws = self._by_candidate([c.draws for c in candidates])
        return idata.as_accuracy(draws, self._decision.problem.metric, [c.size for c in candidates])

    @spelled_out
    def fit(
        self, size: Which = None, method: str | None = None, **options: Unpack[FitKeywords]
    ) -> Fit:
        """A candidate's own `Fit`, by the metric and rule that it was scored by.

        If these examples chose it, each example gets the votes of the members that were chosen
        without it, so selection does not flatter the fit.

        Parameters
        ----------
        size, method
            As in `members`.
        model, seed, ... : optional
            As in `bayes_pe.fit`.
        """
        problem = self._decision.problem
        chosen: Any = {"metric": problem.metric, "rule": problem.rule, "seed": problem.seed}
        chosen |= {name: value for name, value in options.items() if value is not None}
        return fit(self._decision.find(size, method).fair_votes(), **chosen)

    def members(self, size: Which = None, method: str | None = None) -> list[int]:
        """The column positions of a candidate's members, ascending.

        Parameters
        ----------
        size : int or str, optional
            One of the sizes searched, or a subset's name. By default, the recommended candidate.
        method : str, optional
            Another of the methods in `candidates`.
        """
        return list(self._decision.find(size, method).members)

    def names(self, size: Which = None, method: str | None = None) -> list[str]:
        """The names of `members`."""
        return self._decision.find(size, method).names

    @property
    def policy(self) -> Policy:
        """The recommended members' vote, as it is deployed."""
        return self.policy_for()

    def policy_for(self, size: Which = None, method: str | None = None) -> Policy:
        """The vote of any candidate; the arguments are as in `members`."""
        problem = self._decision.problem
        kept = np.bincount(self.members(size, method), minlength=problem.votes.n_members)
        return as_policy(
            of_members(problem.votes, problem.rule, kept, problem.prices, problem.seed)
        )

    def classifier(self, estimator: Any, size: Which = None) -> "VoteClassifier":
        """A fitted classifier that holds only a candidate's members and votes by the scored rule.

        Parameters
        ----------
        estimator
            The fitted ensemble that cast the votes, as given to `Votes.from_estimator`.
        size : int or str, optional
            As in `members`.
        """
        return self.policy_for(size).classifier(estimator)

    def _by_candidate(self, columns: list[Any]) -> "xr.DataArray":
        return idata.labelled(columns, "candidate", [c.label for c in self._decision.candidates])

    def _groups(self) -> dict[str, "xr.Dataset"]:
        urns = [candidate.urn for candidate in self._decision.candidates]
        p = self._by_candidate([urn.p for urn in urns])
        psi = self._by_candidate([urn.psi for urn in urns])
        points = {"size": ("candidate", [urn.size for urn in urns])}
        for name in ("p", "rho", "psi"):
            points[f"sneath_sokal_{name}"] = "candidate", [getattr(urn.point, name) for urn in urns]
        coords = {"candidate": p["candidate"]}
        return idata.groups({"p": p, "psi": psi}, self.accuracy(), constants=points, coords=coords)

    def _attributes(self) -> dict[str, Any]:
        return idata.attributes(self._saved_as, self._decision.problem.seed)


@spelled_out
def prune(
    votes: Votes,
    sizes: Any = None,
    *,
    method: str = "smooth",
    subsets: Mapping[str, Sequence[Any]] | None = None,
    metric: Any = "accuracy",
    costs: Any = None,
    budget: float | None = None,
    within: float = 0.01,
    prob: float = 0.9,
    seed: int | None = 0,
    progress: bool = False,
    **counting: Unpack[RuleKeywords],
) -> PruneResult:
    """Choose which members to keep, and forecast what they will score on new examples.

    Members are chosen on all the examples. Their score there is optimistic, so the forecast comes
    from repeating the whole search without each fold of the examples and scoring on that fold.

    Parameters
    ----------
    votes : Votes
        Named members' votes on examples that they were not trained on. Row weights and clusters
        are honoured; groups are pooled.
    sizes : int or sequence of int, optional
        How many members to keep. By default, odd sizes from 1 to 101, and the most that a budget
        buys.
    method : {"smooth", "greedy", "swap", "pe", "best"}
        Forward selection on a smoothed vote; on the vote's own score; the same followed by swaps;
        forward selection on the urn's accuracy at the subset's p and ρ; or the best members singly.
    subsets : mapping, optional
        Subsets of your own to score as well, each a list of names or column positions. They get no
        correction, so they must have been chosen without these examples.
    metric : str or mapping
        What to optimise and report; see `Metric.parse`.
    costs : number, mapping, or array of (member,) or (example, member), optional
        The cost of a vote, in place of ``votes.costs``.
    budget : float, optional
        The most that the kept members may cost together on one example.
    within, prob : float
        Recommend the smallest candidate that is no more than `within` worse than the best one
        (0.01 is one point of accuracy) with probability `prob`.
    seed : int
        Sets the folds. It moves the figures a little, and never the members of a given size.
    rule, ties, abstain, threshold, positive : optional
        A `Rule`, or its vote and other fields. ``rule="soft"`` averages the probabilities.
    progress : bool
        Show a progress bar on standard error.

    Returns
    -------
    PruneResult

    Examples
    --------
    The best 9 of 50 members that flip coins only seem better than a coin:

    >>> import numpy as np
    >>> flips = np.random.default_rng(0).integers(2, size=(100, 50))
    >>> row = prune(Votes.from_correct(flips), sizes=[9]).summary().loc[9]
    >>> bool(row["lower"] < 0.5 < row["upper"] < row["uncorrected"])
    True
    """
    problem = pose(
        votes,
        sizes,
        method=method,
        subsets=subsets,
        metric=metric,
        costs=costs,
        budget=budget,
        within=within,
        prob=prob,
        seed=seed,
        **counting,
    )
    if progress:
        from tqdm import tqdm

        with tqdm(total=len(problem.sizes), desc="Pruning", unit="size", leave=False) as bar:
            pruning = solve(problem, bar.update)
    else:
        pruning = solve(problem)
    # The votes raised their own notes when they were read.
    warn(note for note in pruning.notes if note not in votes.notes)
    return PruneResult(pruning)
