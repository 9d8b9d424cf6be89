import pytest
from PIL import ImageChops

from docvqa.api.doctor import Doctor, _printed
from tests.support.server import Fail, Say, ScriptedServer


def read_number(image):
    """Digit by digit, whichever makes the drawing most like the image."""

    def distance(number):
        drawn = _printed(number, image.size).convert("L")
        return sum(
            shade * n for shade, n in enumerate(ImageChops.difference(drawn, image.convert("L")).histogram())
        )

    number = "0000"
    for place in range(4):
        number = min((number[:place] + digit + number[place + 1 :] for digit in "0123456789"), key=distance)
    return number


def healthy(request):
    if (words := len(request.text.split())) > 1000:
        return Say(prompt_tokens=words + 9)
    if request.images:
        return read_number(request.images[0])
    return Say(
        "Yes", logprobs={"Yes": -0.1}, tool_calls=[("note", {"n": 7})] if "tools" in request.body else []
    )


async def findings(lab, *overrides):
    found = []
    await Doctor(lab.job(*overrides).config, found.append).examine()
    return {finding.part: finding for finding in found}


async def test_it_checks_what_the_solver_needs_and_no_more(lab):
    lab.server.respond = healthy
    found = await findings(lab, "solver=crop_boed", "probe=logprob")
    passed = [part for part, finding in found.items() if finding.status == "ok" and "lm" in part]
    assert passed == [
        "lm", "lm vision", "lm tool calls", "lm context",
        "vlm", "vlm vision", "vlm log-probabilities", "vlm context",
    ]  # fmt: skip
    assert "sandbox" not in found and "ocr" not in found


async def test_a_second_examination_sends_the_same_requests(lab):
    lab.server.respond = healthy
    await findings(lab, "solver=crop_boed", "probe=logprob")
    first = [request.body for request in lab.server.requests]
    await findings(lab, "solver=crop_boed", "probe=logprob")
    assert any(request.images for request in lab.server.requests)
    assert [request.body for request in lab.server.requests] == first * 2


@pytest.mark.parametrize(
    ("reply", "part", "fix"),
    [
        (Fail(404, "The model `eyes` does not exist."), "vlm", "vlm.model"),
        (Fail(401), "lm", "lm.api_key"),
        ("OK", "vlm vision", "takes images"),
        ("OK", "lm tool calls", "--enable-auto-tool-choice"),
        ("OK", "vlm log-probabilities", "probe=votes"),
    ],
)
async def test_each_failure_comes_with_its_fix(lab, reply, part, fix):
    lab.server.respond = lambda request: reply
    finding = (await findings(lab, "solver=crop_boed", "probe=logprob"))[part]
    assert finding.status == "fail" and fix in finding.detail


@pytest.mark.parametrize(
    ("reply", "status", "said"),
    [
        (Say(prompt_tokens=4096), "warn", "kept only 4,096 tokens"),
        (Say(prompt_tokens=0), "warn", "would go unnoticed"),
        (Fail(400, "This model's maximum context length is 32768 tokens."), "ok", "32768"),
        (Fail(500, "out of memory"), "warn", "not known"),
    ],
)
async def test_the_context_is_found_by_sending_a_long_prompt(lab, reply, status, said):
    lab.server.respond = lambda request: reply if len(request.text) > 10_000 else "OK"
    finding = (await findings(lab, "solver=ocr_bm25_baseline", "ocr=text-layer", "solver.role=lm"))[
        "lm context"
    ]
    assert finding.status == status and said in finding.detail


async def test_a_missing_key_a_dead_replica_and_no_isolation_are_all_reported(lab):
    with ScriptedServer() as gone:
        replicas = f"vlm.api_base=['{lab.server.url}','{gone.url}']"
    found = await findings(lab, "lm.model=openrouter/x", replicas, "sandbox.isolation=none")
    assert "OPENROUTER_API_KEY" in found["lm"].detail
    assert found["vlm replica 2"].detail.startswith("hosted_vllm/eyes")
    assert [found[part].status for part in ("vlm replica 1", "vlm replica 2", "sandbox")] == [
        "ok",
        "fail",
        "warn",
    ]


def test_the_command_with_real_ocr_and_its_exit_status(lab):
    lab.server.respond = healthy
    done = lab.command("doctor", *lab.overrides("solver=rvlm_full"))
    assert done.returncode == 0 and "ok   ocr: read a test page" in done.stdout, done.stdout + done.stderr
    done = lab.command("doctor", *lab.overrides("output_dir=page.png/runs"))
    assert done.returncode == 1 and "Set output_dir=FOLDER" in done.stdout
