"""`sif generate`: sample scripts for any scenario, and apply the stages of `GENERATE_METHOD`."""

from collections.abc import Callable, Iterable
from functools import partial

from sif.bundle import RESOURCES
from sif.config.models import VARIABLE_NAME
from sif.errors import SifError
from sif.induction.corpus.novel import index_scenarios
from sif.induction.generation.few_shot import format_few_shot_prompt, select_examples
from sif.induction.generation.parsing import parse_completion
from sif.induction.generation.prompts import format_prompt
from sif.induction.generation.sampling import ScriptSampler
from sif.induction.methods import GENERATE_METHOD, STAGES, merge_methods
from sif.induction.repair import check_keep, repair_with_run
from sif.induction.script import Repair, Script, read_scripts
from sif.induction.stages.selection.consensus import MAX_POOL
from sif.induction.trained_run import Generator, TrainedRun

STARTER_SCRIPTS = RESOURCES / "starter" / "scripts.tsv"


def generate_for_scenarios(
    scenarios: Iterable[str], keep: int, seed: int, run: TrainedRun, api_key_env: str | None = None
) -> Repair:
    if not (scenario_names := index_scenarios(scenarios)):
        raise SifError('`scenarios` is empty. Name a scenario, such as "washing a car".')
    check_keep(keep)
    if keep > MAX_POOL:
        raise SifError(f"`keep` is {keep}, but the limit is {MAX_POOL} scripts per scenario.")
    generator = run.select_generator()
    lm, config, format_scenario_prompt = (
        generator.lm,
        generator.config,
        _make_prompt_formatter(generator),
    )
    if api_key_env:
        if not lm.base_url:
            raise SifError(f"--api-key-env is for an LM with `base_url`, but {lm.model} is local.")
        if not VARIABLE_NAME.fullmatch(api_key_env):
            raise SifError(
                "--api-key-env takes the name of an environment variable, not its value."
            )
        lm = lm.model_copy(update={"api_key_env": api_key_env})
    model = None if lm.base_url else generator.card or run.get_revision(lm.model)
    sampler = ScriptSampler.from_config(lm, model, generator.sampling)
    prompt_rows = [
        {"scenario": name, "opening": format_scenario_prompt(name)} for name in scenario_names
    ]
    scripts = []
    for row in sampler.generate_samples(prompt_rows, max(keep, config["refined"]["pool"]), seed):
        events, _ = parse_completion(
            row["output"], generator.prompt, row["cut_off"] == "1", tuned=lm.is_trained
        )
        scripts.append(Script(row["scenario"], row["sample"], tuple(events)))
    stages = merge_methods(config["method_stages"])[GENERATE_METHOD].stages
    if not run.uses_critic(generator):
        stages = [
            STAGES["select"] if stage == STAGES["select_by_sense"] else stage for stage in stages
        ]
    return repair_with_run(scripts, stages, keep, run)


def _make_prompt_formatter(generator: Generator) -> Callable[[str], str]:
    lm, prompt, plain_forms = generator.lm, generator.prompt, generator.plain_forms
    if lm.kind != "few-shot":
        return partial(format_prompt, prompt, plain_forms=plain_forms)
    if generator.examples:
        examples = read_scripts(generator.examples)
    else:  # one extra, because an example of the requested scenario is excluded
        examples = select_examples(read_scripts(STARTER_SCRIPTS), lm.examples + 1)
    return partial(format_few_shot_prompt, lm, prompt, examples, plain_forms=plain_forms)
