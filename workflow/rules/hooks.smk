from sif.snakemake_integration import failures, preflight, progress, provenance

SUMMARY_RULES = (
    *("induction_tables", "novel", "manual_scores", "connective_tables", "human_agreement"),
    "paper_tables",
    *(page.rule for page in PAGES),
)


onstart:
    preflight.run_preflight(workflow, settings)


onsuccess:
    provenance.write_provenance(workflow, settings, run_directory, succeeded=True)
    progress.log_summary(workflow, run_directory)


onerror:
    failures.warn_about_stale_summaries(workflow, rules=SUMMARY_RULES)
    failures.log_failures(workflow)
    provenance.write_provenance(workflow, settings, run_directory, succeeded=False)
