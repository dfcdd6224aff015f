"""`load`."""

from typing import Any

from bayes_pe.api.fit_result import Fit
from bayes_pe.api.pruning import PruneResult
from bayes_pe.inference.models.contract import Model
from bayes_pe.inference.study import Study
from bayes_pe.storage import netcdf


def load(path: Any, model: Model | None = None) -> Any:
    """Open a saved `Fit` or `PruneResult`. Nothing is sampled or searched again.

    Parameters
    ----------
    path : str or path
    model : Model, optional
        A model of your own, whose code is not saved. An `UrnModel` forecasts without it.

    Examples
    --------
    >>> import tempfile
    >>> from bayes_pe import Votes, fit
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit(Votes.from_counts([5, 4, 4, 1], n=5), "pe").save(f"{folder}/fit.nc")
    ...     load(f"{folder}/fit.nc").engine
    'quadrature'
    """
    loaded = netcdf.load(path, model)
    return Fit(loaded) if isinstance(loaded, Study) else PruneResult(loaded)
