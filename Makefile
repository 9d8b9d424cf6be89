# Needs only Python and make. If uv is missing, it is installed into .uv/.
UV := $(or $(shell command -v uv >/dev/null 2>&1 && uv --version >/dev/null 2>&1 && echo uv),.uv/bin/uv)
RUN := $(UV) run --locked
DEMO := demo-$(shell date +%Y%m%d-%H%M%S)
# uv installs no bytecode, so with this set every process would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench closed-loop demo install soak test test-real test-all test-lowest test-retrievers test-vllm lint format prompts uv

demo: uv
	$(RUN) --extra embedded docvqa eval experiment=demo run_id=$(DEMO)/repl
	$(RUN) --extra embedded docvqa eval experiment=demo-whole-page run_id=$(DEMO)/whole-page
	@$(RUN) --extra embedded docvqa runs output/runs/$(DEMO)
	@echo "Both rows are the same 500M model, run just now. A model this small follows a worked example"
	@echo "(search, crop, look) and cannot plan a search of its own. For a real model, put"
	@echo "OPENROUTER_API_KEY in .env and run:"
	@echo "  $(UV) run docvqa eval lm=gemini-3_1-pro-openrouter vlm=gemini-3-flash-openrouter data.num_samples=1"
	@echo "For the paired difference, run:"
	@echo "  $(UV) run docvqa compare $(DEMO)/repl $(DEMO)/whole-page"
	@echo "To see each look of the REPL run, open $(CURDIR)/output/runs/$(DEMO)/repl/report.html"

# Into .venv, with the embedded model.
install: uv
	$(UV) sync --locked --inexact --extra embedded

# Export a model's right episodes, fine-tune a smaller reasoner on them, and score it before and after.
LOOP := output/runs/closed-loop
TRAIN := $(RUN) --extra train
closed-loop: uv
	$(TRAIN) docvqa eval experiment=demo data.count=24 data.seed=2 'data.page_size=[1600,1200]' run_id=closed-loop/teacher
	test -d $(LOOP)/export || $(TRAIN) docvqa export $(LOOP)/teacher --format trl --min-score 1 --no-examples -o $(LOOP)/export
	test -f $(LOOP)/adapter/adapter_config.json || $(TRAIN) python examples/sft.py $(LOOP)/export $(LOOP)/adapter
	$(TRAIN) docvqa eval experiment=needles-student run_id=closed-loop/scores/before
	$(TRAIN) docvqa eval experiment=needles-student run_id=closed-loop/scores/examples solver.examples=examples/search_then_look
	$(TRAIN) docvqa eval experiment=needles-student run_id=closed-loop/scores/after lm.model=embedded/$(LOOP)/adapter
	$(TRAIN) docvqa report $(LOOP)/scores --only scores

test: uv
	$(RUN) pytest -n auto --maxprocesses 4 --dist worksteal -m "not real"

# Two models side by side would spin on each other's cores while they wait.
test-real: uv
	OMP_WAIT_POLICY=PASSIVE $(RUN) --all-extras pytest -n 2 --dist worksteal -m real

test-all: test test-real

# Against a real Infinity server and vLLM's request classes, each in an environment of its own: 14 GB in all.
SERVERS ?= .ci/tools
RETRIEVERS := sentence-transformers/all-MiniLM-L6-v2 google/siglip-base-patch16-224 cross-encoder/ms-marco-MiniLM-L6-v2
test-retrievers: $(SERVERS)/infinity/bin/infinity_emb $(SERVERS)/vllm/bin/vllm | uv
	for model in $(RETRIEVERS); do \
		$(RUN) hf download $$model --include '*.json' --include '*.txt' --include '*.model' --include model.safetensors || exit; \
	done
	RETRIEVER_ENVIRONMENTS=$(SERVERS) $(RUN) pytest tests/retrieval/test_real_servers.py

# Every shipped vLLM config and every solver against vLLM's real front end, which needs no GPU: 9 GB.
test-vllm: $(SERVERS)/vllm/bin/vllm | uv
	$(RUN) hf download HuggingFaceTB/SmolVLM-256M-Instruct --include '*.json' --include '*.txt'
	VLLM_PROGRAM=$< $(RUN) pytest tests/models/test_real_vllm.py

# The quick suite, OCR, traces and a launcher, on the lowest version of each dependency that pyproject.toml allows.
LOWEST ?= .ci/tools/lowest
test-lowest: uv
	$(UV) venv --clear --python 3.11 $(LOWEST)
	$(UV) pip install --no-config --python $(LOWEST) --resolution lowest-direct --compile-bytecode \
		--editable '.[mcp,s3,slurm,traces,vertex]' --group dev
	$(LOWEST)/bin/pytest -n auto --maxprocesses 4 --dist worksteal -m "not real"
	$(LOWEST)/bin/pytest -m real tests/text/test_ocr.py tests/runs/test_traces.py
	$(LOWEST)/bin/pytest tests/cluster/test_launchers.py -k "unsharded and processes"

$(SERVERS)/infinity/bin/infinity_emb: | uv
	$(UV) venv --allow-existing --python 3.11 $(SERVERS)/infinity
	$(UV) pip install --no-config --python $(SERVERS)/infinity 'infinity-emb[torch,server,vision]==0.0.78' sentencepiece protobuf aiohttp

$(SERVERS)/vllm/bin/vllm: | uv
	$(UV) venv --allow-existing --python 3.11 $(SERVERS)/vllm
	$(UV) pip install --no-config --python $(SERVERS)/vllm vllm==0.36.0

# Linux only. For some of it: make bench PARTS="val start --no-inspect"
bench: uv
	$(RUN) python -m bench.speed $(PARTS)

soak: uv
	$(RUN) python -m bench.soak

lint: uv
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) --all-extras mypy
	$(RUN) lint-imports

format: uv
	$(RUN) ruff check --fix-only .
	$(RUN) ruff format .

# After rewording a shipped prompt: marks the text as released, and rewrites the snapshots.
prompts: uv
	$(RUN) python -m docvqa.prompts
	UPDATE_SNAPSHOTS=1 $(RUN) pytest tests/solvers/test_first_requests.py

uv: $(filter .uv/bin/uv,$(UV))

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/pip install --quiet --disable-pip-version-check uv
