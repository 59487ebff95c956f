# The tables of the connective study.


rule human_agreement:
    input:
        sheets=lambda _: get_user_files(settings.annotations, list_sheet_files),
        corrected=CORRECTED.paths,
    output:
        agreement=f"{CONNECTIVES}/agreement.tsv",
        gains=f"{CONNECTIVES}/gains.tsv",
        consistency=f"{CONNECTIVES}/consistency.tsv",
        human_confusion=f"{CONNECTIVES}/human_confusion.tsv",
    log:
        f"{LOGS}/human_agreement.log",
    benchmark:
        f"{BENCHMARKS}/human_agreement.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        corrected=CORRECTED.keys,
        code=get_code_hash("human_agreement"),
    script:
        "../../scripts/human_agreement.py"


rule connective_tables:
    input:
        human=rules.dialogues.output.train,
        responses=RESPONSES.paths,
        corrected=CORRECTED.paths,
        predictions=PREDICTIONS.paths,
        audits=AUDITS.paths,
        sheets=expand(rules.sheet.output.sheet, generator=GENERATORS, seed=settings.seeds),
        agreement=rules.human_agreement.output if settings.annotations else [],
    output:
        responses=f"{CONNECTIVES}/responses.tsv",
        frequencies=f"{CONNECTIVES}/frequencies.tsv",
        predictors=mark_for_report(f"{CONNECTIVES}/predictors.tsv", "Connective relabeling"),
        confusion=f"{CONNECTIVES}/confusion.tsv",
        outcomes=f"{CONNECTIVES}/outcomes.tsv",
        instructions=f"{CONNECTIVES}/sheets/instructions.md",
        audit=mark_for_report(f"{CONNECTIVES}/audit.tsv", "Connective relabeling"),
    log:
        f"{LOGS}/connective_tables.log",
    benchmark:
        f"{BENCHMARKS}/connective_tables.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    params:
        responses=RESPONSES.keys,
        corrected=CORRECTED.keys,
        predictions=PREDICTIONS.keys,
        audits=AUDITS.keys,
        code=get_code_hash("connective_tables"),
    script:
        "../../scripts/connective_tables.py"
