# Scores of each experiment, and the tables of the whole study.

from sif.errors import SifError
from sif.induction.evaluation.user_metrics import resolve_metrics

try:
    METRIC_FUNCTIONS = [metric.function for metric in resolve_metrics(settings.metrics)]
except SifError as error:
    raise WorkflowError(f"metrics: {error}") from None


rule embed_references:
    input:
        corpus=get_references,
        folds=rules.folds.output[0],
        embedder=get_record(settings.metrics_model),
    output:
        f"{INDUCTION}/references/fold_{{fold}}.npz",
    log:
        f"{LOGS}/embed_references/fold_{{fold}}.log",
    benchmark:
        f"{BENCHMARKS}/embed_references/fold_{{fold}}.tsv"
    conda:
        ENVIRONMENT
    threads: settings.threads
    resources:
        **get_step_resources(settings.metrics_model),
    params:
        code=get_code_hash("embed_references"),
    script:
        "../../scripts/embed_references.py"


rule score:
    input:
        unpack(get_stage_tables),
        corpus=get_references,
        embedder=get_record(settings.metrics_model),
        critic=get_record(settings.sense_model),
        embeddings=rules.embed_references.output if settings.metrics_model else [],
    output:
        scripts=f"{EXPERIMENT}/{{method}}/scripts.tsv",
        scores=f"{EXPERIMENT}/{{method}}/scores.tsv",
        scenarios=f"{EXPERIMENT}/{{method}}/scenario_scores.tsv",
    log:
        f"{LOGS}/score/{EXPERIMENT_ID}/{{method}}.log",
    benchmark:
        f"{BENCHMARKS}/score/{EXPERIMENT_ID}/{{method}}.tsv"
    group:
        "cell"
    conda:
        ENVIRONMENT
    threads: settings.threads if settings.sense_model or settings.metrics_model else 1
    resources:
        **get_step_resources(settings.sense_model or settings.metrics_model),
    params:
        tables=lambda wildcards: METHODS[wildcards.method].tables,
        metrics=settings.metrics,
        code=get_code_hash("score", *METRIC_FUNCTIONS),
    script:
        "../../scripts/score.py"


rule induction_tables:
    input:
        scripts=get_method_tables("scripts"),
        scores=get_method_tables("scenario_scores"),
        curves=CURVES.paths,
        lms=[get_record(settings.lms[name]) for name in LMS if not settings.lms[name].base_url],
        audits=METHOD_AUDITS.paths,
        edges=EDGE_SCORES.paths,
        published=RESOURCES / "published_bleu.tsv",
    output:
        scripts=f"{INDUCTION}/scripts.tsv",
        scores=f"{INDUCTION}/scores.tsv",
        scenarios=f"{INDUCTION}/scenario_scores.tsv",
        table3=mark_for_report(f"{INDUCTION}/table3.tsv", "Script induction"),
        table4=mark_for_report(f"{INDUCTION}/table4.tsv", "Script induction"),
        comparisons=mark_for_report(f"{INDUCTION}/comparisons.tsv", "Script induction"),
        judges=f"{INDUCTION}/judges.tsv",
        audit=f"{INDUCTION}/audit.tsv",
        edges=f"{INDUCTION}/edges.tsv",
    log:
        f"{LOGS}/induction_tables.log",
    benchmark:
        f"{BENCHMARKS}/induction_tables.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        judges=CURVES.keys,
        audits=METHOD_AUDITS.keys,
        edges=EDGE_SCORES.keys,
        kinds={name: settings.lms[name].kind for name in LMS},
        local_lms=[name for name in LMS if not settings.lms[name].base_url],
        critic_selected_tables=get_critic_selected_tables(),
        metrics=settings.metrics,
        code=get_code_hash("induction_tables"),
    script:
        "../../scripts/induction_tables.py"


rule paper_tables:
    input:
        table3=rules.induction_tables.output.table3,
        table4=rules.induction_tables.output.table4,
    output:
        table3_tex=f"{INDUCTION}/paper/table3.tex",
        table3_md=f"{INDUCTION}/paper/table3.md",
        table4_tex=f"{INDUCTION}/paper/table4.tex",
        table4_md=f"{INDUCTION}/paper/table4.md",
    log:
        f"{LOGS}/paper_tables.log",
    benchmark:
        f"{BENCHMARKS}/paper_tables.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        facts={
            "corpus": get_corpus_title(settings.corpus),
            "fold_count": settings.fold_count,
            "samples": settings.samples,
            "pools": {
                name: method.get_pool_size(settings) for name, method in USED_METHODS.items()
            },
            # An LM whose name equals its `kind` is titled by its model: "gpt2-large (zero-shot)".
            "titles": {
                name: get_short_name(lm.model)
                for name, lm in settings.lms.items()
                if name in LMS and name == lm.kind
            },
        },
        code=get_code_hash("paper_tables"),
    script:
        "../../scripts/paper_tables.py"
