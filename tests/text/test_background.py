"""Nothing waits for text that it has not asked for."""

import asyncio
import threading
from typing import ClassVar

import pytest

from docvqa.core.errors import PageError
from docvqa.pages import FileDocument, PagesConfig, PageStore
from docvqa.text import OpenText, PageText, TextEngine, TextStore
from tests.support.lab import REASONER, agent, code, last_output, question_of, submit_output, write_pdf

READ = []
TYPED = set()
GO_ON = threading.Event()
HELD = ("ocr=text-layer", f"ocr._target_={__name__}.Held", "solver=rvlm_full")


class Held(TextEngine):
    """It notes each page that it begins, and reads those of `scan.pdf` only once `GO_ON` is set."""

    name: ClassVar[str] = "held"
    pages_at_once: ClassVar[int] = 1

    async def without_ocr(self, document, page):
        return PageText(f"typed {page}") if document.document.id == "typed.pdf" else None

    async def read(self, document, page):
        READ.append((document.document.id, page))
        while not GO_ON.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        if document.document.id == "torn.pdf" and page == 1:
            raise PageError("It is torn.")
        return PageText(f"scanned {page}")


class AfterTyped(TextEngine):
    """It reads `scan3.pdf` only once the episode on `typed3.pdf` has had its turn, and else gives up."""

    name: ClassVar[str] = "after-typed"

    async def without_ocr(self, document, page):
        return PageText("typed") if page or document.document.id.startswith("typed") else None

    async def read(self, document, page):
        async with asyncio.timeout(20):
            while document.document.id not in TYPED:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        return PageText("scanned")


@pytest.fixture(autouse=True)
def files(lab):
    READ.clear()
    GO_ON.clear()
    for name, pages in {"scan": 6, "other": 3, "torn": 3, "typed": 1}.items():
        write_pdf(lab.folder / f"{name}.pdf", *[name] * pages)
    lab.questions({"id": "q", "question": "What?", "document": "scan.pdf"})


async def test_a_page_jumps_the_queue_and_documents_finish_one_after_another(lab):
    with PageStore(PagesConfig(), lab.tmp, lab.tmp) as pages:
        store, progress = TextStore(Held(), lab.tmp), []
        store.on_progress = lambda *counts: progress.append(counts)
        scan, other = [await pages.open(FileDocument(n, [lab.folder / n])) for n in ("scan.pdf", "other.pdf")]
        async with OpenText(store, scan).reading_ahead():
            while not READ:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            whole = asyncio.ensure_future(OpenText(store, scan).page_texts())
            wanted = [asyncio.ensure_future(OpenText(store, other).page_texts(one)) for one in (None, [2])]
            while len(store.queue._orders) < 4 or store.queue._workers[0]:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            GO_ON.set()
            assert (await asyncio.gather(whole, *wanted))[2] == ["scanned 2"]
    assert [f"{name[0]}{page}" for name, page in READ] == [
        "s0",
        "o2",
        "s1",
        "s2",
        "s3",
        "s4",
        "s5",
        "o0",
        "o1",
    ]
    assert (progress[0], progress[-1]) == ((1, 9), (9, 9))


def test_an_episode_that_needs_no_text_ends_while_ocr_is_held(lab):
    assert lab.solve(agent(code("SUBMIT(len(page_texts))")), *HELD).answer == "6"
    assert len(READ) <= 1


def test_a_ready_episode_runs_in_the_slot_of_one_that_waits(lab):
    lab.questions(*({"id": n, "question": n, "document": f"{n}.pdf"} for n in ("scan", "typed")))

    def submit(request):
        GO_ON.set()
        return submit_output(request)

    lab.run(*HELD, "max_concurrency=1", respond=agent(code("print(search('0')[0]['text'])"), submit))
    assert [question_of(request) for request in lab.sent_to(REASONER)] == ["scan", "typed", "typed", "scan"]
    assert [row["answer"] for row in lab.rows()] == ["scanned 0", "typed 0"]


def test_every_wait_lends_its_slot_and_not_only_the_first_few(lab, monkeypatch):
    monkeypatch.setattr("docvqa.text.loader._SHORT_WAIT", 0.05)
    names = [f"{kind}{n}" for n in range(6) for kind in ("scan", "typed")]
    for position, name in enumerate(names):
        # Larger files start first.
        write_pdf(lab.folder / f"{name}.pdf", *[name] * (len(names) - position))
    lab.questions(*({"id": name, "question": name, "document": f"{name}.pdf"} for name in names))

    def first_turn(request):
        if question_of(request).startswith("typed"):
            TYPED.add(question_of(request).replace("typed", "scan") + ".pdf")
            return code("SUBMIT('typed')")
        return code("SUBMIT(page_texts[0])")

    TYPED.clear()
    engine = ("ocr=text-layer", f"ocr._target_={__name__}.AfterTyped", "solver=rvlm_full")
    lab.run(*engine, "max_concurrency=1", respond=agent(first_turn))
    assert [row["answer"] for row in lab.rows()] == ["scanned", "typed"] * 6


@pytest.mark.parametrize("solver", ["rvlm_full", "navigator"])
def test_a_search_goes_without_a_bad_page_tells_the_model_and_flags_the_episode(lab, solver):
    GO_ON.set()
    lab.questions({"id": "q", "question": "What?", "document": "torn.pdf"})
    other = "grep('scanned')" if solver == "navigator" else "search('scanned')"
    cell = code(f"print([hit['page'] for hit in search('scanned') + {other}], list(page_texts))")
    record = lab.solve(agent(cell, submit_output), *HELD[:2], f"solver={solver}")
    assert record.answer == "[0, 2, 0, 2] ['scanned 0', '', 'scanned 2']"
    before, after = (request.text for request in lab.sent_to(REASONER))
    assert "could not be read" not in before and after.endswith("searches and page texts: 1.")
    assert record.trouble.flags == ["1 page whose text could not be read"]
    assert lab.rows()[0]["unread_pages"] == 1


def test_a_one_call_solver_is_told_of_a_bad_page(lab):
    GO_ON.set()
    lab.questions({"id": "q", "question": "scanned", "document": "torn.pdf"})
    record = lab.solve(lambda request: "FINAL ANSWER: x", *HELD[:2], "solver=ocr_bm25_baseline")
    assert record.answer == "x" and "searches and page texts: 1." in lab.server.requests[0].text


def test_a_bad_page_is_an_error_only_for_the_episode_that_asks_for_it(lab):
    GO_ON.set()
    lab.questions(*({"id": f"p{n}", "question": str(n), "document": "torn.pdf"} for n in range(3)))
    lab.run(*HELD, respond=agent(lambda request: code(f"SUBMIT(page_texts[{question_of(request)}])")))
    assert [row["answer"] or row["status"] for row in lab.rows()] == ["scanned 0", "error", "scanned 2"]


USES = [
    "'|'.join(t)", "json.dumps(t)", "json.dumps({'a': t}, indent=1)", "t[1:5:2]", "t[-1]", "t[::-1]", "t[9:]",
    "'scanned 3' in t", "t", "str(t)", "t + t", "['x'] + t", "t == list(t)", "list(t) == t", "sorted(t)[-1]",
    "t.index('scanned 2')", "[*reversed(t)]", "copy.deepcopy(t)", "pickle.loads(pickle.dumps(t))", "t * 2",
    "np.array(t).tolist()", "isinstance(t, list)", "type(t)", "t[6]", "t['a']", "t.foo",
    "(t.pop(), t[-1], len(t))", "pprint.pformat(t)", "dict(enumerate(t))", "t[np.int64(2)]",
]  # fmt: skip


async def test_page_texts_behaves_as_a_list_whatever_is_done_first():
    from docvqa.core.repl import Deferred
    from docvqa.sandbox import ProcessSandbox, SandboxConfig

    texts, fetched = [f"scanned {n}" for n in range(6)], []

    async def fetch(pages):
        fetched.append(pages)
        return texts if pages is None else [texts[page] for page in pages]

    async def output(value, use):
        async with sandbox.repl({"t": value}, {}, None) as repl:
            return (await repl.run(f"import copy, json, pickle, pprint\n{use}", 2000)).output

    async with ProcessSandbox(SandboxConfig(isolation="auto")) as sandbox:
        assert await output(Deferred(6, fetch), "len(t), t[4], t[3:], t[4]") and fetched == [[4], [3, 5]]
        assert [await output(Deferred(6, fetch), use) for use in USES] == [
            await output(texts, u) for u in USES
        ]


def test_the_oracle_reads_only_the_pages_of_its_evidence(lab):
    GO_ON.set()
    lab.questions({"id": "q", "question": "What?", "document": "scan.pdf", "evidence": [3, 5]})
    lab.solve(agent(code("print(len(page_texts), page_texts[1])"), submit_output), *HELD, "diagnostic=oracle")
    assert last_output(lab.sent_to(REASONER)[1]) == "2 scanned 4"
