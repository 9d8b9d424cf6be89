# All pages are shown. The authors' protocol is protocol=mmlongbench-official.
defaults:
  - base/published@_here_
  - _self_

_target_: docvqa.benchmarks.MmLongBenchDoc
name: mmlongbench-doc
dataset: yubo2333/MMLongBench-Doc
split: train
scorer: mmlongbench
answer_rules: rules/mmlongbench
