"""One HTML file that needs nothing else: pictures are inline, and no script runs."""

import base64
import io
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from bayes_pe.display.page import Page, TextTable, escape, notes_html, parts_html
from bayes_pe.display.style import FIGURE
from bayes_pe.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Plot = Callable[["Axes"], Any]
#: Plots by their captions, the main one first.
Plots = Mapping[str, Plot]

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
       max-width: 46rem; margin: 0 auto; padding: 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; } h2 { font-size: 1.2rem; margin-top: 2rem; } h3 { font-size: 1rem; }
.answer { background: #eef5fa; border-left: 4px solid #0072B2; padding: .1rem 1rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .9rem; }
th, td { padding: .25rem .45rem; border-bottom: 1px solid #ddd; white-space: nowrap; }
.repeat td { white-space: normal; } .repeat td:first-child { white-space: nowrap; }
figure { margin: 1.5rem 0; } img { width: 100%; height: auto; }
figcaption { color: #555; font-size: .9rem; }
"""


def picture(plot: Plot, kind: str, size: tuple[float, float] = FIGURE) -> bytes:
    """A plot as the bytes of an image file, drawn without any window."""
    from matplotlib.figure import Figure

    figure, buffer = Figure(size, layout="constrained"), io.BytesIO()
    if kind not in figure.canvas.get_supported_filetypes():
        raise InputError(f"A plot's file name must end in .png, .svg or .pdf; got '.{kind}'.")
    plot(figure.add_subplot())
    figure.savefig(buffer, format=kind, dpi=160)
    return buffer.getvalue()


def figure_html(plot: Plot, caption: str) -> str:
    # A small figure, scaled up, keeps its text readable on a phone.
    source = base64.b64encode(picture(plot, "png", (6, 4.6))).decode()
    image = f'<img src="data:image/png;base64,{source}" alt="{escape(caption)}">'
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"


def document(title: str, body: str) -> str:
    return (
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title><style>{_STYLE}</style>'
        f"</head><body>{body}</body></html>\n"
    )


def report_html(
    page: Page, plots: Plots, check: Page | None = None, repeat: Mapping[str, str] | None = None
) -> str:
    """The answer, its warnings, the first figure, the tables, the rest, and the settings."""
    first, *rest = [figure_html(plot, caption) for caption, plot in plots.items()] or [""]
    parts = [
        f"<h1>{escape(page.title)}</h1>",
        f'<div class="answer">{parts_html(page.opening)}</div>',
        notes_html([note for note in page.notes if note.kind != "info"]),
        first,
        # A command's page ends with the check that it was asked for, which has its own place here.
        parts_html([part for part in page.parts if check is None or part not in check.parts]),
        "" if check is None else f"<h2>Checks</h2>{check.html('h3', notes=False)}",
        *rest,
        "<h2>Detail</h2>" * bool(page.details),
        parts_html(page.details),
        notes_html([note for note in page.notes if note.kind == "info"]),
    ]
    if repeat:
        table = TextTable(["setting", "value"], list(repeat.items())).html()
        parts.append(f'<h2>To repeat this run</h2><div class="repeat">{table}</div>')
    return document(page.title, "".join(parts))
