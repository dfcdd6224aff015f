"""From a tally to a posterior, draws of a score, and the checks of both."""
