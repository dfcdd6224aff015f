"""Steps of the flexible model's graph that are plain loops, compiled by Numba.

Written in tensors, each takes PyTensor longer to compile than the whole model takes to sample.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_undefined
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from bayes_pe.models.flexible.moment_matching import match_moments

compiled = numba.njit(error_model="numpy")
#: Sums may be taken in any order, which lets the processor add several terms at once.
_summing = numba.njit(error_model="numpy", fastmath={"reassoc", "contract"})


class Loop(Op):
    """A function of arrays. Given `slopes`, it has a gradient by its first input."""

    __props__ = ()
    function: ClassVar[Any]
    shape: ClassVar[tuple[int | None, ...]] = (None,)
    #: From the inputs, the output and the gradient by the output.
    slopes: ClassVar[Any]

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [*map(pt.as_tensor, inputs)], [pt.tensor(shape=self.shape)])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = type(self).function(*inputs)

    def pullback(self, inputs: Any, outputs: Any, slopes: Any) -> Any:
        fixed = [grad_undefined(self, at, inputs[at]) for at in range(1, len(inputs))]
        return [type(self).slopes(*inputs, outputs[0], slopes[0]), *fixed]

    L_op = pullback


numba_funcify.register(Loop)(lambda op, **_: type(op).function)


class _Vector(Loop):
    """The array in row `at` of a layout from `packed`, which is not copied."""

    view_map = {0: [0]}  # noqa: RUF012

    @staticmethod
    @compiled
    def function(numbers: Any, layout: Any, at: Any) -> Any:
        row = layout[at[0]]
        return numbers[row[0] : row[1]]


class _Matrix(_Vector):
    shape = (None, None)

    @staticmethod
    @compiled
    def function(numbers: Any, layout: Any, at: Any) -> Any:
        row = layout[at[0]]
        return numbers[row[0] : row[1]].reshape((row[2], row[3]))


class _Block(_Vector):
    shape = (None, None, None)

    @staticmethod
    @compiled
    def function(numbers: Any, layout: Any, at: Any) -> Any:
        row = layout[at[0]]
        return numbers[row[0] : row[1]].reshape((row[2], row[3], row[4]))


def unpacked(numbers: Any, layout: Any, like: Mapping[str, Any]) -> dict[str, Any]:
    """The tensors that were `packed`, with the names, axes and types of the arrays in `like`."""
    parts = _Vector(), _Matrix(), _Block()
    return {
        name: parts[array.ndim - 1](numbers, layout, np.array([at])).astype(array.dtype.name)
        for at, (name, array) in enumerate(like.items())
    }


class HitRateSlopes(Loop):
    @staticmethod
    @compiled
    def function(x: Any, terms: Any, log_widths: Any, floor: Any, w: Any, by_w: Any) -> Any:
        groups, nodes, width = terms.shape
        result = np.zeros(len(x))
        for g in range(groups):
            first, start, mean = g * width, g * nodes, 0.0
            for node in range(start, start + nodes):
                mean += w[node] * by_w[node]
            for node in range(nodes):
                surplus = w[start + node] * (by_w[start + node] - mean)
                for j in range(width):
                    result[first + j] += surplus * terms[g, node, j]
            p, excess = 1 / (1 + np.exp(-x[first])), np.exp(x[first + 1])
            psi, end = floor[g] + excess, start + nodes - 1
            by_log_a = result[first] * p / psi - w[start] * (by_w[start] - mean)
            by_log_b = result[first + 1] * (1 - p) / psi - w[end] * (by_w[end] - mean)
            result[first] = by_log_a - p * (by_log_a + by_log_b)
            result[first + 1] = -excess / psi * (by_log_a + by_log_b)
        return result


class HitRateWeights(Loop):
    """`TiltedBeta`'s weights by (group × node), from coordinates by (group × coordinate)."""

    slopes = HitRateSlopes()

    @staticmethod
    @compiled
    def function(x: Any, terms: Any, log_widths: Any, floor: Any) -> Any:
        groups, nodes, width = terms.shape
        w = np.zeros(groups * nodes)
        for g in range(groups):
            first, start, top, total = g * width, g * nodes, -np.inf, 0.0
            p, psi = 1 / (1 + np.exp(-x[first])), floor[g] + np.exp(x[first + 1])
            a, b = p / psi, (1 - p) / psi
            w[start], w[start + nodes - 1] = -np.log(a), -np.log(b)
            for node in range(nodes):
                w[start + node] += log_widths[node] + a * terms[g, node, 0] + b * terms[g, node, 1]
                for j in range(2, width):
                    w[start + node] += x[first + j] * terms[g, node, j]
                top = max(top, w[start + node])
            for node in range(start, start + nodes):
                w[node] = np.exp(max(w[node] - top, -100))
                total += w[node]
            for node in range(start, start + nodes):
                w[node] /= total
        return w


class _TraitSlopes(Loop):
    @staticmethod
    @_summing
    def function(x: Any, terms: Any, w: Any, by_w: Any) -> Any:
        (knots, levels, width), result = terms.shape, np.zeros(len(x))
        for g in range(len(w)):
            for knot in range(knots):
                mean = 0.0
                for level in range(levels):
                    mean += w[g, knot, level] * by_w[g, knot, level]
                for level in range(levels):
                    surplus = w[g, knot, level] * (by_w[g, knot, level] - mean)
                    for j in range(width):
                        result[g * width + j] += surplus * terms[knot, level, j]
        return result


class TraitWeights(Loop):
    """A trait's weights as (group, knot, level), from coordinates by (group × coordinate)."""

    shape = (None, None, None)
    slopes = _TraitSlopes()

    @staticmethod
    @_summing
    def function(x: Any, terms: Any) -> Any:
        knots, levels, width = terms.shape
        w = np.zeros((len(x) // width, knots, levels))
        for g in range(len(w)):
            for knot in range(knots):
                top, total = -np.inf, 0.0
                for level in range(levels):
                    log_w = 0.0
                    for j in range(width):
                        log_w += x[g * width + j] * terms[knot, level, j]
                    w[g, knot, level], top = log_w, max(top, log_w)
                for level in range(levels):
                    w[g, knot, level] = np.exp(max(w[g, knot, level] - top, -200))
                    total += w[g, knot, level]
                for level in range(levels):
                    w[g, knot, level] /= total
        return w


class _MeanSlopes(Loop):
    shape = (None, None, None)

    @staticmethod
    @_summing
    def function(w: Any, table: Any, means: Any, slopes: Any) -> Any:
        (groups, keys, levels), knots = table.shape, w.shape[1]
        result = np.zeros((groups, knots, levels))
        for g in range(groups):
            for key in range(keys):
                for knot in range(knots):
                    slope = slopes[g * keys + key, knot]
                    for level in range(levels):
                        result[g, knot, level] += slope * table[g, key, level]
        return result


class MeanByKnot(Loop):
    """Of a (group, key, level) table under (group, knot, level) weights: (group × key, knot)."""

    shape = (None, None)
    slopes = _MeanSlopes()

    @staticmethod
    @_summing
    def function(w: Any, table: Any) -> Any:
        (groups, keys, levels), knots = table.shape, w.shape[1]
        means = np.zeros((groups * keys, knots))
        for g in range(groups):
            for key in range(keys):
                for knot in range(knots):
                    total = 0.0
                    for level in range(levels):
                        total += w[g, knot, level] * table[g, key, level]
                    means[g * keys + key, knot] = total
        return means


class _AddUp(Loop):
    @staticmethod
    @compiled
    def function(place: Any, slopes: Any) -> Any:
        result = np.zeros(place.max() + 1)
        for row in range(len(place)):
            result[place[row]] += slopes[row]
        return result


class Take(Loop):
    """``values[place]``, where every value has a place. The gradient of its sum is a constant."""

    @staticmethod
    def slopes(values: Any, place: Any, taken: Any, slopes: Any) -> Any:
        return _AddUp()(place, slopes)

    @staticmethod
    @compiled
    def function(values: Any, place: Any) -> Any:
        result = np.zeros(len(place))
        for row in range(len(place)):
            result[row] = values[place[row]]
        return result

    def infer_shape(self, *arguments: Any) -> Any:
        return [arguments[-1][1]]


class MatchMoments(Loop):
    """`match_moments`, whose result counts as a constant in gradients."""

    shape = (3, 2)
    function = compiled(match_moments)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[False]] * len(node.inputs)
