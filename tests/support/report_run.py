"""A synthetic run and its report. Its scores are random, and its texts are model-written."""

import random
from itertools import pairwise, product

from config_files import merge_configs
from sif.connectives.report import spec as connective_spec
from sif.induction.corpus.folds import PAPER_FOLDS
from sif.induction.evaluation import manual_scores, summary
from sif.induction.methods import METHODS
from sif.induction.report import spec as induction_spec
from sif.io.tables import read_table, write_table
from sif.report.page import write_report
from sif.report.page_spec import PageSpec
from sif.report.sections import SectionSpec

INJECTION_TEXT = "</script><img src=x onerror=document.title=1> {{ 7*7 }} $x$"
PROMPTS = ("sequence", "expect", "ordered", "describe", "direct", "tokens", "alltokens")
SYSTEMS = [*product(["gpt2-large"], PROMPTS), ("smollm3-3b", "sequence")]
LM_KINDS = {"gpt2-large": "finetuned", "smollm3-3b": "few-shot"}
STAGES = {
    "paper": ("generated", "relevant", "deduplicated", "reordered"),
    "refined": ("generated", "selected"),
}
HUMAN_KEYS = dict.fromkeys(summary.SYSTEM_STAGE_KEYS, "human")
NOVEL_SCENARIO = "washing a car"

# Sample 2 of each scenario under method `paper`, whose log marks shifted events as moved.
EVENTS_BY_STAGE = {
    "generated": ["pay", "go in", "feed a llama", "choose", "go in", "wait", "leave"],
    "relevant": ["pay", "go in", "choose", "go in", "wait", "leave"],
    "deduplicated": ["pay", "go in", "choose", "wait", "leave"],
    "reordered": ["go in", "choose", "wait", "pay", "leave"],
}
CHANGES = {
    "relevant": [(3, "removed", "irrelevant", {"probability": 0.03})],
    "deduplicated": [(4, "removed", "repeat", {"repeats": "go in", "distance": 0})],
    "reordered": [
        (1, "moved", "order", {"new_step": 4, "precedes": "leave", "probability": 0.97}),
        *((step, "moved", "order", {"new_step": step - 1}) for step in (2, 3, 4)),
    ],
}
DROPPED_SAMPLES = {4: {"reason": "copy", "copy_of": 1}, 5: {"reason": "ranked lower"}}
JOBS = [
    {"generator": generator, "method": method, "seed": 1}
    for generator, method in product(("finetuned", "organic"), STAGES)
]
RESPONSES = [  # prompt, text, relabeled, outcome, evidence
    ("Any pets?", "I like dogs so I have a cat.", "I like dogs even though I have a cat.",
     "replaced", "The predictor gives “so” 1%, and “even though” 80%."),
    ("And you?", "As soon as it rains, I read.", "When it rains, I read.", "replaced", "It fits."),
    ("Hello there", "I swim if the moon is loud.", "I swim when it is warm.", "resampled", ""),
    (INJECTION_TEXT, *[f"Tea and {INJECTION_TEXT}"] * 2, "kept", INJECTION_TEXT),
    *((f"Day {n}?", "I ran and I slept.", "I ran and I slept.", "kept", "") for n in range(8)),
]  # fmt: skip


class SyntheticRun:
    """`scenarios` are (fold, name) pairs. The default is all of DeScript."""

    def __init__(self, root, scenarios=None, is_annotated=True):
        self.root, self.html_path = root, root / "report.html"
        self.table_paths = {"induction": {}, "connectives": {}}
        self.file_paths = {"script_tables": [], "change_tables": [], "partial_orders": []}
        self._rng = random.Random(1)
        test_rows = (row for row in read_table(PAPER_FOLDS, ()) if row["role"] == "test")
        self.scenarios = scenarios or [(row["fold"], row["scenario"]) for row in test_rows]
        self.folds = sorted({fold for fold, _ in self.scenarios})
        self._write_scores()
        self._write_connectives()
        self._write_ratings(is_annotated)
        for fold, name in (*self.scenarios[::5][:2], ("all", NOVEL_SCENARIO)):
            for system, method in product(SYSTEMS[-2:], STAGES):
                self._write_scripts(*system, fold, name, method)
        for job, seconds in {"finetune/a": 600, "finetune/b": 300}.items():
            benchmark = {"s": seconds, "max_rss": seconds * 5, "startup_s": 30}
            self._write_tsv(f"benchmarks/{job}", [benchmark])
        self._write_tsv("benchmarks/corpus", [{"s": 6, "max_rss": 30}])
        self._write_tsv("benchmarks/folds", [{"s": 0.1, "max_rss": "NA"}])
        self._write_tsv("curve", [{"step": step, "loss": 1 + 3 / step} for step in range(1, 30)])

    def write_report(self, plots, preset="config"):
        """`plots` has a list for each study that the page includes."""
        (latex_path := self.root / "induction/paper/table4.tex").parent.mkdir(exist_ok=True)
        latex_path.touch()
        config = merge_configs(preset)
        modules = {"induction": induction_spec, "connectives": connective_spec}
        sections = [
            SectionSpec(
                study,
                modules[study].build_section,
                modules[study].compare_with_paper(config),
                self.table_paths[study],
                study_plots,
                self.file_paths | {"downloads": [latex_path]},
            )
            for study, study_plots in plots.items()
        ]
        write_report(PageSpec("report", self.root, sections), self.root)
        return self

    def _write_tsv(self, stem, rows, columns=()):
        columns = columns or list(dict.fromkeys(key for row in rows for key in row))
        write_table(path := self.root / f"{stem}.tsv", columns, rows)
        return path

    def _add_table(self, stem, rows, columns=(), table_name=None):
        study, *_, file_stem = stem.split("/")
        self.table_paths[study][table_name or file_stem] = [self._write_tsv(stem, rows, columns)]

    def _sample_values(self, names, low, high):
        return {name: self._rng.uniform(low, high) for name in names}

    def _make_interval(self, value, prefix=""):
        has_intervals = len(self.scenarios) >= 5
        return {f"{prefix}low": value - 2, f"{prefix}high": value + 2} if has_intervals else {}

    def _sample_scores(self, bleu):
        scores = {**self._sample_values(summary.METRIC_NAMES, bleu - 12, bleu - 9), "bleu": bleu}
        for metric in summary.METRIC_NAMES:
            scores |= self._make_interval(scores[metric], f"{metric}_")
        return scores

    def _write_scores(self):
        table4, comparisons = [], []
        for (system_index, (lm, prompt)), (method, stages) in product(
            enumerate(SYSTEMS), STAGES.items()
        ):
            system = {"lm": lm, "prompt": prompt, "method": method}
            for step, stage in enumerate(stages):
                bleu = 30 + system_index + step * (9 if method == "refined" else 1)
                table4.append({**system, "stage": stage, **self._sample_scores(bleu)})
                if (lm, method) == ("gpt2-large", "paper"):
                    table4[-1] |= {"published_bleu": 31.4 + step, "published_bleu_sd": 5.8}
                if stage == "selected":
                    table4[-1]["sense_note"] = summary.SELECTION_BIAS_NOTE
            for (against_stage, stage), metric in product(pairwise(stages), summary.METRIC_NAMES):
                comparison_keys = {
                    "stage": stage,
                    "against_method": method,
                    "against_stage": against_stage,
                }
                difference = {"difference": 1, **self._make_interval(1)}
                p_value = {"p_value": 0.034} if "low" in difference else {}
                comparisons.append(
                    {**system, **comparison_keys, "metric": metric, **difference, **p_value}
                )
        table4.append({**HUMAN_KEYS, **self._sample_scores(44.2)})
        self._add_table("induction/table4", table4, summary.TABLE4_COLUMNS)
        self._add_table(
            "induction/table3", summary.build_table3(table4, LM_KINDS), summary.TABLE3_COLUMNS
        )
        self._add_table("induction/comparisons", comparisons, summary.COMPARISON_COLUMNS)
        fold_rows = [
            {**row, "fold": fold, "bleu": row["bleu"] + self._rng.gauss(0, 3)}
            for row, fold in product(table4, self.folds)
        ]
        self._add_table("induction/scores", fold_rows)
        test_scenarios = [{"fold": fold, "scenario": name} for fold, name in self.scenarios]
        self._add_table("induction/scenario_scores", test_scenarios)
        self._add_table("induction/novel/scores", [{**table4[0], "scripts": 5}], table_name="novel")
        accuracies = [
            {"judge": classifier, "fold": fold, "accuracy": 84}
            for classifier, fold in product(("relevance", "order"), self.folds)
        ]
        self._add_table("induction/judges", accuracies)
        audit = [
            {"method": "paper", "measure": measure, "scripts": 200, "share": 0.42}
            for measure in ("changed", "restored", "restored: moved", INJECTION_TEXT)
        ]
        self._add_table("induction/audit", audit, table_name="method_audit")
        edges = self._sample_values(("precision", "recall", "f1", "calibration_error"), 5, 70)
        self._add_table("induction/edges", [{"edges": "inner", "scripts": 1085, **edges}])
        self._add_table(
            "induction/probes", [{"opening": "To bake:", "sample": 1, "output": INJECTION_TEXT}]
        )

    def _write_scripts(self, lm, prompt, fold, scenario, method):
        job = {"lm": lm, "prompt": prompt, "method": method, "fold": fold, "seed": 1}
        directory, rows = f"induction/{lm}/{fold}/{method}", []
        unchanged_events = [
            f"start {scenario}",
            *(f"do part {n} of the task" for n in range(1, 7)),
            INJECTION_TEXT,
        ]
        previous_events = []
        for stage in STAGES[method]:
            events_by_sample = {
                1: unchanged_events,
                2: EVENTS_BY_STAGE[stage if method == "paper" else "reordered"],
                3: [""],
            }
            if (method, stage) == ("refined", "generated"):
                events_by_sample |= dict.fromkeys(DROPPED_SAMPLES, unchanged_events)
            rows += [
                {**job, "stage": stage, "scenario": scenario, "sample": sample}
                | {"step": step, "event": event}
                for sample, events in events_by_sample.items()
                for step, event in enumerate(events, 1)
            ]
            script = {"scenario": scenario, "sample": 2}
            changes = [
                {
                    **script,
                    "step": step,
                    "event": previous_events[step - 1],
                    "change": change,
                    "reason": reason,
                }
                | evidence
                for step, change, reason, evidence in CHANGES.get(stage, [])
            ]
            if stage == "selected":
                changes = [
                    {"scenario": scenario, "sample": sample, "step": None, **fields}
                    for sample, fields in DROPPED_SAMPLES.items()
                ]
            self.file_paths["change_tables"].append(
                self._write_tsv(
                    f"{directory}/{stage}.changes", changes, () if changes else list(script)
                )
            )
            previous_events = events_by_sample[2]
        self.file_paths["script_tables"].append(self._write_tsv(f"{directory}/scripts", rows))
        partial_order_rows = [
            {
                "scenario": scenario,
                "sample": 1,
                "step": step,
                "event": event,
                "later_step": later_step,
            }
            for step, event in enumerate(unchanged_events, 1)
            for later_step in ([8] if step < 8 else [None])
        ]
        # Under method `paper` it is undeclared, like a stale output of an earlier config.
        path = self._write_tsv(f"{directory}/partial_order", partial_order_rows)
        if METHODS[method].predicts_partial_order:
            self.file_paths["partial_orders"].append(path)

    def _write_connectives(self):
        fields = ("prompt", "text", "relabeled", "outcome", "evidence")
        responses = [job | dict(zip(fields, row, strict=True)) for job in JOBS for row in RESPONSES]
        self._add_table("connectives/responses", responses)
        outcome = {"outcome": "kept", "responses": 9, "share": 0.75}
        self._add_table("connectives/outcomes", [job | outcome for job in JOBS])
        frequency = {"generator": "human", "connective": "any", "texts": 2246, "share": 0.14}
        self._add_table("connectives/frequencies", [frequency])
        self._add_table("connectives/audit", [{"measure": "changed", "texts": 600, "share": 0.033}])
        shared_fields = {"seed": 1, "level": "connective", "examples": 2235, "macro_f1": 0.5}
        predictors = [
            {
                **shared_fields,
                "method": method,
                "predictor": name,
                "none": none,
                "accuracy": accuracy,
            }
            for method, name, accuracy in (("paper", "posts", 0.482), ("refined", "refined", 0.826))
            for none in ("without", "with")
        ]
        self._add_table("connectives/predictors", predictors)
        labels = ["none", "and", "but", "even though", *(f"word {n}" for n in range(31))]
        confusion = [
            {**predictors[-1], "actual": actual, "predicted": predicted}
            | {"examples": 300 - index if actual == predicted else self._rng.randrange(9)}
            for (index, actual), predicted in product(enumerate(labels), labels)
        ]
        self._add_table("connectives/confusion", confusion)

    def _write_ratings(self, is_annotated):
        if not is_annotated:
            self.table_paths["induction"] |= dict.fromkeys(induction_spec.ANNOTATION_TABLES, ())
            self.table_paths["connectives"] |= dict.fromkeys(connective_spec.ANNOTATION_TABLES, ())
            return
        ratings = {"relevance": 83.2, "order": 87.5, "missing": 2.5, "usability": 3.1}
        ratings |= {f"published_{name}": ratings[name] + 1 for name in list(ratings)[:3]}
        system = {"lm": "gpt2-large", "prompt": "sequence", "method": "paper", "stage": "reordered"}
        tables = {
            "table5": {**system, **ratings, "bleu": 35},
            "table6": {"method": "paper", "scenario": NOVEL_SCENARIO, **ratings},
            "agreement": {"sheet": "order", "measure": "Cohen's kappa", "items": 58, "value": 0.6},
            "correlations": {"over": "scripts", "sheet": "order", "metric": "bleu", "count": 40}
            | self._sample_values(("pearson", "pearson_p", "rho", "rho_p"), 0, 0.4),
        }
        for name, row in tables.items():
            self._add_table(f"induction/manual/{name}", [row], manual_scores.COLUMNS_BY_TABLE[name])
        gain = {
            "items": 171,
            "before": 0.64,
            "after": 0.73,
            "gain": 0.09,
            "low": 0.02,
            "high": 0.15,
        }
        self._add_table(
            "connectives/gains", [{**job, "correction": "replacement", **gain} for job in JOBS]
        )
        scores = map("_".join, product(("accuracy", "macro_f1"), ("before", "after")))
        level = {"agreement": "majority", "items": 171, **self._sample_values(scores, 0.5, 0.8)}
        self._add_table("connectives/consistency", [job | level for job in JOBS])
