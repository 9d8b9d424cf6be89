# mini-swe-agent, an agent whose only tool is a shell.
# Install it with `uv tool install --compile-bytecode mini-swe-agent`: it cannot write bytecode in its sandbox.
defaults: [command, _self_]

command:
  - mini
  - --model=openai/lm
  - --task={question}
  - --agent-class=default
  - --cost-limit=0
  - --config=mini.yaml
  # In place of its instructions for fixing code.
  - --config=agent.instance_template={{task}}
  # The endpoint does the retrying, which may take long.
  - --config=model.model_kwargs.timeout=86400
env:
  MSWEA_CONFIGURED: "true"
  MSWEA_COST_TRACKING: ignore_errors
  MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT: "1"
  LITELLM_LOCAL_MODEL_COST_MAP: "True"
task: command/mini_swe_agent
roles: [lm]
needs_answer_file: true
