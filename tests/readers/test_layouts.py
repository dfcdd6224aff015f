import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayes_pe import ABSENT, InputError, read_votes

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(0, 2, 200)
RIGHT = RNG.random((200, 5)) < RNG.beta(2, 0.5, (200, 1))
ANSWERS = np.where(RIGHT, TRUTH[:, None], 1 - TRUTH[:, None])
COIN = RNG.integers(0, 2, 200)
NUMBERED = [f"tree_{at}" for at in range(5)]
NAMED = ["svm", "knn", "forest", "lda", "mlp"]
WORDS = np.array(["cat", "dog"])


def wide(cells=ANSWERS, names=NUMBERED, **more):
    return pd.DataFrame(cells, columns=names).assign(**more)


def note(votes, code):
    return next(note.message for note in votes.notes if note.code == code)


def lines(*records):
    return "\n".join(map(json.dumps, records))


def test_the_source_line_says_what_was_read(save):
    path = save("id,text,gold,a1,a2\n1,hello,x,x,ERR\n2,goodbye,y,y,x\n")
    assert read_votes(path).source == (
        f"{path}: wide table; 2 examples × 2 members ('a1', 'a2'); 2 classes; truth from column "
        "'gold'; 1 abstention; ignored 'text'"
    )


@pytest.mark.parametrize("names", [NUMBERED, NAMED])
def test_metadata_is_not_taken_for_members(names):
    more = {"row": range(200), "fold": COIN, "is_hard": COIN, "x1": RNG.random(200), "city": "Oslo"}
    votes = read_votes(wide(names=names, truth=TRUTH, **more))
    assert list(votes.members) == names
    assert np.array_equal(votes.right(), RIGHT)
    assert not votes.notes


def test_a_column_that_could_be_either_is_never_settled_silently():
    for frame in (wide(truth=TRUTH), wide(names=NAMED, truth=TRUTH), wide(RIGHT, NAMED)):
        with pytest.raises(InputError, match="'smoker' may be"):
            read_votes(frame.assign(smoker=COIN))


def test_a_column_that_is_named_as_the_members_vote_is_left_out():
    votes = read_votes(wide(truth=TRUTH, majority=ANSWERS.sum(axis=1) > 2))
    assert (votes.n_members, votes.source.endswith("ignored 'majority'")) == (5, True)


def test_a_member_may_be_named_like_a_role():
    votes = read_votes(wide(names=["tree", "llm", "judge", "model", "prediction"], truth=TRUTH))
    assert np.array_equal(votes.right(), RIGHT)


def test_small_numbers_are_not_votes_among_many_classes():
    truth = RNG.integers(0, 100, 200)
    cells = np.where(RIGHT, truth[:, None], RNG.integers(0, 100, RIGHT.shape))
    assert read_votes(wide(cells, NAMED, truth=truth, width=truth[::-1])).n_members == 5


def test_a_table_of_features_is_not_taken_for_votes():
    with pytest.raises(InputError, match="probabilities or features"):
        read_votes(wide(ANSWERS * RNG.exponential(size=(200, 5)).round(2), truth=TRUTH))
    with pytest.raises(InputError, match="no more often than by chance"):
        read_votes(wide(truth=COIN))
    assert note(read_votes(wide(truth=COIN), truth="truth", columns="tree_*"), "chance_level")


@pytest.mark.parametrize("header", [("q", "who", "says"), ("task", "worker", "label")])
def test_a_long_table_is_recognised_by_its_repeats(header):
    columns = np.repeat(range(200), 5), np.tile([0, 1, 2, 3, 4], 200), ANSWERS.ravel()
    frame = pd.DataFrame(dict(zip(header, columns, strict=True))).assign(gold=np.repeat(TRUTH, 5))
    frame = frame.assign(trained=np.repeat(COIN, 5), native=np.tile(COIN, 5))
    assert np.array_equal(read_votes(frame).right(), RIGHT)


def test_a_list_of_marks_is_not_compared_with_the_truth():
    gold = np.arange(200) % 10
    frame = pd.DataFrame({"gold": gold, "is_corrects": RIGHT.tolist()})
    assert np.array_equal(read_votes(frame).right(), RIGHT)
    with pytest.raises(InputError, match="cells='marks'"):
        read_votes(frame.rename(columns={"is_corrects": "votes"}))


def test_options_choose_the_members():
    frame = wide(truth=TRUTH, smoker=COIN)
    assert read_votes(frame, columns=["tree_[01]", "Smoker"]).n_members == 3
    assert not read_votes(frame, ignore="smoker").notes
    assert read_votes(frame, ignore="smoker", anonymous=True).members is None


def test_a_truth_under_an_unknown_name_is_not_taken_for_marks():
    with pytest.raises(InputError, match="truth='spam'"):
        read_votes(wide(spam=TRUTH))
    assert np.array_equal(read_votes(wide(spam=TRUTH), truth="spam").right(), RIGHT)


def test_two_columns_named_like_the_truth_need_a_choice():
    with pytest.raises(InputError, match="'truth', 'gold' may each be the truth"):
        read_votes(wide(truth=TRUTH, gold=COIN))


def test_marks_beside_a_truth_are_told_from_answers():
    votes = read_votes(wide(RIGHT * 1, truth=WORDS[TRUTH]), cells="marks")
    assert (votes.kind, votes.classes) == ("graded", ("cat", "dog"))
    named = wide(RIGHT * 1, [f"{name}_correct" for name in NAMED], truth=TRUTH)
    assert np.array_equal(read_votes(named).right(), RIGHT)
    with pytest.raises(InputError, match="cells='marks'"):
        read_votes(wide(RIGHT, truth=TRUTH))
    assert np.array_equal(read_votes(wide(RIGHT, truth=TRUTH), cells="marks").right(), RIGHT)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (wide(truth=WORDS[TRUTH]), "answers or right/wrong marks"),
        (wide(RIGHT * 1, truth=np.arange(200) % 10), "answers or right/wrong marks"),
        (wide(ANSWERS + 5, truth=WORDS[TRUTH]), "never match"),
        (wide(RNG.random((200, 5)), truth=TRUTH), "look like probabilities"),
        (wide(WORDS[ANSWERS]), "--truth"),
    ],
)
def test_cells_that_do_not_fit_the_truth_are_refused(frame, message):
    with pytest.raises(InputError, match=message):
        read_votes(frame)


@pytest.mark.parametrize("cell", ["about 0.3", "inf", "1.2", "-0.1"])
def test_a_damaged_cell_does_not_turn_a_few_rows_of_probabilities_into_answers(cell):
    cells = np.random.default_rng(0).random((24, 5)).round(3).astype(str)
    cells[3, 1] = cell
    with pytest.raises(InputError, match="look like probabilities"):
        read_votes(wide(cells, truth=TRUTH[:24]))


def test_extras_come_from_their_columns():
    tokens = {f"{name}_tokens": 10 * at for at, name in enumerate(NAMED)}
    frame = wide(names=NAMED, truth=TRUTH, id=range(200), site=WORDS[COIN], w=COIN + 1, **tokens)
    votes = read_votes(frame, groups="site", weights="w", clusters="site")
    assert votes.ids.tolist() == list(range(200))
    assert votes.groups.tolist() == votes.clusters.tolist() == WORDS[COIN].tolist()
    assert votes.weights.tolist() == (COIN + 1).tolist()
    assert votes.costs[7].tolist() == [0, 10, 20, 30, 40]
    with pytest.raises(InputError, match="limit is 200"):
        read_votes(pd.concat([frame, frame.assign(id=-1)]), groups="id")


def test_duplicate_ids_are_reported():
    assert "'198'" in note(read_votes(wide(truth=TRUTH, id=[*range(199), 198])), "duplicate_ids")


CROWD = "item,worker,label\n1,ann,x\n1,bob,y\n1,cy,x\n2,bob,y\n3,ann,y\n3,cy,x\n"


@pytest.mark.parametrize(
    "key",
    [
        "item,truth\n2,y\n1,x\n9,x\n",
        "Label;ID\nx;1.0\ny;2e+00\n",
        "1,x\n2,y\n8,x\n9,y\n1,x\n",
        '{"1": "x", "2": "y"}',
        {1: "x", 2: "y"},
        pd.Series(["y", "x"], index=[2, 1]),
        pd.Series(["y", "x", "y"]),
    ],
    ids=lambda key: type(key).__name__,
)
def test_a_truth_that_covers_some_examples_is_joined_on_id(save, key):
    votes = read_votes(save(CROWD), truth=save(key, "key") if isinstance(key, str) else key)
    assert votes.members == ("ann", "bob", "cy")
    assert votes.answers.tolist() == [[0, 1, 0], [ABSENT, 1, ABSENT]]
    assert votes.accuracy() == 1
    assert "1 of 3" in note(votes, "no_truth")


@pytest.mark.parametrize(
    ("votes", "key", "message"),
    [
        (CROWD, "item,truth\na,x\nb,y\n", "No id in 'item' has a truth"),
        (CROWD, "item,truth\n1,x\n1,y\n", "key: Example '1' has more than one truth"),
        (CROWD + "1,bob,x\n", "item,truth\n1,x\n", "'bob' votes more than once on example '1'"),
        (CROWD + ",bob,x\n", "item,truth\n1,x\n", "Row 8 has no id"),
        ("m1,m2\nx,y\ny,y\n", "truth\nx\ny\ny\n", "2 examples, and 3 in"),
    ],
)
def test_a_join_that_cannot_be_right_is_refused(save, votes, key, message):
    with pytest.raises(InputError, match=message):
        read_votes(save(votes), truth=save(key, "key"))


def test_a_vote_that_is_saved_twice_counts_once_unless_anonymous(save):
    path = save(CROWD + "1,Bob,y\n")
    assert "'bob'" in note(read_votes(path, truth={1: "x"}), "duplicate_votes")
    assert read_votes(path, truth={1: "x"}).accuracy() == 1
    assert read_votes(path, truth={1: "x"}, anonymous=True).accuracy() == 0.5


def test_numbered_samples_are_anonymous_and_keep_their_tokens(save):
    text = "id,question_id,sample,answer,label,tokens\n1,a,0,7,7,10\n2,a,1,8,7,20\n3,b,0,2,2,30\n"
    votes = read_votes(save(text))
    assert (votes.members, votes.ids.tolist(), votes.accuracy()) == (None, ["a", "b"], 0.75)
    np.testing.assert_array_equal(votes.costs, [[10, 20], [30, np.nan]])


def test_a_long_table_with_two_truths_for_one_example_is_refused(save):
    with pytest.raises(InputError, match=r"Example 'a' has more than one 'gold': '7', '8' \(row 3"):
        read_votes(save("id,model,answer,gold\na,u,7,7\na,v,7,8\n"))


def test_marks_decide_which_answers_are_right(save):
    text = "id,answer,correct\na,1/2,1\na,0.5,1\na,3,0\nb,4,0\nb,5,0\nc,6,1\nc,7,0\nc,8,0\n"
    assert read_votes(save(text)).accuracy() == pytest.approx((1 + 0 + 1 / 3) / 3)


@pytest.mark.parametrize(
    "text",
    [
        "id,answer,correct\nq1,5,yes\nq1,6,no\nq2,7,yes\nq2,7,no\n",
        lines({"id": "q2", "answers": [7, 7], "correct": [True, False]}),
        lines({"id": "q2", "gold": 7, "samples": [{"answer": 7, "correct": c} for c in (1, 0)]}),
    ],
)
def test_an_answer_marked_both_ways_names_its_question(save, text):
    votes = read_votes(save(text))
    assert "'q2'" in note(votes, "conflicting_marks")
    assert votes.accuracy() == 0.5


def test_whole_responses_are_read_as_marks_unless_the_answer_is_extracted(save):
    responses = [f"{'So then. ' * (20 + at)}Answer: {a}" for at, a in enumerate("77123")]
    path = save(lines({"gold": 7, "responses": responses, "correct": [1, 1, 0, 0, 0]}))
    assert (read_votes(path).kind, read_votes(path).accuracy()) == ("graded", 0)
    assert read_votes(path, extract=r"Answer: (\d)").accuracy() == 1


def test_the_list_of_votes_is_found_among_other_lists(save):
    record = {"choices": ["a", "b"], "tags": ["easy"], "answer": ["a"], "metadata": {"topic": "x"}}
    record |= {"outputs": ["I say a", "b, surely", "a!"], "preds": ["a", "b", "a"]}
    votes = read_votes(save(lines(record | {"tokens": [1, 2, 3]})), groups="topic")
    assert (votes.accuracy(), votes.costs.tolist(), votes.groups[0]) == (1, [[1, 2, 3]], "x")


def test_pairs_that_may_be_counts_need_a_choice(save):
    path = save(lines(*[{"gold": "a", "answers": [["a", 3], ["b", 1]]}] * 5))
    with pytest.raises(InputError, match="cells='counts'"):
        read_votes(path)
    assert read_votes(path, cells="counts").accuracy() == 1
    assert read_votes(path, cells="answers").accuracy() == 0.5


def test_lists_in_parquet_and_columns_of_counts_are_read(save):
    frame = pd.DataFrame({"gold": ["cat", "dog"], "answers": [["cat", "cat", "dog"], ["cat"]]})
    printed = frame.assign(answers=frame["answers"].map(np.array)).to_csv()
    for content in (frame.to_parquet(), printed, "id,gold,cat,dog\n1,cat,2,1\n2,dog,1,\n"):
        votes = read_votes(save(content))
        assert (votes.accuracy(), votes.tally().n.tolist()) == (0.5, [1, 3])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,n_correct,n_samples\n1,3,5\n2,1,5\n3,3,5\n", {}),
        ("label,Correct (out of 5)\nx,3\ny,1\nx,3\n", {}),
        ("3\n1\n3\n", {"out_of": 5}),
        ("id,wins,games\n1,3,5\n2,1,5\n3,3,5\n", {"out_of": "games"}),
        ("k,count\n0,0\n1,1\n3,2\n", {"out_of": 5}),
        ("a,b\n1,1\n3,2\n", {"out_of": 5, "layout": "histogram"}),
    ],
)
def test_counts_are_read(save, text, options):
    assert sorted(read_votes(save(text), **options).counts.tolist()) == [[1, 5], [3, 5], [3, 5]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,correct\n1,3\n2,1\n", {}, "--out-of"),
        ("id,correct\n1,3\n2,6\n", {"out_of": 5}, "Row 3 has 6 right out of 5"),
        ("id,correct\n1,0.5\n", {"out_of": 5}, "Row 2 has 0.5"),
        ("k,n\n1,40\n3,60\n", {"out_of": 5}, "frequency='n'"),
        ("m1,m2\n1,0\n1,1\n1,1\n0,1\n1,2\n", {}, "row 6 cannot be read"),
    ],
)
def test_counts_and_marks_that_cannot_be_right_are_refused(save, text, options, message):
    with pytest.raises(InputError, match=message):
        read_votes(save(text), **options)


def test_files_of_members_are_joined_on_id(save):
    first = save("id,label,pred\n1,x,x\n2,y,x\n", "runs/a/out.csv")
    save(lines({"id": 2, "label": "y", "answer": "y"}), "runs/b/out.jsonl")
    votes = read_votes(first.parents[1])
    assert votes.members == ("a", "b")
    assert votes.answers.tolist() == [[0, ABSENT], [0, 1]]


def test_files_of_members_with_no_ids_must_line_up(save):
    paths = [save(f"truth,pred\nx,x\ny,{answer}\n", f"{answer}.csv") for answer in "xy"]
    assert read_votes(paths).accuracy() == 0.75
    with pytest.raises(InputError, match=r"z\.csv differs"):
        read_votes([*paths, save("truth,pred\ny,y\nx,x\n", "z.csv")])


def test_parts_of_one_table_must_have_the_same_columns(save):
    paths = [save("truth,m1,m2\nx,x,y\ny,y,y\n", name) for name in ("a.csv", "b.csv")]
    assert len(read_votes(paths)) == 4
    with pytest.raises(InputError, match=r"c\.csv: Its columns differ .* 'm2', 'm3'"):
        read_votes([*paths, save("truth,m1,m3\nx,x,y\n", "c.csv")])


@pytest.mark.skipif("BAYES_PE_DATA" not in os.environ, reason="BAYES_PE_DATA names the data folder")
@pytest.mark.parametrize(
    ("name", "examples", "members", "accuracy"),
    [
        ("llm_aime2024_Datarus-R1-14B-preview.jsonl", 30, 80, 0.7333),
        ("llm_aime2025_gpt-oss-20b.jsonl", 30, 100, 0.9000),
        ("llm_gpqa_diamond_NVIDIA-Nemotron-Nano-9B-v2.jsonl", 198, 80, 0.6263),
        ("llm_gpqa_diamond_Phi-4-reasoning.jsonl", 198, 160, 0.7273),
        ("llm_math500_Phi-4-reasoning.jsonl", 500, 80, 0.9450),
        ("crowd_rte_label.csv", 800, 164, 0.8969),
        ("crowd_dog_label.csv", 807, 109, 0.8222),
        ("crowd_web_label.csv", 2653, 177, 0.7307),
        ("mnli_bert_counts.tsv", 9815, 100, 0.8508),
    ],
)
def test_published_files_give_their_known_figures(name, examples, members, accuracy):
    folder = Path(os.environ["BAYES_PE_DATA"]) / "files"
    truth = folder / name.replace("label", "truth") if name.startswith("crowd") else None
    votes = read_votes(folder / name, truth=truth)
    assert (len(votes), votes.n_members) == (examples, members)
    assert votes.accuracy() == pytest.approx(accuracy, abs=5e-5)


@pytest.mark.parametrize(("name", "member"), [("tree", True), ("judge", True), ("seed", False)])
def test_a_member_among_marks_may_have_the_name_of_a_long_tables_column(name, member):
    marks = np.random.default_rng(0).integers(2, size=(40, 4))
    votes = read_votes(pd.DataFrame(marks, columns=["svm", "knn", "bayes", name]))
    assert (name in votes.members) == member


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("name", "member"), [("tree", True), ("judge", True), ("seed", False)])
def test_so_may_a_member_that_only_guesses_numbered_classes(name, member, classes):
    truth, guesses = np.random.default_rng(0).integers(classes, size=(2, 60))
    table = pd.DataFrame({"truth": truth, "svm": truth, "knn": np.roll(truth, 1), name: guesses})
    assert (name in read_votes(table).members) == member


def test_so_may_a_member_among_probabilities():
    table = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=["svm", "knn", "tree"])
    votes = read_votes(table.assign(truth=np.arange(40) % 2), cells="probabilities")
    assert votes.members == ("svm", "knn", "tree")
