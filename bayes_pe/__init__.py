"""Bayesian forecasts of voting-ensemble accuracy from the Pólya–Eggenberger urn.

The public names are those in ``__init__.pyi``. Each is imported on first use, so that PyMC and
ArviZ load only when they are needed. Every module below is private.
"""

import lazy_loader as _lazy_loader

from bayes_pe.pickling import restore as _restore
from bayes_pe.storage.upgrade.names import FormerModules as _FormerModules
from bayes_pe.version import __version__ as __version__

__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
_FormerModules.install()


def _unpickle(kind: str, version: int, form: object) -> object:
    """The one name of ours that a pickle holds, so it stays here in every release."""
    return _restore(kind, version, form)
