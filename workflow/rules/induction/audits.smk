# Audits of each method on reference and corrupted scripts, and of partial orders on proScript.

for name, method in METHODS.items():
    rule_name = f"audit_{re.sub('[.-]', '_', name)}"

    rule:
        name:
            rule_name
        input:
            **get_stage_models(method.repair_stages),
            corpus=rules.corpus.output[0],
            folds=rules.folds.output[0],
        output:
            f"{INDUCTION}/audits/fold_{{fold}}/seed_{{seed}}/{{method}}.tsv",
        log:
            f"{LOGS}/{rule_name}/fold_{{fold}}/seed_{{seed}}/{{method}}.log",
        benchmark:
            f"{BENCHMARKS}/{rule_name}/fold_{{fold}}/seed_{{seed}}/{{method}}.tsv"
        wildcard_constraints:
            method=get_alternation([name]),
        localrule: not get_largest_model(method.repair_stages)
        conda:
            ENVIRONMENT
        threads: settings.threads if get_largest_model(method.repair_stages) else 1
        resources:
            **get_step_resources(
                get_largest_model(method.repair_stages), minutes=15, is_shared=False
            ),
        params:
            **get_stage_params("audit_method", method.repair_stages),
            scripts=settings.audit_scripts,
        script:
            "../../scripts/audit_method.py"


rule edge_scores:
    input:
        graphs=get_optional_input(settings.proscript_dev),
        predictor=get_role_input(PARTIAL_ORDER_MODEL),
    output:
        f"{EDGES}/scores.tsv",
    log:
        f"{LOGS}/edge_scores/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/edge_scores/seed_{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_step_resources(get_config_value(CONFIG, PARTIAL_ORDER_MODEL.config_key), minutes=15),
    params:
        confidence=settings.refined.confidence,
        code=get_code_hash("edge_scores"),
    script:
        "../../scripts/edge_scores.py"
