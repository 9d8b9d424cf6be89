import base64
import json
import shutil
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter
from typer.testing import CliRunner

from docvqa.cli.main import application
from docvqa.core.events import Call, Observation
from docvqa.core.messages import ChatMessage, ToolCall
from docvqa.core.models import Usage
from docvqa.core.requests import RequestLog
from docvqa.core.views import View
from tests.release import scenario
from tests.support.lab import REASONER, ROOT, agent, code, quadrants, submit_output
from tests.support.server import Fail, Say, in_turn

CROP = ("crop", {"image": "page_0", "box": [0, 0, 400, 400]})
CROPPING = [Say("", tool_calls=[CROP]), "FINAL ANSWER: red"]
LOOK = code("print(batch_look(pages[0].crop((0, 0, 99, 99)), 'Colour?'))")
EVERY_CALL = ("--calls", "solver,children,vision", "--per-turn")


def export(lab, *arguments, runs=("run",)):
    paths = [str(lab.folder / "runs" / run) for run in runs]
    return CliRunner().invoke(application(), ["export", *paths, "-o", str(lab.folder / "out"), *arguments])


def exported(lab, *arguments, runs=("run",)):
    done = export(lab, *arguments, runs=runs)
    assert done.exit_code == 0, done.exception
    return [json.loads(line) for line in (lab.folder / "out/transcripts.jsonl").read_bytes().splitlines()]


def as_request(lab, row):
    """The messages and tools that a server would have received for this row."""

    def part(part):
        if part["type"] == "text":
            return part
        data = base64.b64encode((lab.folder / "out" / part["image"]).read_bytes()).decode()
        url = f"data:image/{Path(part['image']).suffix[1:]};base64,{data}"
        return {"type": "image_url", "image_url": {"url": url}}

    def message(message):
        parts = [part(one) for one in message["content"]]
        return message | {"content": parts if parts[1:] or "text" not in parts[0] else parts[0]["text"]}

    return json.dumps([[message(one) for one in row["messages"][:-1]], row["tools"]], sort_keys=True)


def received(requests):
    return sorted(json.dumps([one.messages, one.body.get("tools", [])], sort_keys=True) for one in requests)


def prepared(lab, monkeypatch):
    shutil.copytree(ROOT / "tests/release/fixtures/format-1", lab.folder, dirs_exist_ok=True)
    monkeypatch.chdir(lab.folder)
    lab.server.respond = scenario.respond


@pytest.mark.parametrize(
    "solver",
    ["rvlm_full", "codeact_chat", "react_baseline", "rvlm_recursive", "direct_vlm", "crop_lookahead"],
)
def test_each_transcript_is_a_request_that_the_server_received(lab, monkeypatch, solver):
    prepared(lab, monkeypatch)
    lab.run(*scenario.overrides(solver), "run_id=run")
    rows = exported(lab, *EVERY_CALL)
    assert len(rows) > 1
    assert sorted(as_request(lab, row) for row in rows) == received(lab.server.requests)


def test_a_digest_that_was_folded_and_reset_is_exported_as_it_was_sent(lab):
    replies = code("print('a\\n\\n\\nb')"), LOOK, code("RESET_HISTORY('so far')"), code("SUBMIT('red')")
    script, answered = agent(*replies), []

    def respond(request):
        if "Turn 3 of" in request.text and "\n\nb" in request.text:
            return Fail(400, "This model's maximum context length is 10 tokens.")
        answered.append(request)
        return script(request)

    assert {"fold", "reset"} < {event.kind for event in lab.solve(respond).events}
    rows = exported(lab)
    assert [as_request(lab, row) for row in rows] == [
        received([request])[0] for request in answered if request.model == REASONER
    ]
    assert [(row["turn"], row["messages"][-1]["content"][0]["text"]) for row in rows] == [
        *enumerate(replies, start=1)
    ]


def test_a_chat_is_its_last_request_and_the_reply_and_scores_filter(lab):
    (lab.folder / "copy.png").write_bytes((lab.folder / "page.png").read_bytes())
    lab.questions(
        {"id": "red", "question": "Colour?", "answer": "red"},
        {"id": "blue", "question": "Colour?", "answer": "blue", "document": "copy.png"},
    )
    lab.run("solver=codeact_chat", respond=agent(code("print(1)"), "No code.", code("SUBMIT('red')")))
    [row] = exported(lab, "--min-score", "1")
    texts = [(message["role"], message["content"][0]["text"]) for message in row["messages"]]
    sent = [(message["role"], message["content"]) for message in lab.server.requests[-1].messages]
    assert texts == [*sent, ("assistant", code("SUBMIT('red')"))]
    assert (row["question_id"], row["reward"]) == ("red", 1)


@pytest.mark.parametrize("setting", ["diagnostic=crop_black", "lm.images.max_request_bytes=9000"])
def test_images_are_those_that_the_model_saw(lab, setting):
    lab.run("solver=crop_react", setting, respond=in_turn(*CROPPING))
    assert sorted(as_request(lab, row) for row in exported(lab, "--per-turn")) == received(
        lab.server.requests
    )


def test_the_vision_models_calls_can_be_chosen_alone(lab):
    lab.run(respond=agent(LOOK, submit_output))
    [row] = exported(lab, "--calls", "vision")
    assert (row["model"], row["purpose"], row["messages"][-1]["content"][0]["text"]) == ("vlm", "look", "red")
    assert "choose among" in export(lab, "--calls", "vlm").output


def test_a_reply_that_was_cut_off_is_no_transcript_of_its_own(lab):
    lab.run(respond=agent(Say("I think", finish_reason="length"), code("SUBMIT('red')")))
    assert [row["turn"] for row in exported(lab)] == [2]


def test_without_its_worked_examples_a_transcript_is_that_of_a_solver_which_has_none(lab):
    solver = "solver=rvlm_small", "solver.sections.rules=sections/rules"
    for run_id, examples in {"run": "examples/search_then_look", "bare": "null"}.items():
        replies = in_turn(code("print(1)"), code("SUBMIT('red')"))
        lab.run(*solver, f"run_id={run_id}", f"solver.examples={examples}", respond=replies)
    assert len(lab.server.requests[1].messages) > len(lab.server.requests[3].messages)
    [row] = exported(lab, "--no-examples")
    assert [as_request(lab, row)] == received(lab.server.requests[3:])


def test_an_agent_is_not_rewarded_for_the_answer_that_overruled_it(lab):
    def respond(request):
        if "VERDICT" in request.text:
            return "VERDICT: WHOLE" if "Say 0" in request.text else "VERDICT: CROPS"
        return "FINAL ANSWER: 1" if "tools" in request.body else "FINAL ANSWER: 0"

    lab.numbered_questions(2)
    assert lab.run("solver=fovea", respond=respond).summary.score == 1
    assert [(row["question_id"], row["reward"]) for row in exported(lab)] == [("q1", 1)]


@pytest.mark.parametrize("solver", ["rvlm_full", "codeact_chat"])
def test_a_run_of_the_first_release_exports_what_its_reasoner_was_sent(lab, monkeypatch, solver):
    prepared(lab, monkeypatch)
    rows = exported(lab, "--per-turn", runs=[solver])
    lab.run(*scenario.overrides(solver), "run_id=new")
    assert sorted(as_request(lab, row) for row in rows) == received(lab.sent_to(REASONER))


def test_a_run_that_cannot_be_exported_is_named_and_spares_the_others(lab, monkeypatch):
    lab.run("solver=crop_react", respond=in_turn(*CROPPING))
    quadrants((500, 300)).save(lab.folder / "page.png")
    refused = lab.command("export", "runs/run", "-o", "out")
    assert refused.returncode == 2 and "has changed" in refused.stderr
    assert not list(lab.folder.glob("*out*")) and not list(lab.folder.glob(".export*"))

    prepared(lab, monkeypatch)
    done = lab.command("export", "runs/run", "runs/react_baseline", "runs/codeact_chat", "-o", "out")
    assert done.returncode == 1
    assert "run cannot be exported" in done.stderr and "react_baseline cannot be exported" in done.stderr
    assert [path.name for path in (lab.folder / "out").iterdir()] == ["transcripts.jsonl"]
    assert json.loads((lab.folder / "out/transcripts.jsonl").read_text())["run_id"] == "codeact_chat"


def test_datasets_loads_the_trl_format_with_its_images_and_each_calls_own_arguments(lab):
    from datasets import load_dataset

    calls = Say("Closer.", tool_calls=[CROP, ("zoom", {"by": 2})])
    lab.run("solver=crop_react", respond=in_turn(calls, CROPPING[1]))
    lab.run("run_id=text", respond=agent(code("SUBMIT('red')")))
    assert export(lab, "--format", "trl", runs=["run", "text"]).exit_code == 0
    first, second, text = load_dataset(str(lab.folder / "out"), split="train", cache_dir=str(lab.tmp))
    sent = lab.server.requests[1]
    assert [image.tobytes() for image in second["images"]] == [image.tobytes() for image in sent.images]
    parts = [part for message in second["prompt"] for part in message["content"]]
    assert [part for part in parts if part["type"] != "text"] == [{"type": "image"}] * 2
    assert [call["function"]["arguments"] for call in first["completion"][0]["tool_calls"]] == [
        CROP[1],
        {"by": 2},
    ]
    assert json.loads(first["tools"]) == sent.body["tools"]
    assert (text["prompt"], text["images"]) == (lab.server.requests[2].messages, [])


def test_sharegpt_turns_alternate_and_only_images_are_placeholders(lab):
    lab.questions({"id": "q", "question": "What is in the <image> or <video>?", "answer": "red"})
    lab.run("solver=crop_react", respond=in_turn(Say("Closer.", tool_calls=[CROP, CROP]), CROPPING[1]))
    [row] = exported(lab, "--format", "sharegpt")
    turns = row["conversations"]
    assert [turn["from"] for turn in turns] == ["system", "human", "function_call", "observation", "gpt"]
    assert [turn["value"].count("<image>") for turn in turns] == [0, 1, 0, 2, 0] and len(row["images"]) == 3
    assert "<video>" not in turns[1]["value"]


@pytest.mark.parametrize(
    ("solver", "options", "rows", "masked"),
    [
        ("codeact_chat", (), 1, False),
        ("codeact_chat", ("--per-turn",), 2, True),
        ("rvlm_small", (), 2, True),
        ("rvlm_small", ("--no-examples",), 1, False),
    ],
)
def test_llama_factory_is_told_to_learn_each_reply_once_and_no_example(lab, solver, options, rows, masked):
    replies = in_turn(code("print('word ' * 900)"), code("SUBMIT('red')"))
    lab.run(f"solver={solver}", "ocr=text-layer", respond=replies)
    assert len(exported(lab, "--format", "sharegpt", *options)) == rows
    config = yaml.safe_load((lab.folder / "out/train.yaml").read_text())
    assert config["mask_history"] is masked and config["cutoff_len"] > len(lab.server.requests[-1].text)


def test_llama_factory_is_told_to_keep_images_whole(lab):
    quadrants((2000, 1500)).save(lab.folder / "page.png")
    lab.run("solver=crop_react", respond=in_turn(*CROPPING))
    exported(lab, "--format", "sharegpt")
    config = yaml.safe_load((lab.folder / "out/train.yaml").read_text())
    assert config["image_max_pixels"] == 2000 * 1500 and config["cutoff_len"] > 2000 * 1500 / 28**2


@pytest.mark.parametrize("solver", ["rvlm", "codeact_chat"])
def test_requests_are_a_small_part_of_a_long_record(lab, solver):
    def reply(request):
        turn = len(lab.server.requests)
        return "Next.\n\n" + code(f"for n in range(40): print('turn {turn}, paragraph', n, 'of the text\\n')")

    lab.run(f"solver={solver}", "solver.max_iterations=20", respond=agent(reply))
    stored = lab.saved().episodes.file(("q", 1)).read_text()
    requests = [event["request"] for event in json.loads(stored)["events"] if event["kind"] == "call"]
    assert len(requests) == 21 and len(json.dumps(requests)) < len(stored) / 10


PARTS = st.text("ab\n", max_size=8) | st.builds(View, st.integers(0, 1), st.just((9, 9)))
MESSAGES = st.lists(
    st.builds(
        ChatMessage,
        st.sampled_from(["user", "assistant"]),
        st.lists(PARTS, max_size=3).map(tuple),
        tool_calls=st.sampled_from([(), (ToolCall("1", "crop", "{}"),)]),
    ),
    max_size=4,
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(MESSAGES, MESSAGES), max_size=4))
def test_any_request_is_read_back_as_it_was(turns):
    writing, reading, stored = RequestLog(), RequestLog(), TypeAdapter(Call)
    for observed, more in turns:
        request = [*observed, *more]
        for log in (writing, reading):
            log.add(Observation(messages=tuple(observed)))
        packed = writing.pack(request)
        call = Call(role="lm", purpose="step", usage=Usage(), seconds=0, finish_reason="stop", request=packed)
        writing.add(call)
        reading.add(read := stored.validate_json(stored.dump_json(call)))
        assert reading.unpack(read) == request
