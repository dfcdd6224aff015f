from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes_pe import Rule
from bayes_pe.votes.standings import STRAY, TRUTH, standings


@given(st.lists(st.integers(-1, 4), min_size=1, max_size=14))
def test_each_standing_is_that_of_counting_the_votes_so_far(codes):
    for asked, now in enumerate(standings(np.c_[codes], Rule()), 1):
        cast = [(c, at * (c == STRAY)) for at, c in enumerate(codes[:asked]) if c >= 0]
        counts = Counter(cast)
        first, second = [*sorted(counts.values(), reverse=True), 0, 0][:2]
        leaders = [code for (code, _), votes in counts.items() if votes == first]
        assert (now.first[0], now.second[0]) == (first, second)
        assert now.credit[0] == pytest.approx(1 / len(leaders) if TRUTH in leaders else 0)
