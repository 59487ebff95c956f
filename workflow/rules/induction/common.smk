from sif.induction import paths
from sif.induction.corpus.folds import FOLD_ALL
from sif.induction.corpus.reading import list_corpus_files
from sif.induction.generation.probing import PROBE_PROMPT_NAMES
from sif.induction.methods import CRITIC, EDGE_PREDICTOR, LM_EDGE_PREDICTOR
from sif.induction.script import GENERATED
from sif.io.sheets import list_sheet_files
from sif.registry import list_role_models
from sif.runs.pretrained import get_short_name, split_revision

INDUCTION = f"{RUN}/induction"
# An experiment is one LM, prompt, fold and seed.
EXPERIMENT = f"{RUN}/{paths.EXPERIMENT_DIRECTORY}"
EXPERIMENT_ID = EXPERIMENT.removeprefix(f"{INDUCTION}/")
TEXTS = f"{RUN}/{paths.TEXTS_DIRECTORY}"
NOVEL = f"{RUN}/{paths.NOVEL_DIRECTORY}"
CLASSIFIER = f"{RUN}/{paths.CLASSIFIER_DIRECTORY}"
JOINT_CLASSIFIER = CLASSIFIER.replace("{judge}", "joint")
EDGES = CLASSIFIER.replace("{judge}", "edges").replace("{fold}", FOLD_ALL)
MANUAL = f"{INDUCTION}/manual"
PROBE = f"{INDUCTION}/probing/model_{{model}}/seed_{{seed}}.tsv"

LMS = [name for name in settings.use_lms if settings.get_methods(name)]
USED_METHODS = {name: METHODS[name] for lm in LMS for name in settings.get_methods(lm)}
STAGES = {stage.name: stage for method in METHODS.values() for stage in method.stages}
STAGE_REFERENCES = {
    stage.name: reference
    for method in METHODS.values()
    for reference, stage in zip(method.stage_names, method.stages)
}
PARTIAL_ORDER_MODEL = EDGE_PREDICTOR if settings.proscript_train else LM_EDGE_PREDICTOR

EXPERIMENTS = [
    {"lm": lm, "prompt": prompt, "fold": fold, "seed": seed}
    for lm in LMS
    for prompt, fold, seed in product(
        settings.get_prompts(lm), settings.selected_folds, settings.seeds
    )
]
NOVEL_EXPERIMENTS = [
    {**EXPERIMENTS[0], "fold": FOLD_ALL, "seed": seed}
    for seed in settings.seeds
    if settings.novel_scenarios
]
SHEET_EXPERIMENTS = [
    experiment
    for experiment in EXPERIMENTS + NOVEL_EXPERIMENTS
    if experiment["lm"] in LMS[: settings.script_sheets.lms]
    and experiment["fold"] in (*settings.selected_folds[: settings.script_sheets.folds], FOLD_ALL)
    and experiment["seed"] == settings.seeds[0]
]
CURVES = get_grid(
    f"{CLASSIFIER}/curve.tsv",
    judge=dict.fromkeys(
        role.trained_name
        for method in USED_METHODS.values()
        for role in method.roles
        if role.trained_name
    ),
    fold=settings.selected_folds,
)
METHOD_AUDITS = get_grid(
    f"{INDUCTION}/audits/fold_{{fold}}/seed_{{seed}}/{{method}}.tsv",
    method=USED_METHODS if settings.audit_scripts else [],
    fold=settings.selected_folds,
)
EDGE_SCORES = get_grid(f"{EDGES}/scores.tsv", seed=settings.seeds if settings.proscript_dev else [])
PROBES = get_grid(PROBE, model=map(get_record_name, settings.probe_models))
SAMPLING_PARAMS = {
    "lm": lambda wildcards: get_lm_config(wildcards).get_prompting_params(),
    "sampling": lambda wildcards: settings.get_sampling(wildcards.lm).to_params(),
    "samples": lambda wildcards: get_pool_size(wildcards.lm),
    "recipe": recipes.SAMPLING_RECIPE,
}


wildcard_constraints:
    lm=NAME_PATTERN,
    prompt=NAME_PATTERN,
    method=NAME_PATTERN,
    judge="relevance|order",
    fold=rf"\d+|{FOLD_ALL}",


def get_method_tables(table, experiments=EXPERIMENTS, methods=METHODS):
    """The path of `table` for each of `experiments`, under each of its LM's `methods`."""
    return [
        f"{EXPERIMENT}/{method}/{table}.tsv".format(**experiment)
        for experiment in experiments
        for method in settings.get_methods(experiment["lm"])
        if method in methods
    ]


def get_partial_orders(experiments=EXPERIMENTS):
    methods = [name for name, method in METHODS.items() if method.predicts_partial_order]
    return get_method_tables("partial_order", experiments, methods)


def get_alternation(names):
    """A wildcard constraint that matches only `names`."""
    return "|".join(map(re.escape, names)) or "(?!)"


def get_pool_size(lm):
    sizes = (METHODS[name].get_pool_size(settings) for name in settings.get_methods(lm))
    return max(sizes, default=settings.samples)


def get_critic_selected_tables():
    """The [method, table] pairs whose `sense` comes from the model that selected their scripts."""
    sense_model, critic = (
        name and split_revision(name)[0] for name in (settings.sense_model, settings.refined.critic)
    )
    return [
        [name, table]
        for name, method in USED_METHODS.items()
        for table in method.get_tables_affected_by(CRITIC)
        if sense_model and sense_model == critic
    ]


def get_corpus_title(corpus):
    titles = {None: "DeScript", "starter": "the model-written starter data"}
    return titles.get(corpus or None) or f"the corpus {Path(corpus).name}"


def get_step_resources(model, minutes=5, is_shared=True):
    """For a short job. On a cluster, an experiment's jobs share an allocation and its GPU."""
    if model:
        return get_model_resources(model, minutes=minutes)
    return {
        "gpu": lambda _: int(is_shared and not workflow.local_exec),
        "mem_mb": 2000,
        "runtime": lambda _, attempt: attempt,
    }


def get_lm_config(wildcards):
    return settings.lms[wildcards.lm]


def get_lm_input(wildcards):
    lm = get_lm_config(wildcards)
    return f"{EXPERIMENT}/{CARD}".format(**wildcards) if lm.is_trained else get_record(lm)


def get_prompt_table(wildcards):
    is_few_shot = get_lm_config(wildcards).kind == "few-shot"
    return (f"{EXPERIMENT}/prompts.tsv" if is_few_shot else f"{TEXTS}/test.tsv").format(**wildcards)


def get_classifier_config(wildcards):
    return getattr(settings.judges, wildcards.judge)


def get_prompt_config(wildcards):
    return settings.prompt_formats[wildcards.prompt]


def get_plain_forms(wildcards):
    return get_optional_input(
        get_prompt_config(wildcards).needs_plain_form and settings.plain_forms
    )


def get_methods_with(stage):
    return [name for name, method in METHODS.items() if stage in method.stages]


def get_stage_tables(wildcards):
    directory = f"{EXPERIMENT}/{{method}}".format(**wildcards)
    return {table: f"{directory}/{table}.tsv" for table in METHODS[wildcards.method].tables}


def get_previous_table(stage):
    """The input function for the table that `stage` reads."""

    def get_table_path(wildcards):
        index = METHODS[wildcards.method].stages.index(stage)
        return list(get_stage_tables(wildcards).values())[index]

    return get_table_path


def get_last_table(wildcards):
    return list(get_stage_tables(wildcards).values())[-1]


def get_role_input(role):
    """The card of the experiment's fold and seed, or else a pretrained model's record."""
    if role == EDGE_PREDICTOR:
        return f"{EDGES}/{CARD}"
    if role.trained_name:
        return f"{CLASSIFIER.replace('{judge}', role.trained_name)}/{CARD}"
    return get_record(get_config_value(CONFIG, role.config_key))


def get_stage_models(stages):
    return {
        f"{stage.name}_{index}": get_role_input(role)
        for stage in stages
        for index, role in enumerate(stage.models)
    }


def get_stage_params(script_name, stages):
    """A stage reruns when its settings or its source change."""
    functions = [function for stage in stages for function in stage.callables]
    return {
        "stages": [STAGE_REFERENCES[stage.name] for stage in stages],
        "settings": {stage.name: stage.get_settings(CONFIG) for stage in stages},
        "code": get_code_hash(script_name, *functions),
    }


def get_largest_model(stages):
    roles = (role for stage in stages for role in stage.models)
    return max(list_role_models(roles, CONFIG), key=estimate_million_parameters, default=None)


def get_references(wildcards):
    return f"{NOVEL}/references.tsv" if wildcards.fold == FOLD_ALL else f"{INDUCTION}/corpus.tsv"


def get_novel_table(_):
    if settings.novel_scenarios == "paper":
        return RESOURCES / "novel_scenarios.tsv"
    return get_optional_input(
        isinstance(settings.novel_scenarios, str) and settings.novel_scenarios
    )


def get_novel_corpus_files(_):
    """A run on a local corpus may have no network, so it downloads no references either."""
    if settings.novel_references:
        return get_user_files(settings.novel_references, list_corpus_files)
    needs_omics = settings.novel_scenarios == "paper" and not settings.corpus
    return get_download("omics") if needs_omics else []
