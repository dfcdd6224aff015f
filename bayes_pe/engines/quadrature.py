"""Independent draws from a density of one or two variables, on a grid that finds its mass."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_pe.engines.sample import Draws, Sample, by_chain

LogDensity = Callable[[NDArray[Any]], NDArray[Any]]

#: The variables are logits, and beyond the last of these a probability rounds to 1.
_FIRST_NODES = np.array([-36.0, -12, -4, -2, 0, 2, 4, 12, 36])
#: By dimension, the most of the density's cube root that may lie between two nodes of an axis.
_MOST_SHARE = {1: 1 / 100, 2: 1 / 20}
#: After this many halvings, a gap is at the limit of double precision.
_MOST_ROUNDS = 55


@dataclass(frozen=True, eq=False)
class GridDensity:
    """Independent densities of one or two logits, one for each group, for quadrature.

    Attributes
    ----------
    parts : sequence of callable
        Points as (point, dimension) -> their log-density, up to a constant. NaN counts as −∞.
    variables : callable
        Draws as (draw, group, dimension) -> the model's variables.
    """

    parts: Sequence[Callable[[NDArray[Any]], NDArray[Any]]]
    dimension: int
    variables: Callable[[NDArray[Any]], Draws]
    dims: Mapping[str, Sequence[str]]


def run_quadrature(
    density: GridDensity, chains: int, draws: int, rng: np.random.Generator
) -> Sample:
    found = [draw_from_grid(part, density.dimension, chains * draws, rng) for part in density.parts]
    points, heights, heaviest = zip(*found, strict=True)
    variables = by_chain(density.variables(np.stack(points, axis=1)), chains)
    report = {"ess": float(chains * draws), "heaviest_cell": max(heaviest)}
    # What HMC would record if it too drew independently: a normal momentum's energy, less lp.
    kinetic = rng.chisquare(density.dimension * len(found), chains * draws) / 2
    stats = by_chain({"energy": kinetic - np.sum(heights, axis=0)}, chains)
    return Sample("quadrature", variables, report, stats, density.dims)


def draw_from_grid(
    log_density: LogDensity, dimension: int, draws: int, rng: np.random.Generator
) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """Draws as (draw, dimension), their cells' log-density, and the mass of the heaviest cell."""
    nodes, heights = _refined_grid(log_density, dimension)
    edges = [_edges(axis) for axis in nodes]
    mass = np.exp(heights - heights.max()) * _volumes(edges)
    mass /= mass.sum()
    cells = np.unravel_index(rng.choice(mass.size, draws, p=mass.ravel()), mass.shape)
    drawn = [rng.uniform(edge[i], edge[i + 1]) for edge, i in zip(edges, cells, strict=True)]
    return np.column_stack(drawn), heights[cells], float(mass.max())


def _refined_grid(
    log_density: LogDensity, dimension: int
) -> tuple[list[NDArray[Any]], NDArray[Any]]:
    """Each axis's nodes, and the log-density where they cross.

    Nodes are only ever added, so no point is evaluated twice, and the search cannot go in circles
    on a narrow peak with a long tail, as the posterior of ψ has near its bound.
    """
    nodes = [_FIRST_NODES] * dimension
    heights = _evaluate(log_density, nodes)
    for _ in range(_MOST_ROUNDS):
        before = heights.size
        for axis in range(dimension):
            gaps = _coarse_gaps(nodes, heights, axis)
            if gaps.size:
                new = (nodes[axis][gaps] + nodes[axis][gaps + 1]) / 2
                added = _evaluate(log_density, [*nodes[:axis], new, *nodes[axis + 1 :]])
                heights = np.insert(heights, gaps + 1, added, axis=axis)
                nodes[axis] = np.insert(nodes[axis], gaps + 1, new)
        if heights.size == before:
            break
    return nodes, heights


def _coarse_gaps(nodes: Sequence[NDArray[Any]], heights: NDArray[Any], axis: int) -> NDArray[Any]:
    """The gaps along an axis that could hold too much, judged by their higher end."""
    heights = heights.swapaxes(0, axis)
    root = np.exp((np.maximum(heights[:-1], heights[1:]) - heights.max()) / 3)
    across = _volumes([_edges(other) for i, other in enumerate(nodes) if i != axis])
    # Spacing by the cube root of a density gives a histogram its least squared error. The density
    # itself finds the neck of a funnel, which is too thin to count in the root.
    held = np.diff(nodes[axis]) * np.dot([root, root * root * root], across)
    shares = held / held.sum(axis=1, keepdims=True)
    return np.flatnonzero(np.maximum(shares[0], shares[1] / 2) > _MOST_SHARE[len(nodes)])


def _evaluate(log_density: LogDensity, nodes: Sequence[NDArray[Any]]) -> NDArray[Any]:
    points = np.stack(np.meshgrid(*nodes, indexing="ij", copy=False), axis=-1)
    with np.errstate(all="ignore"):
        heights = log_density(points.reshape(-1, len(nodes)))
    return np.asarray(np.fmax(heights, -np.inf).reshape(points.shape[:-1]))


def _edges(nodes: NDArray[Any]) -> NDArray[Any]:
    """The bounds of the cell around each node."""
    return np.concatenate([nodes[:1], (nodes[:-1] + nodes[1:]) / 2, nodes[-1:]])


def _volumes(edges: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return reduce(np.multiply.outer, map(np.diff, edges), np.array(1.0))
