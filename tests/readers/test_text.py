"""Characters: encodings, and a workbook's escapes."""

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes_pe import InputError, read_votes
from bayes_pe.readers.formats.files import find_encoding

ROWS = ["✓,✓,✓", "✗,✓,✓", "✓,✗,✗", "✓,✓,✗"] * 10
TICKS = "id,a,b,c\n" + "".join(f"{at},{row}\n" for at, row in enumerate(ROWS))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_table_of_symbols_is_read(save, encoding):
    assert read_votes(save(TICKS.encode(encoding))).accuracy() == 0.75


CHARACTERS = st.characters(codec="utf-8", exclude_characters="\0")


@given(st.text(CHARACTERS) | st.text("✓✗→★é,\n\x1b", min_size=20), st.sampled_from([1, 200]))
def test_valid_utf_8_is_read_as_utf_8(tmp_path_factory, text, times):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(f"id,{text * times}".encode())
    assert find_encoding(path) == "utf_8"


def test_an_encoding_that_a_cell_mentions_is_not_the_files(save):
    text = (
        "id,text,truth,a,b\n1,the page says charset=windows-1252,café,café,thé\n2,no,thé,thé,thé\n"
    )
    assert read_votes(save(text)).classes == ("café", "thé")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("label", ["tea", "чай"])
def test_utf_16_with_no_mark_is_not_taken_for_utf_8(save, encoding, label):
    data = f"id,truth,a,b\n1,{label},{label},{label}\n2,milk,milk,milk\n".encode(encoding)
    assert "\0" in data.decode("utf-8")
    assert set(read_votes(save(data)).classes) == {label, "milk"}


def test_bytes_that_are_not_text_are_refused(save):
    with pytest.raises(InputError, match="--encoding"):
        read_votes(save(bytes(range(128, 256)) * 9 + b"\xd8"))


@pytest.mark.parametrize("end", ["_x000D_", "_x000d_\n", "_x000D__x000A_", "_x0009_"])
def test_a_workbooks_escapes_are_characters(tmp_path, end):
    book = openpyxl.Workbook()
    book.active.append(["id", f"truth{end}", "a", "b"])
    book.active.append([1, f"box_x{end}", "box_x", "box_x"])
    book.active.append([2, "😀", f"_xD83D__xDE00_{end}", "😀"])
    book.save(tmp_path / "votes.xlsx")
    votes = read_votes(tmp_path / "votes.xlsx")
    assert (votes.classes, votes.accuracy(1)) == (("box_x", "😀"), 1)
