# Scenarios that are not in the corpus. Their scripts come from the experiments of fold `all`.


rule novel_scenarios:
    input:
        corpus=rules.corpus.output[0],
        table=get_novel_table,
    output:
        f"{NOVEL}/scenarios.tsv",
    log:
        f"{LOGS}/novel_scenarios.log",
    benchmark:
        f"{BENCHMARKS}/novel_scenarios.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        # Snakemake would expand braces in a bare string as wildcards.
        names={"listed": settings.novel_scenarios},
        code=get_code_hash("novel_scenarios"),
    script:
        "../../scripts/novel_scenarios.py"


rule novel_references:
    input:
        corpus=get_novel_corpus_files,
        novel=rules.novel_scenarios.output[0],
    output:
        f"{NOVEL}/references.tsv",
    log:
        f"{LOGS}/novel_references.log",
    benchmark:
        f"{BENCHMARKS}/novel_references.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=get_code_hash("novel_references"),
    script:
        "../../scripts/novel_references.py"


rule novel:
    input:
        scripts=get_method_tables("scripts", NOVEL_EXPERIMENTS),
        scores=get_method_tables("scenario_scores", NOVEL_EXPERIMENTS),
        partial_orders=get_partial_orders(NOVEL_EXPERIMENTS),
    output:
        scripts=f"{NOVEL}/scripts.tsv",
        scores=f"{NOVEL}/scores.tsv",
        scenarios=f"{NOVEL}/scenario_scores.tsv",
    log:
        f"{LOGS}/novel.log",
    benchmark:
        f"{BENCHMARKS}/novel.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        metrics=settings.metrics,
        code=get_code_hash("novel"),
    script:
        "../../scripts/novel.py"
