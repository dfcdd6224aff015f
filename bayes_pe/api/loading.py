"""`load`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bayes_pe.api.policy import as_policy
from bayes_pe.api.stopping import StoppingRule
from bayes_pe.errors import InputError
from bayes_pe.policy.record import from_record
from bayes_pe.storage import policies

if TYPE_CHECKING:
    from bayes_pe.models.contract import Model


def load(
    path: Any, model: "Model | None" = None, *, normalise: Callable[[str], Any] | None = None
) -> Any:
    """Open a saved fit, policy or other result. Nothing is sampled or searched again.

    A policy or a stopping rule opens without importing pandas, SciPy or PyMC.

    Parameters
    ----------
    path : str or path
    model : Model, optional
        A model of your own, whose code is not saved. An `UrnModel` forecasts without it. In a
        comparison, it is for the ensembles that were fitted with it.
    normalise : callable, optional
        The function of your own that the votes were read with, which a policy needs.

    Examples
    --------
    >>> import tempfile
    >>> from bayes_pe import Votes, fit
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit(Votes.from_counts([5, 4, 4, 1], n=5), "pe").save(f"{folder}/fit.nc")
    ...     load(f"{folder}/fit.nc").engine
    'quadrature'
    """
    if (form := policies.format_of(path)) is not None:
        if model is not None:
            raise InputError(
                f"{path} is a {form.partition(' ')[2]}, which needs no model. Leave it out."
            )
        if form == policies.STOPPING_RULE:
            return StoppingRule(policies.read(path, policies.unpack_rule, normalise))
        return as_policy(policies.read(path, from_record, normalise))

    from bayes_pe.api.cascading import CascadeResult
    from bayes_pe.api.comparison import Comparison
    from bayes_pe.api.escalation import EscalateResult
    from bayes_pe.api.fit_result import Fit
    from bayes_pe.api.mixing import MixResult
    from bayes_pe.api.pruning import PruneResult
    from bayes_pe.api.weighing import WeighResult
    from bayes_pe.storage import netcdf

    kinds = Comparison, PruneResult, WeighResult, MixResult, EscalateResult, CascadeResult
    results: dict[str, Any] = {result._saved_as: result for result in kinds}
    kind, decision = netcdf.load(path, model, normalise)
    return Fit(decision) if kind == "fit" else results[kind](decision)
