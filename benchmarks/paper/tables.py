"""The results as Markdown. Gaps are in points of accuracy."""

from itertools import product

import pandas as pd

from benchmarks.paper.cells import KINDS
from benchmarks.paper.runs import MEASURES, MODELS

LABELS = {
    "sneath_sokal": "plug-in, Sneath–Sokal ρ",
    "yule": "plug-in, Yule's Q",
    "cosine": "plug-in, vote cosine",
    "jaccard": "plug-in, Jaccard",
    "binomial": "plug-in, binomial (ψ = 0)",
    "pe": 'posterior mean, `model="pe"`',
    "auto": "posterior mean, default model",
}
COVERED = {"fresh": "Covers the mean", "one_fresh": "Covers one ensemble"}


def by_cell(results, cells):
    """Each method's largest gap from the measured curve, both averaged over runs, and coverage."""
    curves = results.groupby(["cell", "size"]).mean()
    errors = curves[[*MEASURES, *MODELS]].sub(curves["measured"], axis=0)
    table = 100 * errors.abs().groupby("cell").max()
    for model, truth in product(MODELS, COVERED):
        held = results[truth].between(results[f"{model}_lower"], results[f"{model}_upper"])
        table[f"{model}_covers_{truth}"] = 100 * held.groupby(results["cell"]).mean()
    for method in "sneath_sokal", *MODELS:
        error = (results[method] - results["measured"]).abs()
        table[f"{method}_error"] = 100 * error.groupby(results["cell"]).mean()
    facts = [(cell.data, cell.k, cell.kind, cell.published) for cell in cells]
    names = [cell.name for cell in cells]
    return pd.DataFrame(facts, names, ["data", "k", "kind", "published"]).join(table)


def grid(table):
    """By cell: the paper's gap where it gives one, the plug-in's, the posterior's, and coverage."""
    figures = {
        "published": ("the paper's gap", "{:.2f}"),
        "sneath_sokal": ("plug-in's gap", "{:.2f}"),
        "auto": ("posterior's gap", "{:.2f}"),
        "auto_covers_fresh": ("covers the mean", "{:.0f}%"),
    }
    rows = []
    for (data, k), cells in table.groupby(["data", "k"], sort=False):
        known = cells.set_index("kind")[list(figures)].dropna(axis=1, how="all")
        for at, (name, values) in enumerate(known.items()):
            label, form = figures[name]
            entries = [form.format(values[kind]) if kind in values else "" for kind in KINDS]
            rows.append(["" if at else f"{data}, {k}", label, *entries])
    return _markdown(["Data, k", "Figure", *KINDS], rows)


def methods(table):
    """Means over cells, for each way to forecast."""
    mean = table.mean(numeric_only=True).dropna()
    labels = {"published": "the paper's figures", **LABELS}
    rows = [
        [
            label,
            f"{mean[name]:.2f}",
            f"{table[name].max():.2f}",
            f"{mean[f'{name}_error']:.2f}" if f"{name}_error" in mean else "",
            *(f"{mean[f'{name}_covers_{t}']:.0f}%" if name in MODELS else "" for t in COVERED),
        ]
        for name, label in labels.items()
        if name in mean
    ]
    return _markdown(
        ["Forecast", "Mean gap", "Worst gap", "Error of one run", *COVERED.values()], rows
    )


def _markdown(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
