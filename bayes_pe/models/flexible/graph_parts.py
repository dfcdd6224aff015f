"""The PyTensor pieces of the flexible model's graph that PyMC does not have."""

import warnings
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import _support_point
from pymc.logprob.abstract import _logprob
from pymc.logprob.transforms import Transform
from pytensor.graph import Apply, Op
from pytensor.tensor.random.op import RandomVariable

from bayes_pe.answers.keyed import distinct
from bayes_pe.models.flexible.graph_ops import MatchMoments, Take
from bayes_pe.models.flexible.likelihood import FLOOR
from bayes_pe.models.flexible.moment_matching import RIDGE
from bayes_pe.models.flexible.simple_cases import chosen, rank_between
from bayes_pe.models.flexible.support import FEW_GROUPS, Support

# Each makes whole arrays in a few NumPy calls, so object mode costs nothing.
warnings.filterwarnings("ignore", "Numba will use object mode to run (mixed_counts|_Chances)")


class Whitened(Transform):
    """Sample in coordinates where the Laplace approximation is standard normal.

    NUTS adapts only each variable's scale, and the counts tie these variables tightly together.
    """

    name = "whitened"
    ndim_supp = 0

    def __init__(self, mode: Any, root: Any, inverse: Any) -> None:
        self.mode, self.root, self.inverse = mode, root, inverse

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.dot(self.inverse, value - self.mode)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.mode + pt.dot(self.root, value)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        """It is constant, and left out."""
        return pt.zeros_like(value)


class ByEvidence(Transform):
    """Sample a component's rank where each has room in proportion to its posterior share.

    The Jacobian then cancels the evidence, so the density has no step between components.
    """

    name = "evidence"
    ndim_supp = 0

    def __init__(self, prior: Any, posterior: Any) -> None:
        self.prior, self.posterior = prior, posterior

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.special.logit(rank_between(value, self.prior, self.posterior))

    def backward(self, value: Any, *inputs: Any) -> Any:
        return rank_between(pt.sigmoid(value), self.posterior, self.prior)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        stretch = pt.sum(
            chosen(self.backward(value), self.prior) * pt.log(self.prior / self.posterior)
        )
        return stretch - pt.softplus(value) - pt.softplus(-value)


class MixedCounts(RandomVariable):
    """Right votes of n in a group, from the weights of (group × abstention × hit rate)."""

    name = "mixed_counts"
    signature = "(t),(),()->()"
    dtype = "int64"
    _print_name = ("MixedCounts", "\\operatorname{MixedCounts}")
    __props__ = (*RandomVariable.__props__, "support")

    def __init__(self, support: Support, **props: Any) -> None:
        super().__init__(**props)
        self.support = support

    def __str__(self) -> str:
        return "mixed_counts_rv"

    def dist(self, w: Any, group: Any, n: Any) -> Any:
        rng = pytensor.shared(np.random.default_rng(0))
        return self.make_node(rng, None, w, group, n).outputs[1]

    def rng_fn(self, rng: np.random.Generator, w: Any, group: Any, n: Any, size: Any) -> Any:
        w, counts = w.reshape(self.support.groups, -1), np.empty(len(n), np.int64)
        for code, weights in enumerate(w):
            own = np.flatnonzero(group == code)
            types = rng.choice(len(weights), len(own), p=weights / weights.sum())
            counts[own] = self.support.draw(rng, code, n[own], types)
        return counts


@_support_point.register(MixedCounts)
def _half(op: MixedCounts, rv: Any, rng: Any, size: Any, w: Any, group: Any, n: Any) -> Any:
    return n // 2


@_logprob.register(MixedCounts)
def _mixed_logp(
    op: MixedCounts, values: Any, rng: Any, size: Any, w: Any, group: Any, n: Any, **_: Any
) -> Any:
    """Each distinct count is worked out once. For observed counts the table is a constant."""
    table, of_group, place = _Chances(op.support)(group, n, values[0])
    w, groups = w[(0,) * (w.ndim - 1)], op.support.groups
    if groups <= FEW_GROUPS:
        return Take()(pt.log(pt.dot(table, w)), place)
    return pt.log(pt.sum(table * w.reshape((groups, -1))[of_group], axis=1))[place]


class _Chances(Op):
    """The distinct counts' chances by type, their groups, and each row's place among them.

    With few groups the types are those of every group, which one matrix product can then sum.
    """

    def __init__(self, support: Support) -> None:
        self.support = support

    def make_node(self, *columns: Any) -> Apply:
        return Apply(self, [*map(pt.as_tensor, columns)], [pt.dmatrix(), *pt.lvectors(2)])

    def perform(self, node: Apply, columns: Any, outputs: Any) -> None:
        group, n, k = np.broadcast_arrays(*columns)
        cells, place = distinct(np.column_stack([group, n, np.where(k < 0, n + 1, k)]).astype(int))
        table = np.zeros((len(cells), len(self.support.abstaining), len(self.support.grid.rates)))
        for code in np.unique(cells[:, 0]):
            own = (cells[:, 0] == code) & (cells[:, 2] <= cells[:, 1])
            table[own] = self.support.pmf(code, *cells[own, 1:].T[..., None, None]) + FLOOR
        if self.support.groups <= FEW_GROUPS:
            table = np.eye(self.support.groups)[cells[:, 0], :, None, None] * table[:, None]
        arrays = table.reshape(len(cells), -1), cells[:, 0].copy(), place.astype(np.int64)
        for output, value in zip(outputs, arrays, strict=True):
            output[0] = value


def with_moments(log_w: Any, t: Any, share: Any, target: Any) -> Any:
    """The weights with the mean of `t` moved to `target`; see `moment_matching`.

    One more Newton step from the solution changes nothing, and has the solution's gradient.
    """
    solved = MatchMoments()(log_w, t, share, target)

    def tilted(by: Any) -> Any:
        return log_w + by[0] * t[0] + by[1] * t[1]

    mean = pt.sum(share[:, None] * pt.special.softmax(tilted(solved[0]), axis=1) * t, axis=(1, 2))
    slope = check_parameters(mean - target, (target > 0).all(), msg="0 < p < 1") + RIDGE * solved[0]
    return pt.special.softmax(tilted(solved[0] - pt.sum(solved[1:] * slope, axis=1)), axis=1)
