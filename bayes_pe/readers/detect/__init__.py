"""Which layout a table has, which columns play which role, and whether that is believable."""
