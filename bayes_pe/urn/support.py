"""Which (n, p, ψ) describe a distribution."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

#: A number of balls is whole when it misses by no more than rounding error: this share of itself,
#: plus the absolute error of 1 − p measured in balls, which is capped.
RELATIVE_SLACK, ABSOLUTE_SLACK, MOST_SLACK = 1e-12, 1e-15, 1e-6


def psi_lower_bound(p: Any, n: Any) -> Any:
    """The least ψ of the continuous region, −min(p, 1 − p)/(n − 1).

    It is never below −1/n. Under it, only the lattice of `is_valid` describes a distribution.

    Parameters
    ----------
    p : array_like or tensor
        Mean member accuracy.
    n : array_like or tensor
        Ensemble size. ψ has no effect on one member, so n = 1 takes the bound of n = 2.

    Returns
    -------
    float, ndarray or tensor
        A tensor if either argument is one. NaN where `p` is outside [0, 1].

    Examples
    --------
    >>> psi_lower_bound(0.75, [2, 11, 101])
    array([-0.25  , -0.025 , -0.0025])
    """
    xp: Any = np
    if is_tensor(p) or is_tensor(n):
        import pytensor.tensor

        xp = pytensor.tensor
        p, n = xp.as_tensor(p).astype("float64"), xp.as_tensor(n).astype("float64")
    else:
        p, n = np.asarray(p, dtype=float), np.asarray(n, dtype=float)
    minority = xp.minimum(p, 1 - p)
    return -xp.where(minority >= 0, minority, np.nan) / xp.maximum(n - 1, 1)


def clip_psi(p: ArrayLike, psi: ArrayLike, n: ArrayLike) -> Any:
    """Raise ψ to `psi_lower_bound` where it is below it. The arguments broadcast.

    Examples
    --------
    >>> clip_psi(0.75, -0.01, [11, 101])
    array([-0.01  , -0.0025])
    """
    return np.maximum(psi, psi_lower_bound(p, n))


def is_valid(n: ArrayLike, p: ArrayLike, psi: ArrayLike) -> Any:
    """Whether the parameters describe a distribution. The arguments broadcast.

    A negative ψ is valid when 1 + (n − 1)ψ > 0 and each of p and 1 − p is either at least
    (n − 1)|ψ| (the continuous region) or a whole multiple of |ψ| (the lattice, which holds the
    hypergeometric).

    Examples
    --------
    >>> is_valid([3, 3, 10], 0.9, [-0.05, -0.2, -0.1])
    array([ True, False,  True])
    """
    n = np.asarray(n, dtype=float)
    return is_count(n) & (n <= largest_size(p, psi))


def urn_parameters(a: ArrayLike, b: ArrayLike, s: ArrayLike) -> tuple[Any, Any]:
    """Convert an urn's contents to (p, ψ).

    Parameters
    ----------
    a, b : array_like
        Right and wrong balls at the start.
    s : array_like
        Balls of the drawn colour added after each draw; −1 draws without replacement.

    Returns
    -------
    p, psi : float or ndarray
        a/(a + b) and s/(a + b). NaN for an empty urn or a negative number of balls.

    Examples
    --------
    >>> p, psi = urn_parameters(7, 3, 1)
    >>> print(p, psi)
    0.7 0.1
    """
    a, b, s = np.broadcast_arrays(*(np.asarray(value, dtype=float) for value in (a, b, s)))
    total = np.where((a >= 0) & (b >= 0) & (a + b > 0), a + b, np.nan)
    return a / total, s / total


def is_tensor(value: Any) -> bool:
    """Whether a value is PyTensor's, found without importing it."""
    return any(kind.__module__.startswith("pytensor.") for kind in type(value).__mro__)


def is_count(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether each value is a whole number from 0 up."""
    return (values >= 0) & (values < np.inf) & (values == np.floor(values))


def balls(share: Any, psi: Any) -> NDArray[np.float64]:
    """The draws that use up a share of the urn, share/|ψ|; infinite unless ψ is negative."""
    with np.errstate(all="ignore"):
        count = np.where(psi < 0, share / -psi, np.inf)
        whole = np.rint(count)
        slack = RELATIVE_SLACK * count + np.minimum(ABSOLUTE_SLACK / -psi, MOST_SLACK)
        return np.where((whole > 0) & (np.abs(count - whole) <= slack), whole, count)


def largest_size(p: ArrayLike, psi: ArrayLike) -> NDArray[np.float64]:
    """The largest n at which (p, ψ) is valid; NaN if there is none."""
    p, psi = np.asarray(p, dtype=float), np.asarray(psi, dtype=float)
    size: Any = np.inf
    if (psi < 0).any():
        size = np.ceil(balls(1.0, psi))
        for count in balls(p, psi), balls(1 - p, psi):
            size = np.where(count == np.floor(count), size, np.minimum(size, np.ceil(count)))
    return np.where((p >= 0) & (p <= 1) & (psi > -np.inf), size, np.nan)
