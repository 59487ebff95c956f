"""Building the study's section from its tables."""

lazy from scipy.stats import binomtest

from sif.report.columns import TEMPLATE_DIRECTORY, TextRow, read_columns
from sif.report.sections import PathsByName, Section, Tables
lazy from sif.connectives.report.browser import compress_responses
lazy from sif.connectives.report.plots import plot_confusion

STUDY = "connectives"


def build_section(tables: Tables, file_paths: PathsByName) -> Section:
    return Section(
        STUDY,
        title="Connective relabeling",
        browser_id="sentences",
        tables={**tables, "predictors": list(map(_add_wilson_interval, tables["predictors"]))},
        columns=read_columns(TEMPLATE_DIRECTORY / STUDY),
        plotters={"confusion": plot_confusion},
        context={"compressed_responses": compress_responses(tables["responses"])},
    )


def _add_wilson_interval(row: TextRow) -> TextRow:
    example_count = int(row["examples"])
    correct_count = round(float(row["accuracy"]) * example_count)
    low, high = binomtest(correct_count, example_count).proportion_ci(method="wilson")
    return {**row, "accuracy_low": str(low), "accuracy_high": str(high)}
