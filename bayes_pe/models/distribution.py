"""The Pólya–Eggenberger distribution for PyMC, and its majority's accuracy as a tensor."""

import warnings
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import binomln, check_icdf_value, check_parameters
from pymc.distributions.distribution import Discrete
from pymc.distributions.shape_utils import change_dist_size, rv_size_is_none
from pymc.distributions.truncated import TruncatedRV, _truncated
from pytensor.gradient import disconnected_grad
from pytensor.tensor.random.op import RandomVariable

from bayes_pe.urn.sampling import draw_counts
from bayes_pe.urn.support import ABSOLUTE_SLACK, MOST_SLACK, RELATIVE_SLACK

#: Factors that span less than this share of their middle one are summed by a series.
_NARROW = 0.1
#: Stands in for an infinite ψ, from which it differs by less than rounding error.
_HUGE_PSI = 1e30
#: Stands in for log 0 in sums, where −∞ would put NaN into the gradient.
_LOG_ZERO = -1e30
#: A tail that misses a probability by this share of itself, or by its last digit, reaches it.
_TAIL_SLACK, _LAST_DIGIT = 1e-12, 2.0**-53
#: Below this ψ the limit is from a normal, as the incomplete beta's gradient stops converging.
_NORMAL_PSI = 1e-5
#: Above this ψ the limit is p, to rounding error.
_IDENTICAL_PSI = 1e12

# One vectorised NumPy call makes all the draws, so object mode costs nothing here.
warnings.filterwarnings("ignore", "Numba will use object mode to run polya_eggenberger_rv")


class PolyaEggenbergerRV(RandomVariable):
    name = "polya_eggenberger"
    signature = "(),(),()->()"
    dtype = "int64"
    _print_name = ("PolyaEggenberger", "\\operatorname{PolyaEggenberger}")

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, n: Any, p: Any, psi: Any, size: Any) -> Any:
        return draw_counts(rng, n, p, psi, size)


class PolyaEggenberger(Discrete):
    r"""How many of `n` members are right, when they err together.

    .. math::

        f(k \mid n, p, \psi) = \binom{n}{k}
            \frac{\prod_{i<k}(p + i\psi) \prod_{j<n-k}(1 - p + j\psi)}{\prod_{m<n}(1 + m\psi)}

    This is the beta-binomial for ψ > 0, the binomial for ψ = 0, and the hypergeometric when
    −1/ψ and −p/ψ are whole. Its gradient is smooth through ψ = 0.

    ========  ==========================================
    Support   :math:`k \in \{0, 1, \ldots, n\}`
    Mean      :math:`np`
    Variance  :math:`np(1 - p)(1 + n\psi)/(1 + \psi)`
    ========  ==========================================

    Parameters
    ----------
    n : tensor_like of int
        Votes on each example.
    p : tensor_like of float
        Mean member accuracy, from 0 to 1.
    psi : tensor_like of float
        How members err together; their correlation is ψ/(1 + ψ). It is at least
        ``psi_lower_bound(p, n)``, or on the lattice where the urn runs out of whole balls.
        `psi_prior` gives a prior that keeps to the bound.

    Warnings
    --------
    On real ensembles, the posterior of a model that is only this likelihood is confidently wrong,
    and more examples make it worse. It takes each example's hit rate to be beta-distributed, which
    real ones are not. It also takes examples to be independent, but they share their members, so a
    lucky draw of members shifts every count at once. To forecast accuracy, use `bayes_pe.fit`: its
    default model frees the shape, and it adds the members' uncertainty, to your own model too.

    Examples
    --------
    >>> import pymc as pm
    >>> from bayes_pe import psi_prior
    >>> with pm.Model() as model:
    ...     p = pm.Uniform("p")
    ...     psi = psi_prior("psi", p, 5)
    ...     k = PolyaEggenberger("k", n=5, p=p, psi=psi, observed=[5, 4, 1, 5, 3])
    >>> model.observed_RVs
    [k]
    """

    rv_op = PolyaEggenbergerRV()

    @classmethod
    def dist(cls, n: Any, p: Any, psi: Any, **kwargs: Any) -> Any:
        return super().dist([pt.as_tensor(n), _floats(p), _floats(psi)], **kwargs)

    def support_point(rv: Any, size: Any, n: Any, p: Any, psi: Any) -> Any:
        mean = pt.broadcast_arrays(pt.round(n * p), psi)[0]
        return mean if rv_size_is_none(size) else pt.full(size, mean)

    def logp(value: Any, n: Any, p: Any, psi: Any) -> Any:
        return _checked(_log_pmf(value, n, p, psi), n, p, psi)

    def logcdf(value: Any, n: Any, p: Any, psi: Any) -> Any:
        return _checked(_log_tail(value, n, p, psi, upper=False), n, p, psi)

    def logccdf(value: Any, n: Any, p: Any, psi: Any) -> Any:
        return _checked(_log_tail(value, n, p, psi, upper=True), n, p, psi)

    def icdf(value: Any, n: Any, p: Any, psi: Any) -> Any:
        k, log_mass = _table(n, p, psi)
        q, mass = _floats(value)[..., None], pt.exp(log_mass)
        mass /= mass.sum(axis=-1, keepdims=True)
        # Each half is summed from its own end, which keeps the digits of a far tail.
        below = pt.cumsum(mass, axis=-1)
        from_top = pt.cumsum(mass[..., ::-1], axis=-1)[..., ::-1]
        short = pt.sum(below < q * (1 - _TAIL_SLACK), axis=-1)
        beyond = pt.sum(from_top[..., 1:] > (1 - q) * (1 + _TAIL_SLACK) + _LAST_DIGIT, axis=-1)
        least = pt.min(pt.switch(log_mass > -np.inf, k, k[-1]), axis=-1)
        most = pt.max(pt.switch(log_mass > -np.inf, k, 0), axis=-1)
        result = pt.switch(
            value <= 0.5, pt.maximum(short, least), pt.switch(value < 1, beyond, most)
        )
        return _checked(check_icdf_value(result, value), n, p, psi, can_be_replaced_by_ninf=False)


@_truncated.register(PolyaEggenbergerRV)
def _truncate(op: Any, lower: Any, upper: Any, size: Any, *inputs: Any) -> Any:
    """`pm.Truncated`, drawn from the mass between the bounds.

    PyMC would invert the whole CDF, which rounds to 1 in a far tail: draws then ignore the bounds.
    """
    lower = pt.as_tensor(-np.inf if lower is None else lower)
    upper = pt.as_tensor(np.inf if upper is None else upper)
    whole = op.make_node(*inputs).default_output()
    size = None if size is None else pt.as_tensor(size, dtype="int64", ndim=1)
    if rv_size_is_none(size):
        size = pt.broadcast_shape(whole, lower, upper)
    rng, *given = change_dist_size(whole, size).owner.inputs
    given += [lower, upper]
    size, n, p, psi, lower, upper = placeholders = [value.type() for value in given]

    k, log_mass = _table(n, p, psi)
    log_mass = pt.switch((lower[..., None] <= k) & (k <= upper[..., None]), log_mass, -np.inf)
    below = pt.cumsum(pt.exp(log_mass - log_mass.max(axis=-1, keepdims=True)), axis=-1)
    next_rng, uniform = pt.random.uniform.make_node(rng, size, 0.0, 1.0).outputs
    count = pt.sum(below <= (uniform * below[..., -1])[..., None], axis=-1)
    count = check_parameters(
        count, below[..., -1] > 0, msg="some mass between the bounds", can_be_replaced_by_ninf=False
    )
    return TruncatedRV(
        base_rv_op=op,
        inputs=[rng, *placeholders],
        outputs=[_checked(count, n, p, psi, can_be_replaced_by_ninf=False), next_rng],
        ndim_supp=0,
        max_n_steps=0,
    )(rng, *given)


def majority_tensor(n: Any, p: Any, psi: Any) -> Any:
    """`bayes_pe.majority_accuracy` for tensors."""
    n, p, psi = _floats(n), _floats(p), _floats(psi)
    k, log_mass = _table(n, p, psi)
    credit = (1 + pt.sign(2 * k - n[..., None])) / 2
    accuracy = pt.minimum(pt.sum(credit * pt.exp(log_mass), axis=-1), 1)
    return pt.switch(disconnected_grad(_is_valid(n, p, psi)), accuracy, np.nan)


def limit_tensor(p: Any, psi: Any) -> Any:
    """`bayes_pe.limit_accuracy` for tensors. As in `_log_product`, no branch may give NaN."""
    p, psi = _floats(p), _floats(psi)
    fixed = (p <= 0) | (p >= 1) | (psi > _IDENTICAL_PSI)
    independent, narrow = psi <= 0, psi < _NORMAL_PSI
    mean = pt.switch(fixed, 0.5, p)
    spread = pt.switch(fixed | narrow, 1.0, psi)
    beta = pt.betainc((1 - mean) / spread, mean / spread, np.float64(0.5))
    variance = mean * (1 - mean) * pt.switch(narrow & ~independent, psi, 1.0)
    normal = pt.erfc((0.5 - mean) / pt.sqrt(2 * variance)) / 2
    limit = pt.switch(independent, (1 + pt.sign(p - 0.5)) / 2, pt.switch(narrow, normal, beta))
    return pt.switch((p >= 0) & (p <= 1) & (psi > -np.inf), pt.switch(fixed, p, limit), np.nan)


def _floats(value: Any) -> Any:
    """PyTensor stores a Python number in the narrowest type that holds it, and computes in that."""
    return pt.as_tensor(value).astype("float64")


def _is_valid(n: Any, p: Any, psi: Any) -> Any:
    valid = n - 1 < _balls(1.0, psi)
    for count in _balls(p, psi), _balls(1 - p, psi):
        valid &= (n - 1 <= count) | pt.eq(count, pt.floor(count))
    valid = (psi >= 0) | ((psi < 0) & valid)
    return valid & (n >= 0) & pt.eq(n, pt.floor(n)) & (p >= 0) & (p <= 1)


def _checked(result: Any, n: Any, p: Any, psi: Any, **options: Any) -> Any:
    message = "n >= 0 and whole, 0 <= p <= 1, psi >= -min(p, 1 - p)/(n - 1) or on the lattice"
    return check_parameters(result, _is_valid(n, p, psi), msg=message, **options)


def _table(n: Any, p: Any, psi: Any) -> tuple[Any, Any]:
    """Every count up to the largest n, and the log-pmf with those as its last axis."""
    k = pt.arange(pt.maximum(n.max(), 0).astype("int64") + 1)
    return k, _log_pmf(k, n[..., None], p[..., None], psi[..., None])


def _log_tail(value: Any, n: Any, p: Any, psi: Any, upper: bool) -> Any:
    """log P(S ≤ value), or log P(S > value) if `upper`."""
    k, log_mass = _table(n, p, psi)
    log_mass = pt.switch(log_mass > _LOG_ZERO, log_mass, _LOG_ZERO)

    def log_sum(counted: Any) -> Any:
        terms = pt.switch(counted, log_mass, _LOG_ZERO)
        top = disconnected_grad(terms.max(axis=-1))
        return top + pt.log(pt.exp(terms - top[..., None]).sum(axis=-1))

    # Dividing by the sum of both tails keeps the relative accuracy of a tail and of its rest.
    odds = log_sum(k > value[..., None]) - log_sum(k <= value[..., None])
    result = -pt.softplus(-odds if upper else odds)
    return pt.switch(result > _LOG_ZERO / 2, result, -np.inf)


def _log_pmf(k: Any, n: Any, p: Any, psi: Any) -> Any:
    k, n = k.astype("float64"), n.astype("float64")
    possible = (k >= 0) & (k <= n) & pt.eq(k, pt.floor(k))
    psi = pt.switch(psi > _HUGE_PSI, _HUGE_PSI, psi)
    for share, m in (p, k), (1 - p, n - k):
        possible &= pt.eq(m, 0) | ((share > 0) & (m - 1 < _balls(share, psi)))
    # Impossible counts are worked out as none of none, so that no NaN reaches the gradient.
    possible = disconnected_grad(possible)
    k, n = pt.switch(possible, k, 0), pt.switch(possible, n, 0)
    above = _log_product(p, psi, k) + _log_product(1 - p, psi, n - k)
    return pt.switch(possible, binomln(n, k) + above - _log_product(1.0, psi, n), -np.inf)


def _log_product(share: Any, psi: Any, m: Any) -> Any:
    """log ∏_{i<m}(share + iψ), at a cost that does not depend on m.

    Log-gammas lose all precision as ψ nears 0, so there the logs are expanded about the middle
    factor, where odd powers cancel. Each branch gets harmless inputs where it is not taken, because
    a NaN in either would reach the gradient.
    """
    share = pt.switch(m > 0, share, 1.0)
    psi = pt.switch(m > 1, psi, 0.0)
    middle = share + (m - 1) / 2 * psi
    narrow = disconnected_grad(pt.abs(psi) * (m - 1) <= _NARROW * middle)

    # The polynomials are Σ(i − (m − 1)/2)^r / r for r = 2, 4, 6, 8, each over the first.
    u, s = pt.sqr(pt.switch(narrow, psi, 0) / middle), m * m
    series = (((5 * s - 55) * s + 239) * s - 381) / 3840
    series = ((3 * s - 18) * s + 31) / 336 + u * series
    series = 1 + u * ((3 * s - 7) / 40 + u * series)
    near_zero = m * (pt.log(middle) - u * (s - 1) / 24 * series)

    step = pt.switch(narrow, 1.0, pt.abs(psi))
    least = pt.switch(narrow, 1.0, pt.switch(psi < 0, share + (m - 1) * psi, share) / step)
    elsewhere = m * pt.log(step) + pt.gammaln(least + m) - pt.gammaln(least)
    return pt.switch(narrow, near_zero, elsewhere)


def _balls(share: Any, psi: Any) -> Any:
    """`bayes_pe.urn.support.balls` for tensors."""
    count = share / -psi
    whole = pt.floor(count + 0.5)
    slack = RELATIVE_SLACK * count + pt.minimum(ABSOLUTE_SLACK / -psi, MOST_SLACK)
    count = pt.switch((whole > 0) & (pt.abs(count - whole) <= slack), whole, count)
    return pt.switch(psi < 0, count, np.inf)
