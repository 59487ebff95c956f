from job import running
from sif.induction.data.folds import read_fold
from sif.induction.data.prompts import OPENING_COLUMNS, read_plain_forms
from sif.induction.generate.few_shot import choose_examples, few_shot_opening
from sif.induction.script import scenarios_in, write_scripts
from sif.io.tables import write_table
from sif.settings import LanguageModel, Prompt

with running(snakemake):
    lm = LanguageModel(model="", **snakemake.params.lm)
    prompt = Prompt(**snakemake.params.prompt)
    plain_forms = read_plain_forms(snakemake.input.plain_forms)
    fold = read_fold(snakemake.input.corpus, snakemake.input.folds, snakemake.wildcards.fold)
    examples = choose_examples(fold.train, lm.examples)
    rows = (
        {"scenario": name, "opening": few_shot_opening(lm, prompt, examples, name, plain_forms)}
        for name in scenarios_in([snakemake.input.test])
    )
    write_scripts(snakemake.output.examples, examples)
    write_table(snakemake.output.prompts, OPENING_COLUMNS, rows)
