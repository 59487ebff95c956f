# The columns that the report shows of each table. The keys are the fields of `sif.report.columns.Column`.

setup:
  part: {label: Part}
  ours: {label: This run}
  published: {label: Published}

cost:
  rule: {label: Rule}
  jobs: {label: Jobs, number_format: ",.0f"}
  minutes: {label: Minutes, number_format: ",.1f", description: "wall-clock time, summed over the latest run of each job"}
  startup_minutes:
    label: Start-up minutes
    number_format: ",.1f"
    description: >-
      the part of those minutes before the jobs began their work, such as importing libraries. Jobs of earlier versions
      did not record it
  peak_mb: {label: Peak MB, number_format: ",.0f", description: "the most main memory that one job held, without the GPU's"}
