# One call to the vision model, with the PDF itself. The provider must take PDFs.
_target_: docvqa.solvers.Direct
context:
  _target_: docvqa.solvers.AttachedPdf
prompt: direct/question
prompt_file: null
role: vlm
