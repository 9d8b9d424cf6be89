# @package _global_
# Only the gold evidence pages, so this is an oracle's score. A judge stands in for marking by people.
defaults:
  - override /data: financebench

protocol:
  name: financebench-oracle
  benchmarks: [financebench]
  reviewers: [judge]
  sets: &sets
    data: {max_pages: null, scorer: financebench}
    diagnostic: oracle
<<: *sets
