# `sif check` on a compute node. No rule has it as an input: see `preflight.run_preflight`.


rule check:
    output:
        f"{RUN}/check.tsv",
    log:
        f"{LOGS}/check.log",
    benchmark:
        f"{BENCHMARKS}/check.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        gpu=1,
        mem_mb=lambda _, attempt: attempt * 6000,
        runtime=lambda _, attempt: attempt * 10,
    params:
        fast_paths=settings.fast_paths,
        code=get_code_hash("check"),
    script:
        "../scripts/check.py"
