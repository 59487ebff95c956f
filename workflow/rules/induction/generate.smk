# Stage I of SIF: fine-tune an LM, and sample scripts for held-out scenarios.
# On a cluster, the rules of group `cell` share one allocation for each LM, prompt, fold and seed.


rule finetune:
    input:
        texts=rules.lm_texts.output.train,
        pretrained=lambda wildcards: get_record(get_lm_config(wildcards)),
    output:
        card=f"{EXPERIMENT}/{CARD}",
        curve=f"{EXPERIMENT}/curve.tsv",
    log:
        f"{LOGS}/finetune/{EXPERIMENT_ID}.log",
    benchmark:
        f"{BENCHMARKS}/finetune/{EXPERIMENT_ID}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(get_lm_config, minutes=20, is_training=True),
    params:
        training=lambda wildcards: get_lm_config(wildcards).to_params(),
        prompt=lambda wildcards: get_prompt_config(wildcards).to_params(),
        recipe=recipes.LM_RECIPE,
    script:
        "../../scripts/finetune.py"


rule few_shot_prompts:
    input:
        corpus=rules.corpus.output[0],
        folds=rules.folds.output[0],
        test=rules.lm_texts.output.test,
        plain_forms=get_plain_forms,
    output:
        examples=f"{EXPERIMENT}/examples.tsv",
        prompts=f"{EXPERIMENT}/prompts.tsv",
    log:
        f"{LOGS}/few_shot_prompts/{EXPERIMENT_ID}.log",
    benchmark:
        f"{BENCHMARKS}/few_shot_prompts/{EXPERIMENT_ID}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        lm=lambda wildcards: get_lm_config(wildcards).model_dump(
            include={"examples", "instruction"}
        ),
        prompt=lambda wildcards: get_prompt_config(wildcards).to_params(),
        code=get_code_hash("few_shot_prompts"),
    script:
        "../../scripts/few_shot_prompts.py"


rule sample:
    input:
        model=get_lm_input,
        prompts=get_prompt_table,
    output:
        f"{EXPERIMENT}/samples.tsv",
    log:
        f"{LOGS}/sample/{EXPERIMENT_ID}.log",
    benchmark:
        f"{BENCHMARKS}/sample/{EXPERIMENT_ID}.tsv"
    wildcard_constraints:
        lm=get_alternation(name for name, lm in settings.lms.items() if not lm.base_url),
    group:
        "cell"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(get_lm_config, minutes=5),
    params:
        **SAMPLING_PARAMS,
    script:
        "../../scripts/sample.py"


# A served model needs network access and no local GPU.
rule ask_server:
    input:
        prompts=get_prompt_table,
    output:
        f"{EXPERIMENT}/samples.tsv",
    log:
        f"{LOGS}/ask_server/{EXPERIMENT_ID}.log",
    benchmark:
        f"{BENCHMARKS}/ask_server/{EXPERIMENT_ID}.tsv"
    wildcard_constraints:
        lm=get_alternation(name for name, lm in settings.lms.items() if lm.base_url),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **SAMPLING_PARAMS,
    script:
        "../../scripts/sample.py"


rule parse:
    input:
        f"{EXPERIMENT}/samples.tsv",
    output:
        scripts=f"{EXPERIMENT}/{{method}}/{GENERATED}.tsv",
        changes=f"{EXPERIMENT}/{{method}}/{GENERATED}.changes.tsv",
    log:
        f"{LOGS}/parse/{EXPERIMENT_ID}/{{method}}.log",
    benchmark:
        f"{BENCHMARKS}/parse/{EXPERIMENT_ID}/{{method}}.tsv"
    group:
        "cell"
    conda:
        ENVIRONMENT
    resources:
        **get_step_resources(model=None),
    params:
        prompt=lambda wildcards: get_prompt_config(wildcards).to_params(),
        samples=lambda wildcards: METHODS[wildcards.method].get_pool_size(settings),
        tuned=lambda wildcards: get_lm_config(wildcards).is_trained,
        code=get_code_hash("parse"),
    script:
        "../../scripts/parse.py"
