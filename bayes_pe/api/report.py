"""`Reported`: what every result shares, so that each can be one HTML file."""

from abc import abstractmethod
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from bayes_pe.display.page import Page, Shown
from bayes_pe.display.report import Figures, report_html
from bayes_pe.storage.files import write_whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Reported(Shown):
    """A result with a page and a plot."""

    #: What `plot` shows.
    caption: ClassVar[str]

    @abstractmethod
    def page(self, ci_prob: float = 0.9) -> Page: ...

    @abstractmethod
    def plot(self, ax: "Axes | None" = None, ci_prob: float = 0.9) -> "Axes": ...

    def plots(self, ci_prob: float = 0.9) -> Figures:
        """The report's plots by their captions; each is a function of the axes to draw on."""
        return {self.caption: partial(self.plot, ci_prob=ci_prob)}

    def report(self, path: Any, ci_prob: float = 0.9) -> None:
        """Write the answer, the plots and the tables as one self-contained HTML file."""
        html = report_html(self.page(ci_prob), self.plots(ci_prob))
        write_whole(path, html.encode(errors="replace"))
