# These rules run on Snakemake's host, so that compute nodes need no network.


rule fetch_model:
    input:
        lambda wildcards: get_user_files(MODELS[wildcards.model], list_local_files),
    output:
        update(f"{RUN}/{PRETRAINED}/{{model}}.tsv"),
    log:
        f"{LOGS}/fetch_model/{{model}}.log",
    benchmark:
        f"{BENCHMARKS}/fetch_model/{{model}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        model=lambda wildcards: MODELS[wildcards.model],
    script:
        "../scripts/fetch_model.py"


rule download:
    input:
        lambda wildcards: get_manifest(wildcards.dataset),
    output:
        directory(f"{RUN}/downloads/{{dataset}}"),
    log:
        f"{LOGS}/download/{{dataset}}.log",
    benchmark:
        f"{BENCHMARKS}/download/{{dataset}}.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/download.py"
