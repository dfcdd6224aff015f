"""The vote that is deployed. A procedure loads and runs with NumPy alone.

A `Procedure` says who is asked and how they are counted, `from_pilot` builds one, and `record`
writes it as JSON. `names` finds its members in what the user gives. `counting` takes their votes to
the election, stopping at a `boundary`, and `hashing` draws the order and breaks the ties.

The votes come from `calls` to functions; from `tables` and their `cells`, with pandas; or from
fitted `members`, with scikit-learn, whose own classes `to_sklearn` builds the same vote of.
"""
