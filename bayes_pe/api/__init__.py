"""The public results. They only delegate."""

from bayes_pe.api.moved import register_moved_modules

# Unpickling any result imports this package first.
register_moved_modules()
