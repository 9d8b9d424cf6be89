# The keys of every benchmark.
answer_rules: null  # the template that tells the model how to write its answer; null fits the scorer
show_category: false  # true tells the solver each category, which can give the answer away
max_pages: null  # leave out each document's pages past so many
collection: null  # a folder of which every question is asked, in place of its own document
evidence_file: null  # JSON lines such as {"id": "7", "evidence": {"page": 1}}, in place of the benchmark's own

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
