# The classifiers that each fold trains for post-processing.


rule train_judge:
    input:
        train=rules.judge_examples.output.train,
        validation=rules.judge_examples.output.validation,
        pretrained=lambda wildcards: get_record(get_classifier_config(wildcards)),
    output:
        card=f"{CLASSIFIER}/{CARD}",
        curve=f"{CLASSIFIER}/curve.tsv",
    log:
        f"{LOGS}/train_judge/{{judge}}/fold_{{fold}}/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/train_judge/{{judge}}/fold_{{fold}}/seed_{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(get_classifier_config, minutes=120, is_training=True),
    params:
        training=lambda wildcards: get_classifier_config(wildcards).to_params(),
        recipe=recipes.CLASSIFIER_RECIPE,
    script:
        "../../scripts/train_judge.py"


rule train_joint_judge:
    input:
        train=rules.joint_examples.output.train,
        relevance=rules.joint_examples.output.relevance,
        order=rules.joint_examples.output.order,
        pretrained=get_record(settings.judges.joint),
    output:
        card=f"{JOINT_CLASSIFIER}/{CARD}",
        curve=f"{JOINT_CLASSIFIER}/curve.tsv",
        answers=f"{JOINT_CLASSIFIER}/answers.tsv",
    log:
        f"{LOGS}/train_joint_judge/fold_{{fold}}/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/train_joint_judge/fold_{{fold}}/seed_{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(settings.judges.joint, minutes=20, is_training=True),
    params:
        training=settings.judges.joint.to_params(),
        recipe=recipes.JOINT_CLASSIFIER_RECIPE,
    script:
        "../../scripts/train_joint_judge.py"


rule train_edge_judge:
    input:
        train=get_optional_input(settings.proscript_train),
        test=get_optional_input(settings.proscript_dev),
        corpus=rules.corpus.output[0],
        embedder=get_record(settings.refined.embedder),
        pretrained=get_record(settings.judges.edges),
    output:
        card=f"{EDGES}/{CARD}",
        curve=f"{EDGES}/curve.tsv",
        calibration=f"{EDGES}/calibration.tsv",
    log:
        f"{LOGS}/train_edge_judge/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/train_edge_judge/seed_{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(settings.judges.edges, minutes=20, is_training=True),
    params:
        training=settings.judges.edges.to_params(),
        recipe=recipes.EDGE_PREDICTOR_RECIPE,
    script:
        "../../scripts/train_edge_judge.py"
