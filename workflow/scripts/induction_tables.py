from job import running
from sif.induction.evaluate import summary
from sif.induction.evaluate.audit import AUDIT_COLUMNS
from sif.induction.evaluate.edges import EDGE_SCORE_COLUMNS
from sif.io.tables import write_table

with running(snakemake):
    output = snakemake.output
    rows = summary.gather(snakemake.input.scripts, snakemake.input.scores, output)
    records = dict(zip(snakemake.params.local_lms, snakemake.input.lms, strict=True))
    kinds = summary.lm_kinds(snakemake.params.kinds, records)
    means = summary.Summary(rows, snakemake.params.chosen_by_the_critic)
    table4 = list(means.table4(kinds, snakemake.input.published))
    write_table(output.table3, summary.TABLE3_COLUMNS, summary.table3(table4, kinds))
    write_table(output.table4, summary.TABLE4_COLUMNS, table4)
    write_table(output.comparisons, summary.COMPARISON_COLUMNS, means.comparisons())
    accuracies = summary.judge_accuracies(snakemake.params.judges, snakemake.input.curves)
    write_table(output.judges, summary.JUDGE_COLUMNS, accuracies)
    audits = summary.labelled(snakemake.params.audits, snakemake.input.audits)
    write_table(output.audit, ("method", *AUDIT_COLUMNS), summary.pooled_audits(audits))
    edges = summary.labelled(snakemake.params.edges, snakemake.input.edges)
    write_table(output.edges, ("seed", *EDGE_SCORE_COLUMNS), edges)
