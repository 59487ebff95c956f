# Usage instructions for the Snakemake workflow catalog. config/README.md describes the config.
usage:
  mandatory-flags:
    desc: >-
      Install the package first, with `make setup` or from environment.yml. Jobs run in
      Snakemake's own environment. Without a GPU, add `--configfile config/cpu.yaml`.
  software-stack-deployment:
    conda: false
    apptainer: false
    apptainer+conda: false
  report: true
