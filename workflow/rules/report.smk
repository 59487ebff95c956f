# The page of all selected studies, a page for each study, and the targets that run one study.

for page in PAGES:

    rule:
        name:
            page.rule
        input:
            **page.get_inputs(run_directory.root),
        output:
            svgs=[
                mark_for_report(page.get_plot_path(plot, "svg"), "Plots", caption=plot.plot_type)
                for plot in page.plots
            ],
            pdfs=[page.get_plot_path(plot, "pdf") for plot in page.plots],
            page=mark_for_report(str(page.html_path), "Report"),
            cost=page.cost_path,
            setup=page.setup_path,
        log:
            f"{LOGS}/{page.rule}.log",
        benchmark:
            f"{BENCHMARKS}/{page.rule}.tsv"
        localrule: True
        conda:
            ENVIRONMENT
        params:
            sections=page.to_params(),
            edited_tables=lambda _: find_edited_tables(run_directory),
            code=get_code_hash("report", *page.builders),
        script:
            "../scripts/report.py"


rule induction:
    input:
        rules.induction_report.output.page,
    localrule: True


rule connectives:
    input:
        rules.connective_report.output.page,
    localrule: True
