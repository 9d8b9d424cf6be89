# rvlm_full with a map of the document, and tools to find, locate and cross-check. Each can be set to null.
defaults: [rvlm_full, _self_]

tools:
  search: {_target_: docvqa.tools.PageSearch}
  look: {_target_: docvqa.tools.LookAtImages}
  outline: {_target_: docvqa.tools.DocumentMap, max_characters: 4000}
  grep: {_target_: docvqa.tools.Grep}
  files: {_target_: docvqa.tools.Files}
  file_map: {_target_: docvqa.tools.FileMap}
  figures: {_target_: docvqa.tools.Figures}
  table: {_target_: docvqa.tools.Tables}
  overview: {_target_: docvqa.tools.Overview, role: null, page_pixels: 240000, sheet_pixels: 2600000}
  locate: {_target_: docvqa.tools.Locate, role: null}
  read: {_target_: docvqa.tools.Read, roles: [vlm]}
  clipped_output: {_target_: docvqa.tools.ClippedOutput}
sections:
  approach: sections/navigation
  verification: sections/cross_check
  shape: null
max_output: 8000
