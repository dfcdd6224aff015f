import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import bayes_pe as bpe
from bayes_pe.cli import main
from tests import made_up

P, TRUTH = made_up.soft_members(made_up.margins(60), 4)
P[0, 0], MEMBERS = 1e-7, ["svm", "knn", "gbm", "net"]
THREE = np.random.default_rng(0).dirichlet([1, 1, 1], (60, 4))
PETS = np.array(["cat", "dog", "hot dog"])
OF_THREE = PETS[np.arange(60) % 3]


def read(frame, **options):
    return bpe.read_votes(io.StringIO(frame.to_csv(index=False)), cells="probabilities", **options)


def test_a_column_for_each_member_wide_or_long():
    wide = pd.DataFrame(P, columns=MEMBERS).assign(id=range(100, 160), target=TRUTH)
    long = wide.melt(["id", "target"], var_name="model", value_name="prediction")
    european = io.StringIO(wide.to_csv(index=False, sep=";", decimal=","))
    for votes in (read(wide), read(long), bpe.read_votes(european, cells="probabilities")):
        assert votes.members == tuple(MEMBERS)
        np.testing.assert_allclose(votes.probabilities[..., 1], P)


@pytest.mark.parametrize("names", [PETS, ["0", "1", "2"]])
def test_a_column_for_each_class_is_matched_by_name_in_any_order(names):
    columns = {
        f"{m}_prob_{names[c]}": THREE[:, j, c] for c in (2, 0, 1) for j, m in enumerate(MEMBERS)
    }
    votes = read(pd.DataFrame(columns).assign(label=OF_THREE))
    assert votes.members == tuple(MEMBERS)
    np.testing.assert_allclose(votes.probabilities, THREE)


def test_columns_that_name_no_class_are_taken_in_order_with_a_warning():
    frame = pd.DataFrame({"svm_neg": 1 - P[:, 0], "svm_pos": P[:, 0], "y": TRUTH})
    assert "class_order" in made_up.codes(read(frame))
    frame = frame[["svm_pos", "svm_neg", "y"]]
    with pytest.raises(bpe.InputError, match=r"below chance.*--classes"):
        read(frame)
    np.testing.assert_allclose(read(frame, classes=[1, 0]).probabilities[:, 0, 0], P[:, 0])


def test_two_members_numbered_0_and_1_are_not_two_classes():
    votes = read(pd.DataFrame({"model_0": P[:, 0], "model_1": P[:, 1], "y": TRUTH}))
    np.testing.assert_allclose(votes.probabilities[..., 1], P[:, :2])


@pytest.mark.parametrize("ids", [{}, {"id": [f"row{i}" for i in range(60)]}])
def test_each_members_file_may_hold_its_predict_proba(ids, tmp_path):
    for j, member in enumerate(MEMBERS):
        frame = pd.DataFrame(THREE[:, j], columns=[f"p_{pet}" for pet in PETS])
        frame.assign(label=OF_THREE, **ids).to_csv(tmp_path / f"{member}.csv", index=False)
    votes = bpe.read_votes([tmp_path / f"{m}.csv" for m in MEMBERS], cells="probabilities")
    assert votes.members == tuple(MEMBERS)
    assert votes.accuracy(metric="log_loss") == pytest.approx(log_loss(OF_THREE, THREE.mean(1)))


def test_an_empty_cell_is_a_failed_vote_and_a_row_with_no_truth_is_left_out():
    frame = pd.DataFrame(P, columns=MEMBERS).assign(y=pd.array(TRUTH, "Int64"))
    frame.loc[0, "y"], frame.loc[1, "svm"] = pd.NA, np.nan
    votes = read(frame)
    assert votes.answers[0, 0] == bpe.ABSTAINED
    np.testing.assert_allclose(votes.probabilities[..., 1], frame[MEMBERS].fillna(0)[1:])


def test_cells_that_are_not_probabilities_are_refused():
    frame = pd.DataFrame(THREE[:, 0], columns=[f"svm_{pet}" for pet in PETS]).assign(y=OF_THREE)
    with pytest.raises(bpe.InputError, match="needs 3 columns"):
        read(frame.drop(columns="svm_cat"))
    with pytest.raises(bpe.InputError, match=r"first 3 columns.*--classes"):
        read(frame[frame["y"] != "dog"])
    with pytest.raises(bpe.InputError, match="'svm_dog' names a class"):
        read(frame.replace("cat", "kitten"))
    frame.loc[5, "svm_cat"] = 1.0
    with pytest.raises(bpe.InputError, match=r"row 7.*'svm' sum to"):
        read(frame)
    with pytest.raises(bpe.InputError, match=r"In row \d+.*logits"):
        read(pd.DataFrame(np.c_[P, P[:, 0] - 0.5]).add_prefix("m").assign(y=TRUTH))


def test_the_command_reads_probabilities_for_a_soft_vote_and_saves_the_fit(tmp_path, capsys):
    file, saved = str(tmp_path / "oof.csv"), str(tmp_path / "fit.nc")
    pd.DataFrame(P, columns=MEMBERS).assign(target=TRUTH).to_csv(file, index=False)
    asked = ["--metric", "log_loss", "--members", "one", "--sizes", "50", "--json"]
    assert main(["forecast", file, *asked, "--save", saved, "--check"]) == 0
    first = json.loads(capsys.readouterr().out)
    assert first["observed"] == pytest.approx(log_loss(TRUTH, P.mean(axis=1)))
    assert main(["forecast", saved, *asked, "--check"]) == 0
    assert json.loads(capsys.readouterr().out) == first
    assert main(["report", file, "--rule", "soft", "-o", str(tmp_path / "report.html")]) == 0
    assert "soft votes" in (tmp_path / "report.html").read_text()
