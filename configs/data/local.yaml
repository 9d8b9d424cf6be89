# Your own questions: data=local data.path=questions.jsonl
defaults: [base/common@_here_, _self_]
_target_: docvqa.benchmarks.Local
name: local
split: all
path: null  # .jsonl, .json, .csv, .tsv or .xlsx
root: null  # the folder that documents' paths start from, if not the file's own
sheet: null  # for a workbook in which several sheets hold questions
each_file: false  # ask each question of every file in its folder or glob, apart
office: true  # whether folders and globs take Word, PowerPoint and Excel files
text_files: true  # whether they take text, Markdown, HTML, CSV, RTF and e-mail
subfolders: true  # whether a folder gives the files in its subfolders
scorer: null  # null is value, or the scorer that a resumed run began with
