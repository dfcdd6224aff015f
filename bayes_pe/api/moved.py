"""Where pickles written by earlier releases find classes whose modules have moved or gone."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_INFERENCE = "bayes_pe.inference."
#: None marks a module whose classes only held what a fit works out again.
_MOVED = {
    "checks.verdict": "verdict",
    "forecasts.target": "predictors.target",
    "forecasts.forecaster": None,
    "forecasts.influence": None,
    "forecasts.row_noise": None,
    "models.contest": None,
    "models.plurality": "models.flexible",
}


class _Discarded:
    """Takes any state, and is then dropped."""


class _Moved(ModuleType):
    def __getattr__(self, name: str) -> Any:
        home = _MOVED[self.__name__.removeprefix(_INFERENCE)]
        if not name[0].isupper():
            raise AttributeError(name)
        return _Discarded if home is None else getattr(import_module(_INFERENCE + home), name)


def register_moved_modules() -> None:
    for name in _MOVED:
        sys.modules.setdefault(_INFERENCE + name, _Moved(_INFERENCE + name))
