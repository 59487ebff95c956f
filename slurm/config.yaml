# Only model jobs are submitted to the cluster. Their rules request the GPU, cores, memory and time.

default-resources:
  # Site-specific settings: uncomment and set those that your cluster requires.
  # slurm_partition: gpu
  # slurm_account: my_lab
  # gpu_model: a100
  slurm_extra: "'--signal=URG@120'" # training checkpoints two minutes before its time limit
  mem_mb: 500 # for local rules; Snakemake's defaults for mem_mb and disk_mb read the size of every input
  disk_mb: 0

executor: slurm
jobs: 100 # maximum queued or running jobs; above a lower site limit, submission is deferred
local-cores: 2 # for the local rules, which run on the login node
retries: 2 # each attempt requests more memory and time, within the site's limits
latency-wait: 60 # timeout in seconds for a job's outputs to appear on a shared file system
seconds-between-status-checks: 15
