"""The confusion matrix of a connective predictor."""

from collections import Counter

import numpy as np
from matplotlib.figure import Figure

from sif.report.plots import WIDTH_INCHES, create_figure, filter_rows
from sif.report.sections import Plot, Tables

MAX_LABELS = 12


def plot_confusion(tables: Tables, plot: Plot) -> Figure:
    """Row percentages over all seeds. Labels beyond the `MAX_LABELS` most frequent are pooled."""
    entries = filter_rows(
        tables["confusion"], predictor=plot.subject, level="connective", none="with"
    )
    label_counts: Counter[str] = Counter()
    for entry in entries:
        label_counts[entry["actual"]] += int(entry["examples"])
        label_counts[entry["predicted"]] += 0  # a label may occur only as a prediction
    top_labels = sorted(label for label, _ in label_counts.most_common(MAX_LABELS))
    labels = top_labels + ["(other)"] * (len(label_counts) > MAX_LABELS)
    counts = np.zeros((len(labels), len(labels)))
    for entry in entries:
        row, column = (
            top_labels.index(label) if label in top_labels else -1
            for label in (entry["actual"], entry["predicted"])
        )
        counts[row, column] += int(entry["examples"])
    percentages = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    figure, (axes,) = create_figure(WIDTH_INCHES)
    axes.pcolormesh(percentages, cmap="Blues", vmin=0, vmax=100)
    for row, column in np.argwhere(percentages.round()).tolist():
        color = "white" if percentages[row, column] > 60 else "black"
        text = f"{percentages[row, column]:.0f}"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=6, color=color)
    axes.set_xticks(np.arange(len(labels)) + 0.5, labels, rotation=90)
    axes.set_yticks(np.arange(len(labels)) + 0.5, labels)
    axes.set(xlabel="Predicted", ylabel="Written", ylim=(len(labels), 0))
    return figure
