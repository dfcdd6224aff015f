"""The user's priors on p and ψ, for any built-in model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayes_pe.errors import InputError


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
