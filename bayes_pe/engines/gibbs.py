"""Gibbs chains, run on for as long as their caller finds that they need to be."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

#: Sweeps for each draw that is asked for: what to try, in turn, until the diagnostics pass.
EFFORTS = (0.4, 0.8, 1.6, 3.2, 6.4)
#: The share of the sweeps that is warm-up, the fewest sweeps in all, and between states.
_WARM_UP, _LEAST_SWEEPS, _LEAST_STRIDE = 0.25, 48, 2
#: For each draw that is asked for: the rows to sweep, and the numbers to keep.
_MOST_ROWS, _MOST_NUMBERS = 12_000, 2**15
_LEAST_STATES = 8


class Sweeping(Protocol):
    """Independent chains that advance together. A sweep's time grows with `rows`."""

    @property
    def rows(self) -> int: ...

    def sweep(self) -> None: ...

    def draw(self) -> NDArray[Any]:
        """The present state, as (..., chain, example)."""


def run_gibbs(chains: Sweeping, draws: int) -> Iterator[tuple[float, NDArray[Any]]]:
    """Each effort that can be afforded, and the states so far, as (..., chain, state, example).

    The warm-up grows with the run, so a slow start is left behind.
    """
    kept: dict[int, NDArray[Any]] = {}
    most = np.clip(_MOST_NUMBERS * draws // chains.draw().size, _LEAST_STATES, draws)
    done, stride = 0, _LEAST_STRIDE
    for effort in EFFORTS:
        sweeps = max(round(effort * draws), _LEAST_SWEEPS)
        if kept and sweeps * chains.rows > _MOST_ROWS * draws:
            return
        while (1 - _WARM_UP) * sweeps > stride * most:
            stride *= 2
        wanted = {at for at in range(0, sweeps + 1, stride) if at > _WARM_UP * sweeps}
        kept = {at: state for at, state in kept.items() if at in wanted}
        for at in range(done + 1, sweeps + 1):
            chains.sweep()
            if at in wanted:
                kept[at] = chains.draw()
        done = sweeps
        yield effort, np.stack(list(kept.values()), axis=-2)
