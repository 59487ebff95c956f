"""The top-level keys that both studies share."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from sif.config.base import ConfigSection, Integers


class RunConfig(ConfigSection):
    results: Annotated[str, Field(pattern=r"^[^{}]+$")]
    """The run directory."""
    seeds: Integers
    """Random seeds. Training and sampling are repeated for each, and the scores are averaged."""
    allow_cpu: bool
    """Whether model jobs may run without a GPU."""
    fast_paths: bool = True
    """If false, use plain padded batches and the key-value cache of `transformers`."""
    cuda_graphs: Literal["auto"] | bool = "auto"
    """Whether steps replay CUDA graphs. With `auto`, only where `sif check` verified them."""
    job_startup: Literal["worker", "process"] = "worker"
    """`worker` forks jobs from a process with the libraries loaded. `process` spawns each job."""
    threads: PositiveInt
    """CPU cores for each model job."""
    model_jobs: PositiveInt
    """How many model jobs may share one machine's device at once. It does not limit a cluster."""
    checkpoint_minutes: PositiveFloat
    """The time between the checkpoints from which interrupted training resumes."""
    keep_lms: bool
    """If false, no previous model is kept, and a fold's LM is deleted once it is sampled."""
    split_seed: NonNegativeInt
    """The seed for the folds of any corpus but DeScript, and for held-out posts and dialogues."""
