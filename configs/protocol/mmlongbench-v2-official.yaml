# @package _global_
# The authors': all pages. A judge rules on the response, and on whether it declined to answer.
defaults:
  - override /data: mmlongbench-doc-v2

protocol:
  name: mmlongbench-v2-official
  benchmarks: [mmlongbench-doc-v2]
  reviewers: [judge]
  sets: &sets
    data: {max_pages: null, scorer: mmlongbench-v2}
<<: *sets
