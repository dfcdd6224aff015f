"""The table of votes, its design and its tally."""
