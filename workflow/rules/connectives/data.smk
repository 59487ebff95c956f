# Preparing the connective study's training data and prompts from dialogues and posts.


rule dialogues:
    input:
        train=get_dialogue_input("train"),
        valid=get_dialogue_input("valid"),
    output:
        train=f"{CONNECTIVES}/pairs/train.tsv",
        valid=f"{CONNECTIVES}/pairs/valid.tsv",
    log:
        f"{LOGS}/dialogues.log",
    benchmark:
        f"{BENCHMARKS}/dialogues.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=get_code_hash("dialogues"),
    script:
        "../../scripts/dialogues.py"


rule mine:
    input:
        get_source_input(settings.posts, "posts.csv", "reddit", list_post_files),
    output:
        train=f"{CONNECTIVES}/examples/posts/train.tsv",
        validation=f"{CONNECTIVES}/examples/posts/validation.tsv",
    log:
        f"{LOGS}/mine.log",
    benchmark:
        f"{BENCHMARKS}/mine.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        sentences={"limit": study.mined_sentences},
        split={
            "held_out": study.held_out_posts,
            "none_ratio": study.none_ratio,
            "seed": settings.split_seed,
        },
        code=get_code_hash("mine"),
    script:
        "../../scripts/mine.py"


rule dialogue_examples:
    input:
        rules.dialogues.output.train,
    output:
        train=f"{CONNECTIVES}/examples/dialogues_{{method}}/train.tsv",
        validation=f"{CONNECTIVES}/examples/dialogues_{{method}}/validation.tsv",
    log:
        f"{LOGS}/dialogue_examples/{{method}}.log",
    benchmark:
        f"{BENCHMARKS}/dialogue_examples/{{method}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        every_connective=is_every_connective_used,
        split={
            "held_out": study.held_out_dialogues,
            "none_ratio": study.none_ratio,
            "seed": settings.split_seed,
        },
        code=get_code_hash("dialogue_examples"),
    script:
        "../../scripts/dialogue_examples.py"


rule test_examples:
    input:
        rules.dialogues.output.valid,
    output:
        f"{CONNECTIVES}/examples/test.tsv",
    log:
        f"{LOGS}/test_examples.log",
    benchmark:
        f"{BENCHMARKS}/test_examples.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        none={"none_ratio": study.none_ratio, "seed": settings.split_seed},
        code=get_code_hash("test_examples"),
    script:
        "../../scripts/test_examples.py"


rule specificity:
    input:
        rules.dialogues.output.train,
    output:
        f"{CONNECTIVES}/pairs/train_levels.tsv",
    log:
        f"{LOGS}/specificity.log",
    benchmark:
        f"{BENCHMARKS}/specificity.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=get_code_hash("specificity"),
    script:
        "../../scripts/specificity.py"


rule openings:
    input:
        rules.dialogues.output.valid,
    output:
        f"{CONNECTIVES}/generators/{{generator}}/openings.tsv",
    log:
        f"{LOGS}/openings/{{generator}}.log",
    benchmark:
        f"{BENCHMARKS}/openings/{{generator}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        responses={"limit": study.responses},
        code=get_code_hash("openings"),
    script:
        "../../scripts/openings.py"
