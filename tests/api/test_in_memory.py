"""Images, tables and boxes as Python programs hold them."""

import pandas as pd
import pytest

import docvqa
from tests.support.lab import EYES, REASONER, agent, code, quadrants, submit_output

CORNER = """
from docvqa.tools import ImageArgument, Tool

class Corner(Tool):
    '''The top left corner.'''

    async def run(self, episode, image: ImageArgument):
        return image.crop((0, 0, 9, 9))
"""


@pytest.fixture
def settings(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    lab.server.respond = agent(code("print(batch_look(pages[-1].crop((0, 0, 50, 50)), '?'))"), submit_output)
    models = {"lm.model": f"hosted_vllm/{REASONER}", "vlm.model": f"hosted_vllm/{EYES}"}
    return models | {"lm.api_base": lab.server.url, "vlm.api_base": lab.server.url}


def test_ask_takes_pillow_images(settings):
    assert docvqa.ask(quadrants().convert("CMYK"), "Colour?", settings=settings).answer == "red"
    assert docvqa.ask(["page.png", quadrants().rotate(180)], "Colour?", settings=settings).answer == "yellow"
    with pytest.raises(docvqa.DocvqaError, match="not bytes"):
        docvqa.ask(b"%PDF-", "Colour?", settings=settings)


def test_evaluate_takes_a_data_frame_and_resumes_with_more_rows(lab, settings):
    rows = [
        {"id": 1, "question": "Colour?", "document": "page.png", "answer": 12},
        {"id": 2, "question": "Colour?", "document": quadrants().rotate(180), "answer": None},
    ]
    first = docvqa.evaluate(data=pd.DataFrame(rows), run_id="r", settings=settings)
    assert [(row["question_id"], row["answer"], row["gold"]) for row in first] == [
        ("1", "red", ["12"]),
        ("2", "yellow", None),
    ]
    lab.server.requests.clear()
    rows.append({"id": 3, "question": "Which colour?", "document": "page.png", "answer": "red"})
    assert docvqa.evaluate(data=rows, run_id="r", settings=settings).score == 0.5
    assert len(lab.sent_to(EYES)) == 1
    with pytest.raises(docvqa.DocvqaError, match="`document` is missing"):
        docvqa.evaluate(data=pd.DataFrame({"question": ["Why?"]}), settings=settings)


@pytest.mark.real
def test_a_users_tool_crops_with_a_tuple(lab):
    (lab.folder / "corner.py").write_text(CORNER)
    lab.server.respond = agent(code("part = corner(pages[0]); SUBMIT([part.size[0], batch_look(part, '?')])"))
    assert lab.eval("+solver.tools.corner={_target_:corner.Corner}").returncode == 0
    assert lab.rows()[0]["answer"] == "9, red"
