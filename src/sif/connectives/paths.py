"""The study's directories within a run. Braces mark the rules' wildcards."""

GENERATOR_DIRECTORY = "connectives/generators/{generator}/seed_{seed}"
PREDICTOR_DIRECTORY = "connectives/predictors/{predictor}/seed_{seed}"
