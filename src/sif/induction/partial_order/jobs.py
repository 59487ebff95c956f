"""Jobs that train, evaluate and apply the edge predictor."""

from sif.config.models import ValidatedTrainingConfig
from sif.induction.config import InductionConfig
from sif.induction.loaders import load_edge_predictor, load_embedder
from sif.induction.partial_order.data import read_proscript
from sif.induction.partial_order.decoding import EDGE_COLUMNS, predict_partial_orders
from sif.induction.partial_order.drawing import write_svg
from sif.induction.partial_order.evaluation import (
    EDGE_SCORE_COLUMNS,
    fit_edge_calibration,
    score_edges,
)
from sif.induction.partial_order.examples import build_edge_example, split_graphs
from sif.induction.script import read_scenarios, read_scripts
from sif.io.tables import write_table
from sif.runs.job import Job
from sif.runs.pretrained import ModelRevision
lazy from sif.induction.partial_order.model import EdgePredictor, train_edge_predictor
lazy from sif.models.training.job import create_model_version, open_checkpoints, write_curve


def train_edge_model(job: Job[InductionConfig]) -> None:
    pretrained = ModelRevision.from_path(job.input.pretrained)
    training_graphs, validation_graphs = split_graphs(
        read_proscript(job.input.train),
        read_proscript(job.input.test) if job.input.test else [],
        read_scenarios([job.input.corpus]),
        load_embedder(job.input.embedder),
    )
    training_examples = list(map(build_edge_example, training_graphs))
    validation_examples = list(map(build_edge_example, validation_graphs))
    scenarios = sorted({example[0] for example in training_examples + validation_examples})
    with create_model_version(job, scenarios=scenarios) as model_directory:
        curve = train_edge_predictor(
            pretrained,
            training_examples,
            validation_examples,
            ValidatedTrainingConfig(model=pretrained.model, **job.params.training),
            job.seed,
            open_checkpoints(job),
            model_directory,
        )
        write_curve(model_directory, curve)
        predictor = EdgePredictor.from_directory(model_directory)
        fit_edge_calibration(validation_graphs, predictor).write_table(
            model_directory / "calibration.tsv"
        )


def score_edge_model(job: Job[InductionConfig]) -> None:
    predictor = load_edge_predictor(job.input.predictor)
    rows = score_edges(read_proscript(job.input.graphs), predictor, job.params.confidence)
    write_table(job.output[0], EDGE_SCORE_COLUMNS, rows)


def write_partial_orders(job: Job[InductionConfig]) -> None:
    predictor, scripts = load_edge_predictor(job.input.predictor), read_scripts(job.input.scripts)
    edges = list(predict_partial_orders(scripts, predictor, job.params.confidence))
    write_table(job.output.edges, EDGE_COLUMNS, edges)
    write_svg(edges, job.output.svg)
