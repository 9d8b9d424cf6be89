# OpenAI's Codex CLI, on the model `lm`. Install it with `npm install -g @openai/codex`.
defaults: [command, _self_]

command:
  - codex
  - exec
  - --skip-git-repo-check
  - --ephemeral
  # It is in our sandbox, in which it cannot make its own.
  - --dangerously-bypass-approvals-and-sandbox
  - --output-last-message=answer.txt
  # Under a name that it knows, it would send tools that only OpenAI's servers take.
  - --model=lm
  - --config=model_provider="docvqa"
  - --config=model_providers.docvqa={name="docvqa", base_url="{base_url}", env_key="OPENAI_API_KEY", wire_api="responses", stream_idle_timeout_ms=86400000, request_max_retries=0, stream_max_retries=0}
  - --config=mcp_servers.docvqa={url="{tools_url}", required=true, startup_timeout_sec=600, tool_timeout_sec=86400}
  - --config=web_search="disabled"
  - --config=check_for_update_on_startup=false
  - --config=allow_login_shell=false
  - --config=analytics.enabled=false
  - --config=feedback.enabled=false
  - --config=otel.metrics_exporter="none"
  - --config=features={plugins=false, apps=false, multi_agent=false, goals=false, unified_exec_tty=false, unbounded_connection_retries=false}
  - "{question}"
env:
  TOKIO_WORKER_THREADS: "4"
task: command/codex
roles: [lm]
needs_answer_file: true
