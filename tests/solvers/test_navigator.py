import re

import pytest
from PIL import Image

import docvqa
from docvqa.core.events import Look
from docvqa.core.geometry import Box
from docvqa.pages import Block
from docvqa.text.find.figures import figures_on
from docvqa.text.find.outline import captions_of, printed_numbers
from docvqa.tools.disagreements import disagreements
from tests.pages.samples import pdf
from tests.solvers.navigating import BLUE_SQUARE, RED_SQUARE, TABLE, box_of, values, write_report
from tests.support.lab import EYES, REASONER, ROOT, agent, answer_at_once, code, colour_of, last_output
from tests.text.test_background import GO_ON, HELD, READ

WITHOUT_GREP = {"+without": "grep", "lm.model": "ollama/any"}
NAVIGATOR = ("solver=navigator", "ocr=text-layer")


@pytest.fixture(autouse=True)
def report(lab):
    write_report(lab.folder / "report.pdf")
    lab.questions({"id": "q", "question": "What?", "document": "report.pdf", "evidence": [5, 7]})


def first_message(lab, *overrides):
    lab.server.requests.clear()
    lab.run(*overrides, f"run_id=r{len(list(lab.folder.glob('runs/*')))}", respond=answer_at_once("x"))
    return lab.server.requests[0].messages[-1]["content"]


def test_the_map_names_bookmarks_captions_and_printed_numbers(lab):
    message = first_message(lab, *NAVIGATOR)
    assert '\n7: "Part 7"\n' in message and '2-11 as "1" to "10"' in message
    assert 'Captions:\n3: "Figure 1: Tonnes landed by month"\n4: "Table 2. Fees"\n' in message
    write_report(lab.folder / "report.pdf", bookmarks=False)
    assert '\n7: "Chapter on topic 7"\n' in first_message(lab, *NAVIGATOR)


def test_a_map_from_the_cache_is_the_same_and_needs_no_text_layer(lab, monkeypatch):
    surveyed = first_message(lab, *NAVIGATOR)
    [kept] = lab.folder.glob("cache/text-v2/outlines/*/*")
    kept.write_text("damaged")
    assert first_message(lab, *NAVIGATOR) == surveyed
    monkeypatch.setattr("docvqa.text.find.survey._layer", None)
    assert first_message(lab, *NAVIGATOR) == surveyed


def test_the_map_is_bounded_and_spans_the_document(lab):
    write_report(lab.folder / "report.pdf", pages=60)
    short = "solver.tools.outline.max_characters=500"
    drawn = first_message(lab, *NAVIGATOR, short).partition("Document: ")[0]
    assert len(drawn) < 500 + 300 and re.search(r'5\d: "Part 5\d"', drawn) and "more, in `outline`" in drawn
    assert values(lab, ["len(outline)"], short) == [62]


def test_the_map_names_scans_and_waits_for_no_ocr(lab):
    READ.clear()
    GO_ON.clear()
    Image.new("L", (300, 400), 200).save(lab.folder / "scan.pdf")
    lab.questions({"id": "q", "question": "What?", "document": ["report.pdf", "scan.pdf", "page.png"]})
    message = first_message(lab, *HELD[:2], "solver=navigator")
    assert (
        '0: "report.pdf"\n12: "scan.pdf"\n13: "page.png"' in message and "comes from OCR: 12-13." in message
    )


def test_search_gives_one_hit_a_page_with_its_whole_table_and_understands_references(lab):
    queries = ["harbour works", "towage", "What does Fig. 1 show?", "the heading on page 3", "the last page"]
    common, table, figure, page, last = values(
        lab, [f"[(hit['page'], hit['text'][:120]) for hit in search({query!r})]" for query in queries]
    )
    assert len({page for page, _ in common}) == len(common) == 5
    assert (
        "Service | 2019 | 2020\nPilotage | 860 | 990\nTowage | 1,430 | 1,515\nBerths | 77 | 81" in table[0][1]
    )
    assert [page for page, _ in figure[:2]] == [3, 1] and figure[0][1].startswith("Figure 1: Tonnes")
    assert {page for page, _ in page[:2]} == {2, 4} and last[0][0] == 11


def test_grep_crosses_lines_and_no_pattern_can_hang_it(lab):
    rows, crossing, hard = values(
        lab, [r"grep(r'\d,\d{3}')", r"len(grep('respect. the HARBOUR'))", "grep('(.*.*)*#')"]
    )
    assert [(row["page"], row["text"]) for row in rows] == [(4, "Towage | 1,430 | 1,515")]
    assert (crossing, hard) == (12, [])
    lab.run(*NAVIGATOR, "run_id=bad", respond=agent(code("grep('(?<=a)b')"), code("SUBMIT(1)")))
    assert "no look-arounds" in last_output(lab.sent_to(REASONER)[-1])


def test_a_hit_has_a_margin_and_its_origin_and_a_row_has_its_table(lab):
    [row], [table], [hit] = values(lab, ["grep('towage')", "table(4)", "search('towage')"])
    assert (row["caption"], row["columns"]) == ("Table 2. Fees", list(TABLE[0]))
    assert row["text_from"] == hit["text_from"] == "layer"
    assert (row["box"][0], row["box"][2]) == (table["box"][0] - 6, table["box"][2] + 6)


def test_the_published_search_keeps_its_four_keys(lab):
    [[hit]] = values(lab, ["search('towage')"], "+without=page-search")
    assert list(hit) == ["page", "score", "text", "box"]


def test_read_says_how_much_text_it_leaves_out(lab):
    lines = [f"Line {n:02} of the tariff names a fee of 1,234,567 for each berth" for n in range(40)]
    pdf(lab.folder / "report.pdf", [(50, 60 + 12 * n, line) for n, line in enumerate(lines)])
    [text] = values(lab, ["read(pages[0], 'What?')['text']"])
    *shown, note = text.split("\n")
    left_out = sum(len(line) + 1 for line in lines[len(shown) :])
    assert shown == lines[: len(shown)] and note.startswith(f"[{left_out:,} more characters are left out.")


def test_figures_have_a_kind_a_box_and_a_caption(lab):
    [found] = values(lab, ["figures()"])
    assert [(one["page"], one["kind"], one["caption"]) for one in found] == [
        (3, "chart", "Figure 1: Tonnes landed by month"),
        (4, "table", "Table 2. Fees"),
        (5, "picture", None),
    ]
    assert found[0]["box"] == pytest.approx((200, 544, 632, 800), abs=4)
    assert found[2]["box"] == (200, 700, 600, 1000)


@pytest.mark.parametrize(("limit", "looks"), [("max_side=65000", 5), ("max_side=1024", 20)])
def test_an_overview_fits_the_model_and_the_record_knows_its_pages(lab, limit, looks):
    write_report(lab.folder / "report.pdf", pages=40)

    def eyes(request):
        return "red" if box_of("red", request.images[0]) else "None"

    [sheets] = values(lab, ["overview(None, 'Any red?')"], f"vlm.images.{limit}", eyes=eyes)
    assert len(sheets) <= looks and [page for sheet in sheets for page in sheet["pages"]] == list(range(40))
    assert [6 in sheet["pages"] for sheet in sheets] == [sheet["reply"] == "red" for sheet in sheets]
    record = lab.saved().episodes.read(("q", 1))
    pictures = [event.picture for event in record.events if isinstance(event, Look)]
    assert sorted(list(picture.pages) for picture in pictures) == [sheet["pages"] for sheet in sheets]
    assert {request.images[0].size for request in lab.sent_to(EYES)} == {one.size for one in pictures}


@pytest.mark.parametrize("boxes", ["xyxy_1000", "yxyx_1000", "xyxy_pixels"])
def test_locate_lands_on_the_box_in_each_convention_however_nested_the_crop(lab, boxes):
    def eyes(request):
        image = request.images[0]
        if not (box := box_of("red", image)):
            return "None"
        x1, y1, x2, y2 = (round(1000 * n / side) for n, side in zip(box, image.size * 2, strict=True))
        return str(
            list({"xyxy_1000": (x1, y1, x2, y2), "yxyx_1000": (y1, x1, y2, x2), "xyxy_pixels": box}[boxes])
        )

    nested = "pages[6].crop((600, 900, 1300, 1500)).resize((350, 600)).crop((50, 100, 340, 400))"
    images = ["pages[6]", nested, "pages[0]"]
    settings = f"vlm.boxes={boxes}", "vlm.images.multiple_of=28", "vlm.images.max_side=900"
    *found, nothing = values(lab, [f"locate({image}, 'red')" for image in images], *settings, eyes=eyes)
    for [place] in found:
        assert place["page"] == 6 and place["box"] == pytest.approx(RED_SQUARE, abs=4)
    assert nothing == []


def test_several_images_go_in_one_request_and_each_is_a_look(lab):
    def eyes(request):
        return " ".join(map(colour_of, request.images))

    both = f"look([pages[6].crop({RED_SQUARE}), pages[6].crop({BLUE_SQUARE})], 'Colours?')"
    assert values(lab, [both, both], eyes=eyes) == ["red blue"] * 2
    assert "Image 2:" in lab.sent_to(EYES)[0].text and lab.rows()[0]["looks"] == 4


def test_read_exposes_a_misreading(lab):
    def eyes(request):
        """The second model is sent too few pixels to tell a 6 from an 8."""
        return "Pilotage: 860" if request.images[0].width > 200 else "Pilotage: 880"

    second = ["+vlm@models.second=qwen-3_5-27b-vllm-local", f"models.second.api_base={lab.server.url}"]
    second += ["models.second.images.max_side=100", "solver.tools.read.roles=[vlm,second]"]
    [read] = values(lab, ["read(pages[4].crop((190, 636, 760, 664)), 'The 2019 fee?')"], *second, eyes=eyes)
    assert (read["text"], read["text_from"]) == ("Pilotage | 860 | 990", "layer")
    assert read["readings"] == {"vlm": "Pilotage: 860", "second": "Pilotage: 880"}
    assert "second read '880' where the text has '860'" in read["disagreements"]
    assert not any(one.startswith("vlm") and "the text" in one for one in read["disagreements"])


@pytest.mark.parametrize(
    ("reading", "text", "disputed"),
    [
        ("The total in 2019 is $1430.", "Towage | 1,430", False),
        ("Unknown", "Towage | 1,430", False),
        ("Signed by Ada Okafor", "ADAOKAFOR", False),
        ("42", "", False),
        ("Signed by Ada Okafer", "Ada Okafor", True),
        ("3.5", "35", True),
    ],
)
def test_what_counts_as_a_disagreement(reading, text, disputed):
    assert bool(list(disagreements({"vlm": reading}, text, "The total in 2019?"))) == disputed


def test_clipped_output_is_read_on_without_running_the_cell_again(lab):
    cells = "print(*range(4000))", "rest = clipped_output()\nprint(len(rest))", "SUBMIT(rest)"
    rest = lab.solve(agent(*map(code, cells)), *NAVIGATOR).answer
    head, tail = re.split(r"\n\[\.\.\. clipped.*\n", last_output(lab.sent_to(REASONER)[1]))
    assert "".join((head + rest + tail).split()) == "".join(map(str, range(4000)))


def test_crop_black_blanks_the_new_tools_crops(lab):
    crop = f"pages[6].crop({RED_SQUARE})"
    calls = [
        f"locate({crop}, 'x')",
        f"read({crop}, 'x')",
        f"look([{crop}, {crop}], 'x')",
        "overview([6], 'x')",
    ]
    values(lab, calls, "diagnostic=crop_black", eyes=lambda request: "None")
    images = [image for request in lab.sent_to(EYES) for image in request.images]
    assert len(images) == 5 and {image.convert("L").getextrema() for image in images} == {(0, 0)}


def test_under_the_oracle_every_tool_keeps_to_the_evidence(lab):
    calls = ["search('towage')[:1]", "grep('topic')", "figures()", "outline"]
    found = values(lab, [f"[one['page'] for one in {call}]" for call in calls], "diagnostic=oracle")
    assert found == [[0], [0, 1], [0], [0, 1, 0]]


def test_the_experiment_switches_each_part_off_in_turn(lab):
    lab.server.respond = answer_at_once("x")
    done = lab.eval("experiment=navigator-ablations", "ocr=text-layer", "report_html=false")
    prompts = [request.text for request in lab.server.requests]
    assert done.returncode == 0, done.stderr
    assert len(set(prompts)) == len({path.stem for path in ROOT.glob("configs/without/*.yaml")} - {"mcp"})
    for tool in ("outline", "grep", "figures", "table", "overview", "locate", "read", "clipped_output"):
        assert sum(not re.search(f"`{tool}[(`]", prompt) for prompt in prompts) == 1, tool


def test_a_part_is_switched_off_from_python():
    tools = docvqa.load_config(lm="custom-ollama", solver="navigator", settings=WITHOUT_GREP).solver.tools
    assert tools["overview"] and not tools["grep"]


def test_a_running_header_is_one_caption_and_a_spread_has_two_numbers():
    def page(number):
        texts = {"Exhibit 300: Business case": 20, str(2 * number): 980, str(2 * number + 1): 985}
        return [Block(text, Box(0, y, 90, y + 10)) for text, y in texts.items()]

    pages = [page(number) for number in range(1, 6)]
    assert [caption.page for caption in captions_of(pages)] == [0]
    assert list(printed_numbers(pages, [1000] * 5).values()) == ["2-3", "4-5", "6-7", "8-9", "10-11"]


def test_a_ruled_grid_of_prose_is_a_table_and_underlined_prose_is_no_figure():
    cells = [Block("some\nwords", Box(x, y, x + 150, y + 40)) for x in (110, 310) for y in (110, 210)]
    across = [Box(100, y, 500, y + 1) for y in (100, 200, 300)]
    down = [Box(x, 100, x + 1, 300) for x in (100, 300, 500)]
    whole = Box(0, 0, 1200, 1600)
    assert [figure.kind for figure in figures_on(0, whole, cells, [], across + down)] == ["table"]
    lines = [Box(100, y, 500, y + 1) for y in range(100, 300, 20)]
    assert figures_on(0, whole, [Block("prose", Box(100, 90, 500, 290))], [], lines) == []
