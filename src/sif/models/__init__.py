"""The model layer that both studies share: loading, training, sampling and scoring."""
