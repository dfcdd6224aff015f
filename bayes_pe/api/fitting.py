"""`fit`."""

from collections.abc import Mapping
from typing import Any, Unpack

from bayes_pe.api.fit_result import Fit
from bayes_pe.arguments import check_seed, spelled_out
from bayes_pe.forecast.recipe import Engine, Recipe
from bayes_pe.forecast.study import Study
from bayes_pe.forecast.target import Asked
from bayes_pe.models.choice import Grouping, ModelName
from bayes_pe.models.contract import Model
from bayes_pe.notes import warn
from bayes_pe.votes.table import Votes
from bayes_pe.votes.tally import Tally


class FitKeywords(Asked, total=False):
    """The keywords of `fit`, for a method that passes them on."""

    model: ModelName | Model
    seed: int
    by: Grouping
    engine: Engine
    priors: Mapping[str, Any]
    member_uncertainty: bool
    draws: int
    chains: int
    tune: int
    target_accept: float
    progress: bool


@spelled_out
def fit(
    votes: Votes | Tally,
    model: ModelName | Model = "auto",
    *,
    seed: int | None = 0,
    by: Grouping = "auto",
    engine: Engine = "auto",
    priors: Mapping[str, Any] | None = None,
    member_uncertainty: bool | None = None,
    draws: int = 500,
    chains: int = 4,
    tune: int = 1000,
    target_accept: float = 0.9,
    progress: bool = False,
    **asked: Unpack[Asked],
) -> Fit:
    """Fit a model of the votes, from which to forecast their accuracy at any size.

    Parameters
    ----------
    votes : Votes or Tally
    model : {"auto", "flexible", "plurality", "pe", "binomial"} or Model
        ``"auto"`` is the flexible model, or the plurality model when there are more than two
        answers or abstentions. ``"pe"`` is the paper's model, whose intervals are too narrow on
        real ensembles. ``rule="soft"`` has a model of its own.
    seed : int or None
        None draws one, and records it.
    by : {"auto", "none", "class", "group", "both"}
        Which examples get their own, partly pooled, distribution. ``"auto"`` uses the votes'
        groups, and the true class where that helps.
    engine : {"auto", "quadrature", "hmc", "nutpie", "pymc"}
        ``"auto"`` runs the model's fast engine (quadrature for the urn and the soft vote, otherwise
        HMC in NumPy), and nutpie if there is none or its diagnostics fail.
    priors : mapping, optional
        ``"p"`` and ``"psi"`` as distributions, such as ``pm.Beta.dist(8, 2)``, which are truncated
        to where the urn is valid; or as functions ``(name)`` and ``(name, p, n)`` that make the
        variable. The fit then runs NUTS, which must compile.
    member_uncertainty : bool, optional
        Add the uncertainty from the draw of members. That is the default for named members, except
        in ``"pe"`` and ``"binomial"``.
    draws, chains : int
    tune, target_accept
        For the NUTS engines.
    progress : bool
        Show a progress bar on standard error, if sampling takes more than a second.
    members, metric, test_size, rule, ties, abstain, threshold, positive : optional
        What to forecast unless a call says otherwise; see `Fit`.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> table = rng.random((1000, 15)) < rng.beta(4, 2, (1000, 1))
    >>> row = fit(Votes.from_correct(table)).summary([101]).loc[101]
    >>> bool(row["lower"] < 0.805 < row["upper"])
    True
    """
    recipe = Recipe(
        model=model,
        priors=priors,
        by=by,
        engine=engine,
        member_uncertainty=member_uncertainty,
        seed=check_seed(seed),
        chains=chains,
        draws=draws,
        tune=tune,
        target_accept=target_accept,
        progress=progress,
    )
    study = Study.run(votes, recipe, **asked)
    # The votes raised their own notes when they were read.
    warn(note for note in study.notes if note not in study.tally.notes)
    return Fit(study)
