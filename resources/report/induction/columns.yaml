# The columns that the report shows of each table. The keys are the fields of `sif.report.columns.Column`.
# A metric that is not listed is shown under its name.

table4:
  method: &method {label: Method, value_labels: {human: references}}
  stage: &stage {label: Stage, value_labels: {human: ""}}
  bleu: &bleu
    label: BLEU
    number_format: ".1f"
    description: >-
      the corpus BLEU of a fold, against the references, which are all of the corpus's scripts for each scenario. Cutting
      scripts short can raise it
  rouge_l: &rouge_l
    label: ROUGE-L
    number_format: ".1f"
    description: the F1 of the longest common subsequence of words, averaged over the references
  coverage: &coverage
    label: Coverage
    number_format: ".1f"
    description: >-
      of the events that a quarter of the references have, the percentage that a script has, in
      any wording
  precision: &precision
    label: Precision
    number_format: ".1f"
    description: the percentage of a script's events that match an event of the references
  order_agreement: &order
    label: Order
    number_format: ".1f"
    description: how often the references put a pair of events in the script's order, in percent
  repetition: &repetition
    label: Repetition
    number_format: ".1f"
    description: the percentage of events that repeat an earlier one, in any wording. Lower is better
  diversity: &diversity
    label: Diversity
    number_format: ".1f"
    description: 100 less the mean ROUGE-L between a scenario's scripts
  events: &events {label: Events, number_format: ".1f", description: the mean number of events in a script}
  sense: &sense
    label: Sense
    number_format: ".1f"
    description: >-
      the probability, in percent, that a reader finds a script usable, as an LM estimates it. It is no
      evidence for scripts that the same LM selected
  published_bleu:
    label: Published BLEU
    number_format: ".1f"
    description: Sancheti and Rudinger's, with GPT-2 large (BART large for an encoder-decoder)

comparisons:
  method: *method
  stage: *stage
  against_method: {<<: *method, label: Against method}
  against_stage: {<<: *stage, label: Against stage}
  bleu: {<<: *bleu, number_format: "+.1f"}
  rouge_l: {<<: *rouge_l, number_format: "+.1f"}
  coverage: {<<: *coverage, number_format: "+.1f"}
  precision: {<<: *precision, number_format: "+.1f"}
  order_agreement: {<<: *order, number_format: "+.1f"}
  repetition: {<<: *repetition, number_format: "+.1f"}
  diversity: {<<: *diversity, number_format: "+.1f"}
  events: {<<: *events, number_format: "+.1f"}
  sense: {<<: *sense, number_format: "+.1f"}

novel:
  method: *method
  stage: *stage
  seed: &seed {label: Seed, hide_if_constant: true}
  scripts: &scripts {label: Scripts, number_format: ",.0f"}
  bleu: *bleu
  rouge_l: *rouge_l
  coverage: *coverage
  precision: *precision
  order_agreement: *order
  repetition: *repetition
  diversity: *diversity
  events: *events
  sense: *sense

method_audit:
  method: *method
  measure:
    label: Measure
    value_labels:
      changed: good scripts changed
      restored: damaged scripts restored
      "restored: moved": – after an event was moved
      "restored: foreign": – after an event of another scenario was added
      "restored: repeat": – after an event was repeated
      "restored: repeat in the same words": – – in the same words
      "restored: repeat in other words": – – in other words
  share: &share {label: Share, number_format: ".1%"}
  scripts: {label: Out of, number_format: ",.0f"}

edges:
  seed: *seed
  edges: {label: Edges, value_labels: {inner: without those of the start and the goal}}
  scripts: *scripts
  precision: {label: Precision, number_format: ".1f", description: the percentage of predicted edges that are gold edges}
  recall: {label: Recall, number_format: ".1f", description: the percentage of gold edges that are predicted}
  f1: {label: F1, number_format: ".1f", description: the harmonic mean of the two}
  calibration_error:
    label: Calibration error
    number_format: ".1f"
    description: the mean gap between predicted probability and observed frequency over 10 bins, in points

judges:
  judge: {label: Classifier}
  fold: {label: Fold}
  seed: *seed
  accuracy:
    label: Accuracy
    number_format: ".1f"
    description: in percent, on the fold's validation scenario, which also chose the checkpoint

table5:
  lm: {label: LM}
  prompt: {label: Prompt}
  method: *method
  stage: *stage
  relevance: &relevance
    label: Relevant
    number_format: ".1f"
    description: the percentage of events that belong to the scenario
  order: &in_order
    label: In order
    number_format: ".1f"
    description: the percentage of neighboring relevant events that are in the right order
  missing: &missing
    label: Missing
    number_format: ".1f"
    description: how far important events are lacking, from 1 (not at all) to 4 (severely)
  usability: &usability
    label: Usability
    number_format: ".1f"
    description: whether a person could follow the script, from 1 (nonsense) to 5 (as it stands)
  bleu: {<<: *bleu, description: of the annotated scripts alone}
  published_relevance: &published_relevance {label: "Published: relevant", number_format: ".1f"}
  published_order: &published_order {label: "Published: in order", number_format: ".1f"}
  published_missing: &published_missing {label: "Published: missing", number_format: ".1f"}

table6:
  method: *method
  scenario: {label: Novel scenario}
  relevance: *relevance
  order: *in_order
  missing: *missing
  usability: *usability
  published_relevance: *published_relevance
  published_order: *published_order
  published_missing: *published_missing

agreement:
  sheet: {label: Sheet}
  measure: {label: Measure}
  items: &items {label: Items, number_format: ",.0f"}
  value:
    label: Agreement
    number_format: ".2f"
    description: the mean over pairs of annotators. 0 is chance, and 1 is perfect

correlations:
  over: {label: Over}
  sheet: {label: Sheet}
  metric: {label: Metric, value_labels: {bleu: BLEU, rouge_l: ROUGE-L, order_agreement: order}}
  count: {label: Points, number_format: ",.0f"}
  pearson: {label: Pearson's r, number_format: ".2f"}
  pearson_p: {label: p of r, number_format: ".2g"}
  rho: {label: Spearman's ρ, number_format: ".2f"}
  rho_p: {label: p of ρ, number_format: ".2g"}
