"""Priors that the models share: on ψ, on the groups' shares, and the user's own."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.arguments import check_probability, check_sizes
from bayes_pe.errors import InputError
from bayes_pe.urn import psi_lower_bound
from bayes_pe.votes.tally import Tally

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


def check_priors(priors: Any, names: Sequence[str], model: str) -> None:
    if not isinstance(priors, Mapping) or not set(priors) <= set(names):
        raise InputError(
            f"priors for model {model!r} must be a dict with the key "
            f"{' or '.join(map(repr, names))}; got {priors!r}."
        )
    for name, prior in priors.items():
        if not callable(prior) and not hasattr(_op(prior), "dist_params"):
            raise InputError(
                f"priors[{name!r}] must be a distribution, such as pm.Beta.dist(8, 2), or a "
                f"function that takes the name and makes the variable; got {prior!r}."
            )


def describe_prior(prior: Any) -> str:
    """A prior in words, for the saved record. A loaded fit has only those."""
    if isinstance(prior, str):
        return prior
    if callable(prior):
        return f"function {getattr(prior, '__name__', type(prior).__name__)}"
    op = _op(prior)
    values = [getattr(value, "data", "…") for value in op.dist_params(prior.owner)]
    return f"{op.name}({', '.join(map(str, values))})"


def not_saved(model: str) -> InputError:
    return InputError(
        f"The code or priors of model {model!r} are not saved with a fit, and this needs them. "
        "Fit again, or pass a model of your own to load(path, model=...)."
    )


def add_prior(name: str, prior: Any, limits: tuple[Any, Any], dims: Any, *given: Any) -> Any:
    """Add the variable to the current model. A distribution is truncated to `limits`."""
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.distributions.transforms import _default_transform

    if callable(prior):
        return prior(name, *given, dims=dims) if dims else prior(name, *given)
    graph = pm.modelcontext(None)
    size = (len(graph.coords[dims]),) if dims else ()
    dist = pm.distributions.shape_utils.change_dist_size(prior, size)
    # A distribution's transform is where PyMC keeps its support.
    transform, (lower, upper) = _default_transform(_op(dist), dist), limits
    kind = getattr(transform, "name", None)
    if not (kind == "logodds" or (kind == "log" and upper is None)):
        low, high = (0, None) if kind == "log" else (None, None)
        if kind == "interval":
            low, high = transform.args_fn(*dist.owner.inputs)
        lower = lower if low is None else pt.maximum(lower, low)
        upper = upper if high is None else pt.minimum(np.inf if upper is None else upper, high)
        try:
            dist = pm.Truncated.dist(dist, lower, upper, size=size)
        except NotImplementedError:
            # With no CDF to normalise it by, it can still be kept inside the limits.
            inside = pm.distributions.transforms.Interval(bounds_fn=lambda *_: (lower, upper))
            return graph.register_rv(dist, name, dims=dims and (dims,), default_transform=inside)
    return graph.register_rv(dist, name, dims=dims and (dims,))


def _op(prior: Any) -> Any:
    return getattr(getattr(prior, "owner", None), "op", None)


def group_sizes(tally: Tally) -> NDArray[np.float64]:
    """The parameters of the Dirichlet posterior of the groups' shares of all examples."""
    return np.maximum(tally.by_group(tally.effective), 0.05)


def log_sizes(sizes: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Logistic distributions' centres and scales, for the logs of gammas of these shapes."""
    variance = np.log1p(1 / sizes)
    return np.log(sizes) - variance / 2, np.sqrt(3 * variance) / np.pi


def shares_at_rank(rank: Any, centre: Any, scale: Any) -> Any:
    """The groups' shares of all examples, with about a Dirichlet's moments; arrays or tensors.

    The Dirichlet itself would double the time to compile. It also stands for what the pilot shows,
    so power-scaling must not count it as prior, and a uniform rank gives that nothing to scale.
    """
    sizes = np.exp(centre + scale * np.log(rank / (1 - rank)))
    return sizes / sizes.sum(axis=-1, keepdims=True)
