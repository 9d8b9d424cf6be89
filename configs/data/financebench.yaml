# data=financebench data.dataset=financebench judge=NAME
defaults:
  - base/published@_here_
  - _self_

_target_: docvqa.benchmarks.FinanceBench
name: financebench
dataset: null  # your clone of patronus-ai/financebench
split: test
scorer: financebench
answer_rules: rules/financebench
