# @package _global_
# The whole filing that the question is about. A judge stands in for the authors' marking by people.
defaults:
  - override /data: financebench

protocol:
  name: financebench-filing
  benchmarks: [financebench]
  reviewers: [judge]
  sets: &sets
    data: {max_pages: null, scorer: financebench}
<<: *sets
