from snakemake.utils import min_version

from sif.bundle import ROOT

min_version("9.27")


configfile: f"{ROOT}/config/config.yaml"


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/downloads.smk"
include: "workflow/rules/check.smk"
include: "workflow/rules/induction/common.smk"
include: "workflow/rules/induction/data.smk"
include: "workflow/rules/induction/generate.smk"
include: "workflow/rules/induction/judges.smk"
include: "workflow/rules/induction/stages.smk"
include: "workflow/rules/induction/audits.smk"
include: "workflow/rules/induction/probing.smk"
include: "workflow/rules/induction/novel.smk"
include: "workflow/rules/induction/manual.smk"
include: "workflow/rules/induction/scores.smk"
include: "workflow/rules/connectives/common.smk"
include: "workflow/rules/connectives/data.smk"
include: "workflow/rules/connectives/generate.smk"
include: "workflow/rules/connectives/predictors.smk"
include: "workflow/rules/connectives/relabeling.smk"
include: "workflow/rules/connectives/scores.smk"
include: "workflow/rules/common_report.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/hooks.smk"


rule all:
    default_target: True
    input:
        get_report_pages(),
    localrule: True
