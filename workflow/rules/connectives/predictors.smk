# Training and evaluating the predictors that sif.connectives.methods declares.


rule train_predictor:
    input:
        train=get_predictor_examples("train"),
        validation=get_predictor_examples("validation"),
        initial_model=get_initial_model,
    output:
        card=f"{PREDICTOR}/{CARD}",
        curve=f"{PREDICTOR}/curve.tsv",
    log:
        f"{LOGS}/train_predictor/{{predictor}}/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/train_predictor/{{predictor}}/seed_{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(get_predictor_config, minutes=240, is_training=True),
    params:
        training=lambda wildcards: get_predictor_config(wildcards).to_params(),
        recipe=recipes.CLASSIFIER_RECIPE,
    script:
        "../../scripts/train_predictor.py"


rule calibrate:
    input:
        model=f"{MASKED_LM}/{CARD}",
        examples=get_examples_path(MASKED_LM_PREDICTOR, "validation"),
    output:
        f"{MASKED_LM}/calibration.tsv",
    log:
        f"{LOGS}/calibrate/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/calibrate/seed_{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(MASKED_LM_PREDICTOR.get_training_config(settings), minutes=10),
    params:
        change_rate=study.change_rate,
        code=get_code_hash("calibrate"),
    script:
        "../../scripts/calibrate.py"


rule predict:
    input:
        model=rules.train_predictor.output.card,
        calibration=get_calibration_input,
        examples=rules.test_examples.output[0],
    output:
        f"{PREDICTOR}/predictions.tsv",
    log:
        f"{LOGS}/predict/{{predictor}}/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/predict/{{predictor}}/seed_{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(get_predictor_config, minutes=10),
    params:
        code=get_code_hash("predict"),
    script:
        "../../scripts/predict.py"


rule audit:
    input:
        model=f"{MASKED_LM}/{CARD}",
        calibration=rules.calibrate.output[0],
        pairs=rules.dialogues.output.valid,
    output:
        f"{MASKED_LM}/audit.tsv",
    log:
        f"{LOGS}/audit/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/audit/seed_{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(MASKED_LM_PREDICTOR.get_training_config(settings), minutes=15),
    params:
        texts=study.audit_texts,
        code=get_code_hash("audit"),
    script:
        "../../scripts/audit.py"
