"""A run's data and models, compared with those of Sancheti and Rudinger (2022)."""

from collections.abc import Iterator

import yaml

from sif.bundle import RESOURCES
from sif.config.base import get_config_value
from sif.induction.config import InductionConfig
from sif.induction.methods import build_methods
from sif.induction.report.section import STUDY
from sif.io.tables import Record
from sif.registry import ModelRole
from sif.report.setup import SetupItem, build_setup_rows, describe_data, describe_model

PUBLISHED_LMS = "gpt2-large or bart-large"
PUBLISHED_FOLDS = "8 of 8"
SAMPLING_TEMPLATE = "{samples} scripts, top-k {top_k}, top-p {top_p}, {max_tokens} tokens"
PUBLISHED_SAMPLING = SAMPLING_TEMPLATE.format(samples=5, top_k=50, top_p=0.9, max_tokens=150)
ROLE_DESCRIPTIONS = {
    "judges.relevance.model": ("Relevance classifier", "roberta-large"),
    "judges.order.model": ("Order classifier", "roberta-large"),
    "judges.joint.model": ("Joint classifier", ""),
    "refined.critic": ("Critic", ""),
    "refined.verifier": ("Verifier", ""),
    "refined.second_verifier": ("Second verifier", ""),
    "refined.embedder": ("Sentence encoder", ""),
}
"""The label and the published model, by config key."""


def compare_with_paper(config: InductionConfig) -> list[Record]:
    """The study's rows of setup.tsv."""
    return build_setup_rows(STUDY, [*_list_data_items(config), *_list_model_items(config)])


def list_used_lms(config: InductionConfig) -> list[str]:
    return [name for name in config.use_lms if config.get_methods(name)]


def list_used_roles(config: InductionConfig) -> list[ModelRole]:
    """The model roles of the selected methods, with repetitions."""
    methods = build_methods(config)
    names = (name for lm in list_used_lms(config) for name in config.get_methods(lm))
    return [role for name in names for role in methods[name].roles]


def _list_data_items(config: InductionConfig) -> Iterator[SetupItem]:
    yield describe_data("Corpus", config.corpus, "DeScript", "DeScript")
    folds = f"{len(config.selected_folds)} of {config.fold_count}"
    yield SetupItem("Folds", folds, PUBLISHED_FOLDS)
    sampling = SAMPLING_TEMPLATE.format(samples=config.samples, **dict(config.sampling))
    yield SetupItem("Sampling", sampling, PUBLISHED_SAMPLING)
    published_prompts = yaml.safe_load((RESOURCES / "prompts.yaml").read_bytes())
    prompts = (name for lm in list_used_lms(config) for name in config.get_prompts(lm))
    for name in dict.fromkeys(prompts):
        published_template = published_prompts.get(name, {}).get("opening", "").strip()
        yield SetupItem(f"Prompt {name}", config.prompt_formats[name].opening, published_template)


def _list_model_items(config: InductionConfig) -> Iterator[SetupItem]:
    for lm in list_used_lms(config):
        yield describe_model(f"LM {lm}", config.lms[lm], PUBLISHED_LMS)
    values = config.model_dump()
    for key, role in {role.config_key: role for role in list_used_roles(config)}.items():
        label, published_model = ROLE_DESCRIPTIONS.get(key, (key, ""))
        name = role.trained_name
        if model := getattr(config.judges, name) if name else get_config_value(values, key):
            yield describe_model(label, model, published_model)
