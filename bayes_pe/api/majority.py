"""The urn's accuracy on arrays, xarray's labelled arrays and PyTensor's tensors."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from bayes_pe import urn
from bayes_pe.errors import InputError
from bayes_pe.urn.support import is_tensor


def majority_accuracy(n: Any, p: Any, psi: Any) -> Any:
    """The chance that a majority of `n` members is right; a tie counts half.

    Parameters
    ----------
    n : array_like, DataArray or tensor of int
        Ensemble size.
    p : array_like, DataArray or tensor
        Mean member accuracy.
    psi : array_like, DataArray or tensor
        How members err together: 0 for independent members, infinite for identical ones.

    Returns
    -------
    float, ndarray, DataArray or tensor
        The arguments broadcast, labelled arrays by the names of their dimensions. A tensor has
        gradients in `p` and `psi`. NaN where the arguments describe no distribution: a negative ψ
        that is valid at one size can be below `psi_lower_bound` at a larger one.

    Examples
    --------
    >>> majority_accuracy([1, 5, 101], 0.7, 0.25).round(3)
    array([0.7  , 0.765, 0.814])
    >>> import xarray as xr
    >>> p = xr.DataArray([0.6, 0.7], dims="draw")
    >>> majority_accuracy(xr.DataArray([1, 5, 101], dims="size"), p, 0.25).sel(size=5).dims
    ('draw',)
    """
    if any(map(is_tensor, (n, p, psi))):
        from bayes_pe.models.distribution import majority_tensor

        return majority_tensor(n, p, psi)
    if _is_labelled(n) and n.ndim == 1 and n.dims[0] not in n.coords:
        # Sizes that have a dimension to themselves are its coordinates.
        shared = any(_is_labelled(value) and n.dims[0] in value.dims for value in (p, psi))
        n = n if shared else n.assign_coords({n.dims[0]: n.to_numpy()})
    return _keeping_labels(urn.majority_accuracy, "accuracy", p=p, psi=psi, n=n)


def limit_accuracy(p: Any, psi: Any) -> Any:
    """What `majority_accuracy` tends to as n grows: P(Beta(p/ψ, (1 − p)/ψ) > ½).

    Parameters
    ----------
    p, psi : array_like, DataArray or tensor
        As in `majority_accuracy`. The lower bound on ψ rises to 0 as n grows, so a negative ψ has
        the limit of independent members: 0, ½ or 1.

    Returns
    -------
    float, ndarray, DataArray or tensor

    Examples
    --------
    >>> limit_accuracy(0.7, [0, 0.25, np.inf]).round(3)
    array([1.   , 0.818, 0.7  ])
    """
    if is_tensor(p) or is_tensor(psi):
        from bayes_pe.models.distribution import limit_tensor

        return limit_tensor(p, psi)
    return _keeping_labels(urn.limit_accuracy, "limit", p=p, psi=psi)


def _is_labelled(value: Any) -> bool:
    """Nobody can hold a DataArray before xarray is imported."""
    return "xarray" in sys.modules and isinstance(value, sys.modules["xarray"].DataArray)


def _keeping_labels(function: Callable[..., Any], name: str, **given: Any) -> Any:
    """Call a function of bare arrays. Its result is labelled if all of its axes have names."""
    labelled = [value for value in given.values() if _is_labelled(value)]
    if not labelled:
        return function(**given)
    import xarray as xr

    bare = {key: value for key, value in given.items() if not _is_labelled(value)}
    keys = [key for key in given if key not in bare]
    try:
        labelled = list(xr.align(*labelled, join="exact", copy=False))
        lengths = {dim: size for array in labelled for dim, size in array.sizes.items()}
        shape = tuple(lengths.values())
        whole = np.broadcast_shapes(shape, *map(np.shape, bare.values()))
    except ValueError as error:
        raise InputError(
            f"{', '.join(given)} do not line up ({error}). Give shared dimensions the same "
            "coordinates, and others a name, as in xr.DataArray(sizes, dims='size')."
        ) from None
    if whole != shape:
        return function(**given)

    def call(*values: Any) -> Any:
        return function(**bare, **dict(zip(keys, values, strict=True)))

    return xr.apply_ufunc(call, *labelled, dask="allowed").drop_attrs(deep=False).rename(name)
