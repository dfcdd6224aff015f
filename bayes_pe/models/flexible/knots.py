"""Each draw's mean of a table over the types of example at one knot of the hit rate.

There a type's weight is w(hit rate) · u(abstention) · v(shape). With ū and v̄ the means over the
draws, u·v = ū·v + (u − ū)·v̄ + (u − ū)·(v − v̄). Only the last term needs every type in every draw.
It is the product of two small departures, so it is kept apart, for a caller that can do without it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Knot:
    """Tables are by (hit rate, abstention, shape), and the last two may have length 1.

    Parameters
    ----------
    hat : ndarray, (node,)
        The chance that each hit rate picks this knot.
    hit_rates, abstention, lead, packing : ndarray, (level, draw)
        Each trait's weights. A shape's is its lead's times its packing's.

    Attributes
    ----------
    voting : ndarray, (draw,)
        The share of examples that get any vote: at the last rate of abstention, none does.
    """

    def __init__(
        self,
        hat: NDArray[Any],
        hit_rates: NDArray[Any],
        abstention: NDArray[Any],
        lead: NDArray[Any],
        packing: NDArray[Any],
    ) -> None:
        first, last = np.flatnonzero(hat)[[0, -1]]
        self._nodes = slice(first, last + 1)
        self._hit_rates = hit_rates[self._nodes] * hat[self._nodes, None]
        self.voting = 1 - abstention[-1] * (len(abstention) > 1)
        self._usual_rates = abstention.mean(axis=1)
        self._rates = abstention - self._usual_rates[:, None]
        self._usual_shapes = (lead @ packing.T).ravel() / lead.shape[1]
        self._lead, self._packing = _single(lead), _single(packing)

    def mean(self, table: NDArray[Any]) -> NDArray[np.float64]:
        """All but the `interplay`."""
        part = table[self._nodes]
        by_shape = self._usual_rates @ part if part.shape[1] > 1 else part[:, 0]
        total = by_shape[:, 0] @ self._hit_rates
        # The shapes' weights sum to 1, so only their differences count. Often there are none.
        differences = by_shape - by_shape[:, :1]
        if np.abs(differences).max() > 1e-9:
            by_lead = _single(differences).reshape(len(part), len(self._lead), -1).swapaxes(1, 2)
            flat = by_lead.reshape(-1, len(self._lead)) @ self._lead
            by_node = np.einsum("npd,pd->nd", flat.reshape(*by_lead.shape[:2], -1), self._packing)
            total += np.einsum("nd,nd->d", self._hit_rates, by_node.astype(float))
        if part.shape[1] > 1:
            by_rate = part @ self._usual_shapes if part.shape[2] > 1 else part[..., 0]
            total += np.einsum("nd,nd->d", self._hit_rates, by_rate @ self._rates)
        return np.asarray(total)

    def interplay(self, table: NDArray[Any], draws: slice) -> NDArray[np.float64]:
        """What the departures of the abstentions and of the shapes add together, in some draws."""
        part = table[self._nodes].astype(np.float32)
        shapes = (self._lead[:, None, draws] * self._packing[:, draws]).reshape(part.shape[2], -1)
        shapes -= _single(self._usual_shapes)[:, None]
        by_type = (part.reshape(-1, len(shapes)) @ shapes).reshape(*part.shape[:2], -1)
        by_node = np.einsum("nad,ad->nd", by_type, _single(self._rates[:, draws]))
        return np.asarray(np.einsum("nd,nd->d", self._hit_rates[:, draws], by_node))


def _single(values: NDArray[Any]) -> NDArray[np.float32]:
    """Rounded, so that no product of a few is subnormal, which can be a hundred times slower."""
    return np.asarray(values.round(11), np.float32)
