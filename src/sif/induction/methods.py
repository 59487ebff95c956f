"""The registry of stages and methods, which rules, commands, tables, sheets and plots read.

Every Snakemake start imports this module, so the stages import third-party libraries lazily.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile

from sif.errors import SifError
from sif.induction import loaders
from sif.induction.config import InductionConfig
from sif.induction.script import GENERATED
from sif.induction.stages.joint.order import reorder_by_probability
from sif.induction.stages.joint.relevance import drop_calibrated_events
from sif.induction.stages.paper.dedup import drop_repeats
from sif.induction.stages.paper.order import reorder_events
from sif.induction.stages.paper.relevance import drop_irrelevant_events
from sif.induction.stages.selection.consensus import select_scripts
from sif.induction.stages.verified.dedup import drop_verified_repeats
from sif.induction.stages.verified.order import move_misplaced_events
from sif.induction.stages.verified.relevance import drop_verified_irrelevant_events
from sif.registry import ModelRole, Registry, Stage, list_role_models

RELEVANCE_CLASSIFIER = ModelRole(
    loaders.load_pair_classifier, "judges.relevance.model", "relevance"
)
ORDER_CLASSIFIER = ModelRole(loaders.load_pair_classifier, "judges.order.model", "order")
JOINT_CLASSIFIER = ModelRole(loaders.load_joint_classifier, "judges.joint.model", "joint")
JOINT_PREDICTIONS = ModelRole(loaders.get_predictions_path, "judges.joint.model", "joint")
CRITIC = ModelRole(loaders.load_critic, "refined.critic")
VERIFIER = ModelRole(loaders.load_scorer, "refined.verifier")
SECOND_VERIFIER = ModelRole(loaders.load_scorer, "refined.second_verifier")
EMBEDDER = ModelRole(loaders.load_embedder, "refined.embedder")
# Partial orders use `EDGE_PREDICTOR` if the run trained it, and `LM_EDGE_PREDICTOR` otherwise.
EDGE_PREDICTOR = ModelRole(loaders.load_edge_predictor, "judges.edges.model", "edges")
LM_EDGE_PREDICTOR = ModelRole(loaders.load_edge_predictor, "refined.verifier")

STAGES = Registry(
    Stage,
    [
        Stage("relevance", "relevant", drop_irrelevant_events, models=(RELEVANCE_CLASSIFIER,)),
        Stage(
            "dedup", "deduplicated", drop_repeats, settings={"max_distance": "dedup.max_distance"}
        ),
        Stage("reorder", "reordered", reorder_events, models=(ORDER_CLASSIFIER,)),
        Stage(
            "verified_relevance",
            "relevant",
            drop_verified_irrelevant_events,
            models=(VERIFIER, EMBEDDER, SECOND_VERIFIER),
            settings={"margin": "refined.margins.relevance"},
        ),
        Stage(
            "verified_dedup",
            "deduplicated",
            drop_verified_repeats,
            models=(VERIFIER, EMBEDDER),
            settings={
                "margin": "refined.margins.dedup",
                "min_similarity": "refined.paraphrase_similarity",
            },
        ),
        Stage(
            "verified_order",
            "reordered",
            move_misplaced_events,
            models=(VERIFIER, SECOND_VERIFIER),
            settings={"margin": "refined.margins.order"},
        ),
        Stage(
            "calibrated_relevance",
            "relevant",
            drop_calibrated_events,
            models=(JOINT_CLASSIFIER, JOINT_PREDICTIONS),
            settings={
                "false_drop_rate": "refined.false_drop_rate",
                "max_drop_fraction": "refined.max_drop_share",
            },
        ),
        Stage(
            "probable_order",
            "reordered",
            reorder_by_probability,
            models=(JOINT_CLASSIFIER,),
            settings={"trust": "refined.trust"},
        ),
        Stage("select", "selected", select_scripts, settings={"keep": "samples"}, selects=True),
        Stage(
            "select_by_sense",
            "selected",
            select_scripts,
            models=(CRITIC,),
            settings={"keep": "samples"},
            selects=True,
        ),
    ],
    wrap_function=lambda name, function: Stage(name, name, function),
)
REPAIR_STEPS = {
    "relevance": "verified_relevance",
    "dedup": "verified_dedup",
    "reorder": "verified_order",
    "select": "select",
}
"""Maps each short name of `sif repair --steps` to a name in `STAGES`."""


@dataclass(frozen=True)
class Method:
    stage_names: Sequence[str]
    """Names in `STAGES`, or `module:function`."""
    predicts_partial_order: bool = False

    @property
    def stages(self) -> list[Stage]:
        return list(map(STAGES.resolve_entry, self.stage_names))

    @property
    def tables(self) -> list[str]:
        return [GENERATED, *(stage.table for stage in self.stages)]

    @property
    def repair_stages(self) -> list[Stage]:
        return [stage for stage in self.stages if not stage.selects]

    @property
    def roles(self) -> list[ModelRole]:
        return [role for stage in self.stages for role in stage.models]

    def get_pool_size(self, config: InductionConfig) -> int:
        """The number of samples to generate for each scenario."""
        selects = any(stage.selects for stage in self.stages)
        return max(config.samples, config.refined.pool if selects else 0)

    def get_tables_affected_by(self, role: ModelRole) -> list[str]:
        later_stages = dropwhile(lambda stage: role not in stage.models, self.stages)
        return [stage.table for stage in later_stages]


METHODS = {
    "paper": Method(["relevance", "dedup", "reorder"]),
    "verified": Method(["verified_relevance", "verified_dedup", "verified_order"]),
    "refined": Method(["select_by_sense"], predicts_partial_order=True),
}
GENERATE_METHOD = "refined"
"""The method that `sif generate` applies."""
RESERVED_METHOD_NAMES = {"paper", "human"}
RESERVED_TABLE_NAMES = {"scripts", "scores", "scenario_scores", "partial_order"}


def merge_methods(method_stages: Mapping[str, Sequence[str]]) -> dict[str, Method]:
    """Merge `method_stages` into `METHODS`. An override keeps `predicts_partial_order`."""
    return METHODS | {
        name: Method(stage_names, name in METHODS and METHODS[name].predicts_partial_order)
        for name, stage_names in method_stages.items()
    }


def build_methods(config: InductionConfig) -> dict[str, Method]:
    """All methods that `config` can select. An invalid method or selection raises `SifError`."""
    if reserved_names := RESERVED_METHOD_NAMES & config.method_stages.keys():
        raise SifError(
            f"method_stages: the name `{min(reserved_names)}` is reserved. Choose another."
        )
    methods = merge_methods(config.method_stages)
    stages_by_name = dict(STAGES)
    for name, method in methods.items():
        try:
            _check_method(method, stages_by_name)
        except SifError as error:
            raise SifError(f"method_stages.{name}: {error}") from None
    selected_names = [
        *config.methods,
        *(name for lm in config.lms.values() for name in lm.methods or ()),
    ]
    if unknown_names := [name for name in selected_names if name not in methods]:
        raise SifError(
            f"`methods` lists `{unknown_names[0]}`, which is not one of {list(methods)}."
        )
    if not any(map(config.get_methods, config.use_lms)):
        raise SifError(
            f"No LM of `use_lms` {config.use_lms} has one of `methods` {config.methods} in its "
            "`lms.NAME.methods`. Change either list."
        )
    return methods


def list_models(config: InductionConfig) -> list[str]:
    """Every pretrained model that a job of this study can need."""
    methods = merge_methods(config.method_stages).values()
    stages = [*STAGES.values(), *(stage for method in methods for stage in method.stages)]
    roles = [EDGE_PREDICTOR, *(role for stage in stages for role in stage.models)]
    return [
        *(lm.model for lm in config.lms.values() if not lm.base_url),
        *list_role_models(roles, config.model_dump()),
        *filter(None, (config.metrics_model, config.sense_model)),
        *config.probe_models,
    ]


def _check_method(method: Method, stages_by_name: dict[str, Stage]) -> None:
    """Add the method's stages to `stages_by_name`. Each name must identify one rule."""
    for stage in method.stages:
        if stages_by_name.setdefault(stage.name, stage) != stage:
            raise SifError(f"another stage is already named `{stage.name}`. Rename your function.")
        if stage.table in RESERVED_TABLE_NAMES:
            raise SifError(f"the workflow writes `{stage.table}.tsv` itself. Rename your function.")
    if duplicates := [table for table in method.tables if method.tables.count(table) > 1]:
        raise SifError(f"two stages write `{duplicates[0]}.tsv`. Remove one of them.")
