"""The vote that is deployed. A procedure loads and runs with NumPy alone.

A `Procedure` says who is asked and how they are counted, `making` builds one from a pilot, and
`record` writes it as JSON. `names` finds its members in what the user gives. `counting` takes their
votes to the election, stopping at a `boundary`, and `lots` settles the order and the ties.

The votes come from `calls` to functions; from `tables` (`cells`, `given`), with pandas; or from
fitted `members` (`turns`, `features`, `plain`), with scikit-learn.
"""
