"""What every result shares. Importing it brings in neither pandas, SciPy nor PyMC."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from bayes_pe.arguments import check_probability
from bayes_pe.display.page import Page, Shown
from bayes_pe.display.report import Plots, report_html
from bayes_pe.notes import Note
from bayes_pe.pickling import Stored
from bayes_pe.storage.files import write_whole

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.axes import Axes

Decision = TypeVar("Decision")


class View(NamedTuple):
    """A result's functions in `display`. Each takes `Result._shown`, and `plot` the axes too."""

    page: Callable[..., Page]
    record: Callable[..., dict[str, Any]]
    plot: Callable[..., "Axes"]


@dataclass(frozen=True, eq=False, repr=False)
class Result(Shown, Stored, Generic[Decision]):
    """A decision in each form that a user or a command can ask for.

    A subclass gives a `caption`, a `_view` and `summary`.
    """

    #: What `plot` shows.
    caption: ClassVar[str]
    _view: ClassVar[View]

    _decision: Decision

    @property
    def notes(self) -> tuple[Note, ...]:
        """What to know about the votes and about the result."""
        return tuple(self._decision.notes)  # type: ignore[attr-defined]

    @abstractmethod
    def summary(self, ci_prob: float = 0.9) -> "pd.DataFrame": ...

    def page(self, ci_prob: float = 0.9) -> Page:
        """The result in words and tables; it has ``text()`` and ``html()``."""
        return self._view.page(*self._shown(ci_prob))

    def to_dict(self, ci_prob: float = 0.9) -> dict[str, Any]:
        """The figures, settings and notes as JSON values; an undefined figure is None."""
        return self._view.record(*self._shown(ci_prob))

    def plot(self, ax: "Axes | None" = None, ci_prob: float = 0.9) -> "Axes":
        """Plot what `caption` says, on `ax` or on new axes."""
        return self._view.plot(*self._shown(ci_prob), ax)

    def report(self, path: Any, ci_prob: float = 0.9) -> None:
        """Write the answer, the plots and the tables as one self-contained HTML file."""
        write_whole(path, self._html(self.page(ci_prob), ci_prob, {}).encode(errors="replace"))

    def _shown(self, ci_prob: float) -> tuple[Any, ...]:
        return self._decision, check_level(ci_prob)

    def _plots(self, ci_prob: float) -> Plots:
        return {self.caption: partial(self.plot, ci_prob=ci_prob)}

    def _html(self, page: Page, ci_prob: float, settings: Mapping[str, str]) -> str:
        """The report. A command adds to the `page`, and gives the `settings` that repeat it."""
        return report_html(page, self._plots(ci_prob), None, settings)


class ResultWithDraws(Result[Decision]):
    """A result that ArviZ can read and a netCDF file can hold."""

    #: Its name in a file, and in `storage.results.FORMS`.
    _saved_as: ClassVar[str]

    @abstractmethod
    def accuracy(self) -> "xr.DataArray": ...

    @cached_property
    def idata(self) -> Any:
        """For ArviZ: the posterior that the class describes, and `accuracy` as predictions."""
        from bayes_pe.compat import inference_data

        return inference_data(self._groups(), self._attributes())

    def save(self, path: Any) -> None:
        """Write a netCDF file that `load` and ArviZ open. An earlier file survives a failure."""
        from bayes_pe.storage.netcdf import save_result

        save_result(self._saved_as, self._decision, path, self._groups(), self._attributes())

    @abstractmethod
    def _groups(self) -> dict[str, "xr.Dataset"]: ...

    @abstractmethod
    def _attributes(self) -> dict[str, Any]: ...


def check_level(ci_prob: float) -> float:
    return check_probability(ci_prob, "ci_prob")
