"""`doctor` and whole evaluations against servers that others wrote, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import descendants, kill

pytestmark = pytest.mark.real


def downloaded(name):
    program = "import sys, huggingface_hub as hub; print(hub.snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:]))"  # noqa: E501
    command = [sys.executable, "-c", program, name, "*.json", "*.txt", "model.safetensors"]
    return subprocess.check_output(command, text=True).strip()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, port, home, **variables):
    """Whatever it would fetch goes to a proxy that refuses."""
    with socket.socket() as refusing, (home / "server.log").open("w") as log:
        refusing.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
        env |= {"NO_PROXY": "127.0.0.1", **variables}
        server = psutil.Popen(command, env=env, stdout=log, stderr=log)
        try:
            while not answers(port):
                assert server.poll() is None, (home / "server.log").read_text()
                time.sleep(0.2)
            yield env
        finally:
            kill([*descendants(server.pid), server])
            server.wait()


def answers(port):
    with suppress(OSError):
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("GET", "/health")
        return bool(connection.getresponse().read())
    return False


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    if not shutil.which("ollama") and not os.environ.get("CI"):
        pytest.skip("needs Ollama on PATH")
    home, port = tmp_path_factory.mktemp("ollama"), free_port()
    shutil.copytree(downloaded("HuggingFaceTB/SmolLM2-135M-Instruct"), home / "model")
    (home / "Modelfile").write_text(f"FROM {home}/model\n")
    settings = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "1024"}
    with serving(["ollama", "serve"], port, home, **settings) as env:
        subprocess.run(["ollama", "create", "small"], cwd=home, env=env, check=True, capture_output=True)
        yield f"http://127.0.0.1:{port}"


def on_ollama(lab, address, *more):
    own = [one for one in lab.overrides(*more) if not one.startswith(("lm.", "vlm."))]
    return ["lm=ollama/small", f"lm.api_base={address}", "lm.max_tokens=12", "lm.temperature=0", *own]


def test_ollama_is_checked_by_doctor_which_finds_the_context_that_it_uses(lab, ollama):
    done = lab.command("doctor", *on_ollama(lab, ollama, "solver=rlm_ocr"))
    assert done.returncode == 0 and "ollama/small answers" in done.stdout, done.stdout + done.stderr
    said = " ".join(done.stdout.split())
    kept = int(said.partition("silently kept only ")[2].split()[0].replace(",", ""))
    assert 500 <= kept <= 1024 and "OLLAMA_CONTEXT_LENGTH" in said


@pytest.mark.parametrize(("words", "cut"), [(0, False), (12_000, True)])
def test_an_evaluation_on_ollama_is_an_overflow_only_if_a_prompt_was_cut(lab, ollama, words, cut):
    lab.questions(
        {"id": "q", "question": "note " * words + "What is the capital of France?", "answer": "Paris"}
    )
    overrides = on_ollama(lab, ollama, "solver=rlm_ocr", "diagnostic=text_only", "max_cost=1")
    done = lab.command("eval", *overrides)
    [row] = lab.rows()
    if cut:
        assert (done.returncode, row["status"]) == (1, "error") and "cut the prompt" in row["error"]
    else:
        assert done.returncode == 0 and row["output_tokens"] > 0 and row["cost"] == 0, done.stderr


def test_transformers_serve_reads_images(lab):
    model = shutil.copytree(downloaded("HuggingFaceTB/SmolVLM-256M-Instruct"), lab.tmp / "model")
    # As published, it enlarges every image to 17 tiles, which takes minutes on a busy CPU.
    processor, port = model / "preprocessor_config.json", free_port()
    processor.write_text(json.dumps(json.loads(processor.read_text()) | {"size": {"longest_edge": 512}}))
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--device", "cpu"]
    # Most CPUs have to emulate the model's own bfloat16.
    command += ["--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)]
    with serving(command, port, lab.tmp, HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1"):
        own = [one for one in lab.overrides() if not one.startswith(("lm.", "vlm."))]
        own += ["vlm=custom-openai", f"vlm.model=custom_openai/{model}", "vlm.max_tokens=16"]
        own += [
            f"vlm.api_base=http://127.0.0.1:{port}/v1",
            "vlm.temperature=0",
            "solver=raw_vlm_multi_baseline",
        ]
        doctor, run = lab.command("doctor", *own), lab.command("eval", *own)
    assert doctor.returncode == 0 and "read a generated image" in doctor.stdout, doctor.stdout
    assert "ok   vlm context: refuses a prompt of 40,000 words openly" in doctor.stdout, doctor.stdout
    [row] = lab.rows()
    assert run.returncode == 0 and row["input_tokens"] > 64 and "red" in row["answer"].lower(), run.stderr
