"""Every command and program that the manual shows, as it is typed there.

A scripted server stands for each model, and a stand-in for the Hub, so those that need a key run too.
"""

import json
import re
import shlex
import shutil
from urllib.request import urlopen

import pytest

from tests.retrieval.test_retrievers import serve
from tests.support import hub
from tests.support.datasets import write_docvqa2026, write_rows
from tests.support.lab import ROOT, answer_at_once, quadrants, write_pdf
from tests.support.server import Raw, Say, completion
from tests.viewer.samples import address_of

README = ROOT / "README.md"
# These have tests of their own, on the real model, the examples and an MCP server.
TESTED_APART = {"tutorial.md", "extending.md", "own-solvers.md", "outside-tools.md"}
LISTED = re.findall(r"\(docs/([\w-]+\.md)\)", README.read_text().partition("## The manual")[2])
PAGES = [README, *(ROOT / "docs" / name for name in dict.fromkeys([*LISTED, "results.md"]))]
PAGES = [page for page in PAGES if page.name not in TESTED_APART]
QUESTIONS = 16
# The tutorial's test runs the embedded model. Here one page, and a server, are enough.
EMBEDDED = ["data.count=1", "vlm.model=hosted_vllm/m", "lm.model=hosted_vllm/m"]


def blocks(page, language):
    fenced = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text())
    return [text for kind, text in fenced if kind == language]


def commands(page, language):
    lines = "".join(blocks(page, language)).replace("\\\n", "").splitlines()
    return [shlex.split(line) for line in lines if language == "sh" or line.startswith("docvqa ")]


def reply_to(request):
    if "Which number is printed here?" in request.text:
        return Say("4526")
    if request.body.get("logprobs"):
        return Say("Yes", logprobs={"Yes": -0.1, "No": -2.3})
    if "Yes if the candidate is right" in request.text:
        return Say("No")
    if "<new_section>" in request.text:
        return Say("<new_section>Look twice.</new_section>")
    return Say(answer_at_once("7")(request))


def respond(request):
    if request.path.endswith("/embeddings"):
        return serve(request)
    body = completion([reply_to(request)] * request.body.get("n", 1), request.model, logprobs=True)
    # OpenRouter states what a call cost.
    body["usage"]["cost"] = 0.001
    return Raw(body)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def published_sets(folder):
    """The files of the two benchmarks that the manual downloads."""
    asked = [(f"q{n}", f"What is figure {n}?", str(7 + n % 2)) for n in range(QUESTIONS)]
    documents = [
        {"doc_id": row[0], "category": "maps", "pages": [quadrants()], "questions": [row]}
        for row in asked[:4]
    ]
    [table] = write_docvqa2026(folder / "docvqa", documents).rglob("*.parquet")
    facts = {"doc_type": "Report", "evidence_pages": "[1]", "evidence_sources": "[]", "answer_format": "Int"}
    rows = [facts | {"doc_id": f"{name}.pdf", "question": text, "answer": gold} for name, text, gold in asked]
    long = {"data/train-00000-of-00001.parquet": write_rows(folder / "long.parquet", rows).read_bytes()}
    long |= {f"documents/{row['doc_id']}": (folder / "report.pdf").read_bytes() for row in rows}
    return {"DocVQA-2026": {f"data/{table.name}": table.read_bytes()}, "MMLongBench-Doc": long}


def write_users_files(folder):
    for name in ("report.pdf", "reports/northwind-2022.pdf", "invoices/007.pdf", "invoices/008.pdf"):
        (folder / name).parent.mkdir(exist_ok=True)
        write_pdf(folder / name, f"This is {name}", "The total is 7")
    shutil.copy(folder / "invoices/007.pdf", folder / "reports")
    for name, page in (("questions.csv", "own-data.md"), ("fields.csv", "collections.md")):
        (folder / name).write_text(*blocks(ROOT / "docs" / page, "csv"))
    write_lines(folder / "theirs.jsonl", ({"id": n, "pred": "8"} for n in range(QUESTIONS)))
    (folder / "theirs.csv").write_text("id,output\n" + "".join(f"{n},8\n" for n in range(QUESTIONS)))
    (folder / "corrected.json").write_text('{"1": "7"}')
    (folder / "labels.csv").write_text("id,label\n0,yes\n1,yes\n3,no\n")
    needle = {"id": "n", "question": "Which colour?", "answer": "red", "image": "page.png", "category": "c"}
    write_lines(folder / "visualneedle.jsonl", [needle])
    shutil.copytree(ROOT / "examples/own_prompt/my_prompts", folder / "my_prompts")
    shutil.copytree(ROOT / "examples/own_program", folder / "examples/own_program")


@pytest.fixture
def env(lab):
    write_users_files(lab.folder)
    lab.server.respond = respond
    with hub.serving({}, published_sets(lab.folder)) as server:
        addresses = dict.fromkeys(("HOSTED_VLLM_API_BASE", "OPENROUTER_API_BASE"), lab.server.url)
        yield hub.environment(server, lab.folder) | addresses | {"OPENROUTER_API_KEY": "sk-or-scripted"}


@pytest.mark.real
def test_the_commands_in_the_order_of_the_manual(lab, env):
    typed = [(page.name, command) for page in PAGES for command in commands(page, "sh")]
    assert len(typed) > 50
    failures = []
    for page, (program, *arguments) in typed:
        assert program == "docvqa"
        if arguments[0] == "view" and "--html" not in arguments:
            viewer = lab.start(*arguments, env=env)
            with urlopen(address_of(viewer)) as shown:
                assert b"<script" in shown.read()
            viewer.terminate()
            continue
        more = EMBEDDED if "experiment=needles-small" in " ".join(arguments) else []
        if (done := lab.command(*arguments, *more, env=env)).returncode:
            failures.append(f"{page}: {shlex.join(arguments)}\n{done.stdout[-600:]}{done.stderr[-600:]}")
    assert not failures, "\n\n".join(failures)


@pytest.mark.real
@pytest.mark.parametrize(
    ("page", "printed"), [("python.md", "7 answered 7"), ("training.md", "0.0 None")], ids=["api", "env"]
)
def test_the_programs(lab, env, page, printed):
    body = "".join(
        f"    {line}\n" for text in blocks(ROOT / "docs" / page, "python") for line in text.splitlines()
    )
    policy = "def my_policy(messages):\n    return '```python\\nSUBMIT(7)\\n```'\n"
    source = f"import asyncio\n{policy}async def main():\n    import docvqa\n{body}asyncio.run(main())\n"
    done = lab.command(source, program=["-c"], env=env)
    assert done.returncode == 0 and printed in done.stdout, done.stderr


def test_no_command_escapes_those_tests():
    """The one that is left needs Slurm, and the tests of launchers check the script that it submits."""
    unmarked = [command[:3] for page in PAGES for command in commands(page, "")]
    assert unmarked == [["docvqa", "eval", "launcher=slurm"]]
