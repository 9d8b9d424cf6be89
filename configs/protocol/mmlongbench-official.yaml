# @package _global_
# The authors': the first 120 pages. A model extracts a short answer, and their rule scores it.
defaults:
  - override /data: mmlongbench-doc

protocol:
  name: mmlongbench-official
  benchmarks: [mmlongbench-doc]
  reviewers: [extractor]
  sets: &sets
    data: {max_pages: 120, scorer: mmlongbench}
<<: *sets
