"""Votes that mix several families of members.

`pilots` lines the pilots up, `fits` fits each alone, `run` samples them together, `forecast` scores
a composition, and `search` finds the best one.
"""
