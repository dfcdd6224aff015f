"""Votes as people save them: files, folders, data frames and evaluation logs.

Each format becomes a `Table` of batches. A sample of it gives a `Plan`, which says what each column
is for and is then checked, and by that plan each batch becomes `RawVotes`. `read_votes` joins
those; `read_tally` adds up their tallies.
"""

from bayes_pe.readers.read_tally import read_tally
from bayes_pe.readers.read_votes import read_votes

__all__ = ["read_tally", "read_votes"]
