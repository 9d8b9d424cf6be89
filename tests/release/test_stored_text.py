"""The text caches of both releases are migrated whole, with the pages that their owners corrected."""

import hashlib
import itertools
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import pytest

from docvqa.pages import FileDocument, PagesConfig, PageStore
from docvqa.text import Auto, OpenText, PageText, TextEngine, TextLayer, TextStore
from docvqa.util.files import short_hash
from tests.release.scenario import EDITED_PAGE, overrides
from tests.release.second_scenario import CORRECTED_PAGE, TEXT
from tests.support.lab import agent, code, write_pdf
from tests.text.scans import FILES, text_folder

FIXTURES = Path(__file__).parent / "fixtures"
LEASE = "The lease of the warehouse ends in October"
KEY = Path("set/val")


def released(lab, monkeypatch, release, questions):
    """Puts a release's files and its text cache where that release had them."""
    shutil.copytree(FIXTURES / release, lab.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("runs"))
    monkeypatch.chdir(lab.folder)
    place = short_hash(str((lab.folder / f"{questions}.jsonl").resolve()))
    return Path(shutil.move(lab.folder / "text", lab.folder / "cache/local" / f"{questions}-{place}"))


@pytest.fixture
def no_reading(monkeypatch):
    """Makes the default engine that of the second release, so that its pages must come from the cache."""

    async def refuse(self, document, page):
        pytest.fail(f"Page {page} was read again.")

    monkeypatch.setattr(Auto, "without_ocr", refuse)
    monkeypatch.setattr(Auto, "revision", 1)


async def texts_of(folder, path, engine, doc_id="doc"):
    with PageStore(PagesConfig(), folder / "cache", folder / "images") as pages:
        document = await pages.open(FileDocument(doc_id, [path]))
        return await OpenText(TextStore(engine, folder / "cache"), document, KEY).page_texts()


def as_released(folder, source, markdown, corrected=None):
    folder.mkdir(parents=True)
    (folder / "page_0.md").write_text(corrected or markdown)
    digest = hashlib.sha256(markdown.encode()).hexdigest()
    sidecar = {"version": 1, "source": source, "markdown_sha256": digest, "blocks": []}
    (folder / "page_0.json").write_text(json.dumps(sidecar))


def first_page_of(path):
    return f"{hashlib.sha256(path.read_bytes()).hexdigest()[:32]}-0"


class Costly(TextEngine):
    name: ClassVar[str] = "costly"

    async def read(self, document, page):
        return PageText("read again")


@pytest.fixture
def one_page(tmp_path):
    write_pdf(tmp_path / "a.pdf", "A")
    return tmp_path / "a.pdf"


def test_the_first_releases_cache_keeps_its_edited_page_and_has_the_other_read_again(lab, monkeypatch):
    old = released(lab, monkeypatch, "format-1", "questions")
    cell = "SUBMIT([*page_texts, search('heliotrope')[0]['page'], search('units')[0]['page']])"
    record = lab.solve(agent(code(cell)), *overrides("rlm_ocr"))
    assert record.answer == f"{EDITED_PAGE}, Sales rose to 412 units, 0, 1"
    new = text_folder(lab.folder, lab.folder / "report.pdf", "ocr-text-layer")
    assert (new / "page_0.md").read_text() == EDITED_PAGE and not list(old.rglob("page_*"))
    assert json.loads((new / "page_1.json").read_text())["source"].endswith(f"revision {TextLayer.revision}")


@pytest.mark.parametrize("moved", [False, True], ids=["in place", "in another dataset"])
def test_the_second_releases_cache_gives_every_page_and_none_is_read(lab, monkeypatch, no_reading, moved):
    old = released(lab, monkeypatch, "e72d95a", "folder")
    if moved:
        old = old.rename(old.with_name("another"))
    cell = "SUBMIT([*page_texts, search('corrected')[0]['page'], search('warehouse')[0]['box'][0]])"
    for run_id in ("first", "second"):
        record = lab.solve(agent(code(cell)), *TEXT, f"run_id={run_id}")
        assert record.answer == f"{CORRECTED_PAGE}, {LEASE}, 0, 60"
    assert not list(old.rglob("page_*"))


async def test_what_an_earlier_revision_read_is_read_again_and_a_correction_stands(tmp_path):
    shutil.copytree(FIXTURES / "e72d95a/text", tmp_path / "cache" / KEY)
    assert await texts_of(tmp_path, FIXTURES / "e72d95a/letters", Auto(), "letters") == [
        CORRECTED_PAGE,
        LEASE,
    ]
    sources = [json.loads(path.read_text())["source"] for path in tmp_path.glob("cache/text-v2/ocr/*/*.json")]
    assert sorted(source.rpartition(" ")[2] for source in sources) == ["1", str(Auto.revision)]


class Killed(BaseException):
    pass


async def test_a_migration_that_is_interrupted_at_any_step_loses_nothing(tmp_path, no_reading):
    """Each attempt dies at a later change to the disk, and from then on can change nothing, as if killed."""
    letters = FIXTURES / "e72d95a/letters"
    for step in itertools.count():
        folder, changes = tmp_path / str(step), itertools.count()
        shutil.copytree(FIXTURES / "e72d95a/text", folder / "cache" / KEY)

        def dying(change, left=changes, last=step):
            def changed(path, *rest, **options):
                if ".lock" not in str(path) and next(left) >= last:
                    raise Killed
                return change(path, *rest, **options)

            return changed

        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            for name in ("unlink", "replace", "rmdir"):
                patch.setattr(Path, name, dying(getattr(Path, name)))
            await texts_of(folder, letters, Auto(), "letters")
            break
        assert await texts_of(folder, letters, Auto(), "letters") == [CORRECTED_PAGE, LEASE]
    assert step > 10


async def test_a_read_only_cache_is_copied_and_left_as_it_is(tmp_path, monkeypatch, no_reading):
    shutil.copytree(FIXTURES / "e72d95a/text", tmp_path / "cache" / KEY)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "own"))
    before, access, unlink = sorted((tmp_path / "cache").rglob("*")), os.access, Path.unlink

    def is_locked(path):
        return Path(path).is_relative_to(tmp_path / "cache")

    def refusing(path, **options):
        if is_locked(path):
            raise PermissionError
        unlink(path, **options)

    # Permissions do not bind root.
    monkeypatch.setattr(
        os, "access", lambda p, mode: access(p, mode) and not (mode & os.W_OK and is_locked(p))
    )
    monkeypatch.setattr(Path, "unlink", refusing)
    for _ in range(2):
        assert await texts_of(tmp_path, FIXTURES / "e72d95a/letters", Auto(), "letters") == [
            CORRECTED_PAGE,
            LEASE,
        ]
    assert sorted((tmp_path / "cache").rglob("*")) == before


@pytest.mark.parametrize("corrected", [None, "was $320 (restated) million"])
@pytest.mark.parametrize(
    ("engine", "name", "settings"),
    [(Auto(), "ocr", '{"min_layer_characters":300}'), (TextLayer(), "ocr-text-layer", "{}")],
)
async def test_the_first_releases_text_is_read_again_unless_edited(
    tmp_path, engine, name, settings, corrected
):
    path = FILES / "superscripts.pdf"
    source = f"{first_page_of(path)} {settings}"
    as_released(tmp_path / "cache" / KEY / name / "doc", source, "was $3201 million", corrected)
    [page] = await texts_of(tmp_path, path, engine)
    assert (corrected or "was $320^1 million") in page
    assert (text_folder(tmp_path, path, name) / "page_0.md").read_text() == page


async def test_what_a_users_own_engine_cached_stands(tmp_path, one_page):
    as_released(tmp_path / "cache" / KEY / "ocr-costly/doc", f"{first_page_of(one_page)} {{}}", "kept")
    assert await texts_of(tmp_path, one_page, Costly()) == ["kept"]


async def test_supplied_markdown_goes_to_its_own_datasets_document(tmp_path, one_page):
    for key in ("other/val", KEY):
        (folder := tmp_path / "cache" / key / "ocr-costly/doc").mkdir(parents=True)
        (folder / "page_0.md").write_text(f"of {key}")
    assert await texts_of(tmp_path, one_page, Costly()) == ["of set/val"]
    assert (tmp_path / "cache/other/val/ocr-costly/doc/page_0.md").exists()


async def test_a_correction_beats_an_engines_text_and_a_second_one_is_kept_and_named(
    tmp_path, one_page, caplog
):
    for name, corrected in {"a": None, "b": "first", "c": "second", "d": None}.items():
        folder = tmp_path / "cache" / name / "val/ocr-costly/doc"
        as_released(folder, f"{first_page_of(one_page)} {{}}", "read", corrected)
    assert await texts_of(tmp_path, one_page, Costly()) == ["first"]
    [left] = tmp_path.glob("cache/*/val/*/*/page_0.md")
    assert left.read_text() == "second" and f"{left} is not used" in caplog.text


@pytest.fixture
def conversion(tmp_path):
    """Corrects the first of a memo's one page as a release did, and gives the place of today's conversion."""
    (memo := tmp_path / "memo.docx").write_bytes(b"\xd0\xcf\x11\xe0 a memo")
    earlier = tmp_path / "cache/converted" / f"{text_folder(tmp_path, memo).name}.pdf"
    (earlier.parent / "v2").mkdir(parents=True)
    write_pdf(earlier, "Converted once")
    as_released(tmp_path / "cache" / KEY / "ocr-costly/doc", f"{first_page_of(earlier)} {{}}", "read", "mine")
    return earlier.parent / "v2" / earlier.name


async def test_a_correction_of_an_office_file_follows_that_file_and_not_its_conversion(tmp_path, conversion):
    for words in ("Converted anew", "Converted again"):
        write_pdf(conversion, words)
        assert await texts_of(tmp_path, tmp_path / "memo.docx", Costly()) == ["mine"]


async def test_a_correction_is_kept_but_not_put_on_a_page_that_has_another_number_now(
    tmp_path, conversion, caplog
):
    write_pdf(conversion, "A hidden slide", "Converted anew")
    assert "mine" not in await texts_of(tmp_path, tmp_path / "memo.docx", Costly())
    kept = tmp_path / "cache" / KEY / "ocr-costly/doc/page_0.md"
    assert kept.read_text() == "mine" and f"{kept} is not used" in caplog.text
