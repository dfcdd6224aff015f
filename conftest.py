"""Settings shared by the tests and the docstring examples."""

import os

from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")
# The tests' graphs run for less time than optimising their code in full would take.
os.environ.setdefault("NUMBA_OPT", "1")

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
