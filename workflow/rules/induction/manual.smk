# Human evaluation of scripts (section 5 of the paper).


rule script_sheets:
    input:
        get_method_tables("scripts", SHEET_EXPERIMENTS),
    output:
        relevance=update(f"{INDUCTION}/sheets/relevance.tsv"),
        order=update(f"{INDUCTION}/sheets/order.tsv"),
        missing=update(f"{INDUCTION}/sheets/missing.tsv"),
        usability=update(f"{INDUCTION}/sheets/usability.tsv"),
        key=mark_for_archive(f"{MANUAL}/key.tsv"),
    log:
        f"{LOGS}/script_sheets.log",
    benchmark:
        f"{BENCHMARKS}/script_sheets.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        samples=settings.script_sheets.samples,
        last_tables={name: method.tables[-1] for name, method in USED_METHODS.items()},
        code=get_code_hash("script_sheets"),
    script:
        "../../scripts/script_sheets.py"


rule manual_scores:
    input:
        sheets=lambda _: get_user_files(settings.script_annotations, list_sheet_files),
        key=rules.script_sheets.output.key,
        corpus=rules.corpus.output[0],
        embedder=get_record(settings.metrics_model),
        table5=RESOURCES / "published_table5.tsv",
        table6=RESOURCES / "published_table6.tsv",
    output:
        table5=f"{MANUAL}/table5.tsv",
        table6=f"{MANUAL}/table6.tsv",
        agreement=f"{MANUAL}/agreement.tsv",
        correlations=f"{MANUAL}/correlations.tsv",
    log:
        f"{LOGS}/manual_scores.log",
    benchmark:
        f"{BENCHMARKS}/manual_scores.tsv"
    localrule: not settings.metrics_model
    conda:
        ENVIRONMENT
    threads: settings.threads if settings.metrics_model else 1
    resources:
        **get_step_resources(settings.metrics_model, is_shared=False),
    params:
        code=get_code_hash("manual_scores"),
    script:
        "../../scripts/manual_scores.py"
