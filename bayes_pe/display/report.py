"""One HTML file that needs nothing else: pictures are inline, and no script runs."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from bayes_pe.display.page import Page, Table, escape, notes_html
from bayes_pe.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Plot = Callable[["Axes"], Any]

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


def picture(plot: Plot, kind: str, size: tuple[float, float] = (7, 4.2)) -> bytes:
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
    source = base64.b64encode(picture(plot, "png", (5.6, 3.8))).decode()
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
    answer: Sequence[str],
    forecast: Page,
    check: Page,
    plots: dict[str, Plot],
    repeat: dict[str, str],
) -> str:
    """The answer, the forecast, the check, the warnings, and how to repeat the run."""
    title = "How accurate will the vote be?"
    captions = {
        "accuracy": "The forecast at each size, with what the members at hand scored.",
        "counts": "Examples by their number of right votes. Bars should end near the dots.",
        "posterior": "The members' mean accuracy, and how much they err together.",
    }
    figures = {name: figure_html(plot, captions[name]) for name, plot in plots.items()}
    parts = [
        f"<h1>{title}</h1>",
        f'<div class="answer">{"".join(f"<p>{escape(text)}</p>" for text in answer)}</div>',
        figures["accuracy"],
        forecast.html("h2", notes=False),
        "<h2>Checks</h2>",
        check.html("h3", notes=False),
        figures.get("counts", ""),
        figures.get("posterior", ""),
        "<h2>Warnings</h2>",
        notes_html(forecast.notes) or "<p>None.</p>",
        "<h2>To repeat this run</h2>",
        f'<div class="repeat">{Table(["setting", "value"], list(repeat.items())).html()}</div>',
    ]
    return document(title, "".join(parts))
