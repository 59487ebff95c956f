"""The inputs of the study's section. Snakemake imports this module at start-up."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path

from sif.induction.config import InductionConfig
from sif.induction.methods import Method, build_methods
from sif.induction.paths import CLASSIFIER_DIRECTORY, EXPERIMENT_DIRECTORY, NOVEL_DIRECTORY
from sif.induction.report.section import STUDY, build_section
from sif.induction.report.setup import compare_with_paper, list_used_lms, list_used_roles
from sif.io.files import StrPath
from sif.report.sections import PathsByName, Plot, SectionSpec, declare_curve_plots

TABLES = ("table3", "table4", "comparisons", "judges", "scores", "scenario_scores", "edges")
ANNOTATION_TABLES = ("table5", "table6", "agreement", "correlations")

type Experiment = Mapping[str, object]
"""The wildcards of `EXPERIMENT_DIRECTORY`."""


def declare_section(
    config: InductionConfig,
    run_root: Path,
    *,
    experiments: Sequence[Experiment],
    novel_experiments: Sequence[Experiment],
    probe_paths: Sequence[StrPath],
    downloads: Sequence[StrPath],
    sheet_key: StrPath,
) -> SectionSpec:
    """`sheet_key` is not read. It is an input so that the report depends on the sheets."""
    directory = run_root / STUDY
    table_paths: PathsByName = {
        **{name: [directory / f"{name}.tsv"] for name in TABLES},
        **{
            name: [directory / "manual" / f"{name}.tsv"] if config.script_annotations else []
            for name in ANNOTATION_TABLES
        },
        "method_audit": [directory / "audit.tsv"],
        "probes": probe_paths,
        "novel": [run_root / NOVEL_DIRECTORY / "scores.tsv"] if config.novel_scenarios else [],
    }
    file_paths = {
        **_list_browser_inputs(config, run_root, [*experiments, *novel_experiments]),
        "downloads": downloads,
        "sheets": [sheet_key],
    }
    plots = _declare_plots(config, run_root, experiments)
    setup_rows = compare_with_paper(config)
    return SectionSpec(STUDY, build_section, setup_rows, table_paths, plots, file_paths)


def _list_browser_inputs(
    config: InductionConfig, run_root: Path, experiments: Iterable[Experiment]
) -> PathsByName:
    methods = build_methods(config)
    method_by_directory: dict[Path, Method] = {
        run_root / EXPERIMENT_DIRECTORY.format(**experiment) / name: methods[name]
        for experiment in experiments
        for name in config.get_methods(str(experiment["lm"]))
    }
    return {
        "script_tables": [directory / "scripts.tsv" for directory in method_by_directory],
        "change_tables": [
            directory / f"{table}.changes.tsv"
            for directory, method in method_by_directory.items()
            for table in method.tables
        ],
        "partial_orders": [
            directory / "partial_order.tsv"
            for directory, method in method_by_directory.items()
            if method.predicts_partial_order
        ],
    }


def _declare_plots(
    config: InductionConfig, run_root: Path, experiments: Iterable[Experiment]
) -> list[Plot]:
    lm_curves = [
        (lm, run_root / EXPERIMENT_DIRECTORY.format(**experiment) / "curve.tsv")
        for experiment in experiments
        if config.lms[lm := str(experiment["lm"])].is_trained
    ]
    roles = list_used_roles(config)
    classifiers = dict.fromkeys(role.trained_name for role in roles if role.trained_name)
    classifier_curves = [
        (
            name,
            run_root / CLASSIFIER_DIRECTORY.format(judge=name, fold=fold, seed=seed) / "curve.tsv",
        )
        for name, fold, seed in product(classifiers, config.selected_folds, config.seeds)
    ]
    return [
        *(Plot("stages", lm) for lm in list_used_lms(config)),
        Plot("spread"),
        *declare_curve_plots("lms", "LMs that write scripts", lm_curves, run_root),
        *declare_curve_plots("classifiers", "classifiers of events", classifier_curves, run_root),
    ]
