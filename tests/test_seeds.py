import numpy as np
import pytest

import bayes_pe as bpe
from tests import made_up


@pytest.mark.parametrize("model", ["auto", "pe"])
def test_unrelated_fits_have_independent_draws_under_one_seed(model):
    first, second, again = (
        bpe.fit(made_up.urn_votes(seed=seed), model).accuracy([1, 51]) for seed in (0, 1, 0)
    )
    np.testing.assert_array_equal(first, again)
    for size in (1, 51):
        pair = [own.sel(size=size).to_numpy().ravel() for own in (first, second)]
        assert abs(np.corrcoef(pair)[0, 1]) < 0.12
