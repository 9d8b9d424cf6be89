# Any program, confined, with the question's files and an endpoint of its own. See docs/agents.md.
_target_: docvqa.solvers.Command
command: ???  # its arguments, in which {question}, {base_url} and {tools_url} are replaced
readable: []  # further files and folders that it may read
env: {}
task: command/question
roles: [lm, vlm]  # the models that a request may name, besides those of `models`
named_roles: ${oc.dict.keys:models}
mcp: true  # serve it the navigator's tools
needs_answer_file: false  # if false, the last line of its output serves where there is no answer.txt
max_iterations: 100  # model calls
timeout: 600  # seconds, without its waits for models and tools
