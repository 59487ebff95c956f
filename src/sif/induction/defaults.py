"""Default models and options of the commands. They equal those of the presets."""

DEFAULT_METRICS_MODEL = (
    "sentence-transformers/all-MiniLM-L12-v2@a50ef00143b4d5391434df20ae11632588ac25be"
)
DEFAULT_CRITIC = "HuggingFaceTB/SmolLM3-3B@fcdab600285a1a9288ed2b08a38e2499bb9cca79"
DEFAULT_VERIFIER = "HuggingFaceTB/SmolLM2-360M@f8027fd0eaeea54caa13c31d31b9fdc459c38b49"
DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
DEFAULT_LM = "smollm3-3b"
"""The key of `lms` in config/config.yaml that `sif generate` samples from."""
DEFAULT_STEPS = "relevance,dedup,reorder"
DEFAULT_KEEP = 5
