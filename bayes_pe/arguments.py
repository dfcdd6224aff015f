"""Checks of the arguments that many public functions share."""

import inspect
from collections.abc import Callable, Collection
from numbers import Real
from typing import Any, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_SIZE

Function = TypeVar("Function", bound=Callable[..., Any])


def spelled_out(function: Function) -> Function:
    """Show the keywords of ``**name: Unpack[Keywords]`` in `help`, as editors already do.

    Examples
    --------
    >>> from bayes_pe import Fit
    >>> inspect.signature(Fit.summary).parameters["test_size"]
    <Parameter "test_size: int | None = None">
    """
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    more = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind | None
        )
        for name, kind in get_args(rest.annotation)[0].__annotations__.items()
        if name not in signature.parameters
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *more])
    return function


def check_sizes(sizes: Any, name: str = "sizes") -> NDArray[np.int64]:
    """Return one size or many as a flat array of whole numbers, in the order given."""
    try:
        values = np.asarray(sizes if np.ndim(sizes) else [sizes], dtype=float)
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if (
        values.ndim != 1
        or not values.size
        or not np.all((values >= 1) & (values == values.round()))
    ):
        raise InputError.of(
            name, f"must be whole numbers from 1 up, such as [25, 101]; got {sizes!r}."
        )
    if values.max() > MAX_SIZE:
        raise InputError.of(name, f"can be at most {MAX_SIZE:,}; got {values.max():,.0f}.")
    return values.astype(np.int64)


def check_probability(value: Any, name: str) -> float:
    """Return a number strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError.of(name, f"must lie between 0 and 1, as in 0.9 for 90%; got {value!r}.")
    return float(value)


def check_amount(value: Any, name: str) -> float:
    """Return a finite number that is not negative."""
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise InputError.of(name, f"must be a number from 0 up; got {value!r}.")
    return float(value)


def check_whole(value: Any, name: str, least: int = 1, most: float = np.inf) -> int:
    """Return a whole number from `least` to `most`."""
    if not isinstance(value, Real) or not least <= value < np.inf or value % 1:  # type: ignore[operator]
        raise InputError.of(name, f"must be a whole number from {least} up; got {value!r}.")
    if value > most:  # type: ignore[operator]
        raise InputError.of(name, f"can be at most {most:,}; got {value!r}. Ask for less.")
    return int(value)  # type: ignore[call-overload]


def check_seed(seed: Any) -> int:
    """Return the seed as a whole number; None draws a new one, so that it can be recorded."""
    if seed is None:
        return int(np.random.default_rng().integers(2**31))
    return check_whole(seed, "seed", least=0)


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    """Return one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError.of(name, f"must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value
