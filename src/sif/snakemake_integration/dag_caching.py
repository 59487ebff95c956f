"""Caching, for each rule, what Snakemake recomputes for each of thousands of jobs."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import snakemake.common
import snakemake.rules
from snakemake.dag import ScriptProcessor
from snakemake.jobs import Job
from snakemake.rules import Rule

from sif.snakemake_integration.patching import patch_attribute


def install_caches() -> None:
    _cache_function_signatures()
    _cache_script_checks()


def _cache_function_signatures() -> None:
    """Snakemake inspects an input, parameter or resource function before each call."""

    def get_function_params(function: Callable[..., Any]) -> Any:
        # A bound method is a new object on each access, so its function is the cache key.
        return get_cached_params(getattr(function, "__func__", function))

    for module in (snakemake.rules, snakemake.common):
        original_function = patch_attribute(
            module, "get_function_params", "func", get_function_params
        )
    get_cached_params = lru_cache(maxsize=1024)(original_function)


def _cache_script_checks() -> None:
    """Snakemake reads a rule's script for each job, to check that the script exists."""
    checked_rules: set[tuple[str, Rule]] = set()

    def process_job(processor: ScriptProcessor, job: Job) -> None:
        key = processor.script_type, job.rule
        if key not in checked_rules or "{" in str(job.rule.script):
            checked_rules.add(key)
            original_function(processor, job)

    original_function = patch_attribute(ScriptProcessor, "process_job", "self, job", process_job)
