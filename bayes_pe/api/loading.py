"""`load`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bayes_pe.api.stopping import StoppingRule
from bayes_pe.errors import InputError
from bayes_pe.storage.rules import is_saved_rule

if TYPE_CHECKING:
    from bayes_pe.inference.models.contract import Model


def load(
    path: Any, model: "Model | None" = None, *, normalise: Callable[[str], Any] | None = None
) -> Any:
    """Open a saved fit, stopping rule or other result. Nothing is sampled or searched again.

    A stopping rule opens without importing pandas, SciPy or PyMC.

    Parameters
    ----------
    path : str or path
    model : Model, optional
        A model of your own, whose code is not saved. An `UrnModel` forecasts without it.
    normalise : callable, optional
        For a stopping rule, or weights, whose votes were read with a function of your own: that
        function.

    Examples
    --------
    >>> import tempfile
    >>> from bayes_pe import Votes, fit
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit(Votes.from_counts([5, 4, 4, 1], n=5), "pe").save(f"{folder}/fit.nc")
    ...     load(f"{folder}/fit.nc").engine
    'quadrature'
    """
    if is_saved_rule(path):
        if model is not None:
            raise InputError(f"{path} is a stopping rule, which needs no model. Leave it out.")
        return StoppingRule.load(path, normalise=normalise)

    from bayes_pe.api.fit_result import Fit
    from bayes_pe.api.mixing import MixResult
    from bayes_pe.api.pruning import PruneResult
    from bayes_pe.api.weighing import WeighResult
    from bayes_pe.decisions.mix.forecast import Mixing
    from bayes_pe.decisions.prune import Pruning
    from bayes_pe.decisions.weigh import Weighing
    from bayes_pe.inference.study import Study
    from bayes_pe.storage import netcdf, weighings

    loaded = netcdf.load(path, model)
    if normalise is not None:
        if not isinstance(loaded, Weighing):
            raise InputError(
                f"normalise is for a saved stopping rule or weights; {path} is neither."
            )
        loaded = weighings.with_normalise(loaded, normalise)
    results: dict[type, Any] = {
        Study: Fit,
        Pruning: PruneResult,
        Weighing: WeighResult,
        Mixing: MixResult,
    }
    return results[type(loaded)](loaded)
