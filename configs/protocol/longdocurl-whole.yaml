# @package _global_
# As in papers on agents: the whole document. A model extracts a short answer for the authors' rule.
defaults:
  - override /data: longdocurl

protocol:
  name: longdocurl-whole
  benchmarks: [longdocurl]
  reviewers: [extractor]
  sets: &sets
    data: {max_pages: null, window: false, scorer: longdocurl}
<<: *sets
