# The corpus, its folds, and the training data of each model.


rule corpus:
    input:
        get_source_input(settings.corpus, "scripts.tsv", "descript", list_corpus_files),
    output:
        f"{INDUCTION}/corpus.tsv",
    log:
        f"{LOGS}/corpus.log",
    benchmark:
        f"{BENCHMARKS}/corpus.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        columns=settings.corpus_columns,
        code=get_code_hash("corpus"),
    script:
        "../../scripts/corpus.py"


rule folds:
    input:
        corpus=rules.corpus.output[0],
        paper=RESOURCES / "descript_folds.tsv",
    output:
        f"{INDUCTION}/folds.tsv",
    log:
        f"{LOGS}/folds.log",
    benchmark:
        f"{BENCHMARKS}/folds.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        split={"count": settings.fold_count, "seed": settings.split_seed},
        code=get_code_hash("folds"),
    script:
        "../../scripts/folds.py"


rule lm_texts:
    input:
        corpus=rules.corpus.output[0],
        folds=rules.folds.output[0],
        plain_forms=get_plain_forms,
        novel=lambda wildcards: f"{NOVEL}/scenarios.tsv" if wildcards.fold == FOLD_ALL else [],
    output:
        train=f"{TEXTS}/train.tsv",
        test=f"{TEXTS}/test.tsv",
    log:
        f"{LOGS}/lm_texts/prompt_{{prompt}}/fold_{{fold}}.log",
    benchmark:
        f"{BENCHMARKS}/lm_texts/prompt_{{prompt}}/fold_{{fold}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        prompt=lambda wildcards: get_prompt_config(wildcards).to_params(),
        code=get_code_hash("lm_texts"),
    script:
        "../../scripts/lm_texts.py"


rule judge_examples:
    input:
        corpus=rules.corpus.output[0],
        folds=rules.folds.output[0],
    output:
        train=f"{CLASSIFIER}/train.tsv",
        validation=f"{CLASSIFIER}/validation.tsv",
    log:
        f"{LOGS}/judge_examples/{{judge}}/fold_{{fold}}/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/judge_examples/{{judge}}/fold_{{fold}}/seed_{{seed}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=get_code_hash("judge_examples"),
    script:
        "../../scripts/judge_examples.py"


rule joint_examples:
    input:
        corpus=rules.corpus.output[0],
        folds=rules.folds.output[0],
    output:
        train=f"{JOINT_CLASSIFIER}/train.tsv",
        relevance=f"{JOINT_CLASSIFIER}/validation_relevance.tsv",
        order=f"{JOINT_CLASSIFIER}/validation_order.tsv",
    log:
        f"{LOGS}/joint_examples/fold_{{fold}}/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/joint_examples/fold_{{fold}}/seed_{{seed}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=get_code_hash("joint_examples"),
    script:
        "../../scripts/joint_examples.py"
