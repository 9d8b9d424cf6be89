# @package _global_
# As in lmms-eval: the model is shown only the gold evidence pages, so this is an oracle's score.
defaults:
  - override /data: mmlongbench-doc

protocol:
  name: mmlongbench-oracle
  benchmarks: [mmlongbench-doc]
  reviewers: []
  sets: &sets
    data: {max_pages: null, scorer: mmlongbench}
    diagnostic: oracle
<<: *sets
