# A pretrained LM's completions of 16 prompts (section 3 of the paper).


rule probes:
    input:
        events=get_optional_input(settings.probe_events) or RESOURCES / "probe_events.tsv",
        plain_forms=get_optional_input(settings.plain_forms),
    output:
        f"{INDUCTION}/probing/probes.tsv",
    log:
        f"{LOGS}/probes.log",
    benchmark:
        f"{BENCHMARKS}/probes.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        prompts={name: settings.prompt_formats[name].to_params() for name in PROBE_PROMPT_NAMES},
        code=get_code_hash("probes"),
    script:
        "../../scripts/probes.py"


rule probe:
    input:
        probes=rules.probes.output[0],
        model=lambda wildcards: get_record(MODELS[wildcards.model]),
    output:
        PROBE,
    log:
        f"{LOGS}/probe/{{model}}/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/probe/{{model}}/seed_{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(lambda wildcards: MODELS[wildcards.model], minutes=10),
    params:
        sampling=settings.sampling.to_params(),
        samples=settings.probe_samples,
        recipe=recipes.SAMPLING_RECIPE,
    script:
        "../../scripts/probe.py"
