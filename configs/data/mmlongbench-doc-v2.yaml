# data=mmlongbench-doc-v2 data.dataset=MMLongBench-Doc-V2 judge=NAME
defaults:
  - base/published@_here_
  - _self_

_target_: docvqa.benchmarks.MmLongBenchDocV2
name: mmlongbench-doc-v2
dataset: null  # your clone of VectifyAI/MMLongBench-Doc-V2, or its samples.json
documents: yubo2333/MMLongBench-Doc  # where the PDFs are, unless they lie beside it: a hub id or a folder
split: train
scorer: mmlongbench-v2
answer_rules: rules/mmlongbench
