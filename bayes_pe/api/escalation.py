"""`escalate` and its result."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
import pandas as pd

from bayes_pe.answers.rule import RuleKeywords
from bayes_pe.api.policy import Policy, as_policy
from bayes_pe.api.replay import Replay
from bayes_pe.api.result import ResultWithDraws, View, check_level
from bayes_pe.arguments import check_sizes, spelled_out
from bayes_pe.decisions.escalate import EscalationChoice, choose, fresh
from bayes_pe.display import escalation as display
from bayes_pe.display.policies import draws_table
from bayes_pe.errors import InputError
from bayes_pe.forecast.study import Study
from bayes_pe.notes import warn
from bayes_pe.policy.boundary import MAX_STOP_SIZE
from bayes_pe.scoring import CHAINS, idata
from bayes_pe.scoring.chance import classes_with_terms
from bayes_pe.votes.table import Votes

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr


class EscalateResult(ResultWithDraws[EscalationChoice]):
    """Which answers are sure enough, and what share of the examples those are.

    `escalate` makes one. Print it for the advice.
    """

    caption = "The error among the answers, against the share of the examples that is answered."
    _view = View(display.escalation_page, display.escalation_record, display.plot_escalation)
    _saved_as = "escalation"

    @property
    def policy(self) -> Policy:
        """The vote to deploy, which says of each answer whether it is ``escalated``."""
        return as_policy(self._decision.procedure)

    @property
    def cut(self) -> float:
        """The least chance at which an answer stands; 1 if none does."""
        return self._decision.procedure.steps[0].cut

    @property
    def probability(self) -> float:
        """Of keeping to the risk or the budget."""
        return self._decision.probability

    @property
    def labels_needed(self) -> int | None:
        """If nothing can be promised, about how many labels in all could change that."""
        return self._decision.labels_needed

    def summary(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """``mean``, ``lower`` and ``upper`` of the share ``answered``, and of its ``error``."""
        return draws_table(self._decision.draws, check_level(ci_prob))

    def by_group(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """`summary` for each group, from its own examples. Only the whole is promised."""
        if not self._decision.groups:
            raise InputError("These votes have no groups. Give them with groups= (--group).")
        return display.group_table(self._decision, check_level(ci_prob))

    def by_cut(self, ci_prob: float = 0.9) -> pd.DataFrame:
        """`summary` at other cuts, as `plot` shows it."""
        return display.cut_table(self._decision, check_level(ci_prob))

    def by_size(self, sizes: Any, ci_prob: float = 0.9) -> pd.DataFrame:
        """`summary` for an equal vote of so many fresh members. It fits the votes on first use.

        The cut is taken to be just at the goal, where endless labels would put it, and to go by the
        margin alone and with two classes by the class. So compare it with the pilot's own size.
        """
        sizes, level = check_sizes(sizes).tolist(), check_level(ci_prob)
        if max(sizes) > MAX_STOP_SIZE:
            raise InputError.of("sizes", f"can be at most {MAX_STOP_SIZE:,}. Ask for fewer.")
        draws = (fresh.at_size(self._decision, self._study, size) for size in sizes)
        tables = [draws_table({"answered": share, "error": error}, level) for share, error in draws]
        return pd.concat(tables, keys=sizes, names=["size"])

    def replay(self, votes: Votes) -> Replay:
        """See `Policy.replay`."""
        return self.policy.replay(votes)

    def accuracy(self) -> "xr.DataArray":
        """Joint draws of the accuracy on the ``"answered"`` and on ``"all"`` the examples."""
        errors = self._decision.draws["error"], self._decision.overall_error
        draws = idata.labelled([1 - own for own in errors], "examples", ["answered", "all"])
        return draws.rename("accuracy")

    @cached_property
    def model(self) -> "pm.Model":
        """The PyMC graph of an answer's chance."""
        return self._decision.model.build(classes_with_terms(self._decision.procedure))

    @cached_property
    def _study(self) -> Study:
        study = fresh.study_of(self._decision)
        warn(note for note in study.notes if note not in study.tally.notes)
        return study

    def _groups(self) -> dict[str, "xr.Dataset"]:
        choice = self._decision
        variables = {
            "coefficient": (("chain", "draw", "term"), choice.sample.variables["coefficient"])
        }
        for name, draws in choice.draws.items():
            if choice.chosen is not None:
                variables[name] = ("chain", "draw"), np.reshape(draws, (CHAINS, -1))  # type: ignore[assignment]
        terms = choice.model.names(classes_with_terms(choice.procedure))
        return idata.groups(
            variables,
            self.accuracy(),
            stats=choice.sample.stats,
            constants={"deployed": ("term", choice.model.mode)},
            coords={"term": idata.coordinate(terms)},
        )

    def _attributes(self) -> dict[str, Any]:
        return idata.attributes(self._saved_as, self._decision.seed)


@spelled_out
def escalate(
    votes: Votes,
    risk: float | None = None,
    *,
    budget: float | None = None,
    prob: float = 0.9,
    weights: Any = None,
    seed: int | None = 0,
    engine: Literal["hmc", "nutpie", "pymc"] = "hmc",
    **counting: Unpack[RuleKeywords],
) -> EscalateResult:
    """Answer as many examples as a promise on their error allows, and hand over the rest.

    Each answer gets a chance of being right, from its margin, its class and any scores. Those whose
    chance reaches a cut are answered.

    Parameters
    ----------
    votes : Votes
        Answers, with some labels. Unlabelled examples sharpen the share that is answered.
    risk : float, optional
        The most error to allow among the answers, as in 0.05.
    budget : float, optional
        Or what people can review: a share of the examples, or a number of these ones.
    prob : float
        How sure to be of either.
    weights : "equal", mapping or sequence, optional
        The members' weights. By default they are learned, and used if they help.
    seed : int
    engine : {"hmc", "nutpie", "pymc"}
        The first runs in NumPy, and the others compile the graph.
    rule, ties, abstain, threshold, positive : optional
        A `Rule`, or its vote and other fields.

    Returns
    -------
    EscalateResult

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.integers(0, 2, 2000)
    >>> right = rng.random((2000, 9)) < rng.beta(3, 1, (2000, 1))
    >>> votes = Votes.from_predictions(np.where(right.T, truth, 1 - truth).T, truth)
    >>> escalate(votes, risk=0.05).policy.apply([[1] * 9, [1] * 5 + [0] * 4])["escalated"].tolist()
    [False, True]
    """
    choice = choose(votes, risk, budget, prob, weights, engine, seed, **counting)
    warn(note for note in choice.notes if note not in votes.notes)
    return EscalateResult(choice)
