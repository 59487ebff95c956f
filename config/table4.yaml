# The script paper's Table 4 as published, and nothing else: GPT-2 large, 7 prompts, 8 folds.

results: results/table4
studies: [induction]

use_lms: [gpt2-large]
methods: [paper]
metrics_model: null
sense_model: null
audit_scripts: null
probe_models: []
novel_scenarios: null
