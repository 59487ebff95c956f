"""Writing a report: its plots, cost.tsv, setup.tsv and the HTML page."""

import base64
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from sif.io.files import StrPath, open_output
from sif.io.tables import group_rows, read_table, read_tables, write_table
from sif.report.columns import (
    TEMPLATE_DIRECTORY,
    get_visible_columns,
    is_inconclusive,
    read_columns,
)
from sif.report.cost import COST_COLUMNS, summarize_costs
from sif.report.page_spec import PageSpec
from sif.report.plots import PLOTTERS, save_figure
from sif.report.sections import PathsByName, Plot, Plotter, Section, Tables
from sif.report.setup import SETUP_COLUMNS, STARTER_DATA


def write_report(spec: PageSpec, run_root: Path, edited_tables: Sequence[str] = ()) -> None:
    """`edited_tables` are the paths that the page lists in a warning."""
    setup_rows = [row for section in spec.sections for row in section.setup_rows]
    write_table(spec.cost_path, COST_COLUMNS, summarize_costs(run_root / "benchmarks"))
    write_table(spec.setup_path, SETUP_COLUMNS, setup_rows)
    table_paths: dict[str, Sequence[StrPath]] = {
        "cost": [spec.cost_path],
        "setup": [spec.setup_path],
    }
    tables = dict(_read_named_tables(table_paths))
    columns, plotters = read_columns(TEMPLATE_DIRECTORY), dict(PLOTTERS)
    sections: list[Section] = []
    context: dict[str, object] = {}
    for section_spec in spec.sections:
        section_tables = _read_named_tables(section_spec.table_paths)
        sections.append(section := section_spec.builder(section_tables, section_spec.file_paths))
        table_paths |= section_spec.table_paths
        tables |= section.tables
        columns |= section.columns
        plotters |= section.plotters
        context |= section.context

    downloads = [path for section in sections for path in section.downloads]
    html = _render_page(
        **context,
        run_name=run_root.resolve().name,
        sections=sections,
        tables=tables,
        columns=columns,
        table_urls=_get_table_urls(table_paths, downloads, spec.directory),
        setup_rows=setup_rows,
        edited_tables=edited_tables,
        images=[
            (plot, _render_plot(plot, plotters[plot.plot_type], tables, run_root, spec))
            for plot in spec.plots
        ],
    )
    with open_output(spec.html_path) as file:
        file.write(html)


def _read_named_tables(table_paths: PathsByName) -> Tables:
    return {name: list(read_tables(paths, ())) for name, paths in table_paths.items()}


def _render_plot(
    plot: Plot, plotter: Plotter, tables: Tables, run_root: Path, spec: PageSpec
) -> str:
    """Save the plot, and return its SVG as a data URL."""
    curves = {
        path: list(read_table(run_root / path, ("step", "loss")))
        for paths in plot.curve_paths.values()
        for path in paths
    }
    svg_path = save_figure(plotter({**tables, **curves}, plot), spec.plot_directory, plot.name)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg_path.read_bytes()).decode()}"


def _get_table_urls(
    table_paths: PathsByName, downloads: Sequence[StrPath], page_directory: Path
) -> Mapping[str, list[str]]:
    """The relative URLs of each table's TSV files and downloads."""
    return {
        name: [
            quote(Path(os.path.relpath(path, page_directory)).as_posix())
            for path in (*paths, *(path for path in downloads if Path(path).stem == name))
        ]
        for name, paths in table_paths.items()
    }


def _render_page(**context: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["group_rows"] = group_rows
    # Imported macros can access only globals.
    environment.globals |= {
        "get_visible_columns": get_visible_columns,
        "is_inconclusive": is_inconclusive,
        "starter_data": STARTER_DATA,
        **context,
    }
    return environment.get_template("page.html").render()
