# Stage II of SIF. Each stage of a configured method becomes a rule with the stage's name.

for stage in STAGES.values():

    rule:
        name:
            stage.name
        input:
            **get_stage_models([stage]),
            scripts=get_previous_table(stage),
        output:
            scripts=f"{EXPERIMENT}/{{method}}/{stage.table}.tsv",
            changes=f"{EXPERIMENT}/{{method}}/{stage.table}.changes.tsv",
        log:
            f"{LOGS}/{stage.name}/{EXPERIMENT_ID}/{{method}}.log",
        benchmark:
            f"{BENCHMARKS}/{stage.name}/{EXPERIMENT_ID}/{{method}}.tsv"
        wildcard_constraints:
            method=get_alternation(get_methods_with(stage)),
        group:
            "cell"
        conda:
            ENVIRONMENT
        threads: settings.threads if stage.models else 1
        resources:
            **get_step_resources(get_largest_model([stage])),
        params:
            **get_stage_params("stage", [stage]),
        script:
            "../../scripts/stage.py"


rule partial_order:
    input:
        scripts=get_last_table,
        predictor=get_role_input(PARTIAL_ORDER_MODEL),
    output:
        edges=f"{EXPERIMENT}/{{method}}/partial_order.tsv",
        svg=f"{EXPERIMENT}/{{method}}/partial_order.svg",
    log:
        f"{LOGS}/partial_order/{EXPERIMENT_ID}/{{method}}.log",
    benchmark:
        f"{BENCHMARKS}/partial_order/{EXPERIMENT_ID}/{{method}}.tsv"
    group:
        "cell"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_step_resources(get_config_value(CONFIG, PARTIAL_ORDER_MODEL.config_key)),
    params:
        confidence=settings.refined.confidence,
        code=get_code_hash("partial_order"),
    script:
        "../../scripts/partial_order.py"
