"""How a PyMC graph observes a tally's counts."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray

from bayes_pe.errors import InputError
from bayes_pe.models.distribution import PolyaEggenberger
from bayes_pe.votes.tally import Tally


def observe_counts(
    tally: Tally, dist: Callable[..., Any] = PolyaEggenberger.dist, /, **parameters: Any
) -> None:
    """Add the likelihood of a tally to the current PyMC model, as the observed variable ``k``.

    In ``fit.model``, ``k`` runs over the examples as ``fit.idata`` lists them, so predictive
    sampling and LOO work on it. Past 10,000 examples it runs over the tally's cells. Where an
    entry stands for more or less than one example, a ``Potential`` makes up the difference.

    Parameters
    ----------
    tally : Tally
        As given to `Model.build`.
    dist : callable
        Makes the unnamed distribution of right votes from ``n=`` and the parameters. The default
        is the urn's, with ``p`` and ``psi``.
    **parameters
        Each is a scalar, or has the tally's groups on its first axis.

    Examples
    --------
    >>> import pymc as pm
    >>> from bayes_pe import Votes
    >>> with pm.Model() as model:
    ...     tally = Votes.from_counts([5, 4, 4, 1], n=5).tally()
    ...     observe_counts(tally, p=pm.Uniform("p"), psi=pm.HalfNormal("psi"))
    >>> model.observed_RVs
    [k]
    """
    if not isinstance(tally, Tally):
        raise InputError(f"tally must be the Tally that build() gets; got {type(tally).__name__}.")
    given = {name: pt.as_tensor(value) for name, value in parameters.items()}

    def counts(group: NDArray[Any], n: NDArray[Any]) -> Any:
        return dist(n=n, **{name: v[group] if v.ndim else v for name, v in given.items()})

    observe(tally, counts, tally.effective)


def observe(
    tally: Tally, counts: Callable[..., Any], effective: NDArray[Any], total: Any = None
) -> None:
    """`observe_counts` for ``counts(group, n)``, with each cell raised to the power `effective`.

    `total` is the whole log-likelihood, if that reads more than the counts.
    """
    graph, listed = pm.modelcontext(None), tally.listing
    times = np.bincount(listed, minlength=len(effective))
    if listed.size:
        dim = "example" if listed.size == tally.n_examples else "cell"
        graph.add_coord(dim, np.arange(listed.size))
        group, n, k = tally.cells[listed].T
        graph.register_rv(counts(group, n), "k", observed=k, dims=(dim,))
    if total is None and np.array_equal(effective, times):
        return
    rest, power = (0, effective - times) if total is None else (total, -times)
    if power.any():
        rest += pt.sum(power * pm.logp(counts(tally.group, tally.n), tally.k))
    pm.Potential("counts", rest)


def graph_data(values: Mapping[str, Any], reused: bool) -> dict[str, Any]:
    """A built-in graph's arrays as tensors.

    They are `pm.Data` where an engine's compiled code is `reused` for other votes. Otherwise they
    are constants: PyMC would draw afresh whatever depends on data that a trace does not hold.
    """
    if not reused:
        return {name: pt.as_tensor(value) for name, value in values.items()}
    return {name: pm.Data(name, value) for name, value in values.items()}
