"""Jobs that train a fold's LM and classifiers."""

from sif.config.models import ClassifierTrainingConfig, JointTrainingConfig, LanguageModelConfig
from sif.induction.config import InductionConfig, PromptConfig
from sif.induction.generation.prompts import read_plain_forms, read_training_texts
from sif.induction.script import read_scenarios
from sif.induction.stages.joint.examples import read_joint_examples, write_validation_predictions
from sif.induction.stages.joint.model import JointClassifier, train_joint_classifier
from sif.induction.stages.paper.examples import EXAMPLE_COLUMNS, LABELS, read_examples
from sif.models.hub.loading import get_model_directory, is_encoder_decoder
from sif.models.training.classifier import train_classifier
from sif.models.training.job import create_model_version, open_checkpoints, write_curve
from sif.models.training.lm import finetune_lm
from sif.runs.job import Job
from sif.runs.pretrained import ModelRevision


def train_script_lm(job: Job[InductionConfig]) -> None:
    pretrained = ModelRevision.from_path(job.input.pretrained)
    training = LanguageModelConfig(model=pretrained.model, **job.params.training)
    prompt = PromptConfig(**job.params.prompt)
    texts = read_training_texts(
        job.input.texts, is_encoder_decoder(get_model_directory(pretrained))
    )
    with create_model_version(
        job,
        scenarios=read_scenarios([job.input.texts]),
        prompt=prompt.to_params(),
        plain_forms=read_plain_forms(job.config.plain_forms if prompt.needs_plain_form else None),
    ) as model_directory:
        curve = finetune_lm(
            pretrained,
            texts,
            prompt.tokens,
            training,
            job.seed,
            open_checkpoints(job),
            model_directory,
            random_weights=training.kind == "scratch",
        )
        write_curve(model_directory, curve)


def train_fold_classifier(job: Job[InductionConfig]) -> None:
    pretrained = ModelRevision.from_path(job.input.pretrained)
    scenarios = read_scenarios([job.input.train, job.input.validation])
    with create_model_version(job, scenarios=scenarios) as model_directory:
        curve = train_classifier(
            pretrained,
            LABELS,
            read_examples(job.wildcards.judge, job.input.train),
            read_examples(job.wildcards.judge, job.input.validation),
            ClassifierTrainingConfig(model=pretrained.model, **job.params.training),
            job.seed,
            open_checkpoints(job),
            model_directory,
        )
        write_curve(model_directory, curve)


def train_fold_joint_classifier(job: Job[InductionConfig]) -> None:
    pretrained = ModelRevision.from_path(job.input.pretrained)
    scenarios = read_scenarios([job.input.train, job.input.relevance])
    validation_sets = {task: read_examples(task, job.input[task]) for task in EXAMPLE_COLUMNS}
    with create_model_version(job, scenarios=scenarios) as model_directory:
        curve = train_joint_classifier(
            pretrained,
            read_joint_examples(job.input.train),
            list(validation_sets.values()),
            JointTrainingConfig(model=pretrained.model, **job.params.training),
            job.seed,
            open_checkpoints(job),
            model_directory,
        )
        write_curve(model_directory, curve)
        predict = JointClassifier.from_directory(model_directory).predict_probabilities
        write_validation_predictions(validation_sets, predict, model_directory / "answers.tsv")
