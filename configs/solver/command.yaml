# Any program, confined, with the question's files and an endpoint of its own. See docs/agents.md.
_target_: docvqa.solvers.Command
# Its arguments, in which {question}, {base_url} and {tools_url} are replaced. The program is looked for beside
# docvqa's Python, and then on PATH. A script that its first argument names is readable, and a run does not
# resume once that script is edited.
command: ???
readable: []  # further files and folders that it may read, at their own paths; edits there are not noticed
env: {}  # further variables; it inherits only PATH
task: command/question  # the template of DOCVQA_QUESTION
roles: [lm, vlm]  # the models that a request may name, besides those of `models`
named_roles: ${oc.dict.keys:models}
mcp: true  # serve it the navigator's tools; if false, any argument that names them is left out
needs_answer_file: false  # if false, the last line of its output serves where there is no answer.txt
max_iterations: 100  # model calls
timeout: 600  # seconds, without its waits for models and tools
