"""The config sections of the connective study."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from sif.config.base import ConfigSection, Fraction
from sif.config.models import ClassifierTrainingConfig, SamplingConfig, TrainingConfig
from sif.config.run import RunConfig


class FinetunedGeneratorConfig(ConfigSection):
    training: TrainingConfig
    sampling: SamplingConfig


class OrganicGeneratorConfig(ConfigSection):
    model: str
    sampling: SamplingConfig


class PredictorsConfig(ConfigSection):
    paper: ClassifierTrainingConfig
    """Trained on the posts, then for one more epoch on the dialogues."""
    refined: ClassifierTrainingConfig
    """A masked LM, fine-tuned on the dialogues."""


class StudyConfig(ConfigSection):
    mined_sentences: PositiveInt
    """The maximum number of sentences to mine from the posts."""
    none_ratio: Annotated[float, Field(ge=0)]
    """The number of negative examples (label `none`) per real sentence."""
    held_out_posts: Fraction
    held_out_dialogues: Fraction
    """The fraction of training dialogues held out for checkpoint selection and calibration."""
    finetuned: FinetunedGeneratorConfig
    organic: OrganicGeneratorConfig
    responses: PositiveInt | None
    """The number of responses per generator. If null, one per validation prompt."""
    with_connective: PositiveInt | None
    """The minimum number of responses with a connective. Table 1 excludes the extra samples."""
    predictors: PredictorsConfig
    max_resamples: NonNegativeInt
    """The maximum number of times that a method resamples an incoherent response."""
    change_rate: Fraction
    """The fraction of human-written connectives that `sif relabel --results` should change."""
    replace_below: Fraction
    """In generated text, `refined` replaces a connective below this relation probability."""
    resample_below: Fraction
    """`refined` resamples a response if coherence times relation probability is below this."""
    audit_texts: PositiveInt | None
    """The number of validation utterances to audit. If null, all that have a connective."""
    sheet_items: PositiveInt
    """The number of sentences on each generator's annotation sheet."""


class ConnectivesConfig(RunConfig):
    """The top-level keys of this study."""

    train_dialogues: str | None
    valid_dialogues: str | None
    """Dialogues, each a ParlAI file or `starter`. If unset, ConvAI2 is downloaded."""
    posts: str | None
    """A CSV or JSON Lines file or directory, or `starter`. If unset, Reddit is downloaded."""
    annotations: str | None
    """Filled annotation sheets of the connective study, as a file or a directory."""
    connectives: StudyConfig
