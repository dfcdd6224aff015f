"""NUTS on a model's PyMC graph, through nutpie or PyMC's own sampler."""

import pickle
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from bayes_pe.compat import heavy
from bayes_pe.engines.diagnostics import diagnose_model
from bayes_pe.engines.sample import Sample
from bayes_pe.errors import InputError
from bayes_pe.models.contract import Model, for_engine
from bayes_pe.votes.tally import Tally

#: Compiled code by model class and `Model.graph_key`. `with_data` leaves an entry as it is.
_compiled: dict[Hashable, Any] = {}


def run_nuts(
    engine: str, model: Model, tally: Tally, *, seed: int, progress: bool, **options: Any
) -> Sample:
    """Sample with ``"nutpie"`` or ``"pymc"``; options are draws, chains, tune and target_accept."""
    graph = _checked_graph(engine, model, tally)
    options |= {"seed": seed, "progress": progress, "compiler": partial(_compile, model, tally)}
    return sample_graph(engine, graph, model.name, model.latent, **options)


def sample_graph(
    engine: str,
    graph: Any,
    name: str,
    latent: Collection[str],
    *,
    seed: int,
    progress: bool = False,
    compiler: Callable[[Any], Any] | None = None,
    **options: Any,
) -> Sample:
    """`run_nuts` for any graph. A `compiler` may give nutpie code that was compiled before."""
    pm = heavy("pymc")
    try:
        if engine == "nutpie":
            code = (compiler or heavy("nutpie").compile_pymc_model)(graph)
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
        if not isinstance(error, pm.exceptions.SamplingError) and "initialization" not in str(
            error
        ):
            raise
        raise InputError.about(
            "model",
            f"{name!r} gives these votes no probability where sampling starts. Keep p "
            "between 0 and 1, and psi above psi_lower_bound(p, n), as psi_prior does.",
        ) from error

    posterior, stats = trace["posterior"], trace["sample_stats"]
    names = [v.name for v in (*graph.free_RVs, *graph.deterministics)]
    names = [name for name in names if not name.startswith("_whitened")]
    variables = {name: posterior[name].to_numpy() for name in names}
    kept = {n: stats[n].to_numpy() for n in ("diverging", "energy", "lp", "logp") if n in stats}
    report = diagnose_model(variables, latent)
    report["divergences"] = int(np.sum(kept.get("diverging", 0)))
    return Sample(engine, variables, report, kept, {n: posterior[n].dims[2:] for n in names})


def _checked_graph(engine: str, model: Model, tally: Tally) -> Any:
    graph = model.build(for_engine(tally))
    if not isinstance(graph, heavy("pymc").Model) or not graph.free_RVs:
        raise InputError(
            f"build() of model {model.name!r} must return a pm.Model with a variable to sample; "
            f"got {graph!r}."
        )
    if engine == "nutpie" and graph.discrete_value_vars:
        raise InputError.about(
            "model",
            f"{model.name!r} has the discrete variable {graph.discrete_value_vars[0].name!r},"
            " which nutpie cannot sample. Use engine='pymc'.",
        )
    return graph


def _compile(model: Model, tally: Tally, graph: Any) -> Any:
    nutpie, key = heavy("nutpie"), (type(model), model.graph_key(tally))
    if key[1] is None:
        return nutpie.compile_pymc_model(graph)
    if key not in _compiled:
        _compiled[key] = nutpie.compile_pymc_model(graph, freeze_model=False)
    code = _compiled[key]
    for name, value in model.data(tally).items():
        # The compiled code does not hold data that its density never reads.
        with suppress(KeyError):
            code = code.with_data(**{name: value})
    return code
