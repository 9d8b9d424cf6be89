"""Whole runs with the tools of a real MCP server. The page is red, green, blue and yellow in quadrants."""

import json
import re
import shlex
import signal
import sys

import psutil
import pytest
from PIL import Image

from docvqa.core.errors import EndpointDown, SetupError
from docvqa.core.events import Call, Look
from tests.support.lab import ROOT, agent, answer_at_once, code, colour_of, react
from tests.support.server import Fail, Say, in_turn
from tests.support.waiting import wait_until
from tests.tools.servers import (
    KEY,
    SCRIPT,
    free_ports,
    observed,
    over_http,
    over_stdio,
    started,
    submitting,
    vision_over_http,
    written,
)

pytestmark = pytest.mark.real

EXAMPLES = ["ocr", "detection", "detection_small_object", "segmentation", "depth_estimation"]
GREEN = "pages[0].crop((220, 10, 390, 140))"
READ_GREEN = submitting(f"ocr({GREEN})['result']")


def test_all_examples_share_one_process_that_ends_with_the_run(lab):
    source = f"""
mask = segmentation(pages[0], colour="green")["images"][0]
depth = depth_estimation(pages[0])["images"][0]
SUBMIT(str([
    ocr({GREEN})["result"],
    [round(x, -1) for x in detection(pages[0], "blue")["result"]["box"]],
    detection_small_object(pages[0])["result"]["box"],
    [any(mask.getpixel(at)) for at in [(300, 70), (100, 70)]],
    255 > depth.getpixel((300, 220))[0] > depth.getpixel((100, 220))[0] > 0,
]))"""
    servers = [override for tool in EXAMPLES for override in over_stdio(lab, tool)]
    record = lab.solve(agent(code(source)), f"+tool=[{','.join(EXAMPLES)}]", *servers)
    assert record.answer == "['green', [0, 150, 200, 300], [0, 0, 200, 150], [True, False], True]"
    assert "`detection(image, colour='red')`: Finds the box around a colour." in lab.server.requests[0].text
    [process] = started(lab)
    assert not psutil.pid_exists(process)


def test_a_dry_run_shows_the_servers_description_and_calls_no_model(lab, vision):
    done = lab.eval("+tool=detection", *over_http(vision, "detection"), "dry_run=true")
    assert done.returncode == 0 and "Finds the box around a colour." in done.stdout
    assert not lab.server.requests


def test_a_call_is_recorded_and_costs_a_look(lab, vision):
    respond = agent(code(f"ocr({GREEN})\nocr(pages[0])"), last="done")
    record = lab.solve(respond, "+tool=ocr", *over_http(vision), "budget.looks=1")
    [look] = [event for event in record.events if isinstance(event, Look)]
    assert (look.purpose, look.box.rounded(), look.reply) == ("mcp:ocr", (220, 10, 390, 140), "green")
    assert sum(isinstance(event, Call) and event.purpose == "mcp:ocr" for event in record.events) == 1
    assert "Refused" in observed(record)[0]
    assert KEY.encode() not in written(lab)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_native_calls_name_images_and_see_the_ones_returned(lab, vision, transport):
    respond = in_turn(
        Say(tool_calls=[("segmentation", {"image": "nowhere"})]),
        Say(tool_calls=[("segmentation", {"image": "page_0"})]),
        "FINAL ANSWER: red",
    )
    tool, fixed = "segmentation", {"fixed_arguments.colour": "green", "description": "Masks"}
    server = over_stdio(lab, tool, **fixed) if transport == "stdio" else over_http(vision, tool, **fixed)
    record = lab.solve(respond, "solver=crop_react", "+tool=segmentation", *server)
    offered = lab.server.requests[0].body["tools"][1]["function"]
    assert offered["description"].startswith("Masks\n")
    assert list(offered["parameters"]["properties"]) == ["image"]
    assert "The images are page_0" in observed(record)[0]
    assert json.loads(observed(record)[1])["images"] == ["segmentation_1"]
    mask = lab.server.requests[-1].images[-1]
    halves = [mask.crop((0, 0, 200, 150)), mask.crop((200, 0, 400, 150))]
    assert [colour_of(half) for half in halves] == ["black", "white"]


def test_an_agent_without_crops_passes_a_page_index(lab, vision):
    respond = in_turn(react(("detection", {"image": 0})), react(("submit", {"answer": "red"})))
    server = over_http(vision, "detection", **{"images.format": "png"})
    lab.solve(respond, "solver=react_baseline", "+tool=detection", *server)
    assert "[0, 0, 200, 150]" in lab.server.requests[-1].text


@pytest.mark.parametrize(
    "command", re.findall(r"^docvqa eval (.*\+tool.*)$", (ROOT / "docs/outside-tools.md").read_text(), re.M)
)
def test_the_commands_in_the_docs(lab, vision, command, monkeypatch):
    url = f"http://127.0.0.1:{vision}/mcp"
    monkeypatch.setenv("DOCVQA_MCP_URL", url)
    command = command.replace("http://localhost:8000/mcp", url).replace("=read_text", "=ocr")
    overrides = shlex.split(command.replace("python,server.py", f"{sys.executable},{SCRIPT}"))
    tools = re.findall(r"\w+", next(o for o in overrides if o.startswith("+tool=")))[1:]
    record = lab.solve(answer_at_once("red"), *overrides, *(f"solver.tools.{t}.api_key={KEY}" for t in tools))
    assert record.answer == "red"
    assert lab.server.requests[0].data.count(b"It costs one look, and returns a dict") >= len(tools)


def test_mistakes_are_explained_and_the_episode_goes_on(lab, vision):
    mistakes = {
        "detection(pages[0], 'mauve')": "I know no colour mauve",
        "detection(pages[0], [1])": "valid string",
        "detection(pages[0], shade=1)": "no argument 'shade'. The arguments are (image, colour='red')",
        "detection()": "image is missing",
        "detection(pages[0], image=pages[0])": "image is given twice",
        "detection('page.png')": "expected a PIL image",
        "detection(pages[0], pages[0])": "All arguments except image must be",
        "detection(pages[0], 'x' * 200000)": "the limit is 100000",
    }
    respond = agent(*map(code, mistakes), code("SUBMIT('red')"))
    record = lab.solve(respond, "+tool=detection", *over_http(vision, "detection"))
    for told, reason in zip(observed(record), mistakes.values(), strict=False):
        assert reason in told
    assert record.answer == "red"


def test_black_crops_reach_the_server_black(lab, vision):
    assert lab.solve(READ_GREEN, "+tool=ocr", *over_http(vision), "diagnostic=crop_black").answer == "black"


def test_the_model_is_told_of_scaling(lab, vision):
    server = over_http(vision, "detection", **{"images.max_side": 200})
    answer = lab.solve(submitting("detection(pages[0])"), "+tool=detection", *server).answer
    assert "400x300 image was sent at 200x150: multiply the tool's pixel coordinates by 2." in answer
    assert "'sizes': [[200, 150]]" in answer


def test_a_noisy_page_fits_the_servers_request_limit(lab, vision):
    Image.effect_noise((3000, 3000), 100).save(lab.folder / "page.png", compress_level=1)
    assert lab.solve(submitting("len(ocr(pages[0])['sizes'])"), "+tool=ocr", *over_http(vision)).answer == "1"


def test_a_list_of_images(lab, vision):
    server = over_http(vision, remote_tool_name="colours", image_arguments="[frames]")
    respond = submitting(f"ocr([{GREEN}, pages[0].crop((0, 0, 9, 9))])['result']")
    assert lab.solve(respond, "+tool=ocr", *server).answer == "['green', 'red']"


def test_data_uris_and_a_clipped_result(lab, vision):
    server = over_http(vision, remote_tool_name="echo", send_images_as="data_uri", max_result_chars=53)
    answer = lab.solve(submitting(f"ocr({GREEN})"), "+tool=ocr", *server).answer
    assert "clipped to 53 of" in answer
    assert answer.endswith(""""given": "data:image/jpeg;base64,'}""")


def test_a_stdio_server_gets_none_of_our_keys(lab, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ours-and-not-the-servers")
    server = over_stdio(lab, remote_tool_name="variables", image_arguments="[]")
    answer = lab.solve(submitting("ocr()['result']"), "+tool=ocr", *server).answer
    assert "'STARTS'" in answer
    assert "OPENAI_API_KEY" not in answer


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"remote_tool_name": "read"}, "has no tool 'read'. Set remote_tool_name to one of: ocr, detection"),
        ({"image_arguments": "[picture]"}, "no argument 'picture'. Its image_arguments may name: image"),
        ({"fixed_arguments.language": "en"}, "no argument 'language'"),
        ({"api_key": "wrong"}, "HTTP 401. Check the tool's api_key"),
        ({"server_url": "null"}, "solver.tools.ocr: set its server_url"),
        ({"command": "[/no/such/program]"}, "No such file.*Check the tool's command"),
        ({"command": f"['{sys.executable}',/no/such.py]"}, "It last wrote: .*can't open file"),
        ({"send_images_as": "link"}, "needs DOCVQA_S3_ENDPOINT"),
    ],
)
def test_a_wrong_setting_is_one_line_before_any_model_call(lab, vision, wrong, message):
    with pytest.raises(SetupError, match=message) as raised:
        lab.run("+tool=ocr", *over_http(vision, **wrong))
    assert "\n" not in str(raised.value)
    assert not lab.server.requests


def test_a_gateway_that_fails_is_retried(lab):
    lab.server.respond = lambda request: Fail(503)
    with pytest.raises(EndpointDown, match=r"HTTP 503.*Gave up after attempt 2"):
        lab.run("+tool=ocr", *over_http(lab.server.port, retry_seconds=0))


def test_a_server_that_hangs_is_an_error(lab):
    [port] = free_ports(1)
    values = {"fixed_arguments.marker": lab.folder / "stalled", "timeout": 3, "retry_seconds": 0}
    with vision_over_http(port):
        record = lab.solve(READ_GREEN, "+tool=ocr", *over_http(port, remote_tool_name="stall", **values))
    assert (record.status, observed(record)) == ("error", [])
    assert b"no reply within timeout=3 s" in written(lab)


def test_a_server_that_is_not_there(lab):
    with pytest.raises(EndpointDown, match=r"Is it running\? Gave up after attempt 2"):
        lab.run("+tool=ocr", *over_http(free_ports(1)[0], retry_seconds=0))
    assert not lab.server.requests


def test_a_crashed_server_is_started_again_once_for_all_episodes(lab):
    lab.numbered_questions(12)
    server = over_stdio(lab, remote_tool_name="crash", **{"fixed_arguments.unless": lab.folder / "crashed"})
    lab.run("+tool=ocr", *server, respond=READ_GREEN)
    assert [result.outcome.answer for result in lab.saved().results()] == ["green"] * 12
    assert len(started(lab)) == 2


def test_a_server_that_keeps_crashing_is_an_error_and_no_observation(lab):
    record = lab.solve(READ_GREEN, "+tool=ocr", *over_stdio(lab, remote_tool_name="crash", retry_seconds=0))
    assert (record.status, observed(record)) == ("error", [])
    assert b"out of memory" in written(lab)


def test_a_run_whose_server_died_resumes_at_another_address(lab, vision):
    [port] = free_ports(1)
    with vision_over_http(port) as process:

        def respond(request):
            process.kill()
            process.wait()
            return READ_GREEN(request)

        record = lab.solve(respond, "+tool=ocr", *over_http(port, retry_seconds=0))
    assert (record.status, observed(record)) == ("error", [])
    assert lab.solve(READ_GREEN, "+tool=ocr", *over_http(vision)).answer == "green"
    with pytest.raises(SetupError, match=r"solver\.tools\.ocr\.description"):
        lab.run("+tool=ocr", *over_http(vision, description="Other"))


@pytest.mark.parametrize("moment", ["loading", "calling"])
def test_ctrl_c_ends_a_busy_server(lab, moment):
    marker = lab.folder / "stalled"
    values = {"fixed_arguments.marker": marker, "env.LOADING_SECONDS": 60 if moment == "loading" else 0}
    lab.server.respond = READ_GREEN
    overrides = lab.overrides("+tool=ocr", *over_stdio(lab, remote_tool_name="stall", **values))
    process = lab.start("eval", *overrides)
    wait_until(
        lambda: process.poll() is not None or (started(lab) if moment == "loading" else marker.exists())
    )
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert not psutil.pid_exists(started(lab)[0])
