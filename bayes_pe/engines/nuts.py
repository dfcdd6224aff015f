"""NUTS on a PyMC graph, through nutpie or PyMC's own sampler."""

import pickle
from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from bayes_pe.compat import heavy
from bayes_pe.engines.sample import Sample
from bayes_pe.errors import InputError

#: Compiled code by key. `with_data` leaves an entry as it is.
_compiled: dict[Hashable, Any] = {}


class Reuse(NamedTuple):
    """Graphs with equal keys share compiled code, and differ only in the values of `pm.Data`."""

    key: Hashable
    data: Mapping[str, Any]


def sample_graph(
    engine: str,
    graph: Any,
    name: str,
    latent: Collection[str],
    *,
    seed: int,
    progress: bool = False,
    reuse: Reuse | None = None,
    **options: Any,
) -> Sample:
    """Sample with ``"nutpie"`` or ``"pymc"``; options are draws, chains, tune and target_accept."""
    _check_graph(engine, graph, name)
    pm = heavy("pymc")
    try:
        if engine == "nutpie":
            code = _compile(graph, reuse)
            trace = heavy("nutpie").sample(
                code, seed=seed, progress_bar=progress, save_warmup=False, **options
            )
        else:
            trace = pm.sample(
                model=graph,
                nuts_sampler="pymc",
                random_seed=seed,
                cores=1,
                progressbar=progress,
                quiet=not progress,
                compute_convergence_checks=False,
                **options,
            )
    except (pickle.UnpicklingError, EOFError) as error:
        raise InputError(
            f"The cache of compiled code in {heavy('pytensor').config.base_compiledir} is damaged. "
            "Delete that folder and fit again."
        ) from error
    except RuntimeError as error:
        at_start = isinstance(error, pm.exceptions.SamplingError) or "initialization" in str(error)
        if not at_start:
            raise
        raise InputError.of(
            "model",
            f"{name!r} gives these votes no probability where sampling starts. Keep p "
            "between 0 and 1, and psi above psi_lower_bound(p, n), as psi_prior does.",
        ) from error

    posterior, stats = trace["posterior"], trace["sample_stats"]
    names = [v.name for v in (*graph.free_RVs, *graph.deterministics)]
    names = [name for name in names if not name.startswith("_whitened")]
    variables = {name: posterior[name].to_numpy() for name in names}
    kept = {n: stats[n].to_numpy() for n in ("diverging", "energy", "lp", "logp") if n in stats}
    dims = {name: posterior[name].dims[2:] for name in names}
    return Sample.of_chains(engine, variables, latent, kept, dims)


def _check_graph(engine: str, graph: Any, name: str) -> None:
    if not isinstance(graph, heavy("pymc").Model) or not graph.free_RVs:
        raise InputError(
            f"build() of model {name!r} must return a pm.Model with a variable to sample; "
            f"got {graph!r}."
        )
    if engine == "nutpie" and graph.discrete_value_vars:
        raise InputError.of(
            "model",
            f"{name!r} has the discrete variable {graph.discrete_value_vars[0].name!r}, "
            "which nutpie cannot sample. Use engine='pymc'.",
        )


def _compile(graph: Any, reuse: Reuse | None) -> Any:
    nutpie = heavy("nutpie")
    if reuse is None:
        return nutpie.compile_pymc_model(graph)
    if reuse.key not in _compiled:
        _compiled[reuse.key] = nutpie.compile_pymc_model(graph, freeze_model=False)
    code = _compiled[reuse.key]
    for name, value in reuse.data.items():
        # The compiled code does not hold data that its density never reads.
        with suppress(KeyError):
            code = code.with_data(**{name: value})
    return code
