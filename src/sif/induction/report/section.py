"""Building the study's section from its tables."""

from sif.report.columns import TEMPLATE_DIRECTORY, Column, ColumnsByTable, read_columns
from sif.report.sections import PathsByName, Section, Tables
lazy from sif.induction.methods import GENERATE_METHOD
lazy from sif.induction.report.browser import build_scenario_entries
lazy from sif.induction.report.held_out import HeldOutSet
lazy from sif.induction.report.plots import PLOTTERS
lazy from sif.induction.report.views import find_best_systems, pivot_comparisons

STUDY = "induction"
UNLISTED_METRIC_FORMAT = ".4g"


def build_section(tables: Tables, file_paths: PathsByName) -> Section:
    held_out = HeldOutSet.from_scores(tables["scenario_scores"])
    tables = {name: held_out.mask_published_scores(rows) for name, rows in tables.items()}
    scenario_entries = build_scenario_entries(
        file_paths["script_tables"], file_paths["change_tables"], file_paths["partial_orders"]
    )
    return Section(
        STUDY,
        title="Script induction",
        browser_id="scripts",
        tables=tables,
        columns=_get_columns(tables),
        plotters=PLOTTERS,
        context={
            "held_out": held_out,
            "best_systems": list(find_best_systems(tables["table4"], tables["comparisons"])),
            "paired_tests": list(pivot_comparisons(tables["comparisons"])),
            "script_data": {"scenarios": scenario_entries, "defaultMethod": GENERATE_METHOD},
        },
        downloads=file_paths["downloads"],
    )


def _get_columns(tables: Tables) -> ColumnsByTable:
    """The columns in columns.yaml, followed by one for each metric that it does not list."""
    columns = read_columns(TEMPLATE_DIRECTORY / STUDY)
    # Column names are read in lowercase, while comparisons.tsv has each metric's exact name.
    name_by_key = {key: key for row in tables["table4"][:1] for key in row if f"{key}_low" in row}
    name_by_key |= {row["metric"].lower(): row["metric"] for row in tables["comparisons"]}
    for table, sign in {"table4": "", "novel": "", "comparisons": "+"}.items():
        for key, name in name_by_key.items():
            columns[table].setdefault(key, Column(key, name, sign + UNLISTED_METRIC_FORMAT))
    return columns
