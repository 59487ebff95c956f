"""The plots of the scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sif.io.tables import group_rows
from sif.report.plots import (
    BLUE,
    GRAY,
    GREEN,
    ORANGE,
    add_legend,
    create_figure,
    filter_rows,
    get_column,
)
from sif.report.sections import Plot, Plotter, Tables

METHOD_COLORS = {"generated": GRAY, "paper": ORANGE, "refined": BLUE, "human": GREEN}
MARKERS = "osD^vP"  # they distinguish the methods in a grayscale print
METRIC_LABELS = {
    "bleu": "BLEU",
    "rouge_l": "ROUGE-L",
    "coverage": "Coverage",
    "order_agreement": "Order",
}


def plot_stages(tables: Tables, plot: Plot) -> Figure:
    """The scores after each stage for an LM's first prompt, with a subplot for each metric."""
    table4 = tables["table4"]
    system_rows = next(iter(group_rows(filter_rows(table4, lm=plot.subject), ["prompt"]).values()))
    metrics = [metric for metric in METRIC_LABELS if system_rows[0][metric]]
    figure, subplots = create_figure(1 + 0.85 * len(metrics), len(metrics))
    # The method with the most stages goes first, since it sets their order on the x-axis.
    methods = sorted(group_rows(system_rows, ["method"]).values(), key=len, reverse=True)
    for axes, metric in zip(subplots, metrics, strict=True):
        for index, rows in enumerate(methods):
            style = _get_method_style(rows[0]["method"], index)
            stages = [row["stage"] for row in rows]
            mean, low, high = (
                get_column(rows, metric + suffix) for suffix in ("", "_low", "_high")
            )
            axes.plot(stages, mean, **style)
            axes.fill_between(stages, low, high, color=style["color"], alpha=0.12, linewidth=0)
        for score in get_column(filter_rows(table4, method="human"), metric):
            axes.axhline(score, color=METHOD_COLORS["human"], linestyle="--", label="references")
        if published_rows := [row for row in system_rows if row.get(f"published_{metric}")]:
            stages = [row["stage"] for row in published_rows]
            scores = get_column(published_rows, f"published_{metric}")
            axes.plot(stages, scores, "x:", color="black", label="published")
        axes.set_ylabel(METRIC_LABELS[metric])
    for label in subplots[-1].get_xticklabels():
        label.set(rotation=25, horizontalalignment="right", rotation_mode="anchor")
    figure.align_ylabels()
    return add_legend(figure)


def plot_bleu_distribution(tables: Tables, plot: Plot) -> Figure:
    """A strip plot of BLEU: a row for each LM and prompt, and a point for each fold and seed."""
    scores = [row for row in tables["scores"] if row["method"] != "human"]
    systems = group_rows(scores, ("lm", "prompt"))
    series_names = ["generated", *dict.fromkeys(row["method"] for row in scores)]
    figure, (axes,) = create_figure(1.2 + 0.1 * len(series_names) * len(systems))
    for system_index, rows in enumerate(systems.values()):
        series = {"generated": filter_rows(rows, method=rows[0]["method"], stage=rows[0]["stage"])}
        for (method,), method_rows in group_rows(rows, ["method"]).items():
            series[method] = filter_rows(method_rows, stage=method_rows[-1]["stage"])
        for name, points in series.items():
            series_index = series_names.index(name)
            offset = 0.5 * series_index / (len(series_names) - 1) - 0.25
            y_values = np.full(len(points), system_index + offset)
            style = _get_method_style(name, series_index - 1)
            axes.plot(get_column(points, "bleu"), y_values, linestyle="", alpha=0.7, mew=0, **style)
        axes.axhline(system_index + 0.5, color="0.9", linewidth=0.6)
    axes.set_yticks(range(len(systems)), list(map("\n".join, systems)))
    axes.set(xlabel="BLEU", ylim=(len(systems) - 0.5, -0.5))
    return add_legend(figure)


def _get_method_style(method: str, index: int) -> dict[str, Any]:
    """`index` selects the color and marker of a method that is not in `METHOD_COLORS`."""
    is_builtin = method in METHOD_COLORS
    style_index = list(METHOD_COLORS).index(method) if is_builtin else index + len(METHOD_COLORS)
    color = METHOD_COLORS.get(method, f"C{style_index}")
    return {"color": color, "marker": MARKERS[style_index % len(MARKERS)], "label": method}


PLOTTERS: Mapping[str, Plotter] = {"stages": plot_stages, "spread": plot_bleu_distribution}
