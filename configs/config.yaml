defaults:
  - _self_
  - lm: qwen-3_5-27b-vllm-local
  - vlm: qwen-3_5-27b-vllm-local
  - probe: votes
  - policy: none
  - solver: rvlm
  - data: docvqa-2026
  - ocr: auto
  - retriever: bm25
  - protocol: null
  - lm@judge: null
  - lm@extractor: null
  - launcher: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

run_id: ${now:%Y-%m-%d_%H-%M-%S-%f}  # the same run_id resumes
diagnostic: none  # none, text_only, no_tool, crop_black or oracle
models: {}  # further models by name: +vlm@models.NAME=CONFIG or +lm@models.NAME=CONFIG
protocol: null  # a named choice of which pages are shown and how answers are scored
judge: null  # any lm config: asked about the answers that the rule does not accept
extractor: null  # any lm config: shortens each answer before it is scored
dry_run: false  # print the counts and the first prompt, and call nothing
pilot: null  # with dry_run: a smaller run or sweep from which to forecast the cost
trials: 1  # how often each question is asked
early_stop: null  # certain or lead3: end a question's trials once its vote is settled
overflow_is_wrong: false  # score 0 for a first request that does not fit, as some protocols do
max_concurrency: 16  # episodes in flight
max_cost: null  # USD, for the whole run
redo: []  # question ids to ask again
allow_code_change: false  # resume although your own solver's or tools' code was edited
shard: null  # I/N
report_html: true  # write report.html when the run ends, if that is quick
output_dir: output/runs  # where the runs are
cache_dir: data  # text, indexes, replies and copied pages
reply_cache_mb: 4096  # the most that lm.cache=true and vlm.cache=true keep in cache_dir
trace_text: []  # otlp, langfuse: the collectors whose traces hold prompts and replies
prompt_dir: null  # templates of your own

# For each episode. null is no limit, and turns are solver.max_iterations.
budget:
  looks: 500
  tokens: null
  cost: null
  seconds: null

# For each REPL. Past a limit, the cell gets an error unless its line says otherwise.
sandbox:
  isolation: ${oc.env:DOCVQA_SANDBOX_ISOLATION,required}  # auto also runs code that cannot be confined
  cell_timeout: 120  # seconds; then the cell is interrupted, and the REPL restarts if it has not stopped a second later
  max_memory_mb: 8192  # of address space; np.array of a 246-megapixel page peaks at 2.4 GB
  max_threads: 256  # and no child processes at all
  max_file_mb: 1024  # for one file
  max_scratch_mb: 2048  # past it, or past 20,000 files, the REPL restarts with an empty folder
  max_output_mb: 256  # past it, the cell is interrupted
  max_message_mb: 8  # the arguments of one call, pixels aside
  max_image_pixels: 300000000  # a crop, resize or edited image, which may always be as large as its page
  max_edited_pixels: 4000000000  # all the edited images that one REPL sends

# Only pdf_look_megapixels decides results. The others may change when a run is resumed.
pages:
  max_megapixels: 500  # a document with a larger page is refused
  pdf_look_megapixels: 2  # the size that a look at part of a PDF page grows to
  preview_megapixels: 4  # the viewer's pages
  stream_megapixels: 24  # a larger page is decoded to disk and read in parts
  memory_cache_mb: 200  # decoded pages that a process keeps
  disk_cache_mb: 4096  # likewise, until the process ends
  threads: null  # pages decoded or drawn at once; null is the cores, up to 8
  pdf_timeout: 60  # CPU seconds for drawing one PDF page
  pdf_memory_mb: 2048  # for the same

hydra:
  searchpath:
    - file://${docvqa.archive:}
  # A run directory holds its own config and log, with secrets removed.
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${docvqa.path:${hydra.runtime.cwd},${output_dir}}/.sweeps/${now:%Y-%m-%d_%H-%M-%S-%f}
    subdir: .
  callbacks:
    before_launch:
      _target_: docvqa.cli.launching.BeforeLaunch
  help:
    template: |
      Run a solver on a benchmark. The same command with the same run_id resumes.

        docvqa eval lm=NAME vlm=NAME solver=NAME data=NAME run_id=NAME [KEY=VALUE ...]
        docvqa eval --multirun solver=rvlm,codeact_chat trials=8 run_id=NAME

      $APP_CONFIG_GROUPS
      Add --cfg job to print every key and its value, and --config-dir FOLDER for configs of your own.
