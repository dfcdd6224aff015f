import numpy as np
from scipy import stats

import bayes_pe as bpe
from tests import made_up


def test_doubt_from_members_that_err_on_whole_regions_is_not_put_down_to_the_examples():
    """The examples are of only 24 kinds, so 3,000 say no more of the members than 300 do."""
    right = np.tile(made_up.table(made_up.typical(stats.beta(4, 2), 24), 11), (125, 1))
    found = bpe.fit(bpe.Votes.from_correct(right)).uncertainty([11]).iloc[0]
    assert found["from_members"] > 0.8
    assert found["sd"] * found["from_examples"] ** 0.5 < 2 * 0.5 / np.sqrt(len(right))
