# All pages are shown. The authors' protocol is protocol=longdocurl-official.
defaults:
  - base/published@_here_
  - _self_

_target_: docvqa.benchmarks.LongDocUrl
name: longdocurl
dataset: dengchao/LongDocURL
split: test
scorer: longdocurl
answer_rules: rules/mmlongbench
window: false  # true shows only each question's own window of about 30 pages
