"""Turns text into the terms that a search compares. A page's language decides its stems and its numbers.

Every word is indexed, and stop words are dropped from queries only.
"""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, pairwise

import Stemmer
from bm25s import stopwords

from docvqa.answers.values import without_thousands
from docvqa.text.find.chunks import UNREADABLE

VERSION = f"4-{Stemmer.version()}"
"""Changes when the terms of a text do."""
ENGLISH = "english"
_OTHER_LANGUAGES = "danish dutch french german italian norwegian portuguese russian spanish swedish turkish"
_STOP_WORDS = {
    ENGLISH: frozenset(word for word in stopwords.STOPWORDS_EN_PLUS if len(word) > 1 or word in "ai"),
    **{
        language: frozenset(
            w.casefold() for w in getattr(stopwords, f"STOPWORDS_{language.upper()}") if w[1:]
        )
        for language in _OTHER_LANGUAGES.split()
    },
}
LANGUAGES = tuple(_STOP_WORDS)
_STOP_WORDS_OF_A_PAGE, _STOP_WORDS_OF_A_FILE, _STOP_WORDS_OF_A_QUERY = 6, 3, 2
_REMEMBERED_WORDS, _LONGEST_REMEMBERED_BYTES = 200_000, 32

# Thai, kana, Han and Hangul, where spaces do not mark the words.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_MARKS = "".join(mark for mark in map(chr, range(0x10000)) if unicodedata.category(mark) in ("Mn", "Mc"))
_WORD = rf"(?:[^\W_{_UNSPACED}]|(?<=[\w{_MARKS}])[{_MARKS}]|(?<=\d)\.(?=\d))+"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|{_WORD}(?:(?:-\n?|[_/&]|(?<!\d)\^){_WORD})*")
_JOINER = re.compile(r"[-\n_/&^]+")
_LETTERS_THEN_NUMBER = re.compile(r"([^\W\d_]{2,})(\d[\d.]*)")
_RAISED = re.compile("[⁰¹²³⁴-⁹]+")
# Accents, soft hyphens, the Arabic stretching stroke, and characters that only steer joining or direction.
_IGNORED = re.compile(
    r"[\u0300-\u036f\u00ad\u0640\u200b-\u200f\u202a-\u202e\u2066-\u2069]"
    r"|(?<=\w)['’](?:s|t|d|m|ll|re|ve)\b"
)
# The letters are those whose mark Unicode does not take apart from them.
_BARE = str.maketrans("øØłŁđĐħĦıٱ", "oOlLdDhHiا", _MARKS + "ء")
_DASHES = re.compile("[\u2010-\u2013\u2212]")
_BROKEN_LINE = re.compile("[-\u2010-\u2013\u2212]\n")
_GROUPED = r"\d{1,3}(?:\.\d{3})+"
# In any language, `12,45` and `7.380,50` have a decimal comma. `7.380` and `1,250` depend on the language.
_PLAINLY_COMMA = re.compile(rf"(?<![\d.,])(?:{_GROUPED},\d+|\d+,\d\d?)(?![.,]?\d)")
_COMMA_NUMBER = re.compile(rf"(?<![\d.,])(?:{_GROUPED}(?:,\d+)?|\d+,\d+)(?![.,]?\d)")
_SPACED_NUMBER = re.compile(r"(?<![\d.,])\d{1,3}(?:[ \u00a0\u202f]\d{3})+(?:,\d+)?(?![.,]?\d)")
_stemmers = threading.local()

Term = tuple[str, ...]
"""One word of a query, in each of the document's languages."""


def languages_of(pages: Sequence[str]) -> list[str]:
    """Tells each page's language by its stop words. A page with few has that of the others."""
    words = [set(page.casefold().split()) for page in pages]
    own = [_language_of(one, _STOP_WORDS_OF_A_PAGE) for one in words]
    if told := Counter(filter(None, own)):
        [(usual, _)] = told.most_common(1)
    else:
        usual = _language_of(set().union(*words), _STOP_WORDS_OF_A_FILE) or ENGLISH
    return [language or usual for language in own]


def _language_of(words: set[str], least: int) -> str | None:
    counts = {language: len(words & stop_words) for language, stop_words in _STOP_WORDS.items()}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] >= least else None


def terms_in(text: str, language: str) -> list[str]:
    words = _BROKEN_LINE.sub("-", text).split()
    terms = list(chain.from_iterable(map(_vocabulary(language).__getitem__, words)))
    return terms if language == ENGLISH else [*terms, *_values(_SPACED_NUMBER, text)]


def query_terms(query: str, languages: Sequence[str]) -> list[Term]:
    """Returns each word of a query as its terms in the document's languages, of which the commonest is first.

    Stop words are left out. Capitals keep one, as in `IT budget` or `Exhibit A`.
    """
    usual = languages[0] if languages else ENGLISH
    words = list(_words(_comma_numbers(usual).sub(lambda number: _with_point(number[0]), query)))
    stop_words = _STOP_WORDS[ENGLISH] | _STOP_WORDS[usual]
    folded = {word.casefold() for word in words} - stop_words
    for language in languages[1:]:
        if len(folded & _STOP_WORDS[language]) >= _STOP_WORDS_OF_A_QUERY:
            stop_words |= _STOP_WORDS[language]

    def counts(index: int, word: str) -> bool:
        deliberate = word.isupper() and (len(word) > 1 or index > 0 or len(words) == 1)
        return deliberate or word.casefold() not in stop_words

    kept = [word for index, word in enumerate(words) if counts(index, word)]
    if usual != ENGLISH:
        kept += (_with_point(number) for number in _SPACED_NUMBER.findall(query))
    stems = zip(*(_stemmed(kept, language) for language in languages or [usual]), strict=True)
    return list(dict.fromkeys(tuple(dict.fromkeys(forms)) for forms in stems))


class _Vocabulary(dict[str, tuple[str, ...]]):
    """The terms of each run of text between spaces. Most recur, so each is worked out once."""

    def __init__(self, language: str) -> None:
        self._language = language

    def __missing__(self, word: str) -> tuple[str, ...]:
        letters = word.strip(".,;:()")
        if letters.isascii() and letters.isalpha():
            # Most words are such, and need none of the patterns.
            terms = tuple(_stemmed([letters], self._language))
        else:
            terms = (*_stemmed(_words(word), self._language), *_values(_comma_numbers(self._language), word))
        if len(self) >= _REMEMBERED_WORDS:
            self.clear()
        if len(word.encode(errors="replace")) <= _LONGEST_REMEMBERED_BYTES:
            self[word] = terms
        return terms


_vocabulary = cache(_Vocabulary)


def _comma_numbers(language: str) -> re.Pattern[str]:
    return _PLAINLY_COMMA if language == ENGLISH else _COMMA_NUMBER


def _with_point(number: str) -> str:
    return re.sub(r"[.\s]", "", number).replace(",", ".")


def _values(numbers: re.Pattern[str], text: str) -> Iterator[str]:
    """Yields each number as English writes it, and also its whole part if that was grouped."""
    for number in numbers.findall(text):
        yield _with_point(number)
        whole, comma, _ = number.partition(",")
        if comma and not whole.isdigit():
            yield _with_point(whole)


def _words(text: str) -> Iterator[str]:
    """Yields each word, and again without any marks, so either spelling finds it and its own ranks first."""
    for word in _written_words(text):
        yield word
        if not word.isascii():
            bare = unicodedata.normalize("NFC", unicodedata.normalize("NFD", word).translate(_BARE))
            if bare and bare != word:
                yield bare


def _written_words(text: str) -> Iterator[str]:
    text = _RAISED.sub(r"^\g<0>", text.replace(UNREADABLE, " "))
    decomposed = without_thousands(unicodedata.normalize("NFKD", text))
    plain = unicodedata.normalize("NFC", _IGNORED.sub("", decomposed))
    for token in _TOKEN.finditer(_DASHES.sub("-", plain)):
        if run := token[1]:
            yield from run
            yield from map("".join, pairwise(run))
            if (bare := run.translate(_BARE)) != run:
                yield from (pair for pair in map("".join, pairwise(bare)) if pair not in run)
        else:
            parts = _JOINER.split(token[0])
            yield from parts
            # `FY2015` and `iOS9` are also written with a space, and OCR drops narrow ones.
            for part in parts:
                if fused := _LETTERS_THEN_NUMBER.fullmatch(part):
                    yield from fused.groups()
            # So `B-7` ranks above a `B` near a `7`, and a word broken over two lines is whole again.
            if len(parts) > 1:
                yield "-".join(parts) if all(map(str.isdigit, parts)) else "".join(parts)


def _stemmed(words: Iterable[str], language: str) -> list[str]:
    # A stemmer is not thread-safe.
    if not hasattr(_stemmers, language):
        setattr(_stemmers, language, Stemmer.Stemmer(language))
    return list(getattr(_stemmers, language).stemWords([word.casefold() for word in words]))
