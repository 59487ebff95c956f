# The full study, at the papers' sizes. The other configs are merged over this one: mappings are
# merged and lists replaced, so lists select what runs and mappings define the options.
# config/README.md explains every key. A model is `name@revision`; the revision is optional.
# In a model's entry, `rate` is the peak learning rate, `warmup` the fraction of warm-up
# steps, and `train_layers` the number of top layers that are trained.

results: results/full
studies: [induction, connectives]
seeds: [1]
allow_cpu: false # on a CPU, this study would take weeks
fast_paths: true # set to false if `sif check` reports a mismatch
cuda_graphs: auto # only where `sif check` has verified them
job_startup: worker # or `process`, to start a new Python process for each job
threads: 4
model_jobs: 1 # the maximum number of concurrent model jobs on one machine, memory permitting
checkpoint_minutes: 10
keep_lms: true

urls:
  descript: https://raw.githubusercontent.com/DungLe13/commonsense/1969bdffe7e38e7c07b027c7234a16a79e2b450c/DeScript/DeScript_LREC2016
  convai2: https://dl.fbaipublicfiles.com/parlai/convai2
  reddit: https://raw.githubusercontent.com/umbrae/reddit-top-2.5-million/d0efcade504b8ed735a48ddc2b15552fa924c9d9/data
  omics: https://raw.githubusercontent.com/deniskyashif/sweet-reason/0b37b5e084a4d38da2ea9100f4043bad295386c9/data/omcs_stories

# Script induction

corpus: null # DeScript is downloaded
plain_forms: null
fold_count: 8
split_seed: 1
folds: null # all

prompts: [sequence, expect, ordered, describe, direct, tokens, alltokens]
prompt_formats: {}

use_lms: [gpt2-large, zero-shot, scratch, bart-large, smollm3-3b]
lms:
  gpt2-large:
    model: openai-community/gpt2-large@32b71b12589c2f8d625668d2335a01cac3249519
    rate: 5.0e-5
  zero-shot:
    model: openai-community/gpt2-large@32b71b12589c2f8d625668d2335a01cac3249519
    kind: zero-shot
  scratch:
    model: openai-community/gpt2-large@32b71b12589c2f8d625668d2335a01cac3249519
    kind: scratch
  bart-large:
    model: facebook/bart-large@cb48c1365bd826bd521f650dc2e0940aee54720c
  smollm3-3b: # not in the paper; `sif generate` uses it too
    model: HuggingFaceTB/SmolLM3-3B@fcdab600285a1a9288ed2b08a38e2499bb9cca79
    kind: few-shot
    prompts: [sequence]
    sampling:
      temperature: 0.7
  # Add these to use_lms to run them.
  t5-large:
    model: google-t5/t5-large@150ebc2c4b72291e770f58e6057481c8d2ed331a
    rate: 3.0e-4
  smollm2-1.7b:
    model: HuggingFaceTB/SmolLM2-1.7B@effd688a12921b4cc83e3312b6feb579f70f9c71
    rate: 1.0e-4
    dropout: false
    train_embeddings: false
    train_layers: 12

methods: [paper, refined]
samples: 5
sampling:
  top_k: 50
  top_p: 0.9
  max_tokens: 150

judges: # the classifiers that post-process scripts
  relevance:
    model: FacebookAI/roberta-large@722cf37b1afa9454edce342e7895e588b6ff1d59
    rate: 2.0e-5
    warmup: 0.06
    epochs: 10
  order:
    model: FacebookAI/roberta-large@722cf37b1afa9454edce342e7895e588b6ff1d59
    rate: 2.0e-5
    warmup: 0.06
    epochs: 5
  joint: # one model for relevance and order, used by calibrated_relevance and probable_order
    model: FacebookAI/roberta-base@e2da8e2f811d1448a5b465c236feacd80ffbac7b
    rate: 8.0e-5
    warmup: 0.06
    batch_size: 8
    checks_per_epoch: 3
    dropout: false
    train_embeddings: false
    train_layers: 9
    relevance_weight: 0.1
  edges: # for partial orders, if proscript_train is set
    model: FacebookAI/roberta-large@722cf37b1afa9454edce342e7895e588b6ff1d59
    rate: 6.0e-5
    warmup: 0.06
    epochs: 2
    batch_size: 8
    dropout: false
    train_embeddings: false
    train_layers: 12

dedup:
  max_distance: 0

# Settings of the stages that are not in the paper, such as `pool` (samples to select from) and
# `trust` (prior log-odds of the generated order). config/README.md has the defaults.
refined: {}

metrics_model: sentence-transformers/all-MiniLM-L12-v2@a50ef00143b4d5391434df20ae11632588ac25be
sense_model: HuggingFaceTB/SmolLM3-3B@fcdab600285a1a9288ed2b08a38e2499bb9cca79
audit_scripts: 200

proscript_train: null # without it, partial orders come from a pretrained LM
proscript_dev: null

probe_models: [openai-community/gpt2-large@32b71b12589c2f8d625668d2335a01cac3249519]
probe_samples: 5
probe_events: null # the paper's, for baking a cake

novel_scenarios: paper
novel_references: null # OMICS is downloaded if DeScript is

script_sheets: {}
script_annotations: null

# Connective relabeling

train_dialogues: null # ConvAI2 is downloaded
valid_dialogues: null
posts: null # Reddit posts are downloaded
annotations: null

connectives:
  finetuned:
    training:
      model: openai-community/gpt2-medium@6dcaa7a952f72f9298047fd5137cd6e4f05f41da
      rate: 5.0e-5
      epochs: 3
    sampling:
      top_k: 10
  organic:
    model: openai-community/gpt2-medium@6dcaa7a952f72f9298047fd5137cd6e4f05f41da
    sampling:
      top_p: 0.9
  responses: null # one for each prompt
  with_connective: null # if set, sample responses until this many contain a connective

  mined_sentences: 1000000
  none_ratio: 0.3 # synthetic examples with the label `none`, per real sentence
  held_out_posts: 0.01
  held_out_dialogues: 0.1
  predictors:
    paper:
      model: google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594
      rate: 5.0e-6
      epochs: 3
      batch_size: 32
    refined:
      model: answerdotai/ModernBERT-large@45bb4654a4d5aaff24dd11d4781fa46d39bf8c13
      head: cloze
      rate: 1.0e-5
      warmup: 0.06
      checks_per_epoch: 4

  max_resamples: 5
  change_rate: 0.03 # the fraction of human-written connectives that `sif relabel --results` may change
  replace_below: 0.4 # `refined` replaces a generated connective if its relation's probability is lower
  resample_below: 0.4 # `refined` resamples if the final connective's probability is lower
  audit_texts: null
  sheet_items: 1200
