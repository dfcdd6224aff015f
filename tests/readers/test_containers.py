import bz2
import gzip
import io
import lzma
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

from bayes_pe import InputError, read_votes
from bayes_pe.readers.formats import files, records

CLEAN = (
    "id,text,truth,m1,m2,m3\n"
    "1,first,café,café,café,tea\n"
    "2,second,tea,café,,tea\n"
    "3,third,tea,tea,tea,tea\n"
    "4,fourth,café,tea,tea,café\n"
)
RIGHT = [[1, 1, 0], [0, 0, 1], [1, 1, 1], [0, 0, 1]]
FRAME = pd.read_csv(io.StringIO(CLEAN))
HEADER, _, BODY = CLEAN.partition("\n")


def assert_clean(votes):
    assert votes.right().astype(int).tolist() == RIGHT
    assert (votes.n_members, len(votes.classes)) == (3, 2)
    assert votes.accuracy() == (1 + 0.5 + 1 + 0) / 4


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("votes.csv", data)
    return buffer.getvalue()


VARIANTS = {
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")},
    **{name: CLEAN.encode(name) for name in ("utf-32", "cp1252", "mac_roman")},
    **{f"separator {s!r}": CLEAN.replace(",", s) for s in (";", "\t", "|", ", ")},
    **{f"failure {w}": CLEAN.replace(",,", f",{w},") for w in ("ERR", "[invalid]", "null", "NA")},
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "  "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Results, by run\n\n" + CLEAN,
    "details": "Exported,2024-05-01,,,,\nID,7,,,,\n,,,,,\n" + CLEAN,
    "two header rows": ",,,models,,\n" + CLEAN,
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n3", "\n\n,,,,,\n  \n3") + "\n\n",
    "fence": f"```csv\n{CLEAN}```\n",
    "comment": "# made by hand\n" + CLEAN,
    "total": CLEAN + "Total,,,2,2,3\n",
    "repeated header": CLEAN.replace("\n3", f"\n{HEADER}\n3"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the body": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "row names": CLEAN.removeprefix("id,"),
    "header case": " ID ,Text, TRUTH ,M1,M2,M3\n" + BODY,
    "label case": CLEAN.replace("third,tea,tea", "third, Tea,TEA "),
    "cell on two lines": CLEAN.replace("second", '"one, ""two""\n3,third,tea,tea,tea,tea"'),
    "stray quote in tabs": CLEAN.replace(",", "\t").replace("second", '"Hi," she said'),
    "numbers": CLEAN.replace("third,tea,tea,tea", "third,1,1.0,01")
    .replace("tea", "1")
    .replace("café", "0"),
    "decimal commas": CLEAN.replace(",", ";")
    .replace("third;tea", "third;1,50")
    .replace("tea", "1.5"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstandard": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(CLEAN),
    "parquet": FRAME.to_parquet(),
    **{f"json {o}": FRAME.to_json(orient=o) for o in ("records", "columns", "index", "split")},
    "json table": FRAME.to_json(orient="table", index=False),
    "json lines": "// votes\n"
    + FRAME.to_json(orient="records", lines=True).replace("\n", "\r\n\n"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_saved_another_way_gives_the_same_votes(save, variant):
    assert_clean(read_votes(save(VARIANTS[variant], "votes")))


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.astype(object),
        FRAME.astype("category"),
        FRAME.set_index("id"),
        FRAME.to_dict("list"),
        FRAME.to_dict("records"),
        FRAME.set_index("id").to_xarray(),
        pa.Table.from_pandas(FRAME),
        pl.from_arrow(pa.Table.from_pandas(FRAME)),
        pl.from_arrow(pa.Table.from_pandas(FRAME))
        .with_columns(pl.col("m1").cast(pl.Categorical))
        .lazy(),
    ],
)
def test_tables_in_memory_give_the_same_votes(frame):
    assert_clean(read_votes(frame))


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    votes = read_votes("-")
    assert_clean(votes)
    assert votes.source.startswith("standard input: ")


def test_the_sheet_with_a_table_is_found_among_notes(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "votes.xlsx") as book:
        pd.DataFrame({"Notes": ["Made in May"]}).to_excel(book, sheet_name="About", index=False)
        FRAME.to_excel(book, sheet_name="Votes", index=False, startrow=2, startcol=1)
    assert_clean(read_votes(path))
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME.head(3).to_excel(book, sheet_name="Pilot", index=False)
    with pytest.raises(InputError, match=r"'Votes', 'Pilot'.*--sheet"):
        read_votes(path)
    assert len(read_votes(path, sheet="pilot")) == 3


def test_arrays_hold_answers_marks_counts_or_probabilities(tmp_path, save):
    answers, truth = np.array([[0, 1, 1], [2, 2, 0], [0, 1, 1]]), np.array([1, 2, 0])
    np.save(tmp_path / "answers.npy", answers)
    np.save(tmp_path / "truth.npy", truth)
    np.save(tmp_path / "marks.npy", answers == truth[:, None])
    np.savez(tmp_path / "scores.npz", probabilities=np.eye(3)[answers], y=truth)
    np.savez(tmp_path / "counts.npz", correct=[2, 2, 1], n=3)
    labelled = xr.Dataset({"votes": (("member", "example"), answers.T), "gold": ("example", truth)})
    for source, given in [
        (tmp_path / "answers.npy", tmp_path / "truth.npy"),
        (tmp_path / "answers.npy", save("1\n2\n0\n", "truth.txt")),
        (answers, truth),
        (labelled, None),
        *((tmp_path / name, None) for name in ("marks.npy", "scores.npz", "counts.npz")),
    ]:
        assert read_votes(source, truth=given).accuracy() == pytest.approx(2 / 3)


def test_a_table_with_no_header_keeps_its_first_row(save):
    votes = read_votes(save("1,0,1\n0,0,1\n1,1,1\n"))
    assert votes.right().sum(axis=1).tolist() == [2, 1, 3]
    assert "no header" in votes.source
    assert len(read_votes(save("0,1,2\n0,0,1\n1,1,1\n"))) == 2
    assert len(read_votes(save(BODY), truth="column3")) == 4


def test_options_override_the_format(save):
    text = "x\ny\n" + CLEAN.replace(",", ":").replace("café", "чай").replace("first", '"open')
    path = save(text.encode("cp1251"))
    votes = read_votes(path, separator=":", encoding="cp1251", header=3, quotes=False)
    assert_clean(votes)
    assert votes.classes == ("tea", "чай")


def test_a_short_row_is_reported(save):
    votes = read_votes(save(CLEAN[:-6]))
    assert "row 5" in next(note.message for note in votes.notes if note.code == "short_rows")


@pytest.mark.parametrize(
    ("separator", "weights", "expected"),
    [
        (";", ["1,5", "1.234,5", "1 000"], [1.5, 1234.5, 1000]),
        (";", ["1.5", "1.234", "2"], [1.5, 1.234, 2]),
        (",", ['"1,234"', "1.234", "2"], [1234, 1.234, 2]),
        ("\t", ["0,5", "1,234", "2"], [0.5, 1.234, 2]),
    ],
)
def test_numbers_are_read_in_their_files_convention(save, separator, weights, expected):
    rows = [["k", "n", "w"], *(["1", "3", weight] for weight in weights)]
    path = save("\n".join(map(separator.join, rows)))
    assert read_votes(path, weights="w").weights.tolist() == expected


def test_a_number_that_may_be_thousands_needs_the_decimal_mark(save):
    path = save("k;n;w\n1;3;1.234\n2;3;7\n")
    with pytest.raises(InputError, match=r"Row 2 has '1.234'.*--decimal"):
        read_votes(path, weights="w")
    assert read_votes(path, weights="w", decimal=",").weights[0] == 1234


@pytest.mark.parametrize("typed", ["1,234", "1.234"])
def test_a_workbook_leaves_only_typed_numbers_in_doubt(tmp_path, typed):
    frame = pd.DataFrame({"k": [1], "n": [3], "stored": [1.234], "typed": [typed]})
    frame.to_excel(path := tmp_path / "votes.xlsx", index=False)
    assert read_votes(path, weights="stored").weights[0] == 1.234
    with pytest.raises(InputError, match="--decimal"):
        read_votes(path, weights="typed")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no examples"),
        (CLEAN + "5,a,b,c,d,e,f\n", "Row 6 has 7 cells"),
        (CLEAN.replace("third", '"third'), "Row 4 has a quotation mark"),
        (CLEAN.replace("m2", "m1"), "named 'm1'"),
        ('{"gold": 1, "answers": [1]}\n\n{"gold": 1, "answers": [1', "Line 3 is not valid JSON"),
        ("[" * 5000, "nested deeper"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot be read"),
        (gzip.compress(CLEAN.encode())[:10] + b"\xff" * 40, "cannot be read"),
        (FRAME.to_parquet()[:200], "cannot be read"),
        (pickle.dumps(np.arange(50)), "never read"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "Save it as xlsx"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_by_name(save, content, message):
    with pytest.raises(InputError, match=f"votes.csv: .*{message}"):
        read_votes(save(content))


def test_arrays_of_objects_are_never_unpickled(tmp_path):
    np.savez(tmp_path / "votes.npz", votes=np.array([[{}]], object))
    with pytest.raises(InputError, match="never unpickled"):
        read_votes(tmp_path / "votes.npz")


def test_limits_are_kept_before_allocating(save, monkeypatch):
    with pytest.raises(InputError, match="0 to 100,000"):
        read_votes(save('{"gold": "a", "answer_counts": {"a": 1e12}}'))
    with pytest.raises(InputError, match="limit is 50,000,000"):
        read_votes(save("k,examples\n1,40000000\n2,40000000\n"), out_of=3)
    monkeypatch.setattr(files, "MAX_LINE", 1000)
    with pytest.raises(InputError, match="line is longer"):
        read_votes(save(gzip.compress(b"x" * 10**7)))
    monkeypatch.setattr(records, "MAX_DOCUMENT", 100)
    with pytest.raises(InputError, match="JSON Lines"):
        read_votes(save(FRAME.to_json(indent=2)))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("nowhere.csv", {}, "nowhere.csv: There is no such file"),
        (3, {}, "cannot be read from a int"),
        (FRAME, {"truth": "nothing"}, "neither a file nor one of the columns"),
        (FRAME, {"groups": "site"}, r"--group \(groups=\) names the column 'site'"),
        (FRAME, {"groups": [1, 2]}, "must be a name"),
        (FRAME, {"layout": "tall"}, "layout must be one of"),
        (FRAME, {"extract": "("}, "not a regular expression"),
        (FRAME, {"encoding": "hex"}, "must name an encoding"),
        (FRAME, {"out_of": 0}, "from 1 up"),
    ],
)
def test_a_bad_argument_is_named(source, options, message):
    with pytest.raises(InputError, match=message):
        read_votes(source, **options)


def test_reading_a_csv_imports_no_heavy_library(save):
    code = "import sys, bayes_pe; bayes_pe.read_votes(sys.argv[1]).accuracy(); print(*sys.modules)"
    command = [sys.executable, "-c", code, save(CLEAN)]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    heavy = {"sklearn", "scipy.stats", "xarray", "pymc", "arviz", "dask", "openpyxl", "polars"}
    assert "pyarrow" in loaded
    assert not heavy.intersection(loaded)


def test_an_archive_whose_truth_is_one_value_is_refused(tmp_path):
    np.savez(tmp_path / "votes.npz", votes=np.eye(10, 3, dtype=int), truth=1)
    with pytest.raises(InputError, match="truth"):
        read_votes(tmp_path / "votes.npz")
