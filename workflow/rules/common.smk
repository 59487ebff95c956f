import re
from functools import cache
from itertools import product
from pathlib import Path
from types import SimpleNamespace

from snakemake.io import flag

from sif.bundle import RESOURCES
from sif.config.base import NAME_PATTERN, get_config_value
from sif.connectives import methods as connective_methods
from sif.induction import methods as induction_methods
from sif.models.hub.loading import list_local_files
from sif.models.hub.sizes import estimate_million_parameters
from sif.runs import recipes
from sif.runs.paths import CARD, PRETRAINED, RunDirectory
from sif.runs.pretrained import ModelRevision, get_record_name
from sif.runs.receipts import JobSignature, read_receipt
from sif.snakemake_integration.code_hash import get_code_hash
from sif.snakemake_integration.inputs import escape_input
from sif.snakemake_integration.memory import estimate_memory_mb
from sif.snakemake_integration.setup import install_extensions, load_workflow_config

settings = load_workflow_config(workflow, config)
run_directory = RunDirectory.from_path(settings.results)

RUN = run_directory.root.as_posix()
LOGS, BENCHMARKS = f"{RUN}/logs", f"{RUN}/benchmarks"
# Jobs run in Snakemake's own environment. Rules name it for the linter and for `--report`.
ENVIRONMENT = f"{ROOT}/environment.yml"
CONFIG = settings.model_dump()
METHODS = induction_methods.merge_methods(settings.method_stages)
MODELS = {
    get_record_name(model): model
    for model in induction_methods.list_models(settings) + connective_methods.list_models(settings)
}


install_extensions(workflow, run_directory, settings)


wildcard_constraints:
    model=NAME_PATTERN,
    dataset=NAME_PATTERN,
    seed=r"\d+",


def get_grid(pattern, **values):
    """The wildcards (`keys`) and `paths` of `pattern`, for each combination of values and seeds."""
    values.setdefault("seed", settings.seeds)
    keys = [dict(zip(values, combination)) for combination in product(*values.values())]
    return SimpleNamespace(keys=keys, paths=[pattern.format(**key) for key in keys])


def get_optional_input(path):
    return escape_input(path) if path else []


def get_user_files(path, list_files):
    """Each file under a user's `path`, so that an edit to any of them is detected."""
    return [escape_input(file) for file in list_files(Path(path).expanduser())]


def get_source_input(setting, starter_name, dataset, list_files):
    """The input function for a key that names local files, `starter`, or else the download."""
    path = run_directory.get_source_path(setting, starter_name, dataset)
    return lambda _: get_user_files(path, list_files) if setting else get_download(dataset)


def get_manifest(dataset):
    return str(RESOURCES / "manifests" / f"{dataset}.tsv")


def get_download(dataset):
    """A download as input. Its manifest determines its content, so its mtime is ignored."""
    path = f"{RUN}/downloads/{dataset}"
    signature = JobSignature.from_job(run_directory, {}, [get_manifest(dataset)])
    # Snakemake checks no job downstream of an outdated one, so the input must trigger them.
    is_outdated = signature.has_changed_inputs(read_receipt(run_directory, path))
    return [path if is_outdated else ancient(path), get_manifest(dataset)]


def get_model_name(model):
    """`model` is a name, or a config section that has one."""
    return model if isinstance(model, str) else model.model


def get_record(model):
    """The record of a pretrained model, or no input if `model` is None."""
    return get_record_path(get_model_name(model)) if model else []


@cache
def get_record_path(model_name):
    return run_directory.get_record_path(model_name).as_posix()


def mark_for_archive(path):
    """Filled annotation sheets refer to this output, so each version is kept in `earlier/`."""
    return flag(path, "archived")


def mark_for_report(path, category, caption=None):
    """Show an output in `snakemake --report`, with its caption from workflow/report."""
    caption = f"{ROOT}/workflow/report/{caption or Path(path).stem}.rst"
    return report(path, caption=caption, category=category, labels={"file": Path(path).name})


def get_model_resources(model, minutes, is_training=False):
    """A GPU, and memory and time limits that scale with the model's size and the attempt.

    `model` is as for `get_model_name`, or a function of the wildcards that returns one.
    `minutes` is the first attempt's time limit on a GPU, for up to 350 million parameters.
    """
    get_model = model if callable(model) else lambda _: model

    def get_million_parameters(wildcards):
        if (record := Path(get_record(get_model(wildcards)))).exists():
            return ModelRevision.from_path(record).million_parameters
        return estimate_million_parameters(get_model_name(get_model(wildcards)))

    def get_memory_mb(wildcards, attempt):
        updates_weights = is_training and not get_model(wildcards).lora
        million_parameters = get_million_parameters(wildcards)
        return attempt * estimate_memory_mb(
            million_parameters, updates_weights, workflow.local_exec
        )

    def get_runtime(wildcards, attempt):
        factor = max(1, get_million_parameters(wildcards) / 350) * (2 if settings.allow_cpu else 1)
        return attempt * round(minutes * factor)

    return {"gpu": 1, "mem_mb": get_memory_mb, "runtime": get_runtime}
