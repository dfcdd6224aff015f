"""What the second release stored of examples with several right answers opens as they were."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest

import bayes_pe as bpe
from bayes_pe.votes.table import observed_score

SAVED = Path(__file__).parent / "saved"
#: The scores of 1, 3 and 5 votes, as that release gave them.
SCORES = [0.35666667, 0.36888889, 0.37833333]


@pytest.fixture(scope="module")
def pickled():
    return pickle.loads(gzip.decompress((SAVED / "v5-several-right.pkl.gz").read_bytes()))


def test_its_tally_scores_as_its_votes_do(pickled):
    tally, expected = pickled["tally"], pickled["votes"].tally()
    assert (tally.n_examples, tally.k @ tally.examples) == (60, expected.k @ expected.examples)
    assert tally.members.right.sum() == pytest.approx(expected.members.right.sum())
    np.testing.assert_allclose(observed_score(tally, [1, 3, 5]), SCORES)


def test_its_fits_forecast_the_election(pickled):
    for fit in (pickled["fit"], pickled["pe"], bpe.load(SAVED / "v5-several-right.nc")):
        assert fit.summary([1])["mean"][1] == pytest.approx(SCORES[0], abs=0.025)
        assert fit.idata.observed_data["k"].mean() == pytest.approx(5 * SCORES[0])
        assert "several_right" not in {note.code for note in fit.notes}
