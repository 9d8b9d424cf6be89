"""Multiple choice. A reply counts only where it commits to one option: the reader never guesses."""

import re
from collections.abc import Sequence
from string import ascii_letters, ascii_uppercase

from docvqa.answers.forms import any_form
from docvqa.answers.values import composed
from docvqa.core.questions import Item
from docvqa.scoring.base import Scorer, bare, gold_of

# A reply commits at its end, so only this much of a longer one is read.
_LONGEST_REPLY = 20_000
_MARKUP = re.compile(r"[*`$]|\\(?:boxed|text|textbf|mathrm)\b|</answer>|<\|end_of_box\|>|(?<!\w)_+|_+(?!\w)")
_WIDE_LETTERS = "".join(chr(ord(letter) + 0xFEE0) for letter in ascii_letters)
_TO_ASCII = str.maketrans("（）【】[]{}：" + _WIDE_LETTERS, "()()()():" + ascii_letters)
_ALONE = re.compile(r"(?:(?:option|choice) )?[ (\"']*([a-z])[ )\"'.:。]*", re.I)
_DECLARATION = re.compile(
    any_form("choice") + r"[\s:]*(?:(?:therefore|clearly|most likely|probably|likely),? )?", re.I
)
# "A" and "I" are also words, so before another word they are letters only if that word follows a letter.
_LETTER = (
    r"(?:\(+([A-Za-z])\)+|(?![AI] (?!(?:because|since|as|is|and|or|which|given|based)\b)[A-Za-z0-9])"
    r"([A-Z])(?![A-Za-z0-9]|['’.-][A-Za-z0-9]))"
)
_OPENING = re.compile(rf"(?:(?i:option|choice) )?[\"']?{_LETTER}")
_SECOND = re.compile(
    rf"[ ,]*(?:(?:or|and|/|&|[或和与、]) ?(?:maybe |possibly |perhaps )?|(?<=[ ,])){_OPENING.pattern}"
)
_LABELLED = re.compile(
    r"\(([A-Z])\)|\b(?i:option|choice) ([A-Z])\b|^ ?([A-Z])(?:[.:] |\)| - |,? (?:because|since)\b)",
    re.M,
)
_VERDICT = re.compile(
    r"\(?\b([A-Z])\)? is (?:the )?(?:correct|(?:right|best) (?:answer|option|choice)|right(?=[.!]|$))"
    r"|\b(?i:it.s|it is|so|therefore|thus|hence),? \(?([A-Z])\)?(?:[.!](?:\s|$)|$)",
    re.M,
)
_CONCLUSION = re.compile(r"\b(?:so|therefore|thus|hence)\b", re.I)
_BARE = re.compile(rf"(?<![\w'’.-]){_LETTER}")
_DOUBT = re.compile(
    r"\b(?:not|no|neither|nor|cannot|wrong|incorrect|unlikely|or|except|rules? out|ruled out|eliminat\w+)\b"
    r"|n['’]t\b|\?",
    re.I,
)


class ChoiceScorer(Scorer):
    def score(self, answer: str, item: Item) -> float:
        letter = read_choice(answer, item.options)
        golds = [read_choice(gold, item.options) for gold in gold_of(item).answers]
        return float(letter is not None and letter in golds)

    def vote_key(self, answer: str, item: Item) -> str:
        return read_choice(answer, item.options) or super().vote_key(answer, item)


def with_options(question: str, options: Sequence[str]) -> str:
    """Writes the question as a solver is asked it, with a line such as `(A) text` for each option."""
    lettered = [f"({letter}) {text}" for letter, text in zip(ascii_uppercase, options, strict=False)]
    return "\n".join([question, *lettered])


def read_choice(reply: str, options: Sequence[str]) -> str | None:
    """Returns the capital letter that `reply` chooses. Without `options`, any letter may be one."""
    letters = ascii_uppercase[: len(options) or None]
    reply = composed(reply[-_LONGEST_REPLY:])
    text = _plain(reply)
    letter = _whole(reply, options) or _whole(text, options)
    if letter is None:
        declared = [text[found.end() :].partition("\n")[0] for found in _DECLARATION.finditer(text)]
        for rest in reversed(declared):
            if letter := _whole(rest, options) or _by_text(rest.rstrip("),"), options):
                break
            if _OPENING.match(rest):
                letter = _opening(rest, options)
                break
        else:
            letter = _undeclared(text, options)
    return letter if letter and letter in letters else None


def _plain(reply: str) -> str:
    lines = (" ".join(line.split()) for line in reply.translate(_TO_ASCII).splitlines())
    return _MARKUP.sub("", re.sub("_{2,}", "_", "\n".join(filter(None, lines)))).strip()


def _whole(text: str, options: Sequence[str]) -> str | None:
    """Reads a text that is nothing but a letter or one option's words."""
    alone = _ALONE.fullmatch(text.strip())
    if alone and alone[1].upper() in ascii_uppercase[: len(options) or None]:
        return alone[1].upper()
    return _by_text(text, options)


def _by_text(text: str, options: Sequence[str]) -> str | None:
    given = bare(text)
    same = [letter for letter, option in zip(ascii_uppercase, options, strict=False) if bare(option) == given]
    return same[0] if given and len(same) == 1 else None


def _opening(text: str, options: Sequence[str]) -> str | None:
    """Returns the letter that opens `text`, unless a second letter or another option's words follow it."""
    found = _OPENING.match(text)
    if found is None:
        return None
    letter, rest = (found[1] or found[2]).upper(), text[found.end() :]
    if named := _by_text(rest.lstrip(" .:)-"), options):
        return letter if named == letter else None
    return None if _SECOND.match(rest) else letter


def _undeclared(text: str, options: Sequence[str]) -> str | None:
    """Reads a reply that declares no answer. A verdict outweighs the options that its reasons name."""
    lines = text.split("\n")
    if lines[1:] and not _ALONE.fullmatch(lines[-2]) and (letter := _whole(lines[-1], options)):
        return letter
    verdicts = {_letter_of(found): found for found in _VERDICT.finditer(text)}
    chosen = {_trusted(verdict, options) for verdict in verdicts.values()}
    labels = list(_LABELLED.finditer(text))
    if sum(bool(_ALONE.fullmatch(line)) for line in lines) == 1 and (first := _whole(lines[0], options)):
        chosen.add(first)
    elif not verdicts and len({_letter_of(label) for label in labels}) == 1:
        chosen = {_trusted(labels[0], options), *_letters_named(text, options)}
    return chosen.pop() if len(chosen) == 1 else None


def _letter_of(found: re.Match[str]) -> str:
    return found[found.lastindex or 0]


def _letters_named(text: str, options: Sequence[str]) -> set[str]:
    """Finds the options' letters in a text, outside the options' own words, as in "Vitamin C"."""
    for option in options:
        text = text.replace(option, "") if len(option) > 1 else text
    return {_letter_of(found) for found in _BARE.finditer(text)} & set(ascii_uppercase[: len(options)])


def _trusted(found: re.Match[str], options: Sequence[str]) -> str | None:
    """Returns a match's letter, unless the sentence around it is in doubt."""
    text, start, letter = found.string, found.start(), _letter_of(found)
    line = text[start:].partition("\n")[0].lstrip()
    if _OPENING.match(line) and _opening(line, options) is None:
        return None
    # An option may itself hold a word of doubt, as "No" and "The image does not show it" do.
    index = ascii_uppercase.index(letter)
    own = bare(options[index]) if index < len(options) else ""
    # A denial before "so" is the reason for the choice, and no doubt of it.
    before = re.split(r"[.!]\s|\n", text[:start])[-1]
    reason = "" if _CONCLUSION.match(line) else _CONCLUSION.split(before)[-1]
    sentence = reason + re.split(r"(?<=..)[.!]\s", line)[0]
    return None if _DOUBT.search(sentence.casefold().replace(own, "", 1)) else letter
