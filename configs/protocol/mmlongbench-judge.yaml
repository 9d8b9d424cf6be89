# @package _global_
# As in most papers on agents: all pages, and a judge rules on the response as it was given.
defaults:
  - override /data: mmlongbench-doc

protocol:
  name: mmlongbench-judge
  benchmarks: [mmlongbench-doc]
  reviewers: [judge]
  sets: &sets
    data: {max_pages: null, scorer: judge}
<<: *sets
