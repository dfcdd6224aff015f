"""What is printed does not puzzle or contradict."""

import numpy as np
import pandas as pd
import pytest

import bayes_pe as bpe
from bayes_pe.cli import main
from tests import made_up

pytestmark = pytest.mark.filterwarnings("ignore::bayes_pe.notes.DecisionWarning")


@pytest.fixture(scope="module", params=[False, True], ids=["named", "anonymous"])
def fit(request):
    chances = made_up.answer_chances(40, 5)
    return bpe.fit(made_up.plurality_votes(chances, 8, anonymous=request.param))


@pytest.mark.parametrize("asked", [{}, {"members": "these"}, {"members": "one"}, {"test_size": 30}])
def test_pass_at_1_is_the_accuracy_of_one_vote(fit, asked):
    table = fit.summary([1, 3], **asked)
    assert table.loc[1, "pass_at_n"] == pytest.approx(table.loc[1, "mean"], abs=1e-6)
    assert table.loc[3, "pass_at_n"] > table.loc[3, "mean"]


def test_a_crowds_title_gives_the_votes_on_an_example():
    answers, truth = made_up.panel([0.7] * 12, 60)
    voted = np.random.default_rng(0).random(answers.shape).argsort(axis=1) < 3
    rows, workers = np.nonzero(voted)
    long = {"item": rows, "worker": workers, "label": answers[voted], "truth": truth[rows]}
    fit = bpe.fit(bpe.read_votes(pd.DataFrame(long)), "pe")
    assert "60 examples × 3 votes, by 12 members" in str(fit)


def test_more_examples_are_asked_for_only_where_the_answer_is_in_doubt():
    votes = made_up.panel_votes([0.95, 0.55, 0.55], 500)
    poor = bpe.weigh(votes, [1, 3, 3])
    (said,) = (note.message for note in poor.notes if note.code == "no_better_than_best")
    assert "does not help" in said
    assert "would tell" not in said
    assert "would tell" in str(bpe.weigh(made_up.panel_votes([0.7] * 5, 60), [1] * 5))


def test_two_scores_of_one_vote_are_told_apart():
    votes = made_up.panel_votes([0.9, 0.7, 0.7, 0.6, 0.6], 200)
    for result in (bpe.weigh(votes), bpe.prune(votes)):
        assert "uncorrected is on these examples" in " ".join(
            result.page().text(details=False).split()
        )


def test_a_recommended_subset_prints_its_members_and_score():
    kept = bpe.prune(made_up.panel_votes([0.95, 0.6, 0.6], 300)).recommended
    expected = f"<Candidate: 1 of 3 members ('0'), expected to score {kept.estimate.mean:.3f}"
    assert str(kept).startswith(expected)


@pytest.mark.parametrize("rest", [[], ["--no-such\x1b[2J"]])
def test_an_error_shows_a_names_escape_codes_as_text(rest, tmp_path, capsys):
    path = tmp_path / "red\x1b[31m.csv"
    try:
        code = main(["forecast", str(path), *rest])
    except SystemExit as stopped:
        code = stopped.code
    said = capsys.readouterr().err
    assert code == 2
    assert "\x1b" not in said
    assert r"\x1b[" in said
