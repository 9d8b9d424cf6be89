from pathlib import Path

import pytest

from tests.pages.samples import pdf
from tests.text.scans import text_folder

SHARED = Path(__file__).parents[3] / "shared" / "mmlongbench" / "documents"


@pytest.fixture
def markdown(tmp_path, text_of):
    async def text(*pages):
        path = pdf(tmp_path / "doc.pdf", *[[]] * len(pages))
        folder = text_folder(tmp_path, path, "ocr-text-layer")
        folder.mkdir(parents=True)
        for n, page in enumerate(pages):
            (folder / f"page_{n}.md").write_text(page, encoding="utf-8")
        return await text_of(path)

    return text


async def test_search_gives_the_hits_that_exist_best_first_and_prints_nothing(tmp_path, text_of, capfd):
    text = await text_of(
        pdf(tmp_path / "a.pdf", [(50, 50, "The pump is old")], [(50, 50, "Pumps are leaking")])
    )
    hits = await text.search("which pump leaks?", 5)
    assert [(hit.page, hit.text) for hit in hits] == [(1, "Pumps are leaking"), (0, "The pump is old")]
    assert hits[0].score > hits[1].score > 0
    assert await text.search("which pump leaks?", 1) == hits[:1]
    for query, k in [("what is the", 5), ("", 5), ("?!", 5), ("turbine", 5), ("pump", 0), ("pump", -1)]:
        assert await text.search(query, k) == []
    assert capfd.readouterr() == ("", "")


async def test_blank_pages(tmp_path, text_of):
    text = await text_of(pdf(tmp_path / "a.pdf", [], []))
    assert (await text.page_texts(), await text.search("pump", 5)) == (["", ""], [])


async def test_each_label_on_a_dense_page_is_its_own_hit_with_a_tight_box(tmp_path, text_of):
    labels = [(30 + 90 * x, 40 + 36 * y, f"Bay {'ABCDEF'[x]}-{y}") for y in range(20) for x in range(6)]
    text = await text_of(pdf(tmp_path / "a.pdf", labels))
    for x, y, label in labels:
        [hit] = await text.search(f"the code at {label}", 1)
        assert hit.text == label
        assert hit.box[:2] == pytest.approx((2 * x, 2 * y - 18), abs=4)
        assert hit.box.width < 90 and hit.box.height < 28


async def test_a_long_paragraph_is_cut_into_chunks_with_boxes_of_their_own(tmp_path, text_of):
    lines = [(50, 50 + 12 * n, f"{n}marker in a long paragraph that goes on and on") for n in range(50)]
    text = await text_of(pdf(tmp_path / "a.pdf", lines))
    for n in (0, 27, 49):
        [hit] = await text.search(f"{n}marker", 5)
        assert 300 < len(hit.text) <= 500 or n == 49
        assert hit.box.y1 < 2 * (50 + 12 * n) < hit.box.y2 < hit.box.y1 + 300


@pytest.mark.parametrize(
    ("query", "wanted", "other"),
    [
        ("7", "Table 7", "Table 17"),
        ("B-7", "Gate B‑7 is shut", "B 7"),
        ("b7", "Gate B-7", "Gate B-8"),
        ("Exhibit A", "Exhibit A", "Exhibit B"),
        ("IT budget", "IT budget", "HR budget"),
        ("6779511", "$ 6,779,511", "779"),
        ("3.5", "rose 3.5%", "3 of 5"),
        ("international", "an inter-\nnational firm", "a national firm"),
        ("cafe office", "Café oﬃce", "office"),
        ("营业收入是多少", "本年度营业收入增长", "本年度员工人数"),
        ("2024", "截至2024年底", "截至2023年底"),
        ("выручка", "Выручка за год", "Прибыль за год"),
        ("320", "$320^1 million", "$3201 million"),
        ("4.5", "a ratio of 4.5⁷", "a ratio of 4.57"),
        ("m2", "40 m² in all", "40 m in all"),
        ("ميزانية", "مِيزَانِيَّة الميناء", "هيئة الميناء"),
        ("مِيزَانِيَّة", "ميزانيـــة الميناء", "هيئة الميناء"),
        ("الارشاد", "قوارب الإرشاد", "قوارب الصيد"),
        ("المينا", "هيئة الميناء", "هيئة السوق"),
        ("שלום", "שָׁלוֹם", "שנה"),
        ("λιμανι", "Το λιμάνι", "Το πλοίο"),
        ("lodz tromso", "Łódź, Tromsø", "Lodz"),
        ("जरूरत", "ज़रूरत", "सूरत"),
        ("काम", "काम", "कम"),
        ("ทาเรอ", "ท่าเรือ", "ทอดเอง"),
    ],
)
async def test_what_can_be_found(markdown, query, wanted, other):
    text = await markdown(other, wanted)
    assert (await text.search(query, 1))[0].page == 1


async def test_a_picture_placeholder_is_not_text(markdown):
    text = await markdown("first", "second", "<!-- image -->\n\n<!-- image -->", "<!-- image -->\nlast")
    assert (await text.page_texts())[:3] == ["first", "second", ""]
    assert await text.search("image", 5) == []
    assert [(hit.page, hit.text) for hit in await text.search("last", 5)] == [(3, "last")]


async def test_chunks_of_markdown_are_short_and_lose_nothing(markdown):
    page = "收入" * 700 + "\n\n" + " ".join(f"pump {n}." for n in range(300))
    hits = await (await markdown(page)).search("pump 收入", 99)
    assert max(len(hit.text) for hit in hits) <= 500
    assert sorted("".join("".join(hit.text for hit in hits).split())) == sorted("".join(page.split()))


@pytest.mark.skipif(not SHARED.exists(), reason="needs a local MMLongBench-Doc sample")
async def test_a_real_two_column_paper(text_of):
    text = await text_of(SHARED / "2310.07609v1.pdf")
    first = (await text.page_texts())[0]
    assert first.index("Abstract") < first.index("In our age") < first.index("Figure 1: An example")
    hit = (await text.search("greatest depth of the Black Sea", 1))[0]
    assert hit.page == 0 and hit.box.x1 > 595


async def test_a_word_fused_with_a_number_matches_the_two_apart(markdown):
    text = await markdown("Revenue in 2015", "since September19", "Revenue in 2014")
    assert [hit.page for hit in await text.search("FY2015", 5)] == [0]
    assert [hit.page for hit in await text.search("September", 5)] == [1]


async def test_neither_a_footnote_number_nor_the_mark_of_an_unreadable_line_makes_a_term(markdown):
    text = await markdown("$320^1 and 4.5⁷", "[unreadable]")
    assert await text.search("3201 4.57 unreadable", 5) == []
