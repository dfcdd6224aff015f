"""Limits on input, set above real use and checked before anything is allocated."""

MAX_MEMBERS = 100_000
MAX_SIZE = 1_000_000
MAX_GROUPS = 200
MAX_ANSWERS = 5_000_000
#: More distinct answers than this are taken as open-ended.
MAX_CLASSES = 10_000
#: Examples × members of a table that is built from a sparser layout.
MAX_CELLS = 2_000_000_000
#: Characters in one line or cell of a text file.
MAX_LINE = 64 * 2**20
#: Levels of lists and objects in one JSON value.
MAX_NESTING = 100
#: Characters in a JSON document that is not one record to a line.
MAX_DOCUMENT = 2**30
#: Examples that a histogram may stand for.
MAX_HISTOGRAM = 50_000_000
#: Bytes that a workbook, an archive of arrays or one entry of a log may unpack to.
MAX_UNPACKED = 4 * 2**30
#: The most examples that PyMC and ArviZ get one by one; each takes 12 bytes a draw.
MAX_LISTED = 10_000
