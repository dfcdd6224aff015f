"""The container for ArviZ 0.x. Only `compat` imports this, and only there."""

from typing import Any

import arviz as az


class InferenceData(az.InferenceData):
    """As under ArviZ 1.x, PyMC may work out a log-density that is already there."""

    def add_groups(self, group_dict: Any = None, *args: Any, **kwargs: Any) -> None:
        for name in {"log_likelihood", "log_prior"} & set(group_dict or ()) & set(self.groups()):
            delattr(self, name)
        super().add_groups(group_dict, *args, **kwargs)
