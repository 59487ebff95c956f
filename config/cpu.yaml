# The real corpora, with models that two cores can train. For more folds or prompts, add for
# instance: --config 'folds=[1,2]' 'prompts=[sequence,direct]'
# In a model's entry, `rate` is the peak learning rate. config/README.md explains every key.

results: results/cpu
allow_cpu: true

folds: [1]
prompts: [sequence]

# Pretraining matters more than fine-tuning, so the default is a larger LM that is only prompted.
use_lms: [smollm3-3b]
lms:
  smollm3-3b:
    prompts: null # use the top-level `prompts`
  smollm2-360m:
    model: HuggingFaceTB/SmolLM2-360M@f8027fd0eaeea54caa13c31d31b9fdc459c38b49
    rate: 2.0e-4
    batch_size: 8
    max_examples: 256
    dropout: false
    train_embeddings: false
    train_layers: 16
  # A small version of the paper's Table 3: --config 'use_lms=[gpt2,zero-shot,scratch,bart-base]'
  gpt2:
    model: openai-community/gpt2@607a30d783dfa663caf39e06633721c8d4cfcd7e
    rate: 1.0e-4
    <<: &table3
      max_examples: 640
      batch_size: 8
      dropout: false
  zero-shot:
    model: openai-community/gpt2@607a30d783dfa663caf39e06633721c8d4cfcd7e
    kind: zero-shot
  scratch:
    model: openai-community/gpt2@607a30d783dfa663caf39e06633721c8d4cfcd7e
    kind: scratch
    rate: 3.0e-4
    warmup: 0.1
    <<: *table3
  bart-base:
    model: facebook/bart-base@aadd2ab0ae0c8268c7c9693540e9904811f36177
    rate: 1.0e-4
    <<: *table3

audit_scripts: 60
probe_models: [openai-community/gpt2@607a30d783dfa663caf39e06633721c8d4cfcd7e]

judges:
  relevance: &small_judge
    model: sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41
    head: contrast
    rate: 1.0e-4
    epochs: 1
    max_examples: 8000
    checks_per_epoch: 4
    dropout: false
    train_embeddings: false
  order:
    <<: *small_judge
    max_examples: 16000
  joint:
    model: sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41
    rate: 2.0e-4
    max_examples: 2000
    train_layers: null
    relevance_weight: 0.25

connectives:
  finetuned:
    training:
      model: distilbert/distilgpt2@2290a62682d06624634c1f46a6ad5be0f47f38aa
      rate: 1.0e-4
      epochs: 1
      max_examples: 1600
      dropout: false
  organic:
    model: distilbert/distilgpt2@2290a62682d06624634c1f46a6ad5be0f47f38aa
  responses: 800
  with_connective: 520

  held_out_dialogues: 0.2
  predictors:
    paper:
      # A new head needs far more examples than these, so the masked LM's head is reused.
      model: FacebookAI/roberta-base@e2da8e2f811d1448a5b465c236feacd80ffbac7b
      head: cloze
      rate: 1.0e-5
      warmup: 0.06
      epochs: 1
      batch_size: 16
      max_examples: 3000
      checks_per_epoch: 1
      dropout: false
      train_embeddings: false
    refined:
      train_layers: 8
      rate: 2.0e-5
      checks_per_epoch: 1
      dropout: false
  audit_texts: 600
