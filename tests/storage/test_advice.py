"""What the releases pickled has nothing of the likely size, or of where its rows came from."""

import pickle

import pandas as pd
import pytest

import bayes_pe as bpe
from tests.storage.test_releases import RELEASES, stored


@pytest.mark.parametrize("release", [name for name in RELEASES if "size" in RELEASES[name]])
def test_a_releases_recommendation_gives_its_size_and_no_likely_one(release):
    advice = pickle.loads(stored(release)["size.pickle"])
    assert advice.likely is advice.to_dict()["likely"] is None
    assert f"{advice.size} member" in str(advice)
    assert "probably" not in str(advice)


@pytest.mark.parametrize("columns", [{}, {"examples": [30, 50, 20]}])
def test_a_releases_votes_are_known_for_a_histogram_by_their_source(columns):
    state = vars(bpe.read_votes(pd.DataFrame({"correct": [2, 3, 1], "n": 3, **columns}))).copy()
    del state["from_histogram"]
    votes = object.__new__(bpe.Votes)
    votes.__setstate__(state)
    assert votes.from_histogram == bool(columns)
