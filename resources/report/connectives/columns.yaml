# The columns that the report shows of each table. The keys are the fields of `sif.report.columns.Column`.

gains:
  generator: &generator {label: Generator, value_labels: {human: training dialogues}}
  method: &method {label: Method}
  correction:
    label: Correction
    description: replacement swaps the connective, and resampling draws another response
  seed: &seed {label: Seed, hide_if_constant: true}
  items: &sentences {label: Sentences, number_format: ",.0f"}
  before:
    label: Before
    number_format: ".1%"
    description: the fraction of sentences whose connective has the relation that most annotators chose
  after: {label: After, number_format: ".1%", description: the same fraction after the correction}
  gain:
    label: Gain
    number_format: "+.1%"
    interval_keys: [low, high]
    description: their difference in percentage points, with its 95% interval

consistency:
  generator: *generator
  method: *method
  seed: *seed
  agreement:
    label: Annotators
    description: >-
      how many chose the same relation. With “at least 2”, any relation that two chose counts as right
  items: *sentences
  accuracy_before:
    label: Accuracy before
    number_format: ".3f"
    description: the fraction of connectives that have the annotators' relation
  accuracy_after: {label: Accuracy after, number_format: ".3f"}
  macro_f1_before: {label: Macro-F1 before, number_format: ".3f", description: the mean F1 of the relations}
  macro_f1_after: {label: Macro-F1 after, number_format: ".3f"}

predictors:
  method: *method
  predictor:
    label: Predictor
    description: >-
      “posts” is trained on sentences of posts, “dialogues” is that model trained further on
      dialogue, and “refined” is a masked LM that reads the prompt too
  seed: *seed
  level: {label: Labels, value_labels: {connective: connectives, relation: relations}}
  none:
    label: With “none”
    value_labels: {with: "yes", without: "no"}
    description: whether pairs of unrelated clauses are added, for which the right label is “none”
  examples: {label: Examples, number_format: ",.0f"}
  accuracy:
    label: Accuracy
    number_format: ".3f"
    description: the fraction of examples that get the right label, with its 95% Wilson interval
  macro_f1: {label: Macro-F1, number_format: ".3f", description: "the mean F1 of the labels, so that rare ones count equally"}

audit:
  seed: *seed
  measure:
    label: Measure
    value_labels:
      changed: good texts changed
      restored: swapped connectives that got their relation back
      "restored: contingency": – where it was contingency
      "restored: contrast": – where it was contrast
      "restored: expansion": – where it was expansion
      "restored: temporal": – where it was temporal
      "restored: mean of relations": – the mean of these
  share: &share {label: Share, number_format: ".1%"}
  texts: {label: Out of, number_format: ",.0f"}

outcomes:
  generator: *generator
  method: *method
  seed: *seed
  outcome:
    label: Outcome
    description: >-
      the connective was kept or replaced; or none fitted, and the response was resampled or stayed
      incoherent; or the response had no connective
  responses: {label: Responses, number_format: ",.0f"}
  share: *share

frequencies:
  generator: *generator
  seed: *seed
  connective: {label: Connective}
  texts: {label: Texts, number_format: ",.0f"}
  share:
    <<: *share
    description: for “any”, of all texts; for each connective, of the texts that have one
