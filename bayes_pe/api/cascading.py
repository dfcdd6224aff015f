"""`cascade` and its result."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from bayes_pe.answers.rule import RuleKeywords
from bayes_pe.api.policy import Policy, as_policy
from bayes_pe.api.replay import Replay
from bayes_pe.api.result import ResultWithDraws, View, check_level
from bayes_pe.arguments import spelled_out
from bayes_pe.decisions.cascade import CascadeChoice, choose
from bayes_pe.display import cascading as display
from bayes_pe.display.policies import draws_table
from bayes_pe.notes import warn
from bayes_pe.scoring import CHAINS, idata
from bayes_pe.votes.table import Votes

if TYPE_CHECKING:
    import xarray as xr


class CascadeResult(ResultWithDraws[CascadeChoice]):
    """Whom to ask in what order, and what that costs and loses.

    `cascade` makes one. Print it for the advice.
    """

    caption = "The best cascade at each cost, and the one that is chosen."
    _view = View(display.cascade_page, display.cascade_record, display.plot_cascade)
    _saved_as = "cascade"

    @property
    def policy(self) -> Policy:
        """The cascade to deploy. If none keeps the promise for less, it is the reference."""
        return as_policy(self._decision.procedure)

    @property
    def probability(self) -> float:
        """Of keeping to the tolerance, the budget or the risk."""
        return self._decision.probability

    @property
    def worthwhile(self) -> bool:
        """Whether it saves a fifth on the reference, and on any one member or family as good."""
        return self._decision.worthwhile

    def summary(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """``mean``, ``lower`` and ``upper`` of each figure on new examples.

        They are the ``accuracy``, the ``loss`` against the reference, an example's ``cost``, and
        the reference's own. With no truth, ``agreement`` takes accuracy's place. With a risk they
        are the share ``answered``, its ``error``, and the ``cost`` of the votes.
        """
        return draws_table(display.figures(self._decision), check_level(ci_prob))

    def steps(self) -> pd.DataFrame:
        """By step: what it ``asks`` by then, its ``cut``, and the share that it ``answers``."""
        return display.step_table(self._decision)

    def replay(self, votes: Votes | Mapping[str, Votes]) -> Replay:
        """See `Policy.replay`."""
        return self.policy.replay(votes)  # type: ignore[arg-type]

    def accuracy(self) -> "xr.DataArray":
        """Joint draws for the ``"cascade"`` and the ``"reference"``, or just for its answers."""
        draws = self._decision.draws
        scores = {"cascade": draws["accuracy"] if "accuracy" in draws else 1 - draws["error"]}
        scores |= {"reference": draws["reference accuracy"]} if "accuracy" in draws else {}
        return idata.labelled(list(scores.values()), "vote", scores).rename("accuracy")

    def _groups(self) -> dict[str, "xr.Dataset"]:
        variables = {
            name.replace(" ", "_"): (("chain", "draw"), np.reshape(draws, (CHAINS, -1)))
            for name, draws in display.figures(self._decision).items()
        }
        return idata.groups(variables, self.accuracy())

    def _attributes(self) -> dict[str, Any]:
        return idata.attributes(self._saved_as, self._decision.seed)


@spelled_out
def cascade(
    votes: Votes | Mapping[str, Votes],
    costs: Any = None,
    *,
    reference: Any = None,
    within: float | None = None,
    budget: float | None = None,
    risk: float | None = None,
    review_cost: float | None = None,
    prices: Any = None,
    prob: float = 0.9,
    seed: int | None = 0,
    **counting: Unpack[RuleKeywords],
) -> CascadeResult:
    """Ask cheap members first, and dearer ones only where the answer is not yet sure.

    Parameters
    ----------
    votes : Votes, or mapping of name to Votes
        Named members' votes, or some samples from each family on the same examples. With no truth,
        the promise is agreement with the reference.
    costs : number, mapping or sequence, optional
        Of one vote, in place of the votes' own.
    reference : name, names, or mapping of family to its number of votes, optional
        The equal vote to match. By default it is the best: one member or family, or all of them
        weighted. With no truth, it is the dearest.
    within : float, optional
        The cheapest cascade that loses at most this much accuracy. The default goal is 0.01.
    budget : float, optional
        Or the best one whose mean cost on an example is at most this.
    risk : float, optional
        Or, with a person as the last step, the cheapest whose answers err at most this often.
    review_cost : float, optional
        What that person costs on an example; by default 10 times the reference.
    prices : number or mapping, optional
        Of a token, for families whose votes carry them.
    prob : float
        How sure to be of the goal.
    seed : int
    rule, ties, abstain, threshold, positive : optional
        A `Rule` for hard votes, or its vote and other fields.

    Returns
    -------
    CascadeResult

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> truth, easy = rng.integers(0, 4, 1000), rng.random(1000) < 0.7
    >>> small, tiny = np.where(easy, truth, rng.integers(0, 4, (2, 1000)))
    >>> votes = Votes.from_predictions({"tiny": tiny, "small": small, "large": truth}, truth)
    >>> result = cascade(votes, {"tiny": 1, "small": 2, "large": 50}, reference="large", within=0.1)
    >>> result.policy.run({"tiny": lambda: 3, "small": lambda: 3, "large": lambda: 0})
    Stopped(answer=3, answers=[3, 3])
    """
    choice = choose(
        votes,
        costs=costs,
        prices=prices,
        reference=reference,
        goals={"within": within, "budget": budget, "risk": risk},
        review=review_cost,
        prob=prob,
        seed=seed,
        **counting,
    )
    told = [
        n for own in (votes.values() if isinstance(votes, Mapping) else [votes]) for n in own.notes
    ]
    warn(note for note in choice.notes if note not in told)
    return CascadeResult(choice)
