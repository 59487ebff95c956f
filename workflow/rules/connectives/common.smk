from sif.connectives.data.posts import list_post_files
from sif.connectives.methods import (
    MASKED_LM_PREDICTOR,
    METHODS as RELABEL_METHODS,
    PAPER_METHOD,
    PREDICTOR_SPECS,
    REFINED_METHOD,
)
from sif.connectives.paths import GENERATOR_DIRECTORY, PREDICTOR_DIRECTORY

study = settings.connectives

CONNECTIVES = f"{RUN}/connectives"
GENERATORS = ["finetuned", "organic"]
PREDICTORS = list(PREDICTOR_SPECS)
GENERATOR, PREDICTOR = f"{RUN}/{GENERATOR_DIRECTORY}", f"{RUN}/{PREDICTOR_DIRECTORY}"
MASKED_LM = PREDICTOR.replace("{predictor}", MASKED_LM_PREDICTOR.name)

RESPONSES = get_grid(f"{GENERATOR}/responses.tsv", generator=GENERATORS)
CORRECTED = get_grid(f"{GENERATOR}/{{method}}.tsv", generator=GENERATORS, method=RELABEL_METHODS)
PREDICTIONS = get_grid(f"{PREDICTOR}/predictions.tsv", predictor=PREDICTORS)
AUDITS = get_grid(f"{PREDICTOR}/audit.tsv", predictor=[MASKED_LM_PREDICTOR.name])


wildcard_constraints:
    generator="|".join(GENERATORS),
    predictor="|".join(PREDICTORS),


def get_dialogue_input(split):
    setting = getattr(settings, f"{split}_dialogues")
    return get_source_input(setting, f"{split}_dialogues.txt", "convai2", lambda path: [path])


def get_generator_config(wildcards):
    return study.organic if wildcards.generator == "organic" else study.finetuned.training


def get_generator_input(wildcards):
    if wildcards.generator == "organic":
        return get_record(study.organic)
    return f"{CONNECTIVES}/generators/finetuned/seed_{wildcards.seed}/{CARD}"


def get_sampling_params(wildcards):
    return getattr(study, wildcards.generator).sampling.to_params()


def is_every_connective_used(wildcards):
    return RELABEL_METHODS[wildcards.method].trains_on_every_connective


def get_predictor_config(wildcards):
    return PREDICTOR_SPECS[wildcards.predictor].get_training_config(settings)


def get_predictor_card(predictor, seed):
    return f"{RUN}/{PREDICTOR_DIRECTORY.format(predictor=predictor, seed=seed)}/{CARD}"


def get_examples_path(spec, split):
    return f"{CONNECTIVES}/examples/{spec.examples_directory}/{split}.tsv"


def get_predictor_examples(split):
    return lambda wildcards: get_examples_path(PREDICTOR_SPECS[wildcards.predictor], split)


def get_initial_model(wildcards):
    if initial_predictor := PREDICTOR_SPECS[wildcards.predictor].initial_predictor:
        return get_predictor_card(initial_predictor, wildcards.seed)
    return get_record(get_predictor_config(wildcards))


def get_method_predictors(method):
    """The input function for the model cards of the predictors that `method` uses."""
    return lambda wildcards: [
        get_predictor_card(role.trained_name, wildcards.seed)
        for role in method.get_models(wildcards.generator)
    ]


def get_calibration_input(wildcards):
    is_calibrated = PREDICTOR_SPECS[wildcards.predictor].is_calibrated
    return f"{PREDICTOR}/calibration.tsv".format(**wildcards) if is_calibrated else []
