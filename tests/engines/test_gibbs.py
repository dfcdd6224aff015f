import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bayes_pe.engines import gibbs


class Counting:
    """Two chains whose state is the number of their sweeps."""

    def __init__(self, rows, examples):
        self.rows, self.examples, self.sweeps = rows, examples, 0

    def sweep(self):
        self.sweeps += 1

    def draw(self):
        return np.full((2, self.examples), self.sweeps, np.int16)


@settings(max_examples=20)
@given(st.integers(20, 600), st.integers(1, 50_000), st.sampled_from([1, 3, 40_000]))
def test_the_states_are_evenly_spaced_in_order_and_past_the_warm_up(draws, rows, examples):
    chains = Counting(rows, examples)
    for _, states in gibbs.run_gibbs(chains, draws):
        kept = states[0, :, 0]
        assert 4 <= len(kept) <= draws + 1
        assert kept[0] > chains.sweeps / 4
        assert len(set(np.diff(kept))) == 1
        assert 0 <= chains.sweeps - kept[-1] < kept[1] - kept[0]


def test_large_tables_stop_sooner_and_more_draws_run_longer():
    def sweeps(rows, draws):
        chains = Counting(rows, 1)
        list(gibbs.run_gibbs(chains, draws))
        return chains.sweeps

    assert sweeps(40_000, 500) < sweeps(100, 500)
    assert sweeps(40_000, 2000) == 4 * sweeps(40_000, 500)
