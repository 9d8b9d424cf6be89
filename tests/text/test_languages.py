"""Search follows the language of the document, alone and in a collection."""

import shutil
from pathlib import Path

import pytest

from docvqa.text.find.terms import languages_of, query_terms, terms_in
from tests.support.lab import write_pdf

FILES = Path(__file__).with_name("files")


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("decimal-comma.pdf", {"12,45": 2, "7380": 3, "7.380,50": 3, "7,380.50": 3, "12.45": 2}),
        ("german-forms.pdf", {"Kündigung": 1, "Vertrag": 2, "Koehler": 2, "Strasse": 3}),
    ],
)
async def test_each_form_finds_its_page_and_no_other(tmp_path, text_of, name, wanted):
    (folder := tmp_path / "folder").mkdir()
    shutil.copy(FILES / name, folder)
    write_pdf(folder / "z.pdf", "The tenant is to pay all of the rent")
    alone, collection = await text_of(FILES / name), await text_of(folder)
    for search in (alone.search, alone.search_pages, collection.search_pages):
        assert {query: [hit.page for hit in await search(query, 5)] for query in wanted} == {
            query: [page] for query, page in wanted.items()
        }


def test_each_page_has_its_own_language_and_a_page_of_figures_that_of_the_others():
    french = "Le loyer est payé par les locataires dans un délai qui ne dépasse pas une semaine"
    english = "The rent is paid by all of those who have been here for a week"
    assert languages_of([french, english, "12 480", french]) == ["french", "english", "french", "french"]
    assert languages_of(["Total", ""]) == ["english", "english"]


@pytest.mark.parametrize(
    ("language", "text", "query"),
    [
        ("french", "les résiliations de 7\u202f380,50 euros", "résiliation 7380"),
        ("french", "un contrat de 7380 euros", "7380 contrats"),
        ("spanish", "los contratos de 1.250 euros", "el contrato 1250"),
        ("russian", "договоры аренды", "договор"),
        ("english", "Total 12,45", "12,45"),
    ],
)
def test_inflections_and_numbers_match(language, text, query):
    terms = {form for term in query_terms(query, [language]) for form in term}
    assert terms and terms <= set(terms_in(text, language))


def test_one_german_file_does_not_take_an_english_word_out_of_queries():
    assert ("war",) in query_terms("the cost of the war", ["english", "german"])
    assert query_terms("die Kündigung", ["german"]) == [("kundig",)]
