"""A program as the solver: what it is given, how its calls are metered, and how it ends."""

import json
import time

import pytest

from docvqa.api.dry_run import dry_run
from docvqa.core.errors import SetupError
from docvqa.core.events import Look, Observation, Step
from docvqa.reports.misses import miss_in
from tests.support.lab import EYES, REASONER, ROOT, colour_of, write_pdf
from tests.support.server import Fail, Raw, Say, completion, in_turn
from tests.support.waiting import wait_until


def shell(line):
    return "solver=command", "+without=mcp", f"solver.command=[sh,-c,'{line}']"


def looks(record):
    return [event for event in record.events if isinstance(event, Look)]


@pytest.fixture
def report(lab):
    write_pdf(lab.folder / "report.pdf", "The yearly report of Acme", "Sales rose to 412 units in the year")
    row = {
        "id": "q",
        "question": "Sales?",
        "answer": "412",
        "document": "report.pdf",
        "evidence": [{"page": 2}],
    }
    lab.questions(row)


def test_the_example_is_metered_and_its_look_is_traced_to_its_page(lab, confinable):
    command = f"solver.command=[python,{ROOT}/examples/own_program/first_pages.py]"
    record = lab.solve(
        lambda r: colour_of(r.images[0].crop((0, 0, 99, 99))), "solver=command", command, "+without=mcp"
    )
    assert (record.status, record.answer, record.turns, record.looks) == ("answered", "red", 1, 1)
    assert {role: usage.tokens for role, usage in record.usage.items()} == {"vlm": 110}
    assert [look.page for look in looks(record)] == [0]
    [sent] = lab.sent_to(EYES)
    assert "Which colour is top left?" in sent.text and "Give the value alone" in sent.text


def test_openais_client_gets_text_and_calls_from_both_protocols_streamed_or_not(lab, script):
    program = script("""
        import base64, openai
        client, seen = openai.OpenAI(), []
        url = "data:image/png;base64," + base64.b64encode(open("document/page.png", "rb").read()).decode()
        function = {"name": "add", "parameters": {"type": "object"}}
        asked = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]}
        asked["tools"] = [{"type": "function", "function": function}]
        with client.chat.completions.stream(**asked, stream_options={"include_usage": True}) as stream:
            streamed = stream.get_final_completion()
        for reply in (client.chat.completions.create(**asked), streamed):
            said, call = reply.choices[0].message, reply.choices[0].message.tool_calls[0].function
            seen.append([said.content, call.name, call.arguments, reply.usage.total_tokens])
        asked = {"model": "vlm", "instructions": "Be brief", "tools": [{"type": "function", **function}]}
        picture = {"type": "input_image", "image_url": url}
        asked["input"] = [
            {"role": "developer", "content": "And exact"},
            {"role": "user", "content": "Hi"},
            *({"type": "function_call", "call_id": id, "name": "add", "arguments": "{}"} for id in "ab"),
            {"type": "function_call_output", "call_id": "a", "output": [picture]},
            {"type": "function_call_output", "call_id": "b", "output": "3"},
        ]
        with client.responses.stream(**asked) as stream:
            streamed = stream.get_final_response()
        for reply in (client.responses.create(**asked), streamed):
            call = reply.output[1]
            seen.append([reply.output_text, call.name, call.arguments, reply.usage.total_tokens])
        print(json.dumps(seen))
    """)
    record = lab.solve(lambda request: Say("Adding", tool_calls=[("add", {"a": 1})]), *program)
    assert json.loads(record.answer) == [["Adding", "add", '{"a": 1}', 110]] * 4, record.error
    assert [request.model for request in lab.server.requests] == [REASONER, REASONER, EYES, EYES]
    last = lab.server.requests[-1]
    assert [message["role"] for message in last.messages] == [
        "system",
        "user",
        "assistant",
        "tool",
        "tool",
        "user",
    ]
    assert last.messages[0]["content"] == "Be brief\nAnd exact" and len(last.messages[2]["tool_calls"]) == 2
    assert last.images[0].size == (400, 300) and last.body["tools"][0]["function"]["name"] == "add"
    assert (record.total.tokens, record.looks) == (440, 1)


def test_options_named_models_and_signed_reasoning_reach_the_model(lab, script):
    program = script("""
        messages = [{"role": "user", "content": "Hi"}]
        messages.append(post("/v1/chat/completions", {"messages": messages})["choices"][0]["message"])
        messages.append({"role": "tool", "content": "3", "tool_call_id": messages[1]["tool_calls"][0]["id"]})
        post("/v1/chat/completions", {"messages": messages})
        form = {"type": "json_schema", "json_schema": {"schema": {"title": "Total"}}}
        print(chat("Hi", model="big", max_tokens=7, temperature=0.25, stop=[" STOP"], response_format=form))
    """)
    signed = completion([Say(tool_calls=[("add", {})])])
    signed["choices"][0]["message"]["tool_calls"][0]["extra_content"] = {"signature": "abc"}
    signed["model"] = REASONER
    big = ["+lm@models.big=qwen-3_5-9b-vllm-local", "models.big.model=hosted_vllm/big"]
    record = lab.solve(
        in_turn(Raw(signed), "12 STOP more"), *program, *big, f"models.big.api_base={lab.server.url}"
    )
    _, second, third = lab.server.requests
    assert second.messages[1]["tool_calls"][0]["extra_content"] == {"signature": "abc"}
    assert (third.model, third.body["max_tokens"], third.body["temperature"]) == ("big", 7, 0.25)
    assert '{"title": "Total"}' in third.text and record.answer == "12"


def test_bad_requests_are_explained_and_reach_no_model(lab, script):
    program = script(f"""
        replies = [post("/v1/chat/completions", body) for body in ("{{", "[" * 9999, {{}})]
        replies.append(post("/v1/responses", {{"input": "Hi", "previous_response_id": "a"}}))
        replies = [reply["error"]["message"] for reply in replies]
        replies.append(chat({{"type": "image_url", "image_url": {{"url": "{lab.server.url}/a.png"}}}}))
        print(json.dumps([*replies, chat(image("aGk=")), chat({{"type": "input_audio"}}), chat("Hi", n=99)]))
    """)
    replies = json.loads(lab.solve(None, *program).answer)
    causes = ["JSON", "JSON", "messages", "stored", "data: URL", "cannot be read", "'image_url'", "n: "]
    assert [(cause, reply) for cause, reply in zip(causes, replies, strict=True) if cause not in reply] == []
    assert not lab.server.requests


@pytest.mark.parametrize(
    ("limit", "budget"), [("budget.tokens=200", "tokens"), ("solver.max_iterations=2", "turns")]
)
def test_a_budget_ends_the_program_with_a_last_call(lab, script, limit, budget):
    record = lab.solve(in_turn("more", "more", "red"), *script("while True: chat('Go on')"), limit)
    assert (record.status, record.exhausted, record.answer) == ("forced", budget, "red")
    assert len(lab.server.requests) == record.total.calls == 3
    assert f"no {budget} left" in lab.server.requests[-1].text and "top left?" in lab.server.requests[-1].text


def test_calls_side_by_side_or_left_behind_are_all_counted(lab, script):
    program = script("""
        import threading
        threads = [threading.Thread(target=chat, args=(str(n),)) for n in range(30)]
        for thread in threads:
            thread.start()
        threads[0].join()
        print("red", flush=True)
        os._exit(0)
    """)

    def respond(request):
        wait_until(lambda: len(lab.server.requests) > 1)
        time.sleep(0.2 * (request.text != "0"))
        return "ok"

    record = lab.solve(respond, *program)
    assert record.answer == "red" and record.total.calls == len(lab.server.requests) > 1
    assert sorted(e.turn for e in record.events if isinstance(e, Step)) == list(range(1, record.turns + 1))


def test_faults_are_retried_and_replies_are_cached(lab, script):
    program = (*script("print(chat(os.getcwd(), os.environ['OPENAI_BASE_URL']))"), "lm.cache=true")
    first = lab.solve(in_turn(Fail(429, headers={"Retry-After": "0"}), "red", "blue"), *program)
    again = lab.solve(None, *program, "run_id=again")
    assert (first.answer, again.answer, len(lab.server.requests), again.cached_calls) == ("red", "red", 2, 1)


def test_a_program_cannot_swallow_an_outage_and_may_recover_from_an_overflow(lab, script):
    program = (*script("chat('Long'); print(chat('Short'))"), "lm.retry_seconds=0")
    assert lab.solve(lambda request: Fail(503), *program).status == "error"
    overflow = Fail(400, "This model's maximum context length is 8 tokens", code="context_length_exceeded")
    assert lab.solve(in_turn(overflow, "red"), *program).answer == "red"


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("echo one; echo two; echo three >&2", "answered", "two"),
        ("echo one > answer.txt; echo two", "answered", "one"),
        ("sleep 600 & echo one", "answered", "one"),
        (
            "echo one > answer.txt; echo broken >&2; exit 3",
            "failed",
            "status 3. The end of its output:\nbroken",
        ),
        ("true", "failed", "no answer"),
        ("mkfifo answer.txt", "failed", "no answer"),
        ("yes | head -c 99999 > answer.txt", "failed", "longer than"),
        ("yes", "failed", "max_output_mb"),
    ],
)
def test_how_a_program_ends(lab, confinable, line, status, said):
    record = lab.solve(None, *shell(line), "sandbox.max_output_mb=1")
    assert record.status == status and (record.answer == said or said in record.error)


def test_the_timeout_leaves_out_the_wait_for_a_model(lab, script):
    program = script("print(chat('Hi'), flush=True); __import__('time').sleep(600)")
    record = lab.solve(lambda request: time.sleep(3) or "a slow reply", *program, "solver.timeout=2.5")
    assert record.status == "failed" and "solver.timeout" in record.error and "a slow reply" in record.error


def test_a_question_stays_text_in_an_argument(lab, confinable):
    question = "Is '$(id)' {base_url} `here`\0?"
    lab.questions({"id": "q", "question": question})
    command = "solver.command=[sh,-c,'printf %s \"$1 $2\" > answer.txt',sh,'{question}','{base_url}']"
    answer = lab.solve(None, "solver=command", "+without=mcp", command).full_answer
    assert question.replace("\0", "") in answer and answer.endswith("/v1")


def test_its_tools_record_looks_and_text_and_explain_a_miss(lab, script, report):
    program = script(
        """
        [hit] = json.loads(tool("search", query="sales")["content"][0]["text"])
        chat(image(tool("view_page", page=hit["page"], box=hit["box"])["content"][1]["data"]))
        print("wrong")
        """,
        tools=True,
    )
    record = lab.solve(None, *program)
    assert [look.page for look in looks(record)] == [place.page for place in record.read] == [1]
    assert record.looks == 1 and len(lab.server.requests[0].images) == 1
    assert "412 units" in next(e for e in record.events if isinstance(e, Observation)).messages[1].text
    assert "page 2" in miss_in(lab.saved(), lab.saved().results()[0]).words


def test_without_mcp_there_are_no_tools(lab, script):
    program = script("""
        try:
            print(tool("search", query="a"))
        except ValueError:
            print(os.environ.get("DOCVQA_TOOLS_URL"), sys.argv[1:])
    """)
    command = program[1].replace("]", ",'--url={tools_url}',kept]")
    assert lab.solve(None, program[0], command, program[2]).answer == "None ['kept']"


@pytest.mark.parametrize(("limit", "text"), [("data.max_pages=1", "yearly"), ("diagnostic=oracle", "Sales")])
def test_a_program_gets_only_the_pages_that_any_solver_would(lab, script, report, limit, text):
    program = script("""
        import glob, pypdfium2
        [file] = glob.glob("document/*")
        print(json.dumps([page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(file)]))
    """)
    [page] = json.loads(lab.solve(None, *program, limit).answer)
    assert text in page


def test_an_edited_script_is_another_experiment(lab, script):
    lab.run(*script("print('red')"))
    with pytest.raises(SetupError, match="script_digest"):
        lab.run(*script("print('blue')"))


def test_ask_doctor_and_export_take_a_program(lab, script):
    program = script("chat('First'); print(chat('Second'))")
    lab.run(*program, respond=lambda request: "red")
    done = lab.command("export", lab.saved().path, "-o", "export")
    exported = "".join(path.read_text() for path in (lab.folder / "export").glob("*.jsonl"))
    assert "First" in exported and "Second" in exported, done.stderr
    models = [one for one in lab.overrides() if one.startswith(("lm.", "vlm."))]
    assert "Answer: red" in lab.command("ask", "page.png", "Which?", *models, *program).stdout
    done = lab.command("doctor", *lab.overrides(*program, f"solver.readable=[{lab.folder}]"))
    assert done.returncode and "gold" in done.stdout


async def test_a_dry_run_shows_the_programs_first_request(lab, script):
    rehearsal = await dry_run(lab.job(*script("chat('From the program')")).config)
    assert rehearsal.first.request.messages[0].text == "From the program" and not lab.server.requests
