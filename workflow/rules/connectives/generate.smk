# Generating responses with a fine-tuned LM (`finetuned`) and a pretrained LM (`organic`).


rule finetune_generator:
    input:
        texts=rules.specificity.output[0],
        pretrained=get_record(study.finetuned.training),
    output:
        card=f"{CONNECTIVES}/generators/finetuned/seed_{{seed}}/{CARD}",
        curve=f"{CONNECTIVES}/generators/finetuned/seed_{{seed}}/curve.tsv",
    log:
        f"{LOGS}/finetune_generator/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/finetune_generator/seed_{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(study.finetuned.training, minutes=120, is_training=True),
    params:
        training=study.finetuned.training.to_params(),
        recipe=recipes.LM_RECIPE,
    script:
        "../../scripts/finetune_generator.py"


rule respond:
    input:
        generator=get_generator_input,
        prompts=rules.openings.output[0],
    output:
        f"{GENERATOR}/responses.tsv",
    log:
        f"{LOGS}/respond/{{generator}}/seed_{{seed}}.log",
    benchmark:
        f"{BENCHMARKS}/respond/{{generator}}/seed_{{seed}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_model_resources(get_generator_config, minutes=20),
    params:
        sampling=get_sampling_params,
        with_connective=study.with_connective,
        recipe=recipes.SAMPLING_RECIPE,
    script:
        "../../scripts/respond.py"
