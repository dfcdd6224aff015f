"""However a clean table's columns are edited, it gives the right figure or a question that does."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

EXAMPLES = 120
ALPHABETS = [("0", "1"), ("True", "False"), ("0", "1", "2"), ("cat", "dog", "fox"), tuple("ABCD")]
MEMBERS = [
    ("m1", "m2", "m3", "m4", "m5"),
    ("svm", "knn", "forest", "lda", "mlp"),
    ("ann", "bob", "cyd", "dee", "eli"),
]
#: No reader knows what these mean.
UNKNOWN = ["kiwi", "Plum", "quince", "sloe", "mango", "lime", "pear", "yuzu", "fig", "guava"]


def plurality(answers, truth):
    """Accuracy by counting, with ties shared and None for a failed vote."""
    credits = []
    for row, true in zip(answers, truth, strict=True):
        counts = Counter(answer for answer in row if answer is not None)
        leaders = [answer for answer, n in counts.items() if n == max(counts.values())]
        credits.append(leaders.count(true) / max(len(leaders), 1))
    return np.mean(credits)


@dataclass
class Clean:
    """A table, the example that each row is about, and the columns that it can do without."""

    frame: pd.DataFrame
    example: np.ndarray
    optional: list
    accuracy: float


class Panel:
    def __init__(self, seed, alphabet, members):
        self.rng = rng = np.random.default_rng(seed)
        self.labels, self.members = np.array(alphabet), members
        shape = (EXAMPLES, len(members))
        self.true = rng.integers(len(alphabet), size=EXAMPLES)
        self.right = rng.random(shape) < rng.beta(6, 2, (EXAMPLES, 1))
        wrong = (self.true[:, None] + rng.integers(1, len(alphabet), shape)) % len(alphabet)
        self.answers = self.labels[np.where(self.right, self.true[:, None], wrong)]
        self.truth = self.labels[self.true]
        self.ids = [f"q{at}" for at in range(EXAMPLES)]
        self.by_plurality = plurality(self.answers, self.truth)
        self.by_majority = plurality(self.right, [True] * EXAMPLES)

    def by_example(self, accuracy, **columns):
        frame = pd.DataFrame({"id": self.ids, **columns})
        return Clean(frame, np.arange(EXAMPLES), ["id"], accuracy)

    def by_vote(self, accuracy, **columns):
        example = np.arange(EXAMPLES).repeat(len(self.members))
        who = {"item": np.array(self.ids)[example], "model": np.tile(self.members, EXAMPLES)}
        return Clean(pd.DataFrame(who | columns), example, ["model"], accuracy)

    def each(self, table):
        return dict(zip(self.members, table.T, strict=True))


def wide(panel):
    return panel.by_example(panel.by_plurality, truth=panel.truth, **panel.each(panel.answers))


def wide_marks(panel):
    return panel.by_example(panel.by_majority, **panel.each(panel.right * 1))


def probabilities(panel):
    second = panel.true == 1
    says_second = panel.right == second[:, None]
    chances = (0.51 * says_second + 0.49 * panel.rng.random(says_second.shape)).round(3)
    return panel.by_example(panel.by_majority, truth=second * 1, **panel.each(chances))


def long(panel):
    truth = panel.truth.repeat(len(panel.members))
    return panel.by_vote(panel.by_plurality, prediction=panel.answers.ravel(), gold=truth)


def long_marks(panel):
    return panel.by_vote(panel.by_majority, correct=panel.right.ravel())


def lists(panel):
    return panel.by_example(panel.by_plurality, gold=panel.truth, answers=panel.answers.tolist())


def counts(panel):
    right = panel.right.sum(axis=1)
    return panel.by_example(panel.by_majority, correct=right, n=len(panel.members))


def histogram(panel):
    right, examples = np.unique(panel.right.sum(axis=1), return_counts=True)
    frame = pd.DataFrame({"correct": right, "n": len(panel.members), "examples": examples})
    return Clean(frame, np.arange(len(frame)), [], panel.by_majority)


def member_files(panel):
    """A long table, whose column "model" is to name the files."""
    clean = long(panel)
    return Clean(clean.frame, clean.example, [], clean.accuracy)


def decoys(panel, clean):
    """For each kind of extra column, a name that it may go by and its values."""
    rng, rows, example = panel.rng, len(clean.frame), clean.example
    voters = [name for name in panel.members if name in clean.frame]
    votes = clean.frame[voters].to_numpy() if voters else panel.answers
    blend = [Counter(row).most_common(1)[0][0] for row in votes]
    blend = votes.mean(axis=1).round(3) if votes.dtype == float else np.array(blend)
    return {
        "flag": ("is_hard", rng.integers(2, size=EXAMPLES)[example]),
        "flag of each row": ("cached", rng.random(rows) < 0.3),
        "blend": ("Ensemble_L2", blend[example]),
        "running number": ("row", np.arange(rows)),
        "id of each row": ("request_id", [f"r{n:x}" for n in rng.integers(1 << 40, size=rows)]),
        "id of a group": ("passage_id", example // 4),
        "probability": ("p_second", (0.3 * (panel.true == 1) + rng.random(EXAMPLES) / 2)[example]),
        "noise": ("latency", rng.random(rows).round(3)),
        "text": ("question", [f"What is shown in picture number {at}?" for at in example]),
        "constant": ("dataset", "animals"),
        "time": ("created", pd.date_range("2024-01-01", periods=rows, freq="min").astype(str)),
    }


def written(frame, layout, folder):
    if layout is not member_files:
        path = folder / ("votes.jsonl" if layout is lists else "votes.csv")
        frames = {path: frame}
    else:
        path = folder
        frames = {
            folder / f"{m}.csv": own.drop(columns="model") for m, own in frame.groupby("model")
        }
    for file, own in frames.items():
        text = (
            own.to_json(orient="records", lines=True)
            if layout is lists
            else own.to_csv(index=False)
        )
        file.write_text(text)
    return path


LAYOUTS = [
    wide,
    wide_marks,
    probabilities,
    long,
    long_marks,
    lists,
    counts,
    histogram,
    member_files,
]
PANELS = st.builds(Panel, st.integers(0, 999), st.sampled_from(ALPHABETS), st.sampled_from(MEMBERS))


@pytest.mark.parametrize("layout", LAYOUTS)
@given(PANELS, st.data())
@settings(max_examples=12, phases=[Phase.generate])
def test_an_edited_table_gives_the_right_figure_or_a_command_that_does(
    layout, readings, panel, data
):
    clean = layout(panel)
    frame, unknown = clean.frame, iter(data.draw(st.permutations(UNKNOWN)))

    def some(options, most):
        return (
            data.draw(st.lists(st.sampled_from(options), max_size=most, unique=True))
            if options
            else []
        )

    extra = decoys(panel, clean)
    kinds = ["text", "constant", "time"] if layout is histogram else sorted(extra)
    # Among probabilities, one more that follows the truth is a member like the rest.
    kinds = [kind for kind in kinds if (layout, kind) != (probabilities, "probability")]
    for kind in some(kinds, 3):
        name, values = extra[kind]
        frame = frame.assign(**{next(unknown) if data.draw(st.booleans()) else name: values})
    frame = frame.drop(columns=some(clean.optional, 1))
    own = [c for c in clean.frame if c in frame and (c != "model" or layout is not member_files)]
    frame = frame.rename(columns={name: next(unknown) for name in some(own, 2)})
    frame = frame[data.draw(st.permutations(list(frame)))]
    note(frame.head(6).to_string())
    with tempfile.TemporaryDirectory() as folder:
        _, found = readings(written(frame, layout, Path(folder)))
    assert (EXAMPLES, len(panel.members), pytest.approx(clean.accuracy)) in found


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name is not probabilities])
@pytest.mark.parametrize("alphabet", ALPHABETS[::3])
def test_the_usual_extra_columns_raise_no_question(layout, alphabet, readings, tmp_path):
    panel = Panel(0, alphabet, MEMBERS[1])
    clean = layout(panel)
    extra = decoys(panel, clean)
    kinds = ["constant", "time", "text"]
    kinds += ["flag", "noise", "running number"] * (layout is not histogram)
    frame = clean.frame.assign(**dict(map(extra.get, kinds)))
    expected = (EXAMPLES, len(panel.members), pytest.approx(clean.accuracy))
    assert readings(written(frame, layout, tmp_path)) == (False, [expected])
