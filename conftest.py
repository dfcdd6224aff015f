"""Settings shared by the tests and the docstring examples."""

import gc
import os

import numpy as np
import pytest
from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")
# There is a worker on each core already.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
# The tests' graphs run for less time than optimising their code in full would take.
os.environ.setdefault("NUMBA_OPT", "1")
os.environ["PYTENSOR_FLAGS"] = ",".join(
    ["gcc__cxxflags=-O0", "traceback__limit=0", os.environ.get("PYTENSOR_FLAGS", "")]
)
# Imports and compilers make millions of objects that last, which each collection would visit.
gc.set_threshold(50_000, 20, 20)

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--reseed",
        type=int,
        default=0,
        metavar="N",
        help="mix N > 0 into each seed given to np.random.default_rng, to try tests on other draws",
    )


def pytest_configure(config):
    """Apply ``--reseed`` before collection, since some modules draw their data on import.

    Made-up votes and the library's own draws both change. An integer ``random_state`` for SciPy or
    scikit-learn does not, nor does a subprocess, so a test that compares with a subprocess, with
    stored draws or with printed figures may fail.
    """
    salt, default_rng = config.getoption("reseed"), np.random.default_rng
    if salt < 0:
        raise pytest.UsageError(f"--reseed must be 0 or more; got {salt}.")

    def reseeded(seed=None):
        if isinstance(seed, int | np.integer):
            seed = [seed]
        # The factor keeps clear of the small numbers that tell one seed's streams apart.
        return default_rng([*seed, 7919 * salt] if isinstance(seed, list | tuple) else seed)

    if salt:
        patch = pytest.MonkeyPatch()
        patch.setattr(np.random, "default_rng", reseeded)
        config.add_cleanup(patch.undo)


def compiles(item):
    return item.get_closest_marker("compiles") is not None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep each file on one worker, for its fixtures, and all that compiles on the same one.

    Those tests then reuse each other's code, and never wait for PyTensor's lock on its cache. The
    longest groups start first, so that the workers finish together.
    """
    items.sort(key=lambda item: (not compiles(item), item.path.name != "test_manual.py"))
    for item in items:
        item.add_marker(pytest.mark.xdist_group("compiles" if compiles(item) else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def _share_compiled_code(request):
    with pytest.MonkeyPatch.context() as patch:
        if any(map(compiles, request.session.items)):
            from tests import compiling

            patch.setattr(compiling.basic, "numba_funcify_ensure_cache", compiling.shared_function)
        yield
