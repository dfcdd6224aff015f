"""A prior on ψ that respects its lower bound."""

from typing import Any

import numpy as np

from bayes_pe.arguments import check_probability, check_sizes
from bayes_pe.errors import InputError
from bayes_pe.urn import psi_lower_bound

#: The default prior probability that ψ < 0 when p = ½.
NEGATIVE_MASS = 0.2


def psi_prior(
    name: str, p: Any, n: Any, *, negative: float = NEGATIVE_MASS, dims: Any = None
) -> Any:
    """Add a prior on ψ, from `psi_lower_bound` to infinity, to the current PyMC model.

    The bound depends on p, so a prior on ψ itself would have a moving wall for the sampler to hit.
    Here the free variable is ψ's rank in its prior, ``{name}_rank``, which is uniform whatever p.

    Parameters
    ----------
    name : str
        The name of ψ in the model.
    p : tensor or array_like
        Mean member accuracy. There is one ψ for each p, unless `dims` gives more.
    n : int, array_like or tensor
        The most votes on one example, for all ψ or for each. With one ψ, the largest is used.
    negative : float
        The prior probability that ψ < 0 when p = ½. It shrinks with the bound as p nears 0 or 1.
    dims : str or tuple of str, optional
        The model's dimensions for ψ.

    Returns
    -------
    tensor
        ψ, as a ``pm.Deterministic``.

    Notes
    -----
    The correlation ρ = ψ/(1 + ψ) lies a share v of the way from its lower bound to 1, with
    v ~ Beta(a, 1). At p = ½, ρ is 0 at v₀ = 1/(2·max(n, 2) − 2), so a = log(negative)/log(v₀).

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     psi = psi_prior("psi", pm.Uniform("p"), 25)
    >>> [variable.name for variable in model.free_RVs]
    ['p', 'psi_rank']
    """
    import pymc as pm
    import pytensor.tensor as pt

    negative = check_probability(negative, "negative")
    if not isinstance(n, pt.Variable):
        check_sizes(np.ravel(n).tolist(), "n")
    if not isinstance(p, pt.Variable) and (
        np.asarray(p).dtype.kind not in "fiu" or np.isnan(psi_lower_bound(p, 2)).any()
    ):
        raise InputError(f"p must be a tensor, or numbers from 0 to 1; got {p!r}.")
    p, n = pt.as_tensor(p), pt.as_tensor(n).astype("float64")

    shape = tuple(p.shape) if dims is None and p.ndim else None
    rank = pm.Uniform(f"{name}_rank", 0, 1, shape=shape, dims=dims)
    most = pt.maximum(n if rank.ndim else n.max(), 2)
    return pm.Deterministic(name, psi_at_rank(rank, p, most, negative), dims=dims)


def psi_at_rank(rank: Any, p: Any, n: Any, negative: float = NEGATIVE_MASS) -> Any:
    """The quantile function of `psi_prior`, for arrays or tensors and an n from 2 up."""
    share = rank ** (np.log(2 * n - 2) / -np.log(negative))
    # This is ρ/(1 − ρ), without its cancellation near the bound.
    return (psi_lower_bound(p, n) + share) / (1 - share)
