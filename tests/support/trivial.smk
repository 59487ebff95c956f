# No-op jobs with the workflow's Snakemake extensions. `flaky.done` fails on its first attempt.
# A job runs for as long as the file `blocked` exists. Rule `check` fails if `broken` exists.
from sif.config.root import load_config
from sif.runs.paths import RunDirectory
from sif.snakemake_integration.failures import log_failures
from sif.snakemake_integration.preflight import run_preflight
from sif.snakemake_integration.setup import install_extensions


configfile: "config/config.yaml"


settings = load_config(config)
install_extensions(workflow, RunDirectory.from_path("results"), settings)


rule work:
    output:
        "results/{name}.done",
    log:
        "results/{name}.log",
    resources:
        gpu=1,
        runtime=lambda _, attempt: 8 * attempt,
        mem_mb=1000,
    shell:
        "trap 'touch signaled' URG; echo >> attempts; while [[ -e blocked ]]; do sleep 0.1; done; "
        "[[ {wildcards.name} != flaky || $(wc -l < attempts) == 2 ]]; touch {output}"


rule check:
    output:
        "results/check.tsv",
    log:
        "results/logs/check.log",
    resources:
        gpu=1,
        runtime=1,
        mem_mb=1000,
    shell:
        "echo check >> attempts; test ! -e broken; touch {output}"


onstart:
    run_preflight(workflow, settings)


onerror:
    log_failures(workflow)
