# Snakemake reads this on every run, in addition to --profile. Site settings go in slurm/config.yaml.

keep-going: true # one failure does not stop the other folds

# Outputs are written atomically, and receipts record which are up to date. So a failure in an
# allocation need not delete the outputs of its earlier jobs.
keep-incomplete: true

# Not `code`, which compares a script's modification time, so that `git pull` would retrain.
# Each rule has the hash or the declared version of its code in its params instead.
rerun-triggers: [mtime, params, input]

# Compare inputs of any size by content, so that `touch` reruns nothing.
max-checksum-file-size: 1TB

scheduler: greedy # the default solves an integer program for each round of a simple grid
