"""What an earlier release stored keeps the positive class that it had.

Release b028937 made these from five members' votes with ``classes=["ham", "Spam"]``, for
``metric="recall"`` and ``threshold=0.3``. It sorted capitals first, so "ham" was positive.
"""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import recall_score

import bayes_pe as bpe
from tests.storage import kinds

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
STORED = pickle.loads(
    gzip.decompress((Path(__file__).parent / "saved/b028937-classes.pkl.gz").read_bytes())
)
SAID, TRUTH = np.array(STORED["said"]), np.array(STORED["truth"])
HAM = (SAID == "ham").mean(axis=1) > 0.3
RECALL = recall_score(TRUTH == "ham", HAM)


def opened(name, folder):
    """From its pickle and any file, and from today's pickle of each."""
    results = [pickle.loads(STORED["pickles"][name])]
    if name in STORED["files"]:
        (folder / name).write_bytes(STORED["files"][name])
        results.append(bpe.load(folder / name))
    return results + [pickle.loads(pickle.dumps(result)) for result in results]


def test_votes_and_a_fit_keep_it(tmp_path):
    asked = {"metric": "recall", "threshold": 0.3}
    today = bpe.Votes.from_predictions(SAID, TRUTH, classes=["ham", "Spam"])
    assert today.accuracy(**asked) < RECALL - 0.1
    for votes in opened("votes", tmp_path):
        assert votes.accuracy(**asked) == pytest.approx(RECALL)
    for fit in opened("fit", tmp_path):
        assert fit.to_dict()["observed"] == pytest.approx(RECALL)
        assert fit.summary([5])["mean"].iloc[0] == pytest.approx(RECALL, abs=0.03)


@pytest.mark.parametrize("name", ["pruning", "weighing", "rule"])
def test_a_decisions_policy_keeps_it(name, tmp_path):
    for result in opened(name, tmp_path):
        assert result.policy.rule.positive == "ham"


def test_a_rule_is_replayed_on_it(tmp_path):
    for rule in opened("rule", tmp_path):
        replay = rule.replay(bpe.Votes.from_predictions(SAID, TRUTH, anonymous=False))
        assert replay.summary().loc["score", "mean"] == pytest.approx(RECALL, abs=0.03)


def test_a_classifier_keeps_it(tmp_path):
    for classifier in opened("classifier", tmp_path):
        assert (classifier.predict(kinds.X[kinds.PILOT]) == "ham").tolist() == HAM.tolist()
