# @package _global_
# The authors': each question's window of about 30 pages. A model extracts a short answer for their rule.
defaults:
  - override /data: longdocurl

protocol:
  name: longdocurl-official
  benchmarks: [longdocurl]
  reviewers: [extractor]
  sets: &sets
    data: {max_pages: null, window: true, scorer: longdocurl}
<<: *sets
