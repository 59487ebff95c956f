"""The interface between the report and a study.

A `SectionSpec` is made while Snakemake builds the DAG, and a `Section` in the report's job.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

lazy from matplotlib.figure import Figure

from sif.io.files import StrPath
from sif.io.tables import Record
from sif.report.columns import ColumnsByTable, TextRow

type Tables = Mapping[str, Sequence[TextRow]]
type PathsByName = Mapping[str, Sequence[StrPath]]
type Plotter = Callable[[Tables, Plot], Figure]
type SectionBuilder = Callable[[Tables, PathsByName], Section]

CURVES, COST = "curves", "cost"
"""The plot types that every report can render."""


@dataclass(frozen=True)
class Plot:
    plot_type: str
    """The key of its plotter, and the name of its caption in workflow/report."""
    subject: str = ""
    """Distinguishes several plots of one type, such as one for each model."""
    description: str = ""
    """How the caption refers to `subject`."""
    curve_paths: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each model's training curves, relative to the run directory, which may be moved."""

    @property
    def name(self) -> str:
        return "_".join(filter(None, (self.plot_type, self.subject)))


@dataclass(frozen=True)
class SectionSpec:
    """All inputs of a study's section. Table and file names are unique across the studies."""

    study: str
    """The name of its directory under resources/report."""
    builder: SectionBuilder
    """Called with the rows of `table_paths`, and with `file_paths`."""
    setup_rows: Sequence[Record]
    table_paths: PathsByName
    plots: Sequence[Plot]
    file_paths: PathsByName = field(default_factory=dict)
    """Inputs that the builder reads itself, or that the page only links to."""


@dataclass(frozen=True)
class Section:
    study: str
    """As in `SectionSpec`. It is also the section's HTML anchor."""
    title: str
    browser_id: str
    """The HTML anchor of its interactive browser."""
    tables: Tables
    columns: ColumnsByTable
    plotters: Mapping[str, Plotter]
    context: Mapping[str, object]
    """Additional variables for its templates."""
    downloads: Sequence[StrPath] = ()
    """Tables in other formats. Each is linked under the table that its stem names."""


def declare_curve_plots(
    subject: str, description: str, curves: Iterable[tuple[str, StrPath]], run_root: Path
) -> list[Plot]:
    """One plot of the (model name, path) pairs in `curves`, or none if there is no pair."""
    curve_paths: dict[str, list[str]] = {}
    for model_name, path in curves:
        curve_paths.setdefault(model_name, []).append(Path(path).relative_to(run_root).as_posix())
    return [Plot(CURVES, subject, description, curve_paths)] if curve_paths else []
