"""Files as bytes and as text, whatever their compression and encoding."""

import codecs
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import inf
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from charset_normalizer import from_bytes
from xopen import xopen

from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_LINE, MAX_UNPACKED

COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")

#: Any other code page must be named.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_JUDGED_BYTES = 1 << 23
_MOST_CHAOS = 0.5
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@contextmanager
def readable() -> Iterator[None]:
    """Turn the failures of reading and unpacking into `InputError`."""
    try:
        yield
    except FileNotFoundError:
        raise InputError("There is no such file. Check the path.") from None
    except UnicodeError as error:
        raise InputError(
            f"The text cannot be decoded ({error}). Name its encoding in --encoding (encoding=)."
        ) from None
    except Exception as error:
        # Which library unpacks gzip and Zstandard, and so what it raises, depends on the machine.
        if isinstance(error, _DAMAGE) or re.search("isal|igzip|zlib|zstd", type(error).__module__):
            raise damaged(error) from None
        raise


def damaged(error: BaseException) -> InputError:
    """The error for a file that its own library cannot read."""
    reason = " ".join(str(getattr(error, "strerror", None) or error).split())[:200]
    return InputError(f"The file cannot be read ({reason}). Check it, or save it again.")


def open_archive(path: Path) -> zipfile.ZipFile:
    """A ZIP archive."""
    try:
        return zipfile.ZipFile(path)
    except (NotImplementedError, ValueError) as error:
        raise damaged(error) from None


def archived_files(archive: zipfile.ZipFile) -> list[str]:
    """The names in an archive, without folders and the extras that macOS adds."""
    return [
        name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name
    ]


def check_archive(path: Path) -> None:
    """Refuse a ZIP archive that unpacks to more than the limit."""
    with readable(), open_archive(path) as archive:
        check_unpacked(sum(entry.file_size for entry in archive.infolist()))


def check_unpacked(size: int) -> None:
    """Refuse to unpack more than the limit."""
    if size > MAX_UNPACKED:
        raise InputError(
            f"The file unpacks to {size:,} bytes; the limit is {MAX_UNPACKED:,}. Save it as "
            "Parquet or CSV, which are read in parts."
        )


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """A file's bytes, decompressed."""
    with readable(), ExitStack() as stack:
        stream: Any = stack.enter_context(open(path, "rb"))
        if stream.peek(4).startswith(b"PK\x03\x04"):
            yield _only_entry(stack.enter_context(open_archive(path)))
        else:
            # A bare descriptor has no name, so the content decides.
            nameless = stack.enter_context(open(stream.fileno(), "rb", closefd=False))
            nameless.seek(0)
            yield stack.enter_context(xopen(nameless, "rb", threads=0))


def find_encoding(path: Path) -> str:
    with open_bytes(path) as stream:
        start = stream.read(_JUDGED_BYTES)
    if len(start) == _JUDGED_BYTES:
        # Stop before an ASCII byte, so as not to cut a character in two.
        start = start[: next((at for at in range(len(start) - 4, 0, -4) if start[at] < 128), None)]
    # With no threshold, and no heed to what the text declares, every encoding that decodes it is
    # listed. UTF-8 then stands however odd it looks, unless it has the NULs of UTF-16.
    fits = from_bytes(start, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    names = [
        fit.encoding
        for fit in fits
        if fit.chaos < _MOST_CHAOS or fit.bom or (fit.encoding == "utf_8" and 0 not in start)
    ]
    if not names:
        raise InputError(
            "This is not Parquet, xlsx, npy, npz, or text in a usual encoding. Name its encoding "
            "in --encoding (encoding=), or save it as CSV. Pickles are never read."
        )
    return min(names, key=lambda name: name != "utf_8")


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    """A file's text, with every kind of line end as a line feed."""
    encoding = codecs.lookup(encoding or find_encoding(path)).name
    with open_bytes(path) as stream:
        yield io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding)


def read_lines(stream: IO[str], size: int) -> str:
    """About `size` characters, up to the end of a line."""
    text = stream.read(size)
    return text if text.endswith("\n") else text + read_line(stream)


def read_line(stream: IO[str]) -> str:
    """The rest of a line."""
    line = stream.readline(MAX_LINE + 1)
    if len(line) > MAX_LINE:
        raise InputError(
            f"A line is longer than the limit of {MAX_LINE:,} characters. Put each example on its "
            "own line, and leave out long responses."
        )
    return line


def _only_entry(archive: zipfile.ZipFile) -> Any:
    names = archived_files(archive)
    if len(names) != 1:
        raise InputError(f"The archive holds {len(names)} files. Unpack it, and give the folder.")
    try:
        return archive.open(names[0])
    except (RuntimeError, ValueError) as error:
        raise damaged(error) from None
