"""The Slurm executor: submission, status polling and restarts."""
