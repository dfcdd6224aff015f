"""Compile each step of a graph once for all the tests.

PyTensor gives Numba a new function for every node, even where it has just compiled the same one,
and wraps it in a second for its cache on disk. With an empty cache, that is much of a fit's time.
"""

from pytensor.link.numba.dispatch import basic
from pytensor.scalar import ScalarOp

_functions = {}


def shared_function(op, node=None, **options):
    """PyTensor's `numba_funcify_ensure_cache`, with a cache in memory under the same keys."""
    function, key = basic.numba_funcify_and_cache_key(op, node=node, **options)
    # Scalar steps that call SciPy have no key, since their addresses last only for one process.
    if node is not None and (key or isinstance(op, ScalarOp)):
        types = [variable.type for variable in (*node.inputs, *node.outputs)]
        function = _functions.setdefault((key or op, *types), function)
    return function, key
