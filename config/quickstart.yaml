# Every rule, with real pretrained models, in minutes on a laptop. The starter data is
# model-written and small: its scores cannot be compared with the papers'.
# In a model's entry, `rate` is the peak learning rate. config/README.md explains every key.

results: results/quickstart
allow_cpu: true
# Start-up takes as long as computation in these jobs, and uses one core.
threads: 1
model_jobs: 3

corpus: starter
folds: [1]
prompts: [sequence]

# Method `refined` with a few-shot LM, and method `paper` with a small fine-tuned one.
use_lms: [smollm2-1.7b-instruct, smollm2-360m]
lms:
  smollm2-1.7b-instruct:
    model: HuggingFaceTB/SmolLM2-1.7B-Instruct@31b70e2e869a7173562077fd711b654946d38674
    kind: few-shot
    methods: [refined]
    sampling:
      temperature: 0.6
  smollm2-360m:
    model: HuggingFaceTB/SmolLM2-360M@f8027fd0eaeea54caa13c31d31b9fdc459c38b49
    methods: [paper]
    rate: 3.0e-4
    batch_size: 8
    max_examples: 64
    dropout: false
    train_embeddings: false
    train_layers: 8

judges:
  relevance: &small_judge
    model: sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41
    head: contrast
    rate: 1.0e-4
    epochs: 1
    max_examples: 1600
    checks_per_epoch: 2
    dropout: false
    train_embeddings: false
  order: *small_judge

refined:
  pool: 14
  critic: null # an accurate critic would double the download size
sense_model: null
metrics_model: sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41
audit_scripts: 30

script_sheets:
  lms: 2

probe_models: [distilbert/distilgpt2@2290a62682d06624634c1f46a6ad5be0f47f38aa]
probe_samples: 1
novel_scenarios: [washing a car]

train_dialogues: starter
valid_dialogues: starter
posts: starter

connectives:
  finetuned:
    training:
      model: distilbert/distilgpt2@2290a62682d06624634c1f46a6ad5be0f47f38aa
      rate: 2.0e-4
      epochs: 1
      batch_size: 8
      dropout: false
    sampling:
      max_tokens: 60
  organic:
    model: distilbert/distilgpt2@2290a62682d06624634c1f46a6ad5be0f47f38aa
    sampling:
      max_tokens: 60
  responses: 32

  held_out_posts: 0.25
  held_out_dialogues: 0.25
  predictors:
    # The starter posts are too few to train a new head, so `paper` uses the `cloze` head too.
    paper: &small_predictor
      model: distilbert/distilroberta-base@fb53ab8802853c8e4fbdbcd0529f21fc6f459b2b
      head: cloze
      rate: 2.0e-5
      epochs: 1
      batch_size: 16
      checks_per_epoch: 1
      dropout: false
      train_embeddings: false
    refined: *small_predictor
  max_resamples: 2
