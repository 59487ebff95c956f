from job import running
from sif.induction import loaders
from sif.induction.data.edge_examples import edge_example, split_plans
from sif.induction.data.plans import read_proscript
from sif.induction.evaluate.edges import calibrate
from sif.induction.script import scenarios_in
from sif.io.hub import Pretrained
from sif.io.tables import write_table
from sif.neural.edge_judge import EdgeJudge, train_edge_judge
from sif.neural.training import CURVE_COLUMNS
from sif.settings import CheckedTraining

with running(snakemake) as job:
    given, pretrained = snakemake.input, Pretrained.read(snakemake.input.pretrained)
    settings = CheckedTraining(model=pretrained.model, **snakemake.params.training)
    test = read_proscript(given.test) if given.test else []
    kept_out = scenarios_in([given.corpus]), loaders.embedder(given.embedder)
    parts = split_plans(read_proscript(given.train), test, *kept_out)
    training, validation = ([edge_example(plan) for plan in part] for part in parts)
    with job.new_model(
        scenarios=sorted({example[0] for example in training + validation})
    ) as model:
        curve = train_edge_judge(
            pretrained, training, validation, settings, job.seed, job.checkpoints, model
        )
        write_table(model / "curve.tsv", CURVE_COLUMNS, curve)
        calibrate(parts[1], EdgeJudge.load(model)).write(model / "calibration.tsv")
