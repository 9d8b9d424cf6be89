"""Against a real Infinity server and vLLM's request classes. `make test-retrievers` installs both."""

import json
import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from docvqa.models.retrieval import retrieval_body, route_of
from docvqa.retrieval import Embeddings
from docvqa.retrieval.served import request_for, trial_pictures
from tests.support.lab import answer_at_once

ENVIRONMENTS = os.environ.get("RETRIEVER_ENVIRONMENTS")
if not ENVIRONMENTS:
    # They take 14 GB, so CI leaves them out.
    pytest.skip("run by `make test-retrievers`", allow_module_level=True)

TEXT, IMAGES = "sentence-transformers/all-MiniLM-L6-v2", "google/siglip-base-patch16-224"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
QUIET = {
    "INFINITY_ANONYMOUS_USAGE_STATS": "0",
    "DO_NOT_TRACK": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_OFFLINE": "1",
}
RAG = ("solver=page_rag_baseline", "solver.context.k=2", "ocr=text-layer")
VALIDATE = """
import json, sys
from pydantic import TypeAdapter
from vllm.entrypoints.pooling.embed.protocol import EmbeddingRequest
from vllm.entrypoints.pooling.scoring.protocol import RerankRequest
for route, body in json.load(sys.stdin):
    request = TypeAdapter(RerankRequest if route == "rerank" else EmbeddingRequest).validate_python(body)
    print("taken:", type(request).__name__, *request.model_extra)
"""


@pytest.fixture(scope="module")
def infinity(tmp_path_factory):
    home = tmp_path_factory.mktemp("infinity")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        Path(ENVIRONMENTS, "infinity/bin/infinity_emb").absolute(),
        "v2",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    command += ["--engine", "torch", "--device", "cpu", "--no-bettertransformer", "--no-model-warmup"]
    command += [word for model in (TEXT, IMAGES, RERANKER) for word in ("--model-id", model)]
    from huggingface_hub.constants import HF_HUB_CACHE

    variables = {**os.environ, **QUIET, "HOME": str(home), "HF_HUB_CACHE": HF_HUB_CACHE}
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, cwd=home, env=variables, stdout=log, stderr=log) as server,
    ):
        try:
            for _ in range(600):
                assert server.poll() is None, (home / "log").read_text()[-3000:]
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("name", "model", "form", "question", "best"),
    [
        ("embeddings", TEXT, "text", "When does my boat depart?", 2),
        ("rerank", RERANKER, "text", "How old is the ferry business?", 3),
        # Infinity's vectors for SigLIP's text depend on the batch, so only the protocol is tested.
        ("embeddings", IMAGES, "images", "A ferry?", None),
    ],
)
def test_a_run_and_the_doctor_pass(lab, folder, infinity, name, model, form, question, best):
    lab.questions({"id": "q", "question": question, "document": "all"})
    settings = *RAG, f"retriever={name}", f"retriever.model=infinity/{model}", f"retriever.form={form}"
    settings += (f"retriever.api_base={infinity}",)
    record = lab.solve(answer_at_once("x"), *settings)
    pages = [event.page for event in record.events if event.kind == "look"]
    assert len(pages) == 2 and best in (None, pages[0]) and record.usage["retriever"].tokens, record.error
    said = " ".join(lab.command("doctor", *lab.overrides(*settings)).stdout.split())
    assert f"{'ranks' if name == 'rerank' else 'embeds'} {form}" in said, said


def test_the_doctor_catches_images_that_are_embedded_as_text(lab, folder, infinity):
    settings = *RAG, "retriever=embeddings", f"retriever.model=infinity/{TEXT}", "retriever.form=images"
    settings += f"retriever.api_base={infinity}", "+retriever.extra_body.modality=text"
    done = lab.command("doctor", *lab.overrides(*settings))
    assert done.returncode and "URL as text" in " ".join(done.stdout.split()), done.stdout


def test_vllm_takes_each_request_as_the_kind_that_is_meant(tmp_path):
    config, pictures = Embeddings(model="hosted_vllm/m"), trial_pictures()
    requests = [
        request_for(["a", "b"]),
        request_for(pictures[:1]),
        request_for(["a"], "q"),
        request_for(pictures, "q"),
    ]
    done = subprocess.run(
        [Path(ENVIRONMENTS, "vllm/bin/python"), "-c", VALIDATE],
        input=json.dumps([(route_of(request), retrieval_body(config, request)) for request in requests]),
        env={
            **os.environ,
            **QUIET,
            "HOME": str(tmp_path),
            "VLLM_TARGET_DEVICE": "cpu",
            "CUDA_VISIBLE_DEVICES": "",
        },
        capture_output=True,
        text=True,
    )
    taken = [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("taken:")]
    kinds = "EmbeddingCompletionRequest", "EmbeddingChatRequest", "RerankRequest", "RerankRequest"
    # A field that vLLM does not know would be listed after the kind.
    assert taken == [[kind] for kind in kinds], done.stderr[-3000:]
