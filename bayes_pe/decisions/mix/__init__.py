"""Votes that mix several families of members: `joint` lines the pilots up, `forecast` scores a
composition, and `search` finds the best one."""
