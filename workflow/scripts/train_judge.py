from job import running
from sif.induction.data.judge_examples import LABELS, read_examples
from sif.induction.script import scenarios_in
from sif.io.hub import Pretrained
from sif.io.tables import write_table
from sif.neural.classifier_training import train_classifier
from sif.neural.training import CURVE_COLUMNS
from sif.settings import ClassifierTraining

with running(snakemake) as job:
    seen = scenarios_in([snakemake.input.train, snakemake.input.validation])
    with job.new_model(scenarios=seen) as model:
        pretrained = Pretrained.read(snakemake.input.pretrained)
        curve = train_classifier(
            pretrained,
            LABELS,
            read_examples(snakemake.wildcards.judge, snakemake.input.train),
            read_examples(snakemake.wildcards.judge, snakemake.input.validation),
            ClassifierTraining(model=pretrained.model, **snakemake.params.training),
            job.seed,
            job.checkpoints,
            model,
        )
        write_table(model / "curve.tsv", CURVE_COLUMNS, curve)
