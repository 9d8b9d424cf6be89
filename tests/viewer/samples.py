"""Runs for the viewer: made by the real runner where that matters, and otherwise written directly."""

import re
from contextlib import contextmanager

from docvqa.core.events import Call, Candidate, Fold, Observation, Prompt, Refinement, Reset, Step
from docvqa.core.geometry import Box
from docvqa.core.messages import ChatMessage, ToolCall, assistant, user
from docvqa.core.models import Usage
from docvqa.core.questions import Evidence
from docvqa.core.views import Edited
from docvqa.storage.format import Preview
from tests.support.lab import quadrants
from tests.support.runs import ERROR, item, look, write_run

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"> <!-- =1+1 a|b 50% & _x_ [red] ${x}"
SIZE = (800, 600)
GREEN_BOX, BLUE_BOX, GOLD_BOX = (440, 60, 760, 240), (40, 360, 360, 540), (100, 400, 200, 500)


def seen(box, **fields):
    return look(box, page_size=SIZE, **{"turn": 1} | fields)


def step(text, code=None, **fields):
    raw = f"{text}\n```python\n{code}\n```" if code else text
    return Step(raw=raw, code=code, **{"message": assistant(raw), "turn": 1} | fields)


def searching(answer):
    """Every kind of event, on two pages."""
    tried = (Candidate(0, Box(400, 30, 800, 270), 0.25), Candidate(0, Box(*GREEN_BOX), 0.75))
    call = ChatMessage("assistant", (), tool_calls=(ToolCall("1", "crop", '{"box": [1, 2, 3, 4]}'),))
    events = [
        Prompt(messages=(user("The opening words."),)),
        Call(role="lm", purpose="step", usage=Usage(1, 900, 40), seconds=1, finish_reason="stop", turn=1),
        step("I will crop.", "for box in boxes:\n    print(batch_look(box, 'Colour?'))", reasoning="Hmm."),
        seen((400, 30, 800, 270), purpose="probe", reply="P(yes) = 0.25"),
        Refinement(
            policy="boed", page=0, proposed=tried[0].box, candidates=tried, chosen=tried[1].box, turn=1
        ),
        seen(GREEN_BOX, query="Colour?", reply="It is green."),
        step("A child thinks.", agent="task-1", message=call),
        seen(BLUE_BOX, agent="task-1", query="And here?", reply="It is blue."),
        Observation(messages=(user("Output:\ngreen"),), turn=1),
        step("Next page.", "rotate()", turn=2),
        seen(BLUE_BOX, page=3, turn=2, picture=Edited("edited.png", (40, 40))),
        Observation(messages=(user("NameError"),), failed=True, restarted=True, turn=2),
        Fold(through=1, turn=2),
        Reset(summary="So far, green.", turn=2),
    ]
    previews = {page: Preview(file="page.png", page_size=SIZE) for page in (0, 3)}
    return {"answer": answer, "events": events, "previews": previews, "page_count": 5}


def hostile():
    events = [
        Prompt(messages=(user(HOSTILE),)),
        step(HOSTILE, HOSTILE + " ", agent="<b>"),
        seen(GREEN_BOX, query=HOSTILE, reply=HOSTILE, purpose=HOSTILE),
        Observation(messages=(user(HOSTILE),), turn=1),
    ]
    return searching(HOSTILE) | {"events": events, "error": HOSTILE}


def write_sample(path, **manifest):
    evidence = (Evidence(page=0, box=Box(*GOLD_BOX)),)
    items = [
        item("colour", "blue", text="Which colour is marked?", category="maps", evidence=evidence),
        item("easy", category="maps"),
        item("down", category="tables"),
        item(HOSTILE, "safe", text=HOSTILE, category=HOSTILE),
    ]
    episodes = {
        "colour": [searching("green"), searching("blue")],
        "easy": ["yes", "yes"],
        "down": [ERROR, None],
        HOSTILE: [hostile(), None],
    }
    run = write_run(path, episodes, items, labels={"solver": HOSTILE}, **manifest)
    run.images.mkdir()
    # Half the page's size, as the preview of a large page is.
    quadrants((400, 300)).save(run.images / "page.png")
    quadrants().crop((300, 200, 340, 240)).save(run.images / "edited.png")
    return run


def address_of(process):
    line = process.stdout.readline()
    assert line, process.stderr.read()
    return re.search(r"http://127\.0\.0\.1:\d+/\?token=\w+", line)[0]


@contextmanager
def chromium():
    import shutil

    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert path, "The viewer's tests need Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
