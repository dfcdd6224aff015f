"""Files as bytes and as text, whatever their compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from bayes_pe.errors import InputError
from bayes_pe.limits import MAX_LINE, MAX_UNPACKED

COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WINDOWS = [bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)]
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


def _as_windows(error: Any) -> tuple[str, int]:
    return _WINDOWS[error.object[error.start]], error.start + 1


# Deciding byte by byte needs no pass over the file to learn whether all of it is UTF-8.
codecs.register_error("bayes_pe.windows", _as_windows)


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
    except _DAMAGE as error:
        raise damaged(error) from None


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
        start = stream.peek(10)[:10]
        if start.startswith(b"\x1f\x8b"):
            stream = gzip.GzipFile(fileobj=stream)
        elif start.startswith(b"BZh") and start[4:] == b"1AY&SY":
            stream = bz2.BZ2File(stream)
        elif start.startswith(b"\xfd7zXZ"):
            stream = lzma.LZMAFile(stream)  # noqa: SIM115
        elif start.startswith(b"\x28\xb5\x2f\xfd"):
            stream = pa.CompressedInputStream(stream, "zstd")
        elif start.startswith(b"PK\x03\x04"):
            stream = _only_entry(stack.enter_context(open_archive(path)))
        yield stack.enter_context(io.BufferedReader(stream, 1 << 16))


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    """A file's text, with every kind of line end as a line feed."""
    with open_bytes(path) as stream:
        if encoding is None:
            encoding = _guess_encoding(stream.peek(4096)[:4096])
            errors = "bayes_pe.windows" if encoding == "utf-8-sig" else "strict"
        else:
            encoding, errors = "utf-8-sig" if encoding == "utf-8" else encoding, "strict"
        with io.TextIOWrapper(stream, encoding, errors) as text:
            yield text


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


def _guess_encoding(start: bytes) -> str:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 > 4 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    controls = sum(start.count(byte) for byte in range(1, 9))
    if controls > 2 + len(start) / 100 or even + odd > 2 + len(start) / 4:
        raise InputError(
            "This is not text, Parquet, xlsx, npy or npz. Save the votes as one of those, such as "
            "CSV. Pickles are never read."
        )
    return "utf-8-sig"
