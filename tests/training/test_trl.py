"""The example scripts, with the real TRL."""

import json
import re

import pytest

from tests.reports.test_export import LOOK, export
from tests.support.lab import ROOT, agent, code, submit_output

pytestmark = pytest.mark.real
TEXT_MODEL, VISION_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"


def train(lab, script, *arguments):
    done = lab.command(*arguments, program=(ROOT / "examples" / script,))
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def has_learnt(adapter):
    """LoRA's second matrices start at zero."""
    from safetensors.numpy import load_file

    weights = load_file(adapter / "adapter_model.safetensors")
    return any(values.any() for name, values in weights.items() if "lora_B" in name)


def test_a_step_on_an_export_with_images(lab):
    from transformers import AutoModelForImageTextToText, AutoProcessor

    # Shown whole, an image is 17 tiles, which takes minutes.
    processor = AutoProcessor.from_pretrained(VISION_MODEL)
    processor.image_processor.do_image_splitting = False
    processor.save_pretrained(base := lab.folder / "base")
    AutoModelForImageTextToText.from_pretrained(VISION_MODEL).save_pretrained(base)
    lab.run(respond=agent(LOOK, submit_output))
    assert export(lab, "--format", "trl", "--calls", "vision").exit_code == 0
    train(lab, "sft.py", "out", "adapter", "--model", base, "--epochs", 1)
    assert has_learnt(lab.folder / "adapter")


@pytest.mark.parametrize("model", [TEXT_MODEL, VISION_MODEL])
def test_a_grpo_step_on_env_and_the_adapter_is_evaluated_at_once(lab, model):
    (lab.folder / "parity.py").write_text(
        "import itertools\nfrom docvqa.scoring import Scorer\nturns = itertools.count()\n"
        "class Parity(Scorer):\n    def score(self, answer, item):\n        return next(turns) % 2\n"
    )
    (lab.folder / "prompts").mkdir()
    (lab.folder / "prompts/say.md").write_text("Reply with one word: is snow white?")
    settings = dict(override.split("=", 1) for override in lab.overrides("prompt_dir=prompts"))
    settings |= {"solver.examples": None, "solver.max_iterations": 1, "solver.task": "say"}
    settings |= {"data.scorer": "parity.Parity", "ocr": "text-layer"}
    env = {"data": settings.pop("data"), "vlm": "qwen-3_5-27b-vllm-local", "settings": settings}
    log = train(
        lab,
        "grpo.py",
        "adapter",
        "--env",
        json.dumps(env),
        "--model",
        model,
        "--steps",
        1,
        "--max-tokens",
        48,
    )

    records = [lab.saved().episodes.read(("q", trial)) for trial in (1, 2, 3, 4)]
    assert {record.turns for record in records} == {2}
    # Only the two replies count as the policy's, and not what it was told between them.
    from transformers import AutoTokenizer

    encode = AutoTokenizer.from_pretrained(model).encode
    said = [sum(len(encode(e.raw)) + (not e.cut_off) for e in r.events if e.kind == "step") for r in records]
    counted = float(re.search(r"'completions/mean_length': '?([\d.]+)", log)[1])
    assert counted == pytest.approx(sum(said) / 4, abs=4)
    assert has_learnt(lab.folder / "adapter")

    trained = (f"lm.model=embedded/{lab.folder}/adapter", "lm.max_tokens=8", "solver.max_iterations=1")
    lab.run("run_id=after", "lm=smolvlm2-500m-embedded", *trained, respond=agent(code("")))
    record = lab.saved("after").episodes.read(("q", 1))
    assert record.final and record.usage["lm"].output_tokens > 0
