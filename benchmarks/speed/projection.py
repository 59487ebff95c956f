"""The projected hours of the paper's grid (`FOLD_COUNT` x `PROMPT_COUNT`) at the measured rates."""

from collections.abc import Iterator, Mapping
from statistics import fmean

import transformers

from sif.io.tables import Record
from workload import POOL_SIZE, Workload

COLUMNS = ("method", "step", "jobs", "work_each", "unit", "system", "rate", "hours")
FOLD_COUNT, PROMPT_COUNT = 8, 7
EXPERIMENT_COUNT = FOLD_COUNT * PROMPT_COUNT
EPOCHS = {"relevance": 10, "order": 5}


def project_costs(workload: Workload, rates: Mapping[tuple[str, str], float]) -> Iterator[Record]:
    """Extrapolate from fold 1. Every epoch is counted, although `paper` stops early."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(workload.get_model_directory("lm"))
    completions = [text.partition(":")[2] for text in workload.training_texts]
    tokens_per_script = fmean(map(len, tokenizer(completions)["input_ids"]))
    pair_count = sum(epochs * len(workload.read_examples(task)) for task, epochs in EPOCHS.items())
    paper_sample_count, pool_sample_count = (
        count * len(workload.test_prompts) for count in (5, POOL_SIZE)
    )

    def list_steps(
        system: str, script_count: int, classifier_step: tuple[str, int, str]
    ) -> list[tuple]:
        return [
            ("finetune", EXPERIMENT_COUNT, len(workload.training_texts), "scripts", system),
            (classifier_step[0], FOLD_COUNT, *classifier_step[1:], system),
            ("sample", EXPERIMENT_COUNT, round(script_count * tokens_per_script), "tokens", system),
            ("reorder", EXPERIMENT_COUNT, script_count, "scripts", system),
        ]

    paper_classifier_step = "classifier", pair_count, "examples"
    joint_steps = list_steps(
        "sif", pool_sample_count, ("joint", len(workload.fold.train), "scripts")
    )
    paper_steps = list_steps("sif-exact", paper_sample_count, paper_classifier_step)
    steps_by_method = {
        "recipe": list_steps("recipe", paper_sample_count, paper_classifier_step),
        "paper": paper_steps,
        "joint": joint_steps,
        "joint, on the paper's LM": [paper_steps[0], *joint_steps[1:]],
    }
    for method, steps in steps_by_method.items():
        total_hours = 0.0
        for step, job_count, units_per_job, unit, system in steps:
            rate = rates[step, system]
            total_hours += (hours := job_count * units_per_job / rate / 3600)
            fields = method, step, job_count, units_per_job, unit, system, rate, hours
            yield dict(zip(COLUMNS, fields, strict=True))
        yield {"method": method, "step": "total", "hours": total_hours}
