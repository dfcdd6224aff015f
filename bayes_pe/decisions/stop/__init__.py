"""When to stop asking for votes on an example.

`choose` searches among the tables that `plan` and `induction` give. `evaluation` follows a table on
each type of example, and `forecast` weighs that by the posterior. `rule` is what is chosen, and
`replay` applies it to a log.
"""
