# The keys of every benchmark.
answer_rules: null  # null takes the rules that fit the scorer
show_category: false  # true tells the solver each question's category, as the kind of its document
max_pages: null
collection: null  # a folder of which every question is asked, in place of its own document
evidence_file: null  # JSONL of id and evidence, in place of the benchmark's own

ids: null
exclude_ids: null
doc_ids: null
categories: null
part: null  # dev or held_out: a seeded split by document
held_out_share: 0.5
part_seed: 0
num_samples: null
indices: null
task_patterns: null
samples_per_task: null
sample_seed: 0
limit: null
