import io
import os
import signal
import time
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bayes_pe import InputError, Votes, read_tally, read_votes
from bayes_pe.answers import scheme
from bayes_pe.readers.columns import table as batching

pytestmark = pytest.mark.usefixtures("small_batches")

MEMBERS = [f"m{at}" for at in range(5)]
EXTRAS = {"groups": "site", "weights": "w", "clusters": "family"}


def wide(rows=150, labels=("cat", "dog", "eel", "None")):
    """Sorted by truth, so that "None" looks like a failure until the last rows."""
    rng, labels = np.random.default_rng(0), np.array(labels)
    truth = np.sort(rng.integers(0, len(labels), rows))
    noise = rng.integers(0, len(labels), (rows, 5))
    answers = labels[np.where(rng.random((rows, 5)) < 0.6, truth[:, None], noise)]
    frame = pd.DataFrame(np.where(rng.random((rows, 5)) < 0.05, "", answers), columns=MEMBERS)
    known = np.where(np.arange(rows) // 40 == 1, "", labels[truth])
    site, family = rng.choice(["north", "south"], rows), rng.integers(0, 20, rows)
    return frame.assign(id=range(rows), truth=known, site=site, w=rng.random(rows), family=family)


def long():
    frame = wide().melt(["id", "truth", "site", "w", "family"], MEMBERS, "model", "answer")
    return frame.assign(tokens=np.arange(len(frame))).sample(frac=0.8, random_state=0)


def lists():
    frame = wide(labels=[str(number) for number in range(90)])
    rows = [row[: 1 + at // 35] for at, row in enumerate(frame[MEMBERS].to_numpy().tolist())]
    return frame.drop(columns=MEMBERS).assign(answers=rows)


def counts():
    return wide().drop(columns=MEMBERS).assign(correct=np.arange(150) % 6, n=5)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
}


@pytest.mark.parametrize("container", WRITERS)
@pytest.mark.parametrize("layout", [wide, long, lists, counts])
def test_streaming_gives_the_tally_of_the_whole(
    layout, container, tmp_path, monkeypatch, assert_same_tally
):
    WRITERS[container](layout(), path := tmp_path / f"votes.{container}")
    streamed, joined = read_tally(path, **EXTRAS), read_votes(path, **EXTRAS).tally()
    monkeypatch.undo()
    whole = read_votes(path, **EXTRAS).tally()
    assert_same_tally(streamed, whole)
    assert_same_tally(joined, whole)


def test_a_word_that_the_truth_uses_late_is_an_answer_from_the_start():
    frame = wide()
    direct = Votes.from_predictions(frame[MEMBERS], frame["truth"]).tally()
    assert np.array_equal(read_tally(frame).patterns.keys, direct.patterns.keys)
    assert "None" in direct.classes


def test_more_answers_than_the_census_keeps_give_the_same_tally(monkeypatch, assert_same_tally):
    whole = read_votes(lists()).tally()
    monkeypatch.setattr(scheme, "MAX_CLASSES", 3)
    assert_same_tally(read_tally(lists()), whole)


def test_a_partitioned_folder_of_parquet_is_one_table(tmp_path, assert_same_tally):
    wide().to_parquet(tmp_path / "votes", partition_cols=["site"], index=False)
    (tmp_path / "votes" / "_SUCCESS").touch()
    tally = read_tally(tmp_path / "votes", **EXTRAS)
    assert_same_tally(tally, read_votes(tmp_path / "votes", **EXTRAS).tally())
    assert np.allclose(tally.mass, read_votes(wide(), **EXTRAS).tally().mass)


def test_a_truth_file_is_joined_across_batches(tmp_path, assert_same_tally):
    wide()[["id", "truth"]][::-1].to_csv(key := tmp_path / "key.csv", index=False)
    for frame in (wide(), long()):
        expected = read_votes(frame).tally()
        frame = frame.drop(columns="truth")
        tally = read_tally(frame, truth=key)
        assert_same_tally(tally, read_votes(frame, truth=key).tally())
        assert np.array_equal(tally.mass, expected.mass)


def test_a_member_that_first_appears_late_is_read(tmp_path):
    frame = wide(rows=1500)
    early = frame[:1400].drop(columns="m4").to_json(orient="records", lines=True)
    (path := tmp_path / "votes.jsonl").write_text(
        early + frame[1400:].to_json(orient="records", lines=True)
    )
    assert list(read_tally(path).members.names) == MEMBERS


def test_cells_that_span_lines_survive_the_ends_of_batches(tmp_path):
    frame = wide().assign(text=["line\n" * (at % 90) for at in range(150)])
    frame.to_csv(path := tmp_path / "votes.csv", index=False)
    assert np.array_equal(read_tally(path).mass, read_votes(wide()).tally().mass)


def test_a_bad_row_in_a_late_batch_is_named(tmp_path):
    frame = counts()
    frame.loc[140, "correct"] = 9
    frame.to_csv(path := tmp_path / "votes.csv", index=False)
    with pytest.raises(InputError, match="Row 142 has 9 right out of 5"):
        read_tally(path)


def test_progress_goes_to_standard_error(capsys):
    read_tally(wide(), progress=True)
    shown = capsys.readouterr()
    assert (shown.out, "rows" in shown.err) == ("", True)


def test_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(batching, "BATCH", 1 << 17)
    peaks = []
    for rows in (20_000, 200_000):
        marks = np.random.default_rng(0).random((rows, 32)) < 0.7
        pd.DataFrame(marks).add_prefix("m").to_parquet(path := tmp_path / f"{rows}.parquet")
        tracemalloc.start()
        assert read_tally(path).n_examples == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize("layout", [wide, long, counts])
def test_a_dask_frame_gives_the_tally_of_the_whole(layout, assert_same_tally):
    frames = pytest.importorskip("dask.dataframe")
    frame = layout().reset_index(drop=True)
    tally = read_tally(frames.from_pandas(frame, npartitions=10), **EXTRAS)
    expected = read_votes(frame, **EXTRAS).tally()
    assert tally.source == f"Dask {expected.source}"
    assert_same_tally(replace(tally, source=expected.source), expected)


def test_a_dask_array_may_be_cut_along_its_members():
    arrays = pytest.importorskip("dask.array")
    answers, truth = np.random.default_rng(0).integers(0, 3, (90, 7)), np.arange(90) % 3
    tally = read_tally(arrays.from_array(answers, (40, 3)), truth=truth)
    expected = Votes.from_predictions(answers, truth).tally()
    assert np.array_equal(tally.patterns.keys, expected.patterns.keys)
    assert np.allclose(tally.members.residuals, expected.members.residuals)
    with pytest.raises(InputError, match="each of the 90 examples"):
        read_tally(arrays.from_array(answers), truth=truth[1:])


def test_a_cluster_that_loses_a_worker_still_gives_the_exact_tally(tmp_path):
    arrays, distributed = pytest.importorskip("dask.array"), pytest.importorskip("distributed")
    marks = np.random.default_rng(0).random((2000, 9)) < 0.7
    tester, victim = os.getpid(), tmp_path / "victim"

    def stumble(block, block_id=None):
        time.sleep(0.02)
        if block_id[0] == 10 and os.getpid() != tester and not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    table = arrays.from_array(marks, (100, 9)).map_blocks(stumble, meta=marks[:0])
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, local_directory=tmp_path, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers = set(client.run(os.getpid).values())
        tally = read_tally(table, progress=True)
    assert len(workers) == 2
    assert int(victim.read_text()) in workers
    assert np.array_equal(np.repeat(tally.k, tally.examples), np.sort(marks.sum(axis=1)))
    assert np.array_equal(tally.members.right, marks.sum(axis=0))


@pytest.mark.parametrize("options", [{}, {"weights": "w", "clusters": "site", "groups": "site"}])
def test_a_histogram_is_tallied_as_its_examples_would_be(options):
    rows = [("1,5,a,2", 4), ("3,5,b,1", 0), ("5,5,b,3", 7), (",5,a,1", 2), ("2,4,a,1", 3)]
    histogram = "correct,n,site,w,examples\n" + "".join(f"{row},{times}\n" for row, times in rows)
    listed = "correct,n,site,w\n" + "".join(f"{row}\n" * times for row, times in rows)
    expected = read_votes(io.StringIO(listed), **options)
    votes = read_votes(io.StringIO(histogram), **options)
    np.testing.assert_array_equal(votes.counts, expected.counts)
    np.testing.assert_array_equal(votes.counted.pattern, expected.counted.pattern)
    for tally in (votes.tally(), read_tally(io.StringIO(histogram), **options)):
        for name in ("cells", "mass", "effective"):
            np.testing.assert_allclose(getattr(tally, name), getattr(expected.tally(), name))
        assert tally.notes == expected.notes
