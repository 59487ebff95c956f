# Correcting the responses' connectives, and writing the annotation sheets.


rule relabel_paper:
    input:
        responses=rules.respond.output[0],
        predictors=get_method_predictors(PAPER_METHOD),
        generator=get_generator_input,
    output:
        mark_for_archive(f"{GENERATOR}/paper.tsv"),
    log:
        f"{LOGS}/relabel_paper/{{generator}}/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/relabel_paper/{{generator}}/seed_{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(get_generator_config, minutes=20),
    params:
        sampling=get_sampling_params,
        max_resamples=study.max_resamples,
        settings=PAPER_METHOD.stage.get_settings(CONFIG),
        code=get_code_hash("relabel"),
    script:
        "../../scripts/relabel.py"


rule relabel_refined:
    input:
        responses=rules.respond.output[0],
        predictors=get_method_predictors(REFINED_METHOD),
        generator=get_generator_input,
    output:
        mark_for_archive(f"{GENERATOR}/refined.tsv"),
    log:
        f"{LOGS}/relabel_refined/{{generator}}/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/relabel_refined/{{generator}}/seed_{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(MASKED_LM_PREDICTOR.get_training_config(settings), minutes=30),
    params:
        sampling=get_sampling_params,
        max_resamples=study.max_resamples,
        settings=REFINED_METHOD.stage.get_settings(CONFIG),
        code=get_code_hash("relabel"),
    script:
        "../../scripts/relabel.py"


rule sheet:
    input:
        rules.relabel_paper.output,
        rules.relabel_refined.output,
    output:
        sheet=update(f"{CONNECTIVES}/sheets/{{generator}}_seed_{{seed}}.tsv"),
        key=mark_for_archive(f"{GENERATOR}/sheet_key.tsv"),
    log:
        f"{LOGS}/sheet/{{generator}}/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/sheet/{{generator}}/seed_{{seed}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        limit=study.sheet_items,
        code=get_code_hash("sheet"),
    script:
        "../../scripts/sheet.py"
