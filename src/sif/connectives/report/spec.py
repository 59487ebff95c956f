"""The inputs of the study's section. Snakemake imports this module at start-up."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from sif.connectives.config import ConnectivesConfig
from sif.connectives.paths import GENERATOR_DIRECTORY, PREDICTOR_DIRECTORY
from sif.connectives.report.section import STUDY, build_section
from sif.io.tables import Record
from sif.report.sections import Plot, SectionSpec, declare_curve_plots
from sif.report.setup import SetupItem, build_setup_rows, describe_data, describe_model

TABLES = ("predictors", "frequencies", "outcomes", "audit", "confusion", "responses")
ANNOTATION_TABLES = ("consistency", "gains")


def declare_section(
    config: ConnectivesConfig, run_root: Path, predictors: Sequence[str]
) -> SectionSpec:
    table_paths = {name: [run_root / STUDY / f"{name}.tsv"] for name in TABLES + ANNOTATION_TABLES}
    if not config.annotations:
        table_paths |= {name: [] for name in ANNOTATION_TABLES}

    def list_curves(directory: str, wildcard: str, names: Sequence[str]) -> list[tuple[str, Path]]:
        return [
            (name, run_root / directory.format(**{wildcard: name}, seed=seed) / "curve.tsv")
            for name, seed in product(names, config.seeds)
        ]

    generator_curves = list_curves(GENERATOR_DIRECTORY, "generator", ["finetuned"])
    predictor_curves = list_curves(PREDICTOR_DIRECTORY, "predictor", predictors)
    plots = [
        *(Plot("confusion", predictor) for predictor in predictors),
        *declare_curve_plots("generators", "dialogue generator", generator_curves, run_root),
        *declare_curve_plots("predictors", "connective predictors", predictor_curves, run_root),
    ]
    return SectionSpec(STUDY, build_section, compare_with_paper(config), table_paths, plots)


def compare_with_paper(config: ConnectivesConfig) -> list[Record]:
    """The study's rows of setup.tsv."""
    return build_setup_rows(STUDY, _list_setup_items(config))


def _list_setup_items(config: ConnectivesConfig) -> Iterator[SetupItem]:
    yield describe_data("Training dialogues", config.train_dialogues, "ConvAI2", "ConvAI2")
    yield describe_data("Validation dialogues", config.valid_dialogues, "ConvAI2", "ConvAI2")
    yield describe_data("Posts", config.posts, "a public sample of Reddit", "their own from Reddit")
    study = config.connectives
    yield describe_model("Generator finetuned", study.finetuned.training, "gpt2-medium")
    yield describe_model("Generator organic", study.organic.model, "gpt2-medium")
    yield describe_model("Predictor of method paper", study.predictors.paper, "bert-base-uncased")
    yield describe_model("Predictor of method refined", study.predictors.refined, "")
