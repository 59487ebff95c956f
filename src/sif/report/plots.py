"""The plot style, helpers for the studies' plotters, and the plots that every report has.

Each plot is as wide as a paper's column, and has no title, since its caption serves as one.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from sif.io.files import atomic_write
from sif.report.columns import TextRow
from sif.report.sections import COST, CURVES, Plot, Plotter, Tables

GRAY, ORANGE, BLUE, GREEN = "#8a8f98", "#d9822b", "#2563b0", "#2e8b57"
WIDTH_INCHES = 3.03  # a column of the ACL style
METADATA_BY_FORMAT = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
MAX_RULES = 12

matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "sif",  # deterministic element IDs
        "pdf.fonttype": 42,  # publishers reject the default, Type 3
        "text.parse_math": False,
        "font.size": 7.5,
        "lines.linewidth": 1.1,
        "lines.markersize": 3.5,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
)


def save_figure(figure: Figure, directory: Path, name: str) -> Path:
    """Write `name.svg` and `name.pdf` without timestamps, and return the path of the SVG."""
    for file_format, metadata in METADATA_BY_FORMAT.items():
        with atomic_write(directory / f"{name}.{file_format}") as temporary_path:
            figure.savefig(temporary_path, format=file_format, metadata=metadata)
        figure.set_layout_engine("none")  # reuse the layout, which takes most of the time
    return directory / f"{name}.svg"


def create_figure(height_inches: float, row_count: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure((WIDTH_INCHES, height_inches), layout="constrained")
    return figure, list(figure.subplots(row_count, sharex=True, squeeze=False)[:, 0])


def add_legend(figure: Figure) -> Figure:
    """One entry for each distinct label of the first axes."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    handle_by_label = dict(zip(labels, handles, strict=True))
    figure.legend(handle_by_label.values(), handle_by_label, loc="outside lower center", ncols=2)
    return figure


def filter_rows(rows: Iterable[TextRow], **expected_values: str) -> list[TextRow]:
    return [row for row in rows if expected_values.items() <= row.items()]


def get_column(rows: Iterable[TextRow], column: str) -> NDArray[np.float64]:
    """An empty value becomes NaN."""
    return np.array([row[column] or "nan" for row in rows], float)


def plot_curves(tables: Tables, plot: Plot) -> Figure:
    """A color for each model, and a line for each of its curves, which `tables` has by path."""
    figure, (axes,) = create_figure(2.1)
    for index, (model_name, paths) in enumerate(plot.curve_paths.items()):
        style: dict[str, Any] = {"color": f"C{index}", "alpha": max(0.4, 1 / len(paths))}
        for path in paths:
            points = tables[path]
            steps = get_column(points, "step")
            axes.plot(steps / steps.max(), get_column(points, "loss"), label=model_name, **style)
    axes.set(xlabel="Fraction of the training steps", ylabel="Training loss")
    return add_legend(figure)


def plot_cost(tables: Tables, plot: Plot) -> Figure:
    """A bar for each of the `MAX_RULES` slowest rules, with its start-up time stacked first."""
    rows = tables[COST][:MAX_RULES][::-1]
    figure, (axes,) = create_figure(0.9 + 0.15 * len(rows))
    rules = [row["rule"] for row in rows]
    startup_minutes = np.nan_to_num(get_column(rows, "startup_minutes"))
    axes.barh(
        rules,
        get_column(rows, "minutes") - startup_minutes,
        left=startup_minutes,
        color=BLUE,
        label="work",
    )
    axes.set_xlabel("Minutes")
    if not startup_minutes.any():
        return figure
    axes.barh(rules, startup_minutes, color=GRAY, label="start-up")
    return add_legend(figure)


PLOTTERS: Mapping[str, Plotter] = {CURVES: plot_curves, COST: plot_cost}
